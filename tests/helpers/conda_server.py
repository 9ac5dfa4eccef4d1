"""Runs on conda's Python. Imports conda once, and forks to handle each JSON request on stdin."""

import contextlib
import gc
import io
import json
import os
import sys
import traceback

from conda.base.context import context, reset_context
from conda.cli.conda_argparse import generate_parser
from conda.cli.main import main
from conda.core.prefix_data import PrefixData
from conda.core.solve import get_pinned_specs
from conda.history import History
from conda.models.channel import Channel
from conda.models.match_spec import MatchSpec

REQUEST_KEYS = "update_specs", "remove_specs"


def run_command(arguments):
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        exit_code = main(*arguments)
    return {"exit_code": exit_code or 0, "output": output.getvalue()}


def read_environment(prefix):
    reset_context(argparse_args={"prefix": prefix})
    history = History(prefix)
    return {
        "records": sorted([r.dist_str(), r.sha256] for r in PrefixData(prefix).iter_records()),
        "pins": sorted(map(str, get_pinned_specs(prefix))),
        "revisions": [sorted(state) for _, state in history.construct_states()],
        "requests": [
            [sorted(str(MatchSpec(spec)) for spec in request.get(key, ())) for key in REQUEST_KEYS]
            for request in history.get_user_requests()
        ],
    }


def get_canonical_names(channels):
    reset_context()
    return [Channel(channel).canonical_name for channel in channels]


def handle_request(request):
    os.environ.update(request["variables"])
    try:
        return {"result": globals()[request["function"]](request["argument"])}
    except BaseException:
        return {"error": traceback.format_exc()}


if __name__ == "__main__":
    context.plugin_manager.get_solver_backend("libmamba")  # imports the plugins and the solver
    generate_parser()  # imports the subcommands
    list(PrefixData(context.root_prefix).iter_records())  # each transaction reads these
    gc.disable()  # a collection in a child would copy every page
    with os.fdopen(os.dup(1), "w") as responses:
        os.dup2(2, 1)
        for line in sys.stdin:
            if os.fork() == 0:
                print(json.dumps(handle_request(json.loads(line))), file=responses, flush=True)
                os._exit(0)
            if os.wait()[1]:
                sys.exit("the request's process crashed")
