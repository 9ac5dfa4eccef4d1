"""conda's settings and variables have the same effect on `install` as on conda."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import sample_channels as samples
from helpers.commands import run_toolkit
from helpers.http_servers import SECRET, USERNAME, serve_responses
from helpers.network_setup import create_channel_handler, write_file

from toolkit import api
from toolkit.conda.public_channel import CONDA_FORGE_URL, get_public_channel
from toolkit.core.context import Context
from toolkit.model.command_settings import InstallSettings, PublishSettings
from toolkit.network.client_config import get_client_config

pytestmark = pytest.mark.usefixtures("blocked_internet")


@pytest.fixture
def alias_url(tmp_path, stub_conda_forge):
    """A value for channel_alias, under which the stub conda-forge is found."""
    shutil.copytree(stub_conda_forge, tmp_path / "alias" / "conda-forge")
    return (tmp_path / "alias").as_uri()


def get_conda_forge_url():
    with Context() as context:
        return get_public_channel(context).url


def test_miniforge_default_mirrors_do_not_override_any_setting(tmp_path, monkeypatch):
    mirrors = f"[{CONDA_FORGE_URL}, https://public.invalid/conda-forge]"
    default_condarc = f"channels: [conda-forge]\nmirrored_channels:\n  conda-forge: {mirrors}\n"
    write_file(tmp_path / "root/.condarc", default_condarc)
    monkeypatch.setenv("CONDA_EXE", str(tmp_path / "root/bin/conda"))
    assert get_conda_forge_url() == CONDA_FORGE_URL
    pixi_config = f'[mirrors]\n"{CONDA_FORGE_URL}" = ["https://pixi.invalid/forge"]'
    write_file(tmp_path / "home/.pixi/config.toml", pixi_config)
    assert get_conda_forge_url() == "https://pixi.invalid/forge"
    monkeypatch.setenv("CONDA_CHANNELS", "team, https://listed.invalid/conda-forge")
    assert get_conda_forge_url() == "https://listed.invalid/conda-forge"
    write_file(tmp_path / "home/.condarc", "channel_alias: https://alias.invalid")
    assert get_conda_forge_url() == "https://alias.invalid/conda-forge"


@pytest.mark.parametrize(
    "path", [".mamba/.mambarc", ".mamba/mambarc.d/a.yml", ".config/mamba/mambarc", ".mambarc"]
)
def test_mamba_config_files_are_read(tmp_path, path):
    write_file(tmp_path / "home" / path, "channel_alias: https://alias.invalid")
    assert get_conda_forge_url() == "https://alias.invalid/conda-forge"


def test_final_marker_overrides_user_file_and_variable(
    private_installer, alias_url, tmp_path, monkeypatch
):
    final = f"ssl_verify: true #!final\n# A comment.\nchannel_alias: {alias_url} #!final\n"
    write_file(tmp_path / "root/.condarc", final)
    write_file(tmp_path / "home/.condarc", "ssl_verify: false\nchannel_alias: file:///missing")
    monkeypatch.setenv("CONDA_ROOT", str(tmp_path / "root"))
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "file:///missing")
    private_installer()
    assert samples.read_installed_records(tmp_path / "env")["libgomp"]["url"].startswith(alias_url)
    assert get_client_config(Context()).verify_tls


def test_target_prefix_condarc_replaces_active_one(
    private_installer, alias_url, tmp_path, monkeypatch
):
    private_installer("--mirror", f"{alias_url}/conda-forge")
    write_file(tmp_path / "active/.condarc", "denylist_channels: [conda-forge]")
    write_file(tmp_path / "env/.condarc", f"channel_alias: {alias_url}")
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "active"))
    private_installer("zlib")
    assert samples.read_installed_records(tmp_path / "env")["zlib"]["url"].startswith(alias_url)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("denylist_channels: [conda-forge]", "conda-forge is in conda's denylist_channels"),
        ("denylist_channels: [PRIVATE]", "is in conda's denylist_channels"),
        ("allowlist_channels: [PRIVATE]", "conda-forge is not in conda's allowlist_channels"),
        ("whitelist_channels: [conda-forge]", "is not in conda's allowlist_channels"),
        ("ssl_verify: true\nverify_ssl: false", "ssl_verify and verify_ssl are both set"),
        ("offline: sometimes", "offline is 'sometimes', expected true or false"),
        ("channels: [[a]]", "channels: each entry must be a single value"),
    ],
)
def test_forbidden_channel_or_invalid_setting_is_rejected(
    private_installer, private_channel, alias_url, tmp_path, text, expected_message
):
    text = text.replace("PRIVATE", str(private_channel))
    write_file(tmp_path / "home/.condarc", f"channel_alias: {alias_url}\n{text}")
    assert expected_message in private_installer(exit_code=2).stderr
    assert not (tmp_path / "env").exists()


def test_allowlisted_channels_are_read(private_installer, private_channel, alias_url, tmp_path):
    condarc = f"channel_alias: {alias_url}\nallowlist_channels: [conda-forge, {private_channel}]"
    write_file(tmp_path / "home/.condarc", condarc)
    private_installer()
    assert "onednn" in samples.read_installed_records(tmp_path / "env")


@pytest.mark.parametrize(
    "spec", ["conda-forge::zlib", "conda-forge/linux-64::zlib=2", "zlib[channel=conda-forge]"]
)
def test_conda_forge_in_spec_means_the_mirror(
    private_installer, alias_url, tmp_path, monkeypatch, spec
):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", alias_url)
    private_installer(spec)
    private_installer("solver=1")  # the history has the spec too
    assert samples.read_installed_records(tmp_path / "env")["zlib"]["version"] == "2.0"


@pytest.mark.parametrize("no_proxy", ["127.0.0.0/8", "a.invalid, 127.0.0.1", "*"])
def test_no_proxy_bypasses_proxy(private_channel, monkeypatch, no_proxy):
    proxied_requests = []
    with (
        serve_responses(create_channel_handler(private_channel)) as url,
        serve_responses(create_channel_handler(private_channel, proxied_requests)) as proxy,
    ):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", no_proxy)
        run_toolkit("channel", "list", url.replace("//", f"//{USERNAME}:{SECRET}@"))
        assert proxied_requests == []
        monkeypatch.setenv("no_proxy", "192.0.2.0/24")
        run_toolkit("channel", "list", url)
        assert proxied_requests


def test_virtual_package_overrides_select_the_build(private_installer, tmp_path, monkeypatch):
    mirror = tmp_path / "mirror"
    samples.create_package(mirror, "tool", "1.0", "cpu")
    samples.create_package(mirror, "tool", "1.0", "cuda", build_number=1, depends=["__cuda >=12"])
    samples.create_package(mirror, "libc-user", "1.0", depends=["__glibc >=2.5"])
    samples.create_package(mirror, "libc-user", "2.0", depends=["__glibc >=2.12"])
    monkeypatch.setenv("TOOLKIT_MIRROR", str(samples.create_public_channel(mirror)))
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "12.4")
    monkeypatch.setenv("CONDA_OVERRIDE_GLIBC", "2.5")
    private_installer("tool", "libc-user")
    private_installer("zlib")
    installed = samples.read_installed_records(tmp_path / "env")
    assert (installed["tool"]["build"], installed["libc-user"]["version"]) == ("cuda", "1.0")
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "")
    assert "tool-1.0-cpu.conda" in private_installer("-p", "other", "--json", "tool").json["added"]
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "12..4")
    assert "CONDA_OVERRIDE_CUDA" in private_installer(exit_code=2).stderr


def test_build_for_another_host_is_replaced_only_on_request(
    private_installer, tmp_path, monkeypatch
):
    mirror = tmp_path / "mirror"
    samples.create_package(mirror, "tool", "1.0", "cpu")
    samples.create_package(mirror, "tool", "1.0", "cuda", build_number=1, depends=["__cuda >=99"])
    monkeypatch.setenv("TOOLKIT_MIRROR", str(samples.create_public_channel(mirror)))
    with monkeypatch.context() as patch:
        patch.setenv("CONDA_OVERRIDE_CUDA", "99.1")
        private_installer("tool")
    assert "set CONDA_OVERRIDE_CUDA" in private_installer("zlib", exit_code=2).stderr
    assert samples.read_installed_records(tmp_path / "env")["tool"]["build"] == "cuda"
    private_installer("tool")
    assert samples.read_installed_records(tmp_path / "env")["tool"]["build"] == "cpu"


@pytest.mark.parametrize("userinfo", ["", f"{USERNAME}:{SECRET}@"])
def test_offline_install_uses_only_the_cache(
    private_installer, stub_conda_forge, tmp_path, monkeypatch, userinfo
):
    requests = []
    with serve_responses(create_channel_handler(stub_conda_forge, requests)) as url:
        monkeypatch.setenv("TOOLKIT_MIRROR", url.replace("//", f"//{userinfo}"))
        assert "Offline mode" in private_installer("--offline", exit_code=4).stderr
        assert requests == []
        private_installer()
        requests.clear()
        monkeypatch.setattr("toolkit.conda.gateway.INDEX_TTL_SECONDS", 0)
        private_installer("-p", "second", "--offline")
        assert "zlib" in private_installer("-p", "third", "--offline", "zlib", exit_code=4).stderr
        with monkeypatch.context() as patch:
            patch.setenv("CONDA_OFFLINE", "1")
            private_installer("-p", "fourth")
        assert requests == []
    assert (
        samples.read_installed_records(tmp_path / "second").keys()
        == samples.read_installed_records(tmp_path / "env").keys()
    )
    assert "--offline" in private_installer("-p", "fifth", exit_code=4).stderr


@pytest.mark.parametrize(
    ("settings_class", "key"),
    [(PublishSettings, "to"), (InstallSettings, "channel"), (InstallSettings, "mirror")],
)
def test_relative_location_starts_from_the_config_file(tmp_path, settings_class, key):
    write_file(tmp_path / "project/toolkit.toml", f'{key} = "site"')
    settings = settings_class.load({}, tmp_path / "project/toolkit.toml")
    assert getattr(settings, key) == str(tmp_path / "project/site")


def test_url_without_scheme_in_config_file_is_not_a_path(tmp_path):
    write_file(tmp_path / "project/toolkit.toml", f'channel = "{USERNAME}:{SECRET}@a.invalid/site"')
    error = run_toolkit(
        "install", "-p", "env", "--config", "project/toolkit.toml", exit_code=2
    ).stderr
    assert "missing or mistyped scheme" in error
    assert SECRET not in error


@pytest.mark.parametrize("args", [["list"], ["yank", "onednn"], ["unyank", "onednn"]])
def test_channel_commands_reject_a_missing_config_file(private_channel, args):
    result = run_toolkit(
        "channel", args[0], private_channel, *args[1:], "--config", "missing.toml", exit_code=2
    )
    assert "missing.toml" in result.stderr


def test_concurrent_api_calls_use_separate_mirrors(private_channel, stub_conda_forge):
    is_installing, is_listing, is_installed = (threading.Event() for _ in range(3))

    def handle_request(request):
        is_first_call = request.path.startswith("/first")
        (is_installing if is_first_call else is_listing).set()
        assert (is_listing if is_first_call else is_installed).wait(60)
        return create_channel_handler(private_channel)(request)

    with serve_responses(handle_request) as url, ThreadPoolExecutor() as pool:
        options = {
            "channel": f"{url}/first",
            "mirror": stub_conda_forge,
            "prefix": "env",
            "no_proof": True,
        }
        installation = pool.submit(api.install, **options)
        assert is_installing.wait(60)
        listing = pool.submit(api.channel_list, f"{url}/second")
        try:
            assert "libgomp-1.0-0.conda" in installation.result().added
        finally:
            is_installed.set()
        assert listing.result().builds
