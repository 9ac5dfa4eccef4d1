"""Print docs/findings.md from the table of finding codes.

python ci/findings_page.py > docs/findings.md
"""

from toolkit.findings.codes import DEFINITIONS, Category

INTRODUCTION = """\
# Finding codes

A finding has a code, a severity, a message and a fix. [`doctor`](doctor.md) reports the codes of
the first four sections, [`verify`](verify.md) those of the first six, and
[`feedstock lint`](feedstock.md) those of the last. `ci/findings_page.py` writes this page from
`toolkit/findings/codes.py`.

A severity with an asterisk becomes an error under `verify`."""


def format_section(category):
    lines = [f"## {category.value}", "", "| code | severity | meaning |", "| --- | --- | --- |"]
    for code, definition in sorted(DEFINITIONS.items()):
        for case in definition.cases:
            if case.category is category:
                is_raised = (
                    definition.is_error_in_verify
                    and case.severity != "error"
                    and category is not Category.LINT
                )
                severity = f"{case.severity}*" if is_raised else case.severity
                lines.append(f"| `{code}` | {severity} | {case.description} |")
    return "\n".join(lines)


def format_code_list(predicate):
    return ", ".join(f"`{code}`" for code, entry in DEFINITIONS.items() if predicate(entry))


def format_page():
    incomplete_codes = format_code_list(lambda definition: definition.is_incomplete)
    ignorable_codes = format_code_list(lambda definition: definition.is_ignorable)
    paragraphs = [
        INTRODUCTION,
        f"A report is incomplete if it has one of: {incomplete_codes}.",
        f"`--ignore` accepts: {ignorable_codes}.",
        *map(format_section, Category),
    ]
    return "\n\n".join(paragraphs)


if __name__ == "__main__":
    print(format_page())
