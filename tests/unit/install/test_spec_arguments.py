"""Match specs as arguments of `install` and of `channel yank`."""

import pytest
from helpers.commands import run_toolkit
from helpers.sample_channels import (
    create_package,
    create_private_channel,
    index_channel,
    read_installed_records,
)


@pytest.fixture(scope="module")
def private_channel(tmp_path_factory):
    channel = tmp_path_factory.mktemp("channels") / "site"
    for version, build, license_name in (
        ("1.0.3", "a_0", "MIT"),
        ("1.0.3", "b_1", "BSD"),
        ("2.0", "a_0", "BSD"),
        ("2.0", "b_1", "MIT"),
    ):
        create_package(
            channel, "tool", version, build, build_number=int(build[-1]), license=license_name
        )
    create_package(channel, "solver", "1.0", "private_0")
    return index_channel(create_private_channel(channel))


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("site::tool", "tool-2.0-b_1"),
        ("{url}/linux-64::TOOL=1.0.3=a_0", "tool-1.0.3-a_0"),
        ("{url}/linux-64/tool-2.0-a_0.conda", "tool-2.0-a_0"),
        ("tool[channel={path}, version='<2']", "tool-1.0.3-b_1"),
        ("tool[version='<2', extras=[a, b], when='__unix']", "tool-1.0.3-b_1"),
        ("tool 1.*.3", "tool-1.0.3-b_1"),
        ("tool[license=bsd]", "tool-2.0-a_0"),
        ("conda-forge::zlib<2", "zlib-1.0-0"),
        ("{mirror}::zlib", "zlib-2.0-0"),
        ("conda-forge::solver=1", "solver-1.0-0"),
        ("conda-forge/linux-64::zlib[version='^1.*$']", "zlib-1.0-0"),
    ],
)
def test_install_accepts_spec(
    installer, private_channel, stub_conda_forge, tmp_path, spec, expected
):
    installer(
        private_channel,
        spec.format(
            url=private_channel.as_uri(), path=private_channel, mirror=stub_conda_forge.as_uri()
        ),
    )
    installer(private_channel)  # reads the spec back from the history
    name = expected.partition("-")[0]
    assert read_installed_records(tmp_path / "env")[name]["fn"] == f"{expected}.conda"
    history = (tmp_path / "env/conda-meta/history").read_text()
    assert all("file:" not in line for line in history.splitlines() if "specs:" in line)


@pytest.mark.parametrize(
    ("spec", "expected_message"),
    [
        ("bioconda::zlib", "names a channel that install does not read"),
        ("site::zlib", "has no zlib"),
        ("conda-forge::onednn", "never replaces"),
        ("tool*", "one package name"),
        ("tool 9.*.3", "no package matches"),
    ],
)
def test_install_rejects_spec(installer, private_channel, spec, expected_message):
    assert expected_message in installer(private_channel, spec, exit_code=2).stderr


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("TOOL=1.0.3=*_1", ["tool-1.0.3-b_1"]),
        ("site/linux-64::to* 1.*.3 a_0", ["tool-1.0.3-a_0"]),
        ("*[license=bsd]", ["tool-1.0.3-b_1", "tool-2.0-a_0"]),
        ("{url}/linux-64/tool-2.0-b_1.conda", ["tool-2.0-b_1"]),
    ],
)
def test_yank_accepts_spec(private_channel, spec, expected):
    spec = spec.format(url=private_channel.as_uri())
    changed = run_toolkit("channel", "yank", private_channel, spec, "--dry-run", "--json").json[
        "changed"
    ]
    assert sorted(changed) == [f"linux-64/{stem}.conda" for stem in expected]


def test_yank_rejects_spec_of_another_channel(private_channel):
    assert (
        "another channel"
        in run_toolkit("channel", "yank", private_channel, "conda-forge::tool", exit_code=2).stderr
    )
