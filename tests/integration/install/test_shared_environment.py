"""`install` preserves what other installers, pip and the user have put in an environment."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers.commands import run_command, run_toolkit
from helpers.install_samples import read_tree, write_package_with_files
from helpers.sample_channels import create_private_channel, read_installed_records

from toolkit.install import transaction
from toolkit.install.journal import TransactionJournal
from toolkit.install.locking import lock_metadata
from toolkit.model.platforms import PLATFORMS

SITE_PACKAGES = "lib/python3.12/site-packages"
NOBODY = 65534
requires_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change an owner")


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("channel")
    for version in "123":
        paths = "share/tool/a", "share/tool/b", f"opt/tool{version}/c", f"etc/tool{version}.conf"
        write_package_with_files(directory, "tool", version, dict.fromkeys(paths, version.encode()))
    write_package_with_files(directory, "other", "1", {"share/other": b"1"})
    for series in "3.12", "3.13":
        files = {f"lib/python{series}/site-packages/own-1.dist-info/METADATA": b""}
        write_package_with_files(directory, "python", f"{series}.0", files)
    for version in "12":
        files = {f"{SITE_PACKAGES}/module.py": version.encode()}
        write_package_with_files(directory, "module", version, files, depends=["python 3.12.*"])
    return create_private_channel(directory)


def get_versions(prefix):
    versions = {name: record["version"] for name, record in read_installed_records(prefix).items()}
    assert len(versions) == len(list(prefix.glob("conda-meta/*.json")))
    return versions


def append_pin(prefix, pin):
    with (prefix / "conda-meta/pinned").open("a") as file:
        file.write(f"{pin}\n")


def add_pip_package(prefix, name, content):
    directory = prefix / SITE_PACKAGES / f"{name}-9.dist-info"
    directory.mkdir()
    (directory / "RECORD").write_text(f"{name}.py,,\r\n")
    (directory.parent / f"{name}.py").unlink(missing_ok=True)
    (directory.parent / f"{name}.py").write_text(content)


class SimulatedKill(BaseException):
    pass


@pytest.fixture
def kill_install(installer, channel, prefix, monkeypatch):
    """Leave the state that SIGKILL leaves just before a rename from or to `path`."""

    def kill_before_rename(path, *specs):
        rename = Path.rename

        def rename_or_kill(source, target):
            if prefix / path in (source, target):
                raise SimulatedKill
            return rename(source, target)

        with monkeypatch.context() as patch, pytest.raises(SimulatedKill):
            patch.setattr(Path, "rename", rename_or_kill)
            patch.setattr(TransactionJournal, "_roll_back", lambda *_: None)
            installer(channel, *specs)
        # Timestamps are coarse, and a test is faster than a user.
        journal = prefix / ".toolkit-change/journal"
        clock_file = prefix.parent / "clock"
        while (
            not clock_file.exists() or clock_file.stat().st_mtime_ns <= journal.stat().st_mtime_ns
        ):
            clock_file.touch()

    return kill_before_rename


@pytest.mark.parametrize("change", ["conda", "micromamba", "pinned", "frozen"])
def test_change_between_solve_and_commit_is_preserved(
    installer, channel, prefix, monkeypatch, conda, micromamba, change
):
    installer(channel, "tool=1")
    fetch_packages, expected = transaction.fetch_packages, {}

    def change_and_fetch(*arguments):
        if change in ("pinned", "frozen"):
            (prefix / "conda-meta" / change).write_text("tool 1.*\n")
        else:
            other_installer = conda if change == "conda" else micromamba
            assert other_installer.run_command("install", prefix, [channel], "tool=3")[0] == 0
        expected.update(
            {
                path: content
                for path, content in read_tree(prefix).items()
                if ".toolkit-change" not in path
            }
        )
        fetch_packages(*arguments)

    monkeypatch.setattr(transaction, "fetch_packages", change_and_fetch)
    assert "another process changed" in installer(channel, "tool=2", exit_code=2).stderr
    assert read_tree(prefix) == expected


def test_unfinished_conda_transaction_is_rejected(installer, channel, prefix):
    installer(channel, "tool=1")
    (prefix / "conda-meta/tool-1-0.json").rename(prefix / "conda-meta/tool-1-0.json.c~")
    assert "conda is changing" in installer(channel, "tool=2", exit_code=2).stderr


def test_micromamba_obeys_metadata_lock(installer, channel, prefix, micromamba):
    installer(channel)
    command = micromamba.get_command("install", prefix, [channel], "other", "--lock-timeout=1")
    with lock_metadata(prefix):
        run_command(*command, check=False)
    assert "other" not in read_installed_records(prefix)
    run_command(*command)
    assert "other" in read_installed_records(prefix)


def test_install_waits_for_mamba_lock(installer, channel, prefix, monkeypatch):
    installer(channel)
    script = (
        "import fcntl, os, sys; file = open(sys.argv[1], 'w');"
        "fcntl.lockf(file, fcntl.LOCK_EX, 1, 21); print(flush=True); sys.stdin.read();"
        "open(sys.argv[2], 'a').write('tool 1.*'); os.unlink(file.name)"
    )
    paths = prefix / "conda-meta/conda-meta.lock", prefix / "conda-meta/pinned"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, *paths], **pipes) as lock_owner:
        lock_owner.stdout.readline()
        monkeypatch.setattr(
            "toolkit.core.progress.log_info",
            lambda line: "mamba" in line and lock_owner.stdin.close(),
        )
        installer(channel, "tool")
    assert get_versions(prefix)["tool"] == "1"


@pytest.mark.parametrize("path", ["share/tool/a", "share/tool/b", "etc/tool2.conf", "opt/tool2"])
def test_stale_journal_is_rolled_back(installer, kill_install, channel, prefix, path):
    installer(channel, "tool=1")
    append_pin(prefix, "tool 1.*")
    expected = read_tree(prefix)
    (prefix / "conda-meta/pinned").write_bytes(expected["conda-meta/pinned"].replace(b"tool", b"#"))
    kill_install(path, "tool=2")
    (prefix / "conda-meta/pinned").write_bytes(expected["conda-meta/pinned"])
    assert "rolled back" in installer(channel).stderr
    assert read_tree(prefix) | {"conda-meta/pinned": b""} == expected | {"conda-meta/pinned": b""}
    assert "tool 1.*" in (prefix / "conda-meta/pinned").read_text()


@pytest.mark.parametrize(
    ("path", "spec", "expected_version"),
    [("etc/tool1.conf", "tool=3", "3"), ("share/tool/b", "other", "1")],
)
def test_stale_journal_preserves_micromamba_change(
    installer, kill_install, channel, prefix, micromamba, path, spec, expected_version
):
    installer(channel, "tool=1")
    kill_install(path, "tool=2")
    assert micromamba.run_command("install", prefix, [channel], spec)[0] == 0
    installer(channel)
    assert spec.partition("=")[0] in get_versions(prefix)
    assert get_versions(prefix)["tool"] == expected_version
    assert {file.read_text() for file in prefix.glob("share/tool/*")} == {expected_version}
    assert len(list(prefix.glob("share/tool/*"))) == 2


def test_conflicting_journal_is_rejected_with_remediation(
    installer, kill_install, channel, prefix, conda, tmp_path
):
    installer(channel, "tool=1")
    kill_install("opt/tool2", "tool=2")
    assert conda.run_command("install", prefix, [channel], "tool=3")[0] == 0
    expected = read_tree(prefix)
    assert "may be incomplete: tool." in " ".join(installer(channel, exit_code=2).stderr.split())
    assert read_tree(prefix) == expected
    assert conda.run_command("install", prefix, [channel], "--force-reinstall", "tool=3")[0] == 0
    (prefix / ".toolkit-change").rename(tmp_path / "saved")
    installer(channel)
    assert get_versions(prefix)["tool"] == "3"


def test_replay_does_not_replace_new_unowned_file(installer, kill_install, channel, prefix):
    installer(channel, "tool=1")
    kill_install("share/tool/b", "tool=2")
    (prefix / "etc/tool2.conf").write_text("user")
    installer(channel)
    assert (get_versions(prefix)["tool"], (prefix / "etc/tool2.conf").read_text()) == ("1", "user")


def test_replay_does_not_orphan_new_pip_package(installer, kill_install, channel, prefix):
    installer(channel, "python=3.12")
    kill_install("conda-meta/python-3.12.0-0.json", "python=3.13")
    add_pip_package(prefix, "late", "pip")
    installer(channel)
    assert get_versions(prefix)["python"] == "3.12.0"


@pytest.mark.parametrize("is_stale", [False, True])
def test_first_journal_format_is_recovered(installer, channel, prefix, tmp_path, is_stale):
    installer(channel, "tool=2")
    updated_prefix = shutil.move(prefix, tmp_path / "updated")
    installer(channel, "tool=1")
    common_paths = ["conda-meta/history", "conda-meta/pinned", "share/tool/a", "share/tool/b"]
    outgoing = ["conda-meta/tool-1-0.json", *common_paths]
    incoming = ["conda-meta/tool-2-0.json", *common_paths]
    work_directory = prefix / ".toolkit-change"
    (work_directory / "old").mkdir(parents=True)
    updated_prefix.rename(work_directory / "new")
    (work_directory / "journal").write_text(json.dumps([outgoing, incoming]))
    (prefix / outgoing[0]).rename(work_directory / "old/0")
    if is_stale:
        append_pin(prefix, "zlib 1.*")
        later_time = (work_directory / "journal").stat().st_mtime + 1
        os.utime(prefix / "conda-meta/pinned", (later_time, later_time))
    installer(channel)
    expected_version = "1" if is_stale else "2"
    assert get_versions(prefix)["tool"] == (prefix / "share/tool/a").read_text() == expected_version
    assert ("zlib 1.*" in (prefix / "conda-meta/pinned").read_text()) == is_stale


def test_corrupt_journal_is_rejected(installer, kill_install, channel, prefix):
    installer(channel, "tool=1")
    kill_install("share/tool/b", "tool=2")
    assert (prefix / ".toolkit-change/channel").read_text() == channel.as_uri()
    (prefix / ".toolkit-change/journal").write_text("")
    expected = read_tree(prefix)
    assert "is corrupt" in installer(channel, exit_code=2).stderr
    assert read_tree(prefix) == expected


def test_journal_is_synced_in_order(installer, channel, prefix, monkeypatch):
    installer(channel, "tool=1")
    events = []

    def record_calls(name, get_path):
        function = getattr(os, name)

        def record_call(target, *arguments, **keywords):
            events.append(f"{name} {os.path.relpath(get_path(target), prefix)}")
            return function(target, *arguments, **keywords)

        monkeypatch.setattr(os, name, record_call)

    record_calls("fsync", lambda descriptor: Path(f"/proc/self/fd/{descriptor}").readlink())
    record_calls("rename", Path)
    record_calls("unlink", Path)
    installer(channel, "tool=2")
    expected = [
        "fsync .toolkit-change/new/share/tool/a",
        "fsync .toolkit-change/journal.part",
        "rename .toolkit-change/journal.part",
        "fsync .toolkit-change",
        "rename share/tool/a",
        "fsync .toolkit-change/old",
        "rename .toolkit-change/new/share/tool/a",
        "fsync share/tool",
        "fsync conda-meta/history",
        "unlink .toolkit-change/journal",
        "fsync .toolkit-change",
    ]
    remaining_events = iter(events)
    assert [event for event in expected if event in remaining_events] == expected


@requires_root
@pytest.mark.parametrize("has_pinned", [True, False])
def test_root_preserves_owners(installer, channel, prefix, has_pinned):
    installer(channel, "tool=1")
    (prefix / "conda-meta/history").chmod(0o660)
    if not has_pinned:
        (prefix / "conda-meta/pinned").unlink()
    run_command("chown", "-R", f"{NOBODY}:{NOBODY}", prefix)
    installer(channel, "tool=2", "--omp=llvm")
    paths = [*prefix.glob("conda-meta/*"), *filter(Path.is_dir, prefix.rglob("*"))]
    assert {(path.stat().st_uid, path.stat().st_gid) for path in paths} == {(NOBODY, NOBODY)}
    assert (prefix / "conda-meta/history").stat().st_mode & 0o777 == 0o660
    assert (prefix / "share/tool/a").stat().st_uid == 0  # it is the package cache's file too


def test_shared_pinned_file_is_not_edited(installer, channel, prefix, tmp_path):
    installer(channel)
    (tmp_path / "shared").write_text("tool 1.*\n")
    (prefix / "conda-meta/pinned").unlink()
    (prefix / "conda-meta/pinned").symlink_to(tmp_path / "shared")
    installer(channel, "tool")
    assert (tmp_path / "shared").read_text() == "tool 1.*\n"
    assert (prefix / "conda-meta/pinned").read_text().startswith("tool 1.*\nonednn ")


@pytest.fixture
def other_file_system(tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        if Path(directory).stat().st_dev == tmp_path.stat().st_dev:
            pytest.skip("/dev/shm is on the file system of tmp_path")
        yield Path(directory)


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize("name", ["share", "opt", "conda-meta"])
def test_directory_on_other_file_system_is_updated(
    installer, kill_install, channel, prefix, other_file_system, name, is_killed
):
    installer(channel, "tool=1")
    (prefix / name).symlink_to(shutil.move(prefix / name, other_file_system))
    if is_killed:
        kill_install("opt/tool2", "tool=2")
    installer(channel, "tool=2")
    assert (prefix / name).is_symlink()
    assert (prefix / "share/tool/a").read_text() == (prefix / "opt/tool2/c").read_text() == "2"
    assert get_versions(prefix)["tool"] == "2"
    assert not [*prefix.glob("opt/tool1"), *other_file_system.rglob(".toolkit*")]


def test_bind_mounted_directory_is_updated(installer, channel, prefix):
    installer(channel, "tool=1")
    if run_command("mount", "--bind", prefix / "share", prefix / "share", check=False).exit_code:
        pytest.skip("a bind mount requires root")
    try:
        installer(channel, "tool=2")
    finally:
        run_command("umount", "--lazy", prefix / "share")
    assert (prefix / "share/tool/a").read_text() == "2"


@pytest.mark.parametrize("marker", ["pixi", "pixi_env_prefix"])
def test_pixi_environment_is_rejected(installer, channel, prefix, marker):
    (prefix / "conda-meta").mkdir(parents=True)
    (prefix / "conda-meta" / marker).touch()
    expected = read_tree(prefix)
    assert "--print pixi.toml" in installer(channel, exit_code=2).stderr
    assert read_tree(prefix) == expected


def test_replaced_unowned_files_are_backed_up(installer, channel, prefix):
    installer(channel)
    (prefix / "share/tool").mkdir()
    (prefix / "share/tool/a").write_text("user")
    (prefix / "share/tool/b").write_text("1")  # the package has the same content
    (prefix / "etc").mkdir()
    (prefix / "etc/tool1.conf").symlink_to("elsewhere")
    assert "etc/tool1.conf, share/tool/a, which" in installer(channel, "tool=1").stdout
    (backup,) = prefix.glob(".toolkit-backup/*")
    files = {path: content for path, content in read_tree(backup).items() if content}
    assert files == {"share/tool/a": b"user", "etc/tool1.conf": "elsewhere"}
    assert (prefix / "share/tool/a").read_text() == "1"
    assert "no package owned" not in installer(channel, "tool=2").stdout


@pytest.mark.parametrize("conda_specs", [[], ["module=1"]])
def test_pip_package_is_not_overwritten(installer, channel, prefix, conda_specs):
    installer(channel, "python=3.12", *conda_specs)
    add_pip_package(prefix, "module", "pip")
    expected = read_tree(prefix)
    assert "pip installed: module-9." in installer(channel, "module=2", exit_code=2).stderr
    assert read_tree(prefix) == expected
    installer(channel, "tool")


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
@pytest.mark.parametrize("entry", ["demo-1.dist-info/METADATA", "demo-1.egg-info", "demo.egg-link"])
def test_python_change_does_not_orphan_pip_package(installer, channel, prefix, entry, flags):
    installer(channel, "python=3.12")
    (prefix / SITE_PACKAGES / entry).parent.mkdir(exist_ok=True)
    (prefix / SITE_PACKAGES / entry).touch()
    expected = read_tree(prefix)
    assert "site-packages: demo" in installer(channel, "python=3.13", *flags, exit_code=2).stderr
    assert read_tree(prefix) == expected


def test_python_change_names_unowned_modules(installer, channel, prefix):
    installer(channel, "python=3.12")
    (prefix / SITE_PACKAGES / "user.py").touch()
    assert "does not import user.py, which" in installer(channel, "python=3.13").stdout


@pytest.mark.parametrize("source", ["user", "environment", "variable"])
def test_pinned_packages_is_obeyed(installer, channel, prefix, monkeypatch, source):
    installer(channel)
    if source == "variable":
        monkeypatch.setenv("CONDA_PINNED_PACKAGES", "other 1&tool <3")
    else:
        directory = prefix if source == "environment" else Path.home()
        (directory / ".condarc").write_text("pinned_packages: [other 1, tool <3]")
    installer(channel, "tool=3", exit_code=2)
    installer(channel, "tool")
    assert get_versions(prefix)["tool"] == "2"
    assert "other" not in get_versions(prefix)
    assert "tool" not in (prefix / "conda-meta/pinned").read_text()


@pytest.mark.parametrize(
    "pin", ["elsewhere::unused 1.*", "cuda*=12", "https://127.0.0.1/c::unused"]
)
def test_pin_of_unused_package_is_accepted(installer, channel, tmp_path, monkeypatch, pin):
    monkeypatch.setenv("CONDA_PINNED_PACKAGES", pin)
    installer(channel, "tool")
    assert "tool" in read_installed_records(tmp_path / "env")


def test_name_only_pin_locks_installed_build(installer, channel, prefix):
    installer(channel, "tool=1")
    append_pin(prefix, "tool")
    installer(channel, "tool")
    assert get_versions(prefix)["tool"] == "1"


@pytest.mark.skipif(
    not PLATFORMS["linux-aarch64"].is_emulated, reason="requires an emulated platform"
)
def test_offline_install_without_cached_emulator_fails_early(channel, prefix):
    flags = "--channel", channel, "--prefix", prefix, "--platform=linux-aarch64", "--offline"
    assert "Offline mode" in run_toolkit("install", *flags, exit_code=3).stderr
    assert not prefix.exists()
