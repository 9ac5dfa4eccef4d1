"""The recipe's consumer tests, run on wheels."""

import shutil
import zipfile

from helpers.built_packages import find_package
from helpers.commands import run_toolkit

from toolkit.consumers import wheel_set
from toolkit.consumers.wheel_set import run_wheel_consumers

METAPACKAGE = ""  # the component name that the helpers take for it
LOADER_FILE = "onednn_kit/_selection.py"


def find_wheel(directory, component):
    (wheel_path,) = directory.glob(f"onednn_kit{component and '_'}{component}-*.whl")
    return wheel_path


def copy_wheels(source_directory, destination, *components):
    for component in components:
        shutil.copy(find_wheel(source_directory, component), destination)


def replace_wheel_files(wheel_path, new_files):
    with zipfile.ZipFile(wheel_path) as wheel:
        files = {name: wheel.read(name) for name in wheel.namelist()}
    with zipfile.ZipFile(wheel_path, "w") as wheel:
        for name, content in (files | new_files).items():
            wheel.writestr(name, content)


def get_failures(context, wheel_path):
    results = run_wheel_consumers(context, wheel_path)
    return {result.name: result.failure for result in results if result.failure}


def test_wheel_command_runs_consumers(source_channel, tmp_path):
    package_path = find_package(source_channel, "onednn", "gomp_cblas")
    result = run_toolkit("wheel", package_path, "-o", tmp_path, "--json").json
    assert len(result["wheels"]) == 3
    for report in result["verified"]:
        assert all(
            name in str(report) for name in ("python-load", "horovod-plugin-mkldnn", "'blas'")
        )


def test_library_of_another_variant_fails_only_blas_check(context, wheel_directory, tmp_path):
    """The other checks pass, which also covers Intel's runtime from Intel's wheel."""
    copy_wheels(wheel_directory, tmp_path, METAPACKAGE, "devel", "iomp5_mklml")
    with zipfile.ZipFile(find_wheel(wheel_directory, "iomp5_noblas")) as wheel:
        library = wheel.read("onednn_kit_iomp5_noblas/lib/libdnnl.so.3")
    wheel_path = find_wheel(tmp_path, "iomp5_mklml")
    replace_wheel_files(wheel_path, {"onednn_kit_iomp5_mklml/lib/libdnnl.so.3": library})
    failures = get_failures(context, wheel_path)
    assert list(failures) == ["blas"]
    assert "libmklml_intel is declared, but" in failures["blas"]


def test_consumers_run_once_for_each_variant(context, wheel_directory, tmp_path, monkeypatch):
    tested_variants = []

    def record_variant(context, layout, build_spec, *args, **kwargs):
        tested_variants.append(build_spec.variant)
        return []

    monkeypatch.setattr(wheel_set, "run_consumers", record_variant)
    copy_wheels(wheel_directory, tmp_path, METAPACKAGE, "devel", "gomp_noblas", "gomp_mklml")
    metapackage_path = find_wheel(tmp_path, METAPACKAGE)
    replace_wheel_files(metapackage_path, {LOADER_FILE: "raise SystemExit('broken')"})
    for wheel_path in sorted(tmp_path.iterdir()):
        assert get_failures(context, wheel_path) == {"python-load": "calling oneDNN failed: broken"}
    assert sorted(tested_variants) == ["gomp_mklml", "gomp_noblas"]


def test_missing_sibling_wheel_is_reported(context, wheel_directory, tmp_path):
    copy_wheels(wheel_directory, tmp_path, METAPACKAGE)
    assert (
        "a variant's wheel" in get_failures(context, find_wheel(tmp_path, METAPACKAGE))["install"]
    )
    copy_wheels(wheel_directory, tmp_path, "gomp_noblas")
    assert (
        "onednn-kit-devel" in get_failures(context, find_wheel(tmp_path, "gomp_noblas"))["install"]
    )


def test_third_party_wheel_is_skipped(context, tmp_path):
    with zipfile.ZipFile(wheel_path := tmp_path / "other-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("other/kit.json", "{}")
    assert run_wheel_consumers(context, wheel_path) is None


def test_load_check_finds_siblings_in_index_and_gets_no_secret(
    context, wheel_directory, tmp_path, monkeypatch
):
    monkeypatch.setenv("UPLOAD_WITH", "hunter2")
    monkeypatch.setattr(wheel_set, "run_consumers", lambda *args, **kwargs: [])
    for component in METAPACKAGE, "devel", "gomp_noblas":
        project_name = f"onednn-kit-{component}".replace("_", "-").rstrip("-")
        (project_directory := tmp_path / "simple" / project_name).mkdir(parents=True)
        copy_wheels(wheel_directory, project_directory, component)
    wheel_path = find_wheel(tmp_path / "simple/onednn-kit", METAPACKAGE)
    code = "import os; raise SystemExit(os.environ.get('UPLOAD_WITH', 'no key'))"
    replace_wheel_files(wheel_path, {LOADER_FILE: code})
    assert get_failures(context, wheel_path) == {"python-load": "calling oneDNN failed: no key"}
