"""Locate the recipe of a feedstock, and determine its format."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from toolkit.core.errors import InputError
from toolkit.feedstock.repository.text_files import parse_yaml_mapping, read_normalized_text
from toolkit.recipe.writers import conda_build, rattler_build

FORGE_CONFIG_FILE = "conda-forge.yml"
DEFAULT_RECIPE_DIRECTORY = "recipe"
# By recipe format: the value of `conda_build_tool`, and the file that this tool builds from.
BUILD_TOOLS = {"rattler": "rattler-build", "conda": "conda-build"}
RECIPE_FILES = {"rattler": rattler_build.RECIPE_FILE, "conda": conda_build.RECIPE_FILE}
CONDA_VARIANT_FILE = conda_build.CONFIG_FILE
VARIANT_FILES = (CONDA_VARIANT_FILE, rattler_build.CONFIG_FILE)


@dataclass(frozen=True)
class FeedstockLayout:
    root: Path
    recipe_directory: str  # relative to `root`; "." for a recipe outside a feedstock
    recipe_format: str

    @property
    def recipe_name(self) -> str:
        """The path of the recipe file, relative to `root`."""
        return PurePosixPath(self.recipe_directory, RECIPE_FILES[self.recipe_format]).as_posix()

    @property
    def recipe_path(self) -> Path:
        return self.root / self.recipe_name

    @property
    def variant_files(self) -> list[Path]:
        paths = map(self.recipe_path.with_name, VARIANT_FILES)
        return [path for path in paths if path.is_file()]

    def is_in_recipe_directory(self, name: str) -> bool:
        return PurePosixPath(name).is_relative_to(self.recipe_directory)


def open_feedstock(root: Path) -> FeedstockLayout:
    config_path = root / FORGE_CONFIG_FILE
    if not config_path.is_file():
        reason = f"it has no {FORGE_CONFIG_FILE}" if root.is_dir() else "it is not a directory"
        raise InputError(
            f"{root} is not a feedstock: {reason}. Create one with `toolkit feedstock init`."
        )
    config = parse_yaml_mapping(read_normalized_text(config_path), config_path)
    directory = PurePosixPath(str(config.get("recipe_dir") or DEFAULT_RECIPE_DIRECTORY))
    if directory.is_absolute() or ".." in directory.parts or not directory.parts:
        raise InputError(
            f"{config_path}: recipe_dir is {str(directory)!r}, expected a subdirectory of the "
            "feedstock."
        )
    build_tool = config.get("conda_build_tool") or BUILD_TOOLS["conda"]
    recipe_format = "rattler" if build_tool == BUILD_TOOLS["rattler"] else "conda"
    layout = FeedstockLayout(root, str(directory), recipe_format)
    if not layout.recipe_path.is_file():
        raise InputError(
            f"{layout.recipe_path} does not exist, but conda_build_tool in {FORGE_CONFIG_FILE} "
            f"is {build_tool}, which requires that file."
        )
    return layout


def open_recipe(path: Path) -> FeedstockLayout:
    """`path` is a feedstock, a recipe directory, a meta.yaml or a recipe.yaml."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if (path / FORGE_CONFIG_FILE).is_file():
        return open_feedstock(path)
    for directory in (path, path / DEFAULT_RECIPE_DIRECTORY) if path.is_dir() else (path.parent,):
        for recipe_format, file_name in RECIPE_FILES.items():
            if (directory / file_name).is_file() and (path.is_dir() or path.name == file_name):
                resolved = directory.resolve()
                if (resolved.parent / FORGE_CONFIG_FILE).is_file():
                    return FeedstockLayout(resolved.parent, resolved.name, recipe_format)
                return FeedstockLayout(resolved, ".", recipe_format)
    raise InputError(
        f"{path} is neither a feedstock nor a recipe: expected {FORGE_CONFIG_FILE}, "
        f"{' or '.join(RECIPE_FILES.values())}."
    )
