"""The entry point. It runs one command, prints its result, and maps errors to exit codes.

What `toolkit --help` does not need is imported after the arguments are parsed.
"""

import gc
import io
import signal
import sys
from collections.abc import Sequence

from toolkit.cli.parser import parse_args
from toolkit.core.errors import InputError, ToolkitError

_GC_THRESHOLD = 100_000  # allocations between young collections; the default is 700
# The codes that a shell reports for SIGINT and SIGPIPE.
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141


def run_program() -> int:
    """The console script. It collects garbage rarely, because the process is short-lived."""
    gc.set_threshold(_GC_THRESHOLD)
    try:
        return main()
    finally:
        gc.freeze()  # skips the full collection at interpreter exit


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` and return its exit code. It may be called repeatedly."""
    argv = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    _install_signal_handlers()
    if sys.platform == "win32":  # a pipe or a file gets a code page with few characters there
        for stream in sys.stdout, sys.stderr:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
    try:
        args = parse_args(argv)
        from toolkit.cli.printing import print_output
        from toolkit.cli.progress import display_progress

        with display_progress():
            output = args.run_command(args)
        print_output(output, argv, as_json=args.json)
        return 0 if output.result.ok else 1
    except ToolkitError as error:
        return _report_error(str(error), error.exit_code, argv)
    except BrokenPipeError:
        return _EXIT_BROKEN_PIPE
    except OSError as error:
        return _report_error(str(InputError.from_os_error(error)), InputError.exit_code, argv)
    except KeyboardInterrupt:
        message = "interrupted. Run the command again to continue."
        return _report_error(message, _EXIT_INTERRUPTED, argv)


def _report_error(message: str, exit_code: int, argv: Sequence[str]) -> int:
    from toolkit.cli.printing import print_error

    print_error(message, exit_code, argv)
    return exit_code


def _install_signal_handlers() -> None:
    """Make termination signals raise `KeyboardInterrupt`, so that child processes are stopped."""
    for name in "SIGTERM", "SIGHUP", "SIGBREAK":
        signal_number = getattr(signal, name, None)  # no operating system has all three
        if signal_number and signal.getsignal(signal_number) is signal.SIG_DFL:
            signal.signal(signal_number, signal.default_int_handler)
