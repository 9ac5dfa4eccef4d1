"""Report the consumers that failed or could not run."""

from collections.abc import Iterator

from toolkit.diagnose.analysis.release import ConsumerRun
from toolkit.diagnose.checks.release.registries import CONSUMER_CHECKS
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding


@CONSUMER_CHECKS.register
def check_skipped_consumers(run: ConsumerRun) -> Iterator[Finding]:
    if not run.is_platform_supported:
        message = "the consumers were not run: they need a Linux artifact that this host can run"
        fix = "test it on its own platform, and pass --no-consumers here"
        yield Finding(codes.CONSUMERS_SKIPPED, WARNING, message, fix)
    elif run.is_skipped:
        message = "the consumers were not run: no include root has a main oneDNN header"
        yield Finding(codes.CONSUMERS_SKIPPED, WARNING, message, "ship dnnl.h and dnnl.hpp")


@CONSUMER_CHECKS.register
def check_consumer_results(run: ConsumerRun) -> Iterator[Finding]:
    for result in run.results:
        if result.failure:
            message = f"{result.name}: {result.failure}"
            fix = "fix the error in that output, and rebuild it"
            yield Finding(codes.CONSUMER_FAILED, ERROR, message, fix, check=result.name)
