"""The commands that inspect environments and artifacts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from toolkit.api.arguments import StrPath, StrPaths, parse_optional_path, parse_paths, parse_strings
from toolkit.api.invocation import load_settings, wrap_command
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.diagnose.defaults import DEFAULT_IMPORT_TIMEOUT
from toolkit.model.command_settings import DoctorSettings, VerifySettings

if TYPE_CHECKING:
    from toolkit.findings.report import Report, Reports

MAX_IMPORT_TIMEOUT = 86_400


@wrap_command
def doctor(
    paths: StrPaths = (),
    *,
    imports: str | Iterable[str] | None = None,
    timeout: float = DEFAULT_IMPORT_TIMEOUT,
    offline: bool | None = None,
    strict: bool | None = None,
    config: StrPath | None = None,
) -> Report | Reports:
    """Report the OpenMP, BLAS and oneDNN libraries in `paths`, or in the active environment.

    `imports` is --import: modules to import in the environment's Python within `timeout` seconds.
    """
    from toolkit.diagnose import doctor as doctor_module
    from toolkit.findings.report import combine_reports

    settings, _ = load_settings(DoctorSettings, locals())
    input_paths = parse_paths(paths, allow_empty=True) or [doctor_module.get_active_environment()]
    if not (isinstance(timeout, int | float) and 0 < timeout <= MAX_IMPORT_TIMEOUT):
        raise InputError(
            f"--timeout must be above 0 and at most {MAX_IMPORT_TIMEOUT} seconds, got {timeout!r}."
        )
    if not imports:
        reports = [report for path in input_paths for report in doctor_module.create_reports(path)]
        return combine_reports(reports, strict=settings.strict)
    modules = ",".join(parse_strings("imports", imports)).replace(",", " ").split()
    if not modules:
        raise InputError("--import names no module. Try --import torch,sklearn.")
    with Context() as context:
        reports = [
            doctor_module.doctor(path, imports=modules, timeout=timeout, context=context)
            for path in input_paths
        ]
    return combine_reports(reports, strict=settings.strict)


@wrap_command
def verify(
    paths: StrPaths,
    *,
    against: StrPath | None = None,
    no_consumers: bool = False,
    ignore: str | Iterable[str] | None = None,
    junit: StrPath | None = None,
    mirror: StrPath | None = None,
    strict: bool | None = None,
    config: StrPath | None = None,
) -> Report | Reports:
    """Check packages and wheels before a release. The consumer tests run the artifacts' code.

    `against` is an older release to compare with. `ignore` lists finding codes to accept.
    """
    from toolkit.diagnose import verify as verify_module
    from toolkit.findings.ci_formats import format_junit
    from toolkit.findings.report import combine_reports

    settings, _ = load_settings(VerifySettings, locals())
    baseline_path = parse_optional_path("against", against)
    junit_path = parse_optional_path("junit", junit)
    if junit_path and (junit_path.is_dir() or junit_path.name.endswith((".conda", ".bz2", ".whl"))):
        raise InputError(f"--junit takes the name of an XML file to write, got {junit_path}")
    with Context(settings.mirror) as context:
        reports = verify_module.verify(
            parse_paths(paths),
            against=baseline_path,
            consumers=not no_consumers,
            ignore=parse_strings("ignore", ignore or ()),
            context=context,
        )
    result = combine_reports(reports, strict=settings.strict)
    if junit_path:
        junit_path.parent.mkdir(parents=True, exist_ok=True)
        junit_path.write_bytes(format_junit(result.reports))
    return result
