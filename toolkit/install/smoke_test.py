"""Test an installed environment: run `doctor` on it, and call oneDNN in a child process."""

from dataclasses import dataclass, replace
from pathlib import Path

from toolkit.consumers.sgemm import SgemmResult, run_sgemm_probe
from toolkit.core.context import Context
from toolkit.core.results import Result
from toolkit.diagnose.doctor import doctor
from toolkit.findings.report import Report
from toolkit.model.variant import Variant


@dataclass(frozen=True)
class SmokeTestResult(Result):
    doctor: Report
    call: SgemmResult

    @property
    def ok(self) -> bool:
        return self.doctor.ok and not self.call.failure


def run_smoke_test(context: Context, prefix: Path, variant: Variant) -> SmokeTestResult:
    """The call also fails unless the only OpenMP runtime that it loads is the environment's."""
    result = run_sgemm_probe(context, variant.platform, prefix / "lib" / "libdnnl.so")
    soname = variant.runtime.soname
    if soname and not result.failure:
        runtime_path = (prefix / "lib" / soname).resolve()
        if result.runtimes != (str(runtime_path),) or not runtime_path.name.startswith(soname):
            loaded_runtimes = ", ".join(result.runtimes) or "no OpenMP runtime"
            failure = (
                f"the process loaded {loaded_runtimes}, expected only the environment's {soname}"
            )
            result = replace(result, failure=failure)
    return SmokeTestResult(doctor(prefix, context=context), result)
