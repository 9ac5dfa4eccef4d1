"""A real release is staged, promoted, yanked and unyanked, as seen by each package manager."""

import json
import re
import sys
import zipfile

import pytest
from helpers.commands import run_command, run_toolkit
from helpers.http_servers import serve_responses
from helpers.publishing import run_publish
from helpers.sample_channels import compute_sha256, open_channel_store, read_installed_records

from toolkit.builder.repack import _create_tar_zst, _read_tar_zst

pytestmark = pytest.mark.usefixtures("shared_cache")
VARIANT = "gomp_noblas"
CLIENTS = "conda", "micromamba", "pixi", "pip", "uv"


def create_next_build(package_path, directory):
    """Write the package that --build-number=1 would have made, which avoids a compilation."""
    with zipfile.ZipFile(package_path) as archive:
        members_by_component = {
            component: _read_tar_zst(archive, f"{component}-{package_path.stem}.tar.zst")
            for component in ("info", "pkg")
        }

    def edit_json(component, name, transform):
        """Return the member's new content."""
        tar_info, content = members_by_component[component][name]
        content = json.dumps(transform(json.loads(content))).encode()
        members_by_component[component][name] = tar_info, content
        return content

    def increment_build_number(index_json):
        index_json = json.loads(re.sub(rf"({VARIANT}_h\w+)_0\b", r"\1_1", json.dumps(index_json)))
        return index_json | {"build_number": index_json["build_number"] + 1}

    def update_build_specs(paths_json):
        for entry in paths_json["paths"]:
            if entry["_path"].endswith("/spec.json"):
                content = edit_json("pkg", entry["_path"], lambda spec: spec | {"build_number": 1})
                entry |= {"sha256": compute_sha256(content), "size_in_bytes": len(content)}
        return paths_json

    edit_json("info", "info/index.json", increment_build_number)
    edit_json("info", "info/paths.json", update_build_specs)
    stem = f"{package_path.stem.removesuffix('_0')}_1"
    directory.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(directory / f"{stem}.conda", "w") as archive:
        archive.writestr("metadata.json", '{"conda_pkg_format_version":2}')
        for component, members in members_by_component.items():
            archive.writestr(f"{component}-{stem}.tar.zst", _create_tar_zst(members, 0))
    return directory / f"{stem}.conda"


@pytest.fixture(scope="module")
def releases(source_channel, tmp_path_factory):
    """For builds 0 and 1, the paths of the packages followed by the directory of the wheels."""
    root = tmp_path_factory.mktemp("releases")
    first_paths = sorted(source_channel.glob(f"linux-64/*onednn*-{VARIANT}_*_0.conda"))
    second_paths = [create_next_build(path, root / "linux-64") for path in first_paths]
    for number, paths in enumerate([first_paths, second_paths]):
        run_toolkit("wheel", *paths, "-o", root / f"wheels-{number}", "--no-consumers")
    return [*first_paths, root / "wheels-0"], [*second_paths, root / "wheels-1"]


def serve_store(store):
    def handle_request(request):
        body = store.read(re.sub("/$", "/index.html", request.path)[1:])
        content_type = "text/html" if request.path.endswith("/") else "application/octet-stream"
        return (404, {}, b"") if body is None else (200, {"Content-Type": content_type}, body)

    return serve_responses(handle_request)


def solve_with_each_client(client_directory, url, directory):
    """Return the build number that each client selects in a new solve."""
    directory.mkdir()
    args = "create", "--dry-run", "--json", "-p", directory / "env", "--strict-channel-priority"
    args += "--override-channels", "-c", url, "-c", "conda-forge", f"onednn=*={VARIANT}_*"
    no_cache_env = {"CONDA_LOCAL_REPODATA_TTL": 0, "MAMBA_LOCAL_REPODATA_TTL": 0}
    outputs = {
        client: run_command(client_directory / client, *args, env=no_cache_env).stdout
        for client in ("conda", "micromamba")
    }
    (directory / "pixi.toml").write_text(
        f'[workspace]\nchannels = ["{url}", "conda-forge"]\nplatforms = ["linux-64"]\n'
        f'[dependencies]\nonednn = {{ version = "*", build = "{VARIANT}_*" }}\n'
    )
    run_command(client_directory / "pixi", "lock", cwd=directory)
    outputs["pixi"] = (directory / "pixi.lock").read_text()
    build_numbers = {
        client: int(re.search(rf"libonednn-[\d.]+-{VARIANT}_h\w+_(\d)", output)[1])
        for client, output in outputs.items()
    }
    args = "install", "--dry-run", "--index-url", f"{url}/simple", "onednn-kit[gomp]"
    pip_result = run_command(sys.executable, "-m", "pip", "--no-cache-dir", *args)
    uv_args = "--no-cache", "--python", sys.executable
    uv_result = run_command(client_directory / "uv", "pip", *args, *uv_args)
    for client, output in ("pip", pip_result.stdout.splitlines()[-1]), ("uv", uv_result.stderr):
        version = re.search(r"gomp.noblas(-|==)(\d\S+)", output)[2]
        build_numbers[client] = int(version.endswith(".post1"))
    return build_numbers


def test_clients_follow_promotion_yank_and_unyank(
    releases, target_location, client_directory, tmp_path
):
    staging, live = f"{target_location}/staging", f"{target_location}/live"
    install_args = "install", "--channel", live, "--prefix", "env"

    def get_installed_build(prefix_name="env"):
        return read_installed_records(tmp_path / prefix_name)["libonednn"]["build"]

    for number, paths in enumerate(releases):
        run_publish(staging, *paths)
        run_publish(live, open_channel_store(staging).url)
        assert "Smoke test passed" in run_toolkit(*install_args).stdout
        assert get_installed_build().endswith(f"_{number}")
    (library_path,) = (path for path in releases[1] if path.name.startswith("libonednn"))
    store, library_key = open_channel_store(live), f"linux-64/{library_path.name}"
    assert store.compute_sha256(library_key) == compute_sha256(library_path.read_bytes())

    spec = f"onednn=*={VARIANT}_*_1"
    with serve_store(store) as url:
        assert len(run_toolkit("channel", "yank", live, spec, "--json").json["changed"]) == 6
        build_numbers = solve_with_each_client(client_directory, url, tmp_path / "yanked")
        assert build_numbers == dict.fromkeys(CLIENTS, 0)
        assert "is yanked" in run_toolkit(*install_args).stdout
        assert get_installed_build().endswith("_0")

        (tmp_path / "lock.txt").write_text(f"@EXPLICIT\n{url}/{library_key}\n")
        for client in "conda", "micromamba":
            args = "create", "-y", "-p", tmp_path / client, "--file", "lock.txt"
            run_command(client_directory / client, *args)
            assert get_installed_build(client).endswith("_1")
        (wheel_path,) = releases[1][-1].glob("*gomp_noblas*")
        wheel_url = f"{url}/simple/onednn-kit-gomp-noblas/{wheel_path.name}"
        run_command(
            sys.executable, "-m", "pip", "install", "--no-index", "--target=site", wheel_url
        )

        run_toolkit("channel", "unyank", live, spec)
        build_numbers = solve_with_each_client(client_directory, url, tmp_path / "unyanked")
        assert build_numbers == dict.fromkeys(CLIENTS, 1)
    run_toolkit(*install_args)
    assert get_installed_build().endswith("_1")
