"""Reports as JUnit XML and as GitHub Actions annotations."""

from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from toolkit.core.formatting import escape_unprintable
from toolkit.findings.codes import DEFINITIONS
from toolkit.findings.finding import NOTE, Finding
from toolkit.findings.report import Report


def format_junit(reports: Sequence[Report]) -> bytes:
    """Return an XML document with a test suite for each report and a test case for each check."""
    root = ElementTree.Element("testsuites", name="toolkit verify")
    root.extend([_create_test_suite(report) for report in reports])
    for element in root, *root:
        element.set("tests", str(len(element.findall(".//testcase"))))
        element.set("failures", str(len(element.findall(".//failure"))))
        element.set("skipped", str(len(element.findall(".//skipped"))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def iter_github_annotations(reports: Sequence[Report]) -> Iterator[str]:
    """Yield a workflow command for each finding."""
    for report in reports:
        for finding in report.findings:
            level = "notice" if finding.severity == NOTE else finding.severity
            title = _escape_annotation(f"{finding.code} in {escape_unprintable(report.path.name)}")
            title = title.replace(":", "%3A").replace(",", "%2C")
            yield f"::{level} title={title}::{_escape_annotation(_format_details([finding]))}"


def _create_test_suite(report: Report) -> ElementTree.Element:
    suite_name = escape_unprintable(report.path.name)
    suite = ElementTree.Element("testsuite", name=suite_name)
    incomplete_findings = [
        finding for finding in report.findings if DEFINITIONS[finding.code].is_incomplete
    ]
    skipped_checks = {*report.unchecked, *(finding.code for finding in incomplete_findings)}
    findings_by_check: dict[str, list[Finding]] = {
        check: [] for check in (*report.checks, *report.unchecked)
    }
    for finding in report.findings:
        findings_by_check.setdefault(finding.check or finding.code, []).append(finding)

    def add_test_case(name: str) -> ElementTree.Element:
        name = escape_unprintable(name)
        return ElementTree.SubElement(suite, "testcase", classname=suite_name, name=name)

    for check, findings in findings_by_check.items():
        test_case = add_test_case(check)
        if failure := next(filter(report.is_failure, findings), None):
            message = escape_unprintable(failure.message.partition("\n")[0])
            _add_outcome(test_case, "failure", findings, message=message, type=failure.code)
        elif check in skipped_checks:
            _add_outcome(test_case, "skipped", findings, message="not checked")
        elif findings:
            _add_outcome(test_case, "system-out", findings)
    if report.verdict == "incomplete":  # a CI server shows a suite with only skips as passed
        _add_outcome(
            add_test_case("complete"),
            "failure",
            incomplete_findings,
            message="a check could not run",
            type="incomplete",
        )
    return suite


def _add_outcome(
    test_case: ElementTree.Element, tag: str, findings: Sequence[Finding], **attributes: str
) -> None:
    ElementTree.SubElement(test_case, tag, attributes).text = _format_details(findings)


def _format_details(findings: Sequence[Finding]) -> str:
    text = "\n".join(f"{finding.message}\nfix: {finding.fix}" for finding in findings)
    return "\n".join(map(escape_unprintable, text.split("\n")))


def _escape_annotation(text: str) -> str:
    return text.replace("%", "%25").replace("\n", "%0A")
