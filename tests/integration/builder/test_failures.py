"""How `toolkit build` ends when it cannot finish. The source is a stub."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from helpers.commands import TOOLKIT_COMMAND, run_command, run_toolkit
from helpers.stub_sources import create_stub_source

from toolkit.builder.compile_cache import create_launcher_env

POLL_SECONDS = 0.1


def test_failed_build_reports_error_lines_and_log_path(tmp_path):
    source = create_stub_source(tmp_path / "my sóurce", body='message(FATAL_ERROR "injected")')
    flags = "--source", source, "--compile-cache=redis://me:secret@127.0.0.1:1", "--glibc=2.28"
    message = run_toolkit("build", *flags, cwd=tmp_path, exit_code=3).stderr
    assert "injected" in message
    assert len(message.splitlines()) < 25
    log = Path(message.rpartition("Full log: ")[2].strip()).read_text()
    assert re.search(r"sysroot_linux-64\W+2\.28", log)
    assert "secret" not in log


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_signal_leaves_no_child_and_no_work_directory(tmp_path, signal_number):
    pid_path = tmp_path / "pid"
    script = f"echo $$ > {pid_path}.new; mv {pid_path}.new {pid_path}; exec sleep 600"
    body = f'execute_process(COMMAND sh -c "{script}")'
    with subprocess.Popen(
        [*TOOLKIT_COMMAND, "build", "--source", create_stub_source(tmp_path / "source", body=body)],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not pid_path.exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(POLL_SECONDS)
        child_directory = Path("/proc", pid_path.read_text().strip())
        child_env = (child_directory / "environ").read_bytes()
        config_path = os.fsdecode(re.search(rb"CCACHE_CONFIGPATH=([^\0]+)", child_env)[1])
        process.send_signal(signal_number)
        message = process.stderr.read()
    if signal_number == signal.SIGINT:
        assert process.returncode == 130
        assert "interrupted" in message
        assert "Traceback" not in message
    deadline = time.monotonic() + 30
    while Path(config_path).parent.exists():  # it may contain the compile cache's password
        assert time.monotonic() < deadline
        time.sleep(POLL_SECONDS)
    assert not child_directory.exists() or "zombie" in (child_directory / "status").read_text()


def test_compile_cache_password_is_only_in_private_file(context, tmp_path):
    env = create_launcher_env(context, "redis://:se$cret@127.0.0.1:1", tmp_path)
    assert "cret" not in str(env)
    assert Path(env["CCACHE_CONFIGPATH"]).stat().st_mode & 0o077 == 0
    command = env["CMAKE_C_COMPILER_LAUNCHER"], "--get-config", "remote_storage"
    assert "se$cret" in run_command(*command, env=env).stdout
