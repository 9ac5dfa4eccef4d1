"""What `publish` writes, rejects and preserves."""

import bz2
import json
import os
import pty
import shlex
import subprocess
import sys
import zipfile

import pytest
import zstandard
from helpers.commands import TOOLKIT_COMMAND, run_command, run_toolkit
from helpers.http_servers import serve_fake_s3, serve_responses
from helpers.publishing import (
    REPODATA_KEY,
    edit_repodata,
    get_actions,
    plan_publish,
    read_repodata,
    run_publish,
)
from helpers.sample_channels import (
    compute_sha256,
    create_directory_snapshot,
    create_package,
    create_private_channel,
    create_wheel,
    index_channel,
)

from toolkit.conda.environments import solve_environment
from toolkit.core.errors import InputError
from toolkit.model.runtimes import GOMP
from toolkit.model.variant import QUICK_BUILD_KEY


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def target(tmp_path):
    return tmp_path / "target"


def test_index_equals_rattler_index(source, target):
    create_package(source, "a", depends=["b >=1"], constrains=["c <2"], timestamp=1_700_000_000_000)
    create_package(source, "b", suffix=".tar.bz2", track_features="slow")
    create_package(source, "c", subdir="noarch", noarch="generic")
    run_publish(target, source)
    index_channel(source)
    for subdir in "linux-64", "noarch":
        actual = json.loads((target / subdir / "repodata.json").read_text())
        expected = json.loads((source / subdir / "repodata.json").read_text())
        for section in "packages", "packages.conda":
            for entry in expected[section].values():
                entry.pop("indexed_timestamp", None)
            assert actual[section] == expected[section]


def test_dry_run_and_repeated_publish_write_nothing(source, target):
    create_package(source, "a")
    assert "upload  linux-64/a-1.0-0.conda" in run_publish(target, source, "--dry-run").stdout
    assert not target.exists()
    create_wheel(source, "b")
    run_publish(target, source)
    snapshot = create_directory_snapshot(target)
    assert "Nothing new" in run_publish(target, source).stdout
    assert create_directory_snapshot(target) == snapshot


def test_unindexed_file_with_different_content_is_not_replaced(source, target):
    existing_path = create_package(target, "a", data=b"third-party")
    original_data = existing_path.read_bytes()
    result = run_publish(target, create_package(source, "a"), exit_code=1)
    assert "raise the build number" in result.stderr
    assert existing_path.read_bytes() == original_data


def test_quick_build_is_rejected(source, target):
    create_package(source, "a", about={"extra": {QUICK_BUILD_KEY: True}})
    assert "--quick" in run_publish(target, source, exit_code=1).stderr
    wheel_path = create_wheel(source, "b", "1.0.dev0+quick")
    assert "--quick" in run_publish(target, wheel_path, exit_code=1).stderr
    assert not target.exists()


def test_package_that_fails_verify_is_rejected(source, target):
    create_package(source, "valid")
    create_package(source, "libonednn", "3.7.2", "gomp_noblas_h0_0")
    assert "variant-mismatch" in run_publish(target, source, exit_code=1).stdout
    assert not target.exists()


def test_plan_includes_only_dependency_packages_of_variant(source, target):
    create_private_channel(source)

    def list_planned_stems(runtime):
        _, steps = plan_publish(
            target, source / f"linux-64/onednn-3.7.2-{runtime}_noblas_h0_0.conda"
        )
        return [step.file.path.stem for step in steps]

    assert list_planned_stems("gomp") == [
        "libonednn-3.7.2-gomp_noblas_h0_0",
        "onednn-3.7.2-gomp_noblas_h0_0",
    ]
    assert list_planned_stems("iomp5") == [
        "_openmp_mutex-4.5-20_gnu",
        "_openmp_mutex-4.5-7_kmp_llvm",
        "intel-openmp-1.0-0",
        "_openmp_mutex-4.5-0_intel",
        "libonednn-3.7.2-iomp5_noblas_h0_0",
        "onednn-3.7.2-iomp5_noblas_h0_0",
    ]
    (source / "linux-64/_openmp_mutex-4.5-20_gnu.conda").unlink()
    with pytest.raises(InputError, match=r"requires _openmp_mutex \* \*_gnu, which is neither"):
        list_planned_stems("iomp5")


def test_dependency_package_in_target_satisfies_dependency(source, target, tmp_path):
    path = create_package(source, "user", depends=["mklml >=1"])
    assert "requires mklml >=1" in run_publish(target, path, exit_code=2).stderr
    run_publish(target, create_package(tmp_path / "other", "mklml"))
    assert get_actions(run_publish(target, path, "--json")) == {path.name: "upload"}


def test_patches_are_preserved_and_applied_to_new_packages(source, target):
    old_name = create_package(target, "old").name
    removed_name = create_package(target, "removed").name
    with edit_repodata(index_channel(target)) as old_repodata:
        old_repodata["packages.conda"][old_name] |= {"depends": ["zlib <2"], "custom": 1}
        del old_repodata["packages.conda"][removed_name]
        old_repodata |= {"removed": [removed_name], "unknown": {"preserved": True}}
    instructions = {
        "packages": {"new-1.0-0.tar.bz2": {"depends": ["x"], "license": None}},
        "remove": ["banned-1.0-0.conda"],
    }
    (target / "linux-64/patch_instructions.json").write_text(json.dumps(instructions))
    for name in "old", "removed", "new", "banned":
        create_package(source, name)
    assert get_actions(run_publish(target, source, "--json"))[removed_name] == "withdrawn"
    repodata = read_repodata(target)
    new_entry = repodata["packages.conda"].pop("new-1.0-0.conda")
    assert new_entry["depends"] == ["x"]
    assert "license" not in new_entry
    assert repodata == repodata | old_repodata | {"removed": [removed_name, "banned-1.0-0.conda"]}


def test_compressed_and_sharded_indexes_are_updated(context, source, target):
    create_package(target, "a")
    subdir = index_channel(target, write_zst=True, write_shards=True) / "linux-64"
    data = (subdir / "repodata.json").read_bytes()
    (subdir / "repodata.json.bz2").write_bytes(bz2.compress(data))
    for name in "current_repodata.json", "repodata_from_packages.json":
        (subdir / name).write_bytes(data)
    paths = create_package(source, "a", "2.0", depends=["b"]), create_package(source, "b")
    run_publish(target, *paths)
    data = (subdir / "repodata.json").read_bytes()
    assert zstandard.decompress((subdir / "repodata.json.zst").read_bytes()) == data
    assert bz2.decompress((subdir / "repodata.json.bz2").read_bytes()) == data
    for name in "current_repodata.json", "repodata_from_packages.json":
        assert read_repodata(target, name) == read_repodata(target)

    def serve_only_shards(request):
        path = target / request.path.lstrip("/")
        return (404, {}, b"") if ".json" in path.name else (200, {}, path.read_bytes())

    def solve_spec(spec):
        return sorted(record.file_name for record in solve_environment(context, [spec], [url]))

    with serve_responses(serve_only_shards) as url:
        assert solve_spec("a") == ["a-2.0-0.conda", "b-1.0-0.conda"]
        assert solve_spec("a <2") == ["a-1.0-0.conda"]
    snapshot = create_directory_snapshot(target)
    run_publish(target, source)
    assert create_directory_snapshot(target) == snapshot


def test_wheel_page_has_hashes_and_preserves_existing_links(source, target):
    existing_link = '<a href="kit-0.9-py3-none-any.whl" data-yanked="bad">old</a>'
    (target / "simple/kit").mkdir(parents=True)
    (target / "simple/kit/index.html").write_text(f"<HTML><BODY>{existing_link}</BODY></HTML>")
    path = create_wheel(source, "kit", "1.0+local", fields=['Requires-Python: >=3.9,<4"><script>'])
    run_publish(target, path)
    page = (target / "simple/kit/index.html").read_text()
    metadata = (target / "simple/kit" / f"{path.name}.metadata").read_bytes()
    assert existing_link in page
    assert f"kit-1.0%2Blocal-py3-none-any.whl#sha256={compute_sha256(path.read_bytes())}" in page
    assert f'data-core-metadata="sha256={compute_sha256(metadata)}"' in page
    assert "<script>" not in page


def test_printed_pip_command_prefers_private_wheels_to_public_ones(source, target, tmp_path):
    def print_pip_command(*args, exit_code=0):
        return run_toolkit(
            "install", "--channel", target, "--print=pip", *args, exit_code=exit_code
        )

    fields = [f"Provides-Extra: {extra}" for extra in ("gomp", "devel", "iomp5")]
    fields += [
        f'Requires-Dist: onednn-kit-{extra}; extra == "{extra}"' for extra in ("gomp", "iomp5")
    ]
    metapackage_path = create_wheel(source, "onednn-kit", fields=fields)
    create_wheel(source, "onednn-kit-gomp", fields=["Requires-Dist: third-party"])
    run_publish(target, metapackage_path)
    for name in "onednn-kit", "onednn-kit-gomp", "third-party":
        create_wheel(tmp_path / "public", name, "99")
    command = shlex.split(print_pip_command().stdout.replace("\\\n", ""))
    assert "no extra [mklml]" in print_pip_command("--blas=mklml", exit_code=2).stderr
    public_index_args = "--no-index", "--find-links", tmp_path / "public"
    run_command(sys.executable, "-m", *command, *public_index_args, "--target", "site")
    assert sorted(path.stem for path in (tmp_path / "site").glob("*.dist-info")) == [
        "onednn_kit-1.0",
        "onednn_kit_gomp-1.0",
        "third_party-99",
    ]
    assert "onednn-kit-iomp5" in print_pip_command("--omp=intel", exit_code=4).stderr


def test_owner_only_file_becomes_world_readable(source, target):
    create_package(source, "a").chmod(0o600)
    original_umask = os.umask(0o022)
    try:
        run_publish(target, source)
    finally:
        os.umask(original_umask)
    assert {path.stat().st_mode & 0o777 for path in target.glob("*/*")} == {0o644}


@pytest.mark.parametrize("text", ["{", "[]", '{"packages": {"a": 1}}', "[" * 100_000], ids=range(4))
def test_corrupt_index_is_not_overwritten(source, target, text):
    (target / "linux-64").mkdir(parents=True)
    (target / REPODATA_KEY).write_text(text)
    snapshot = create_directory_snapshot(target)
    result = run_publish(target, create_package(source, "a"), exit_code=2)
    assert "not a valid conda index" in result.stderr
    assert create_directory_snapshot(target) == snapshot


def test_invalid_input_is_rejected(source, target, tmp_path):
    valid_path = create_package(source, "a")
    (tmp_path / "empty").mkdir()
    for name in "junk-1-0.conda", "junk-1-py3-none-any.whl", "notes.txt":
        (tmp_path / name).write_text("junk")
    renamed_path = create_package(source, "b").rename(tmp_path / "c-1.0-0.conda")
    for path, expected_message in [
        ("missing", "does not exist"),
        ("empty", "contains no package"),
        ("notes.txt", "is not a .conda"),
        ("junk-1-0.conda", "junk-1-0.conda"),
        ("junk-1-py3-none-any.whl", "junk-1-py3-none-any.whl"),
        (renamed_path, "does not match its metadata"),
        (create_package(source / "nested", "d", subdir="../up"), "expected a conda platform"),
        (create_package(tmp_path / "copy", "a", data=b"x"), "same name and different content"),
    ]:
        assert expected_message in run_publish(target, valid_path, path, exit_code=2).stderr
    assert "is a file" in run_publish("notes.txt", valid_path, exit_code=2).stderr
    assert not target.exists()


def test_dependency_package_from_another_host_is_no_conflict(tmp_path, target):
    for host in "first", "second":
        create_package(tmp_path / host, "mklml", data=host.encode())
        create_package(tmp_path / host, f"uses-{host}", depends=["mklml"])
        actions = get_actions(run_publish(target, tmp_path / host, "--json"))
    assert actions == {"mklml-1.0-0.conda": "kept", "uses-second-1.0-0.conda": "upload"}
    assert "--build-number" in run_publish(target, tmp_path / "second").stdout
    key = "linux-64/mklml-1.0-0.conda"
    assert (target / key).read_bytes() == (tmp_path / "first" / key).read_bytes()


def test_write_error_names_target_path(source, target):
    path = create_package(source, "a", data=os.urandom(300_000))
    command = *TOOLKIT_COMMAND, "publish", path, "--no-consumers", "--to", target
    result = run_command("bash", "-c", 'ulimit -f 100; exec "$@"', "-", *command, check=False)
    assert result.exit_code == 2
    assert f"error: {target}/linux-64/{path.name}: File too large" in result.stderr
    assert not list(target.glob("linux-64/*"))


def test_terminal_shows_each_upload_once(source, target):
    controller_fd, terminal_fd = pty.openpty()
    path = create_package(source, "a")
    command = [*TOOLKIT_COMMAND, "publish", path, "--no-consumers", "--to", target]
    subprocess.run(command, stdout=terminal_fd, stderr=terminal_fd, check=True)
    output = os.read(controller_fd, 2**16)
    os.close(controller_fd)
    os.close(terminal_fd)
    assert output.count(b"linux-64/a-1.0-0.conda") == 1


def test_plan_opens_each_file_constant_number_of_times(tmp_path, target, monkeypatch):
    opened_files, original_init = [], zipfile.ZipFile.__init__

    def record_open(self, file, *args, **kwargs):
        opened_files.append(file)
        original_init(self, file, *args, **kwargs)

    monkeypatch.setattr(zipfile.ZipFile, "__init__", record_open)

    def count_opens(version_count):
        directory = tmp_path / str(version_count)
        for minor_version in range(version_count):
            create_private_channel(directory, [GOMP], f"3.{minor_version}")
        opened_files.clear()
        _, steps = plan_publish(target, *sorted(directory.glob("linux-64/onednn-*")))
        assert len(steps) == 2 * version_count
        return len(opened_files)

    assert count_opens(12) == 4 * count_opens(3)


@pytest.mark.parametrize("ignored_header", ["If-Match", "If-None-Match"])
def test_bucket_that_ignores_write_condition_gets_no_package(source, monkeypatch, ignored_header):
    with serve_fake_s3(monkeypatch, ignored_header=ignored_header) as objects:
        result = run_publish("s3://b/c", create_package(source, "a"), exit_code=4)
    assert "ignores conditional writes" in result.stderr
    assert list(objects) == ["/b/c/.conditional-writes"]


def test_s3_requests_have_region_and_no_checksum_header(tmp_path):
    request_headers = []

    def handle_request(request):
        request_headers.append(str(request.headers).lower())
        return (403 if request.command == "PUT" else 404), {}, b""

    with serve_responses(handle_request) as url:
        env = {
            "AWS_ACCESS_KEY_ID": "a",
            "AWS_SECRET_ACCESS_KEY": "b",
            "AWS_REGION": "eu-west-3",
            "AWS_ENDPOINT_URL_S3": url,
            "AWS_ENDPOINT_URL": "",  # a workflow passes an unset secret as an empty string
        }
        path = create_package(tmp_path, "a")
        run_toolkit("publish", path, "--to", "s3://bucket/c", env=env, exit_code=4)
    assert all("/eu-west-3/s3/" in text and "checksum" not in text for text in request_headers)
    assert "if-none-match" in request_headers[-1]
