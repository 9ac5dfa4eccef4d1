"""Stalled, slow and failing servers, for the private channel and for the mirror."""

import signal
import subprocess
import threading
import time

import pytest
from helpers.commands import TOOLKIT_COMMAND
from helpers.http_servers import serve_unresponsive
from helpers.install_samples import serve_with_body_hook
from helpers.sample_channels import read_installed_records

from toolkit.conda import environments
from toolkit.core.errors import NetworkError
from toolkit.core.parallel import run_in_parallel

DOWNLOADS = [
    ("--channel", "repodata.json"),
    ("--channel", "libonednn"),
    ("--mirror", "repodata.json"),
    ("--mirror", "libgomp"),
]


@pytest.fixture
def channels_by_flag(private_channel, stub_conda_forge):
    return {"--channel": private_channel, "--mirror": stub_conda_forge}


@pytest.fixture
def stalling_hook():
    """A body hook that sends half of the body, and then blocks until the test ends."""
    test_finished = threading.Event()

    def send_partial_body(body, write):
        write(body[: len(body) // 2])
        send_partial_body.stalled.set()
        test_finished.wait(60)

    send_partial_body.stalled = threading.Event()
    yield send_partial_body
    test_finished.set()


@pytest.mark.parametrize(("flag", "path_fragment"), DOWNLOADS)
def test_stalled_server_times_out(
    installer,
    private_channel,
    channels_by_flag,
    stalling_hook,
    prefix,
    monkeypatch,
    flag,
    path_fragment,
):
    monkeypatch.setenv("TOOLKIT_TIMEOUT", "0.5")
    with serve_with_body_hook(channels_by_flag[flag], path_fragment, stalling_hook) as url:
        message = installer(private_channel, flag, url, exit_code=4).stderr
    assert "timed out" in message
    assert "for 0.5 s" in message
    assert not prefix.exists()


def test_create_environment_times_out(
    stub_conda_forge, stalling_hook, prefix, monkeypatch, context
):
    monkeypatch.setenv("TOOLKIT_TIMEOUT", "0.5")
    with serve_unresponsive() as url, pytest.raises(NetworkError, match="timed out"):
        environments.create_environment(context, prefix, ["zlib"], [url])
    with (
        serve_with_body_hook(stub_conda_forge, "zlib", stalling_hook) as url,
        pytest.raises(NetworkError, match="timed out"),
    ):
        environments.create_environment(context, prefix, ["zlib"], [url])


@pytest.mark.parametrize(("flag", "path_fragment"), DOWNLOADS)
def test_slow_download_does_not_time_out(
    installer, private_channel, channels_by_flag, prefix, monkeypatch, flag, path_fragment
):
    def send_slowly(body, write):
        for offset in range(8):
            write(body[offset : offset + 1])
            time.sleep(0.2)
        write(body[8:])

    monkeypatch.setenv("TOOLKIT_TIMEOUT", "1")
    with serve_with_body_hook(channels_by_flag[flag], path_fragment, send_slowly) as url:
        assert "download 4 packages" in installer(private_channel, flag, url).stderr
    assert "libgomp" in read_installed_records(prefix)


@pytest.mark.parametrize(("flag", "path_fragment"), DOWNLOADS)
def test_sigint_does_not_wait_for_server(
    private_channel, stub_conda_forge, channels_by_flag, stalling_hook, prefix, flag, path_fragment
):
    with serve_with_body_hook(channels_by_flag[flag], path_fragment, stalling_hook) as url:
        channel_args = "--channel", private_channel, "--mirror", stub_conda_forge, flag, url
        with subprocess.Popen(
            [*TOOLKIT_COMMAND, "install", *channel_args, "--prefix", prefix],
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as child:
            assert stalling_hook.stalled.wait(60)
            child.send_signal(signal.SIGINT)
            assert child.wait(15) == 130  # well before either side's timeout
    assert not prefix.exists()


def test_sigint_on_download_thread_interrupts_main_thread():
    """A signal that arrives while threads start can go to one of them, not the main thread."""
    test_finished, timed_out = threading.Event(), threading.Event()

    def interrupt_own_thread(_):
        time.sleep(0.2)  # until the main thread waits
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        if not test_finished.wait(15):
            timed_out.set()

    original_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_in_parallel(interrupt_own_thread, ["a package"])
    finally:
        test_finished.set()
        signal.signal(signal.SIGINT, original_handler)
    assert not timed_out.is_set()


def test_incomplete_download_is_retried(installer, private_channel, stub_conda_forge, prefix):
    body_lengths = [None, 10]
    with serve_with_body_hook(
        stub_conda_forge, "libgomp", lambda body, write: write(body[: body_lengths.pop()])
    ) as url:
        installer(private_channel, "--mirror", url)
    assert not body_lengths
    assert "libgomp" in read_installed_records(prefix)
