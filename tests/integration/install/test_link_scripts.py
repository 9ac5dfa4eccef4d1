"""Link scripts run as they do under conda."""

import shutil

import pytest
from helpers.install_samples import read_tree, write_package_with_files
from helpers.sample_channels import create_private_channel, read_installed_records

from toolkit.install.journal import TransactionJournal
from toolkit.install.link_scripts import ScriptRunner

ACTIONS = "pre-link", "post-link", "pre-unlink", "post-unlink"
LOG_SCRIPT = """
mkdir -p "$PREFIX/share/logs"
echo {} "$PKG_NAME $PKG_VERSION $PKG_BUILDNUM" "prefix=$PREFIX" "conda=$CONDA_PREFIX" \
    "cwd=${{PWD##*/}}" "source=${{SOURCE_DIR##*/}}" "hook=$FROM_HOOK" "json=$FROM_JSON" \
    "path=$(test "${{PATH%%:*}}" = "$PWD" && echo first)" \
    "files=$(cat "$PREFIX"/share/*.version 2> /dev/null)" >> "$PREFIX/share/logs/scripts"
"""
SCRIPTS = {
    "messages": ("post-link", 'echo "accept the license" > "$PREFIX/.messages.txt"'),
    "variables": ("post-link", 'env > "$PREFIX/variables"'),
    "pins": ("post-link", 'echo "zlib 1.*" >> "$PREFIX/conda-meta/pinned"'),
    "counter": ("post-link", 'echo run >> "$PREFIX/counter"'),
    "bad-post-link": ("post-link", 'echo reason > "$PREFIX/.messages.txt"; echo out; false'),
    "bad-pre-link": ("pre-link", 'echo reason > "$PREFIX/.messages.txt"; echo out; false'),
    "bad-pre-unlink": ("pre-unlink", "exit 5"),
    "leftover": ("post-link", 'touch "$PREFIX/leftover"; false'),
}


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("channel")
    for version in "12":
        for name, depends in ("app", [f"zbase {version}"]), ("zbase", []), ("single", []):
            files = {
                f"bin/.{name}-{action}.sh": LOG_SCRIPT.format(action).encode() for action in ACTIONS
            }
            files[f"share/{name}.version"] = version.encode()
            if name == "zbase":
                files["etc/conda/activate.d/zbase.sh"] = b"export FROM_HOOK=yes"
                files["etc/conda/env_vars.d/zbase.json"] = b'{"FROM_JSON": "yes"}'
            write_package_with_files(
                directory, name, version, files, depends=depends, build_number=7
            )
    for name, (action, script) in SCRIPTS.items():
        write_package_with_files(directory, name, "1", {"share/plain": b""})
        write_package_with_files(
            directory, name, "2", {f"bin/.{name}-{action}.sh": script.encode()}
        )
    return create_private_channel(directory)


def test_order_and_variables_match_conda(installer, channel, prefix, conda):
    requests = ["app=1", "single=1"], ["app=2", "single=2"]
    for action, specs in zip(("create", "install"), requests, strict=True):
        exit_code, output = conda.run_command(action, prefix, [channel], *specs)
        assert exit_code == 0, output
    expected = (prefix / "share/logs/scripts").read_text().splitlines()
    assert len(expected) == 15
    shutil.rmtree(prefix)
    for specs in requests:
        installer(channel, *specs)
    assert (prefix / "share/logs/scripts").read_text().splitlines() == expected


def test_messages_are_reported_and_deleted(installer, channel, prefix):
    assert "messages: accept the license" in installer(channel, "messages", "--json").json["notes"]
    assert not (prefix / ".messages.txt").exists()


def test_script_inherits_variables_except_credentials(installer, channel, prefix, monkeypatch):
    monkeypatch.setenv("DATA_DIRECTORY", "inherited")
    for name in "UPLOAD_KEY", "AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN":
        monkeypatch.setenv(name, "injected")
    monkeypatch.setenv("SOME_URL", "https://user:injected@127.0.0.1/channel")
    installer(channel, "variables")
    assert "DATA_DIRECTORY=inherited" in (prefix / "variables").read_text()
    assert "injected" not in (prefix / "variables").read_text()


def test_script_can_add_pin(installer, channel, prefix):
    installer(channel)
    installer(channel, "pins", "--omp=llvm")
    assert {"zlib 1.*", "onednn * libomp_noblas_*"} <= set(
        (prefix / "conda-meta/pinned").read_text().splitlines()
    )


@pytest.mark.parametrize("name", ["bad-pre-link", "bad-post-link"])
def test_failed_link_script_rolls_back(installer, channel, prefix, name):
    installer(channel, f"{name}=1")
    expected = read_tree(prefix)
    message = installer(channel, f"{name}=2", "--omp=llvm", exit_code=3).stderr
    assert all(text in message for text in (f"{name}-2-0", "reason", "out"))
    assert read_tree(prefix) == expected


def test_failed_script_removes_new_environment(installer, channel, prefix):
    installer(channel, "leftover", exit_code=3)
    assert not prefix.exists()


def test_failed_pre_unlink_script_is_reported(installer, channel, prefix):
    installer(channel, "bad-pre-unlink=2")
    assert "failed (exit 5)" in installer(channel, "bad-pre-unlink=1").stdout
    assert read_installed_records(prefix)["bad-pre-unlink"]["version"] == "1"


def test_recovery_runs_only_remaining_scripts(installer, channel, prefix, monkeypatch):
    run_script = ScriptRunner.run_script

    def run_or_interrupt(runner, action, record):
        if record.name.normalized == "messages":
            raise KeyboardInterrupt
        run_script(runner, action, record)

    with monkeypatch.context() as patch:  # without the rollback, the state is that after SIGKILL
        patch.setattr(ScriptRunner, "run_script", run_or_interrupt)
        patch.setattr(TransactionJournal, "_roll_back", lambda *_: None)
        installer(channel, "counter", "messages", exit_code=130)
    assert "accept the license" in installer(channel).stdout
    assert (prefix / "counter").read_text() == "run\n"
