"""Find the installed wheels of this set. Each has one top-level directory with a kit.json."""

import json
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

MODULE_NAME = "onednn_kit"
KIT_FILE = "kit.json"


class LoadError(ImportError):
    """oneDNN cannot be used as it is installed. The message says what to install or change."""


class VariantInfo(NamedTuple):
    name: str
    runtime: str
    blas: str
    runtime_family: str
    runtime_soname: str
    extras: list[str]  # the extras that install this variant
    runtime_distribution: str | None  # None if the wheel bundles GNU's runtime
    blas_path: str | None  # relative to site-packages, if another distribution provides the BLAS

    def matches(self, names: set[str]) -> bool:
        """Return whether each of `names` is this variant's runtime or BLAS."""
        return names <= {self.runtime, self.blas}


class InstalledVariant(NamedTuple):
    info: VariantInfo
    library_path: Path

    @property
    def name(self) -> str:
        return self.info.name


class SetMetadata(NamedTuple):
    """The description of the set of wheels that `toolkit wheel` wrote into this package."""

    name: str
    version: str
    soname: str
    variants: list[VariantInfo]
    selection_order: list[list[str]]  # pairs of a variant and a prerequisite variant
    aliases: dict[str, str]  # each accepted spelling of a runtime or BLAS, and its name
    runtime_names: list[str]
    public_requirements: dict[str, list[str]]  # by extra
    titles_by_family: dict[str, str]
    banners_by_family: dict[str, str]
    sonames_by_family: dict[str, str]


@cache
def get_metadata() -> SetMetadata:
    data = json.loads(Path(__file__).with_name(KIT_FILE).read_bytes())
    variants = [
        VariantInfo(
            name=name,
            runtime=entry["runtime"],
            blas=entry["blas"],
            runtime_family=entry["family"],
            runtime_soname=entry["soname"],
            extras=entry["extras"],
            runtime_distribution=entry["runtime_from"],
            blas_path=entry["blas_file"],
        )
        for name, entry in data["variants"].items()
    ]
    return SetMetadata(
        name=data["name"],
        version=data["version"],
        soname=data["library"],
        variants=variants,
        selection_order=data["order"],
        aliases=data["words"],
        runtime_names=data["runtimes"],
        public_requirements=data["public_requirements"],
        titles_by_family=data["titles"],
        banners_by_family=data["banners"],
        sonames_by_family=data["sonames"],
    )


def find_installed_variants() -> dict[str, InstalledVariant]:
    metadata = get_metadata()
    return {
        info.name: InstalledVariant(info, kit_path.parent / "lib" / metadata.soname)
        for info in metadata.variants
        if (kit_path := _find_package_file(f"{MODULE_NAME}_{info.name}/{KIT_FILE}"))
    }


def get_devel_directory() -> Path:
    """Return the directory of the `devel` wheel. Raise `LoadError` if it is missing or outdated."""
    if not (kit_path := _find_package_file(f"{MODULE_NAME}_devel/{KIT_FILE}")):
        command = format_install_command(["devel"])
        raise LoadError(f"oneDNN's headers are not installed. Run: {command}")
    validate_version(kit_path.parent, ["devel"])
    return kit_path.parent


def validate_version(directory: Path, extras: Sequence[str]) -> None:
    """Raise `LoadError` unless the wheel in `directory` has the version of the metapackage.

    pip does not record extras, so upgrading only the metapackage leaves the other wheels outdated.
    """
    metadata, version = get_metadata(), json.loads((directory / KIT_FILE).read_bytes())["version"]
    if version != metadata.version:
        raise LoadError(
            f"{directory.name} is {version}, but {metadata.name} is {metadata.version}. "
            f"Run: {format_install_command(extras)}"
        )


def get_external_blas_path(variant: InstalledVariant) -> Path | None:
    """Return the BLAS library that another distribution provides, or None if there is none."""
    info = variant.info
    if not info.blas_path:
        return None
    if not (library_path := _find_package_file(info.blas_path)):
        distribution = info.blas_path.partition("/")[0].replace("_", "-")
        command = format_install_command(info.extras)
        raise LoadError(f"{info.name} requires {distribution}. Run: {command}")
    return library_path


def format_install_command(extras: Sequence[str]) -> str:
    return _format_pip_commands(f"{get_metadata().name}[{','.join(extras)}]", extras)


def format_reinstall_command(variant: InstalledVariant) -> str:
    distribution = f"{get_metadata().name}-{variant.name.replace('_', '-')}"
    return _format_pip_commands(distribution, variant.info.extras, "--force-reinstall --no-deps ")


def _format_pip_commands(requirement: str, extras: Sequence[str], flags: str = "") -> str:
    """Other projects' wheels are installed first, because this set must not use a public index."""
    metadata = get_metadata()
    public_requirements = dict.fromkeys(
        public_requirement
        for extra in extras
        for public_requirement in metadata.public_requirements[extra]
    )
    public_args = " ".join(f'"{public_requirement}"' for public_requirement in public_requirements)
    private_args = f'--no-index --find-links WHEEL_DIRECTORY "{requirement}=={metadata.version}"'
    commands = (f"pip install {flags}{args}" for args in (public_args, private_args) if args)
    return f"{' && '.join(commands)}  # for a channel, see toolkit install --print pip"


def _find_package_file(relative_path: str) -> Path | None:
    """Find a file in a top-level package on sys.path, without importing the package."""
    package, _, path_in_package = relative_path.partition("/")
    module_spec = find_spec(package)
    directories = (module_spec and module_spec.submodule_search_locations) or ()
    paths = (Path(directory, path_in_package) for directory in directories)
    return next(filter(Path.is_file, paths), None)
