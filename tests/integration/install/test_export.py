"""The output of `install --print` gives the same packages as `install`, and no public one."""

import json
import shlex
import sys
import tomllib

import pytest
from helpers.commands import run_command, run_toolkit
from helpers.http_servers import serve_responses
from helpers.sample_channels import (
    create_package,
    create_private_channel,
    create_public_channel,
    create_wheel,
    index_channel,
    read_installed_records,
)
from ruamel.yaml import YAML

from toolkit.conda import tools
from toolkit.core.context import Context
from toolkit.model.runtimes import GOMP, LIBOMP
from toolkit.wheels.pipeline import WheelResult, format_install_command

CONDA_PARSE_SCRIPT = """
import json, sys
from conda.base.context import context
from conda.env.env import from_file
from conda.models.match_spec import MatchSpec
context.__init__(search_path=())
specs = from_file(sys.argv[1]).dependencies["conda"]
print(json.dumps([str(MatchSpec(spec).get("channel", "")) for spec in specs]))
"""


@pytest.fixture(scope="module")
def channels(tmp_path_factory):
    """The newest private release has track_features. The mirror also has the private names."""
    root = tmp_path_factory.mktemp("channels")
    private_channel, mirror = root / "private", root / "mirror"
    create_private_channel(private_channel, [GOMP, LIBOMP])
    for name, depends in ("libonednn", ["_openmp_mutex * *_gnu"]), ("onednn", ["libonednn 3.13.4"]):
        for channel, fields in (
            (private_channel, {"track_features": "onednn-p-0"}),
            (mirror, {"data": b"x"}),
        ):
            create_package(
                channel, name, "3.13.4", "gomp_noblas_h0_prebuilt_0", depends=depends, **fields
            )
    for name in "acme-core", "acme-extra":
        create_package(private_channel, name, "1.0")
        create_package(mirror, name, "1.0", data=b"public", timestamp=1_700_000_000_000)
        create_package(mirror, name, "99")
    create_package(mirror, "app", depends=["acme-core", "plugin", "__glibc >=2.17"])
    create_package(mirror, "plugin", "1.0")
    create_package(mirror, "plugin", "2.0", depends=["acme-extra >=99"])
    create_package(mirror, "gpu-app", depends=["__cuda"])
    return index_channel(private_channel), create_public_channel(mirror)


@pytest.fixture
def client_directory(shared_cache, channels, tmp_path, monkeypatch):
    directory = tools.ensure_environment(Context(), "conda", "micromamba", "pixi", "uv") / "bin"
    for name in "CONDA_PKGS_DIRS", "MAMBA_ROOT_PREFIX", "PIXI_CACHE_DIR", "TOOLKIT_CACHE_DIR":
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", (tmp_path / "no-public-host").as_uri())
    monkeypatch.setenv("CONDA_CHANNELS", channels[1].as_uri())
    monkeypatch.setenv("CONDA_NUMBER_CHANNEL_NOTICES", "0")
    monkeypatch.setenv("CONDA_NOTIFY_OUTDATED_CONDA", "false")
    return directory


def read_hashes(prefix):
    return {name: record["sha256"] for name, record in read_installed_records(prefix).items()}


@pytest.mark.parametrize("client", ["conda", "micromamba", "pixi"])
def test_client_installs_same_files_as_install(
    installer, channels, client_directory, prefix, tmp_path, client
):
    private_channel, mirror = channels
    args = private_channel, "--mirror", mirror, "app", "zlib<2"
    installer(*args)
    assert read_installed_records(prefix)["onednn"]["version"] == "3.13.4"
    file_name = "pixi.toml" if client == "pixi" else "environment.yml"
    (tmp_path / file_name).write_text(installer(*args, f"--print={file_name}").stdout)
    client_prefix = tmp_path / (".pixi/envs/default" if client == "pixi" else "printed")
    if client == "pixi":
        run_command(client_directory / client, "install")
    else:
        options = "--yes", "--quiet", "--file", file_name, "--prefix", client_prefix
        run_command(client_directory / client, "env", "create", *options)
    assert read_hashes(client_prefix) == read_hashes(prefix)
    if client != "pixi":  # the file's pins are in the history, and must not constrain `install`
        installer(private_channel, "--mirror", mirror, "--prefix", client_prefix, "--omp=llvm")
        assert read_installed_records(client_prefix)["onednn"]["build"].startswith("libomp_")


def test_conda_parses_no_channel_from_dependency(installer, channels, client_directory, tmp_path):
    """conda would resolve such a channel on its public host. This only parses the file."""
    private_channel, mirror = channels
    text = installer(
        private_channel, "--mirror", mirror, "--print=environment.yml", "private::acme-core"
    ).stdout
    (tmp_path / "environment.yml").write_text(text)
    parsed_channels = run_command(
        client_directory / "python", "-I", "-c", CONDA_PARSE_SCRIPT, "environment.yml"
    ).json
    assert parsed_channels == ["", "", ""]


def test_pixi_manifest_declares_required_virtual_packages(installer, channels, monkeypatch):
    private_channel, mirror = channels
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "12.4")
    text = installer(
        private_channel, "--mirror", mirror, "--print=pixi.toml", "gpu-app", "app"
    ).stdout
    assert tomllib.loads(text)["system-requirements"] == {"cuda": "12.4"}


def test_mirror_is_printed_as_url_if_tool_would_not_resolve_it(channels, tmp_path, monkeypatch):
    private_channel, mirror = channels
    monkeypatch.delenv("TOOLKIT_MIRROR")
    condarc = {"custom_multichannels": {"conda-forge": [mirror.as_uri()]}}
    (tmp_path / "home/.condarc").write_text(json.dumps(condarc))
    args = "install", "--channel", private_channel
    assert (
        YAML().load(run_toolkit(*args, "--print=environment.yml").stdout)["channels"][1]
        == "conda-forge"
    )
    manifest = tomllib.loads(run_toolkit(*args, "--print=pixi.toml").stdout)
    assert manifest["workspace"]["channels"][1] == mirror.as_uri()


def test_pip_command_selects_newest_release_with_variant(tmp_path):
    for version, extra in ("3.7", "gomp"), ("3.8", "iomp5"):
        fields = [f"Provides-Extra: {extra}", "Provides-Extra: devel"]
        file = create_wheel(tmp_path / "wheels", "onednn-kit", version, fields=fields)
        run_toolkit("publish", file, "--to", "site", "--no-consumers")
    args = "install", "--channel", "site", "--print=pip"
    assert "onednn_kit-3.7" in run_toolkit(*args).stdout
    assert "onednn-kit[devel,iomp5]" in run_toolkit(*args, "--onednn=3.8").stdout


def test_wheel_command_ignores_higher_versions_on_public_index(tmp_path):
    requirement = "onednn-kit-gomp==1.0"
    fields = ["Provides-Extra: gomp", f'Requires-Dist: {requirement}; extra == "gomp"']
    directory = tmp_path / "my wheels"
    wheels = [
        create_wheel(directory, "onednn-kit-gomp", fields=["Requires-Dist: third-party"]),
        create_wheel(directory, "onednn-kit", fields=fields),
    ]
    public_wheels = {
        name: create_wheel(tmp_path / "public", name, version, data="public")
        for name, version in [
            ("onednn-kit", "99"),
            ("onednn-kit-gomp", "1.0+z"),
            ("third-party", "1"),
        ]
    }

    def serve_request(request):
        name, _, file_name = request.path.strip("/").partition("/")
        if file_name:
            return 200, {}, public_wheels[name].read_bytes()
        return (
            200,
            {"Content-Type": "text/html"},
            f'<a href="{public_wheels[name].name}">x</a>'.encode(),
        )

    wheel_result = WheelResult(
        "onednn-kit", "1.0", False, [], {"gomp": [requirement]}, {}, wheels, []
    )
    with serve_responses(serve_request) as url:
        flags = "--isolated", "--disable-pip-version-check", f"--index-url={url}", "--target=site"
        run_command(
            sys.executable, "-m", *shlex.split(format_install_command(wheel_result)), *flags
        )
    assert sorted(path.stem for path in (tmp_path / "site").glob("*.dist-info")) == [
        "onednn_kit-1.0",
        "onednn_kit_gomp-1.0",
        "third_party-1",
    ]


def test_printed_files_pin_private_and_requested_packages(installer, channels, tmp_path):
    private_channel, mirror = channels
    args, url = (private_channel, "--mirror", mirror), private_channel.as_uri()
    document = YAML().load(installer(*args, "--print=environment.yml", "pytorch>=2").stdout)
    assert document["channels"] == [url, mirror.as_uri()]
    assert [spec.partition("[sha256=")[0] for spec in document["dependencies"]] == [
        "onednn==3.7.2=libomp_noblas_h0_0",
        "libonednn==3.7.2=libomp_noblas_h0_0",
        "pytorch==2.14=0",
    ]
    manifest = tomllib.loads(installer(*args, "--print=pixi.toml", "zlib>=1", "zlib<2").stdout)
    expected_entry = {"version": "==3.13.4", "build": "gomp_noblas_h0_prebuilt_0", "channel": url}
    assert manifest["dependencies"] == {
        "onednn": expected_entry,
        "libonednn": expected_entry,
        "zlib": {"version": "==1.0", "build": "0"},
    }
    assert not (tmp_path / "env").exists()
