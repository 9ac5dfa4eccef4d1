"""Run `toolkit ARGS...`, and interrupt it at one of its steps.

Usage: install_failure_injector.py FAILURE PHASE STEP ARGS...

FAILURE is a signal's name, or ENOSPC to make the step fail. A step is a file system change in the
PHASE `cache` or `prefix`. Python cannot audit py-rattler's changes, so in the PHASE `link`, STEP is
a delay in tenths of a millisecond. With STEP 0, the command completes. The last line of output is
each phase's step count, as JSON.
"""

import collections
import errno
import json
import os
import signal
import sys
import threading

from toolkit.cli.main import main
from toolkit.conda.prefix_layout import TRANSACTION_DIRECTORY

failure, target_phase, target_step, *toolkit_args = sys.argv[1:]
prefix = toolkit_args[toolkit_args.index("--prefix") + 1]
step_counts = collections.Counter()


def inject_failure():
    if failure == "ENOSPC":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    os.kill(os.getpid(), getattr(signal, failure))


def handle_audit_event(event, args):
    if event not in ("open", "os.rename", "os.mkdir", "os.rmdir"):
        return
    path = str(args[0])
    if event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR):
        is_link_start = path.endswith(TRANSACTION_DIRECTORY) and not step_counts["link"]
        if target_phase == "link" and is_link_start:
            step_counts["link"] = 1
            timer = threading.Timer(int(target_step) / 10_000, inject_failure)
            timer.daemon = True
            timer.start()
        return
    if path.startswith((prefix, os.environ["TOOLKIT_CACHE_DIR"])):
        phase = "prefix" if path.startswith(prefix) else "cache"
        step_counts[phase] += 1
        if (phase, step_counts[phase]) == (target_phase, int(target_step)):
            inject_failure()


signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores SIGINT
sys.addaudithook(handle_audit_event)
exit_code = main(toolkit_args)
print(json.dumps(step_counts), flush=True)
sys.exit(exit_code)
