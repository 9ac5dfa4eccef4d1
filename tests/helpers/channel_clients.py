"""Act as the user of a published channel: store credentials, and run the installed oneDNN."""

import json
from pathlib import Path

from helpers.commands import run_command
from helpers.http_servers import SECRET, USERNAME
from helpers.publishing import find_onednn_packages, run_publish
from toolkit.core.context import Context
from toolkit.install.smoke_test import run_smoke_test
from toolkit.model.blas import NOBLAS
from toolkit.model.variant import Variant

_CONSUMER_SOURCE = """
#include <dnnl.h>
#include <stdio.h>
int main(void) {
    float a[] = {1, 2, 3, 4}, c[4];
    if (dnnl_sgemm('N', 'N', 2, 2, 2, 1, a, 2, a, 2, 0, c, 2) != dnnl_success) return 1;
    printf("%g %g %g %g", c[0], c[1], c[2], c[3]);
}
"""


def publish_openmp_variants(channel_directory, target):
    """Pass only the `onednn` packages, so that `publish` must add their dependencies."""
    variants = "gomp_noblas", "iomp5_noblas", "libomp_noblas"
    run_publish(target, *find_onednn_packages(channel_directory, *variants))


def store_credentials(monkeypatch, auth_entry=None):
    """Write `auth_entry` to an auth file, or without one, a password to ~/.netrc."""
    if auth_entry:
        auth_path = Path("auth.json").absolute()
        auth_path.write_text(json.dumps({"127.0.0.1": auth_entry}))
        monkeypatch.setenv("RATTLER_AUTH_FILE", str(auth_path))
    else:
        netrc_path = Path.home() / ".netrc"
        netrc_path.write_text(f"machine 127.0.0.1 login {USERNAME} password {SECRET}\n")
        netrc_path.chmod(0o600)


def get_smoke_test_failure(prefix, runtime):
    with Context() as context:
        return run_smoke_test(context, prefix, Variant(runtime, NOBLAS)).call.failure


def get_prefix_flags(prefix):
    """Return the compiler flags for the oneDNN in a conda environment."""
    return f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ldnnl"


def assert_consumer_runs(flags, compiler_env):
    """Compile and run a call of `dnnl_sgemm` in the working directory."""
    Path("consumer.c").write_text(_CONSUMER_SOURCE)
    run_command(compiler_env["CC"], "consumer.c", *flags, "-o", "consumer", env=compiler_env)
    assert run_command("./consumer").stdout == "7 10 15 22"
