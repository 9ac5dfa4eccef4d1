"""For every set of variants, the extras make the loader select the variant that they name."""

import json
import sys
from itertools import combinations

import pytest
from helpers.commands import run_command
from helpers.wheels import create_stub_packages

from toolkit.core.context import Context
from toolkit.model.runtimes import GOMP, IOMP5
from toolkit.wheels.distributions import create_metapackage
from toolkit.wheels.inputs import select_packages
from toolkit.wheels.wheel_set import WheelSet, list_required_extras, list_wheel_variants

VARIANTS = list_wheel_variants()
COMPLETE_SET = WheelSet("kit", "1", VARIANTS)
PRINT_VARIANTS_SCRIPT = """
import sys
for site in sys.argv[1:]:
    sys.path.insert(0, site)
    import onednn_kit
    print(onednn_kit.get_variant())
    sys.path.remove(site)
    for name in [name for name in sys.modules if name.startswith("onednn_kit")]:
        del sys.modules[name]
"""


@pytest.fixture(scope="module")
def build_metapackage(tmp_path_factory):
    """Returns the metapackage of any set, with the license files of a stub variant."""
    with Context() as context:
        ((build,),) = select_packages(
            context, [create_stub_packages(tmp_path_factory.mktemp("in"))]
        )
    prefix = tmp_path_factory.mktemp("prefix")
    for package in build.library, build.devel:
        package.extract(prefix)
    return lambda wheel_set: create_metapackage(wheel_set, build, prefix)


def install_extras(site, wheel_set, metapackage, extras):
    """Write the metapackage's files, and the kit.json of each variant that `extras` require."""
    requirements = {requirement for extra in extras for requirement in metapackage.extras[extra]}
    files = dict(metapackage.files)
    for variant in wheel_set.variants:
        if wheel_set.format_pin(variant.name) in requirements:
            files[f"onednn_kit_{variant.name}/kit.json"] = json.dumps({"version": "1"}).encode()
    for name, content in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(content if isinstance(content, bytes) else content.read_bytes())
    return site


def list_selected_variants(*sites):
    command = sys.executable, "-I", "-S", "-B", "-c", PRINT_VARIANTS_SCRIPT
    return run_command(*command, *sites).stdout.split()


@pytest.mark.parametrize(
    ("extras", "expected_variant"),
    [
        ("mklml", "gomp_mklml"),
        ("cblas", "gomp_cblas"),
        ("iomp5 cblas", "iomp5_cblas"),
        ("iomp5 mklml cblas", "iomp5_mklml"),
        ("gomp iomp5", "gomp_noblas"),
        ("gomp iomp5 cblas", "gomp_cblas"),
    ],
)
def test_extras_select_documented_variant(extras, expected_variant, build_metapackage, tmp_path):
    site = install_extras(tmp_path, COMPLETE_SET, build_metapackage(COMPLETE_SET), extras.split())
    assert list_selected_variants(site) == [expected_variant]


def test_every_variant_of_every_subset_is_selectable(build_metapackage, tmp_path):
    expected_prefixes = {}  # by site: the start of the selected variant's name
    for variant_count in range(1, len(VARIANTS) + 1):
        for variants in combinations(VARIANTS, variant_count):
            wheel_set = WheelSet("kit", "1", variants)
            metapackage = build_metapackage(wheel_set)
            extras_by_name = {variant.name: list_required_extras(variant) for variant in variants}
            extras_by_name |= {variant.runtime.name: [variant.runtime.name] for variant in variants}
            for name, extras in extras_by_name.items():
                site = tmp_path / str(len(expected_prefixes))
                expected_prefixes[install_extras(site, wheel_set, metapackage, extras)] = name
                requires_intel = any(
                    IOMP5.pip_requirement in wheel_set.extras[extra] for extra in extras
                )
                assert requires_intel == name.startswith(IOMP5.name)
    selected_variants = list_selected_variants(*expected_prefixes)
    for prefix, variant in zip(expected_prefixes.values(), selected_variants, strict=True):
        assert variant.startswith(prefix)


def test_missing_variants_are_combinations_of_existing_extras():
    assert COMPLETE_SET.missing_variants == []
    gomp_variants = [variant for variant in VARIANTS if variant.runtime is GOMP]
    assert WheelSet("kit", "1", gomp_variants).missing_variants == []
    wheel_set = WheelSet(
        "kit", "1", [variant for variant in VARIANTS if variant.name != "iomp5_cblas"]
    )
    assert [variant.name for variant in wheel_set.missing_variants] == ["iomp5_cblas"]
