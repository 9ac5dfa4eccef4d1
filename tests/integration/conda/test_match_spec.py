"""conda's own MatchSpec is the oracle for `parse_match_spec`."""

import itertools
import json

from helpers.commands import run_command

from toolkit.conda import tools
from toolkit.conda.match_spec import parse_match_spec
from toolkit.conda.records import create_package_record

CONDA_MATCH_SCRIPT = """
import json, sys
from conda.base.context import context
from conda.models.match_spec import MatchSpec
from conda.models.records import PackageRecord
context.__init__(search_path=())
specs, entries = json.load(open(sys.argv[1]))
records = [PackageRecord(channel="site", **entry) for entry in entries]
print(json.dumps([[r.fn for r in filter(MatchSpec(spec).match, records)] for spec in specs]))
"""
VERSIONS = "1", "1.2", "1.2.0", "1.2.3", "1.20", "1.5.3", "2.0a1", "2.0", "3", "1!0.5", "1.2+cu"
ENTRIES = [
    {
        "name": name,
        "version": version,
        "build": build,
        "build_number": number,
        "subdir": ("linux-64", "noarch")[number % 2],
        "fn": f"{name}-{version}-{build}.conda",
        "license": ("MIT", "BSD-3-Clause")[number % 2],
        "md5": str(number) * 32,
        "track_features": "slow" if number == 2 else "",
    }
    for name in ("tool", "tool-kit")
    for version in VERSIONS
    for number, build in enumerate(["py_0", "gomp_1", "Gomp_2"])
]
VERSION_SPECS = [
    *(operator + "1.2" for operator in ("=", "==", ">", ">=", "<", "<=", "!=", "~=", " ", " =")),
    *(operator + "1.2.*" for operator in ("=", "==", ">", ">=", "<", "<=", "!=", " ")),
    *(" 1.*.*", " 1.*.3", "=1.*.3", " *.3", " 1.2*", "=1.2*", " *", "=*", " 1!0.*", " 1.2+cu"),
    *(">=1,<2|3", " >= 1.2 , < 2", " 1.2|1.5.*", "=1.2|3", ">1.2,!=1.20|==1", " 1.*.3|>=3"),
]
SPECS = [
    *map(
        "".join, itertools.product(["tool"], VERSION_SPECS, ["", "=py_0", " py_0", "=*_1", " g*"])
    ),
    *("TOOL", "tool*", "*-kit 3", "^tool-.*$", "*[build=gomp_*]", "tool >=2 # note", "slow@"),
    *("tool 3 if linux", "tool >=2 (optional)", "ns:tool=3", "*/noarch::tool", "tool 3 ^g.*$"),
    *(
        f"tool{positional}[{brackets}]"
        for positional in ("", "=1.2", " >=2 py_0")
        for brackets in (
            *("version=1.2", "version='=1.2'", 'version=">=1.5,<3", build=gomp_1', "build=G*"),
            *("version='(>=1,<1.3)|(>2,<4)'", r"version='^1\.\d$'", "build='^(py|gomp)_(0|1)$'"),
            *(
                "build_number=1",
                "build_number='>=1'",
                "subdir=noarch",
                "license=mit",
            ),
            *("license='bsd*' build_number=1", f"md5={'1' * 32}", "track_features=slow"),
            *("fn=tool-3-py_0.conda", "name=other"),
        )
    ),
]


def create_record(entry):
    keys = "name", "version", "build", "build_number", "subdir"
    return create_package_record(*(entry[key] for key in keys))


def test_specs_and_their_text_match_same_records_as_conda(shared_cache, tmp_path, context):
    parsed = [parse_match_spec(text) for text in SPECS]
    texts = [*SPECS, *map(str, parsed)]
    (tmp_path / "input.json").write_text(json.dumps([texts, ENTRIES]))
    python = tools.ensure_executable(context, "conda-build").with_name("python")
    expected = run_command(python, "-I", "-c", CONDA_MATCH_SCRIPT, tmp_path / "input.json").json
    pairs = [(create_record(entry), entry) for entry in ENTRIES]
    actual = [
        [entry["fn"] for record, entry in pairs if spec.matches_entry(record, entry)]
        for spec in parsed
    ]
    assert list(zip(texts, actual * 2, strict=True)) == list(zip(texts, expected, strict=True))
    assert sum(map(bool, expected)) > len(texts) * 0.8
