"""conda's own classes are the oracle for what `install` writes to the history."""

import json

import pytest
from helpers.sample_channels import read_installed_records

from toolkit.conda.public_channel import CONDA_FORGE_URL, get_channel_config

HOST = "https://packages.example.com"
CHANNELS = [
    "conda-forge",
    "pkgs/main",
    CONDA_FORGE_URL,
    f"{CONDA_FORGE_URL}/label/dev",
    f"{HOST}/onednn",
    f"{HOST}/onednn/label/dev",
    f"{HOST}/pkgs/main",
    f"{HOST}/with%20space",
    f"{HOST}/t/abcdefgh/onednn",
    f"{HOST}:8443/onednn",
    "https://user:password@packages.example.com/onednn",
    "s3://bucket/onednn",
    "file:///srv/a%20b/c%20d",
]
CONFIGURATIONS = [
    {},
    {"channel_alias": HOST},
    {"custom_channels": {"onednn": HOST}},
    {"custom_multichannels": {"company": [f"{HOST}/with%20space", "conda-forge"]}},
]


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_channel_names_match_conda(conda, tmp_path, monkeypatch, context, configuration):
    file = tmp_path / "condarc"
    file.write_text(json.dumps(configuration))
    monkeypatch.setenv("CONDARC", str(file))
    expected = conda.call_function("get_canonical_names", CHANNELS, CONDARC=file)
    assert list(map(get_channel_config(context).get_canonical_name, CHANNELS)) == expected


def test_conda_restores_revision_written_by_install(
    installer, private_channel, stub_conda_forge, prefix, conda
):
    installer(private_channel, "zlib=1")
    expected = conda.read_environment(prefix)["records"]
    installer(private_channel, "zlib=2")
    exit_code, output = conda.run_command(
        "install", prefix, [private_channel, stub_conda_forge], "--revision=0"
    )
    assert exit_code == 0, output
    assert conda.read_environment(prefix)["records"] == expected


def test_satisfied_request_is_recorded_without_revision(installer, private_channel, prefix, conda):
    installer(private_channel, "zlib=1", "solver=1")
    expected = (prefix / "conda-meta/history").read_text()
    installer(private_channel, "zlib=1")
    assert (prefix / "conda-meta/history").read_text() == expected
    installer(private_channel, "zlib<2")
    assert conda.read_environment(prefix)["requests"] == [
        [["onednn[build=gomp_noblas_*]", "solver=1", "zlib[version='<2']"], []]
    ]


def test_entries_without_channel_are_corrected(installer, private_channel, prefix, conda):
    """Earlier releases wrote `+NAME-VERSION-BUILD`."""
    installer(private_channel, "zlib=1")
    file = prefix / "conda-meta/history"
    lines = file.read_text().splitlines(keepends=True)
    file.write_text(
        "".join(f"+{line.rpartition('::')[2]}" if "::" in line else line for line in lines)
    )
    installer(private_channel)
    state = conda.read_environment(prefix)
    assert state["revisions"][-1] == [dist for dist, _ in state["records"]]


def test_spec_with_hash_does_not_pin_build(installer, private_channel, prefix):
    installer(private_channel, "llvm-openmp", "zlib=1")
    records = read_installed_records(prefix).values()
    specs = ["{name}=={version}={build}[sha256={sha256}]".format(**record) for record in records]
    (prefix / "conda-meta/history").write_text(f"# update specs: {specs}\n")
    installer(private_channel, "--omp=gnu")
    assert "llvm-openmp" not in read_installed_records(prefix)
