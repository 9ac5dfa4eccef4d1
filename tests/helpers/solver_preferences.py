"""Tests of which build a solver selects from the index entries of the rendered recipes."""

import json
import tempfile
from functools import cache
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from helpers.commands import run_command
from helpers.recipes import get_conda_build_executable, render_with_rattler_build
from toolkit.conda import tools
from toolkit.core.context import Context
from toolkit.model.build_spec import BuildPlan, PrebuiltPackage
from toolkit.model.release import Release
from toolkit.model.variant import find_variant
from toolkit.recipe import renderer
from toolkit.recipe.directory import write_files

OLD, NEW = "3.7.2", "3.13.4"
GOMP, LIBOMP, IOMP5 = "gomp_noblas", "libomp_noblas", "iomp5_noblas"
UPSTREAM_PACKAGE = PrebuiltPackage("onednn.conda", "0" * 64, "https://x.invalid/a/b/c", "2.17", ())


def create_entry(name, version, build="0", depends=(), **fields):
    identity = {"name": name, "version": version, "build": build, "subdir": "linux-64"}
    return identity | {"build_number": 0, "depends": list(depends), **fields}


# As on conda-forge: only PyTorch before 2.7 runs on GNU's runtime.
PUBLIC_ENTRIES = [
    *(create_entry(name, "1") for name in ("libgomp", "llvm-openmp", "intel-openmp")),
    create_entry("_openmp_mutex", "4.5", "20_gnu", ["libgomp"], build_number=20),
    create_entry("_openmp_mutex", "4.5", "7_kmp_llvm", ["llvm-openmp"], build_number=7),
    create_entry("_openmp_mutex", "4.5", "0_intel", ["intel-openmp"]),
    create_entry("libtorch", "2.6"),
    create_entry("libtorch", "2.13", depends=["_openmp_mutex * *_llvm"]),
    *(create_entry("pytorch", v, depends=[f"libtorch {v}.*"]) for v in ("2.6", "2.13")),
    *(create_entry("pytorch-cpu", v, depends=[f"pytorch {v}.*"]) for v in ("2.6", "2.13")),
    create_entry("pytorch-cpu", "1.1"),
]


@cache
def render_entries(version, *variant_names, prebuilt=False, number=0, quick=False):
    """Return the index entries of one recipe's packages, with `run_exports` added."""
    variants = tuple(map(find_variant, variant_names))
    sources = dict.fromkeys(variants, UPSTREAM_PACKAGE) if prebuilt else {}
    plan = BuildPlan(
        variants,
        Release(version, "0" * 64),
        build_number=number,
        quick=quick,
        prebuilt_packages=sources,
    )
    with tempfile.TemporaryDirectory() as directory:
        recipe_directory = Path(directory, "recipe")
        write_files(recipe_directory, renderer.render_onednn_recipe(plan, "rattler"))
        outputs = render_with_rattler_build(recipe_directory, directory)
    entries = []
    for output in outputs:
        name, build = output["recipe"]["package"]["name"], output["recipe"]["build"]
        requirements = output["recipe"]["requirements"]
        pins = output["build_configuration"]["subpackages"]
        depends = []
        for spec in requirements["run"]:
            if isinstance(spec, dict):
                pinned = spec["pin_subpackage"]["name"]
                spec = f"{pinned} =={version} {pins[pinned]['build_string']}"
            depends.append(spec)
        rank = int(build["variant"].get("down_prioritize_variant") or 0)
        entry = create_entry(name, version, build["string"], depends, build_number=build["number"])
        entry["constrains"] = requirements.get("run_constraints", [])
        entry["run_exports"] = requirements.get("run_exports", {})
        entries.append(entry | create_features(name, rank))
    return entries


def create_features(name, rank):
    return {"track_features": " ".join(f"{name}-p-{i}" for i in range(rank))} if rank else {}


def create_revision_1_entries(version, variant_name, prebuilt=False):
    """Return the entries of build 0, as recipe revision 1 ranked and constrained it."""
    variant = find_variant(variant_name)
    rank, build = variant.rank + 8 * prebuilt, f"{variant_name}_hrevision1_{prebuilt:d}"
    dependencies = {
        "libonednn": (variant.pins.depends, variant.pins.constrains),
        "onednn": ([f"libonednn =={version} {build}"], ["pytorch >=2.7"] * (rank % 8 != 1)),
    }
    return [
        create_entry(name, version, build, depends, constrains=list(constrains))
        | {"build_number": (20 - rank) % 20 * 100}
        | create_features(name, rank)
        for name, (depends, constrains) in dependencies.items()
    ]


def create_downstream_entries(entries, with_constraints):
    """Return `acme-ops` builds against each `onednn` of `entries`. gomp's is preferred."""
    return [
        create_entry("acme-ops", "1", entry["build"], entry["run_exports"]["weak"])
        | {"build_number": int(entry["build"].startswith("gomp"))}
        | {"constrains": entry["run_exports"].get("weak_constraints", []) * with_constraints}
        for entry in entries
        if entry["name"] == "onednn"
    ]


def write_channel(directory, entries):
    """Earlier entries get later timestamps, so that a tie never favors the last one."""
    packages = {
        "{name}-{version}-{build}.conda".format(**entry): (
            {key: value for key, value in entry.items() if key != "run_exports"}
            | {"timestamp": 1_700_000_000_000 - 1000 * index, "sha256": f"{index:064x}", "size": 1}
        )
        for index, entry in enumerate([*entries, *PUBLIC_ENTRIES])
    }
    for subdir, content in ("linux-64", packages), ("noarch", {}):
        (directory / subdir).mkdir(parents=True)
        index = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": content}
        (directory / subdir / "repodata.json").write_text(json.dumps(index))
    return directory.as_uri()


def solve_with_conda_cli(executable, channel, specs, directory):
    flags = "--dry-run", "--json", "--override-channels", "-c", channel, "-p", directory / "env"
    env = {"CONDA_PKGS_DIRS": directory / "pkgs", "MAMBA_ROOT_PREFIX": directory / "root"}
    linked = run_command(executable, "create", *flags, *specs, env=env).json["actions"]["LINK"]
    return {p["name"]: (p["version"], p.get("build_string") or p["build"]) for p in linked}


def solve_with_conda(*arguments):
    return solve_with_conda_cli(get_conda_build_executable("conda"), *arguments)


def solve_with_micromamba(*arguments):
    return solve_with_conda_cli(
        tools.ensure_environment(Context(), "micromamba") / "bin/micromamba", *arguments
    )


def solve_with_pixi(channel, specs, directory):
    """The local name mapping keeps pixi from downloading one."""
    (directory / "mapping.json").write_text("{}")
    lines = ["[workspace]", f'channels = ["{channel}"]', 'platforms = ["linux-64"]']
    lines += [f'conda-pypi-map = {{ "{channel}" = "mapping.json" }}', "[dependencies]"]
    for spec in specs:
        name, _, build = spec.partition("=*=")
        lines.append(f'{name} = {{ version = "*", build = "{build or "*"}" }}')
    (directory / "pixi.toml").write_text("\n".join(lines))
    env = {"PIXI_CACHE_DIR": directory / "cache", "PIXI_HOME": directory / "home"}
    run_command(
        tools.ensure_environment(Context(), "pixi") / "bin/pixi", "lock", cwd=directory, env=env
    )
    packages = YAML(typ="safe").load((directory / "pixi.lock").read_text())["packages"]
    identities = (Path(package["conda"]).stem.rsplit("-", 2) for package in packages)
    return {name: (version, build) for name, version, build in identities}


def assert_preferred(solve, expected, others, spec="onednn"):
    solution = solve([*others, *expected], spec)
    assert solution["libonednn"] in [(entry["version"], entry["build"]) for entry in expected]


class SolverPreferenceTests:
    """A subclass defines the fixture `solver`, which is one of the `solve_with_*` functions."""

    @pytest.fixture
    def solve(self, solver, tmp_path):
        def solve_entries(entries, *specs):
            directory = Path(tempfile.mkdtemp(dir=tmp_path))
            return solver(write_channel(directory / "channel", entries), specs, directory)

        return solve_entries

    @pytest.mark.parametrize("variant", [GOMP, LIBOMP])
    @pytest.mark.parametrize("newer_is_prebuilt", [True, False])
    def test_newer_release_wins(self, solve, variant, newer_is_prebuilt):
        newer = render_entries(NEW, variant, prebuilt=newer_is_prebuilt)
        older = render_entries(OLD, variant, prebuilt=not newer_is_prebuilt, number=100)
        assert_preferred(solve, newer, [*older, *create_revision_1_entries(OLD, variant)])

    @pytest.mark.parametrize("variant", [GOMP, LIBOMP])
    def test_source_build_wins_over_prebuilt_of_same_release(self, solve, variant):
        prebuilt = render_entries(NEW, variant, prebuilt=True, number=5)
        assert_preferred(solve, render_entries(NEW, variant), prebuilt)

    def test_prebuilt_wins_over_quick_build(self, solve):
        quick = render_entries(NEW, GOMP, quick=True)
        assert_preferred(solve, render_entries(NEW, LIBOMP, prebuilt=True), quick)

    @pytest.mark.parametrize("number", [100, 999_999])
    @pytest.mark.parametrize("prebuilt", [True, False])
    def test_build_number_does_not_change_preferred_variant(self, solve, number, prebuilt):
        iomp5 = render_entries(NEW, IOMP5, number=number)
        libomp = render_entries(NEW, LIBOMP, prebuilt=prebuilt)
        assert_preferred(solve, libomp, iomp5)
        assert_preferred(solve, render_entries(NEW, GOMP, prebuilt=prebuilt), [*libomp, *iomp5])

    def test_higher_build_number_wins_within_variant(self, solve):
        lower = [*render_entries(NEW, IOMP5), *render_entries(NEW, IOMP5, number=100)]
        assert_preferred(solve, render_entries(NEW, IOMP5, number=999_999), lower)

    @pytest.mark.parametrize("variant", [GOMP, LIBOMP])
    @pytest.mark.parametrize("prebuilt", [True, False])
    def test_rebuild_wins_over_revision_1(self, solve, variant, prebuilt):
        previous = create_revision_1_entries(NEW, variant, prebuilt)
        assert_preferred(solve, render_entries(NEW, variant, prebuilt=prebuilt), previous)

    def test_default_variant_of_revision_1_stays_preferred(self, solve):
        assert_preferred(solve, create_revision_1_entries(NEW, GOMP), render_entries(NEW, LIBOMP))

    @pytest.mark.parametrize("name", ["pytorch", "pytorch-cpu", "libtorch"])
    @pytest.mark.parametrize("has_revision_1", [True, False])
    def test_downstream_package_does_not_downgrade_pytorch(self, solve, name, has_revision_1):
        """Either the library or the downstream package is rebuilt; the other need not be."""
        entries = render_entries(NEW, GOMP, LIBOMP, prebuilt=True)
        entries = [*entries, *create_downstream_entries(entries, with_constraints=has_revision_1)]
        if has_revision_1:
            entries += create_revision_1_entries(NEW, GOMP, prebuilt=True)
        solution = solve(entries, "acme-ops", name)
        assert solution[name][0] == "2.13"
        assert solution["libonednn"][1].startswith(LIBOMP)
        assert solve(entries, "acme-ops")["libonednn"][1].startswith(GOMP)
