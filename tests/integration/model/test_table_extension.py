"""One table entry is enough to add a runtime or a BLAS to the wheels."""

import sys
import zipfile

from helpers.commands import run_command
from helpers.extended_tables import (
    ExtendedToolkit,
    build_acme_runtime,
    build_blis,
    create_acomp_blis_packages,
)
from helpers.stub_artifacts import write_files


def test_new_entries_get_wheels_that_load(tmp_path):
    toolkit, runtime = ExtendedToolkit(tmp_path / "extended"), build_acme_runtime()
    pins = toolkit.pins_by_variant["acomp_blis"]
    packages = create_acomp_blis_packages(tmp_path / "packages", pins, runtime)
    result = toolkit.run(
        "wheel", packages, "--no-consumers", "-o", tmp_path / "wheels", "--json"
    ).json
    assert result["extras"]["blis"] == ["onednn-kit-acomp-blis==3.7.2", "acme-openmp>=1"]
    assert result["extras"].keys() == {"acomp", "blis", "devel"}

    site_packages = tmp_path / "site"
    for wheel_path in result["wheels"]:
        with zipfile.ZipFile(wheel_path) as archive:
            archive.extractall(site_packages)
    dependency_files = {
        "blis_lib/__init__.py": "",
        "blis_lib/libblis_pip.so": build_blis("libblis_pip.so"),
        "acme_openmp-1.dist-info/METADATA": "Name: acme-openmp\nVersion: 1\n",
        "lib/libacomp.so": runtime,
    }
    write_files(site_packages, dependency_files)
    script = "import onednn_kit as kit; kit.load('acme'); print(kit.get_variant())"
    assert (
        run_command(sys.executable, "-S", "-c", script, cwd=site_packages).stdout == "acomp_blis\n"
    )
