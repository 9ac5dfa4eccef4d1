"""`toolkit headers`, the fix for a package that bundles oneDNN without its headers."""

import shlex

import pytest
from helpers.commands import run_toolkit
from helpers.stub_artifacts import (
    SITE_PACKAGES,
    build_static_onednn,
    create_conda_package,
    generate_headers,
    get_severities,
    install_pip_files,
    write_files,
)

from toolkit import api
from toolkit.conda import environments


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("channel")
    for version in "2.6.3", "3.7.2":
        files = generate_headers(version=version) | generate_headers("include/mkldnn", version)
        files["include/mkldnn/mkldnn.hpp"] = '#include "dnnl.h"\n'
        create_conda_package(directory / "linux-64", files, "onednn", version, "gomp_noblas_h0_0")
    environments.index_channel(directory)
    return directory


def install_package_without_headers(prefix, version):
    files = {
        "demo/core.so": build_static_onednn(version),
        "demo/include/nd.h": "#include <mkldnn.hpp>",
    }
    return install_pip_files(prefix, "demo", files)


def get_fix_command(prefix):
    (finding,) = api.doctor(prefix).findings
    assert (finding.code, finding.severity) == ("headers-missing", "error")
    return finding.fix


@pytest.mark.parametrize(
    ("version", "expected_severities"), [("1.3.0", {"headers-stand-in": "note"}), ("3.7.2", {})]
)
def test_fix_command_adds_headers(channel, tmp_path, version, expected_severities):
    prefix = install_package_without_headers(tmp_path / "my env", version)
    (tmp_path / "toolkit.toml").write_text(f'channel = "{channel}"')
    run_toolkit(*shlex.split(get_fix_command(prefix))[1:], cwd=tmp_path)
    assert (prefix / SITE_PACKAGES / "demo/include/mkldnn/oneapi/dnnl/dnnl.h").exists()
    assert get_severities(prefix) == expected_severities


def test_headers_with_other_layout_do_not_fix_finding(tmp_path):
    prefix = write_files(
        install_package_without_headers(tmp_path, "1.3.0"), generate_headers(version="3.7.2")
    )
    assert get_severities(prefix) == {"headers-missing": "error"}
    write_files(prefix / SITE_PACKAGES, generate_headers("demo/include/mkldnn", "3.7.2"))
    assert get_severities(prefix) == {"headers-mismatch": "error"}


def test_unavailable_layout_has_no_fix_command(tmp_path):
    assert "toolkit headers" not in get_fix_command(
        install_package_without_headers(tmp_path, "0.21.0")
    )
    assert (
        "no package has"
        in run_toolkit("headers", "0.21", "-o", tmp_path / "new", exit_code=2).stderr
    )


def test_nonempty_output_directory_is_rejected(channel, tmp_path):
    directory = write_files(tmp_path / "mkldnn", {"user.h": ""})
    assert (
        "already"
        in run_toolkit("headers", "2.6", "-o", directory, "--channel", channel, exit_code=2).stderr
    )
    assert [file.name for file in directory.iterdir()] == ["user.h"]
