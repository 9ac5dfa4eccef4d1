"""Verdicts on packages that are built on oneDNN. Each is compared with a real load or import."""

import json
import sys

import pytest
from helpers.commands import run_command
from helpers.stub_artifacts import (
    SITE_PACKAGES,
    build_library,
    create_conda_package,
    create_wheel,
    generate_onednn_source,
    generate_wheel_metadata,
    get_severities,
    install_pip_files,
    write_files,
)

from toolkit import api
from toolkit.artifacts import CondaPackage, Wheel
from toolkit.channel.local_files import read_local_file
from toolkit.channel.publish.store_target import StoreTarget
from toolkit.channel.storage.directory import DirectoryStore
from toolkit.core.context import Context
from toolkit.diagnose.doctor import doctor
from toolkit.diagnose.verify import verify

SYMBOL_MISSING = {"symbol-missing": "error"}
NEW_FUNCTION = "void dnnl_new(void) {}"
CXX_FUNCTION = "_ZNK4dnnl6engine3newEv"
VERSION_1 = "V1 { dnnl_version; };"
VERSION_2 = VERSION_1 + "V2 { dnnl_new; };"
EXTENSION_SOURCE = """
    void *PyModule_Create2(void *, int);
    static struct { long header[5]; const char *name, *doc; long size, rest[5]; } definition =
        { { 1 }, "_ext", 0, -1 };
    void *PyInit__ext(void) { return PyModule_Create2(&definition, 3); }
"""


def create_libdnnl(source="", script=None, soname="libdnnl.so.3"):
    return build_library(generate_onednn_source(cpu=1) + source, soname, version_script=script)


def create_dependent(libdnnl, symbol="dnnl_new", source=""):
    source += f"void {symbol}(void); void call(void) {{ {symbol}(); }}"
    return build_library(source, dependencies=(libdnnl,), rpath="$ORIGIN")


def create_provider(directory, libdnnl, version="3.7.2", soname="libdnnl.so.3"):
    return create_conda_package(directory, {f"lib/{soname}": libdnnl}, "libonednn", version)


def create_downstream(directory, dependent=None, match_spec="libonednn >=3", **options):
    dependent = dependent or create_dependent(create_libdnnl(NEW_FUNCTION))
    return create_conda_package(
        directory, {"lib/libdemo.so": dependent}, depends=[match_spec], **options
    )


def can_load(prefix, *packages):
    for package in packages:
        CondaPackage(package).extract(prefix)
    code = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"
    return (
        run_command(
            sys.executable, "-S", "-c", code, prefix / "lib/libdemo.so", check=False
        ).exit_code
        == 0
    )


@pytest.mark.parametrize(
    ("linked", "installed", "symbol", "expected"),
    [
        ((NEW_FUNCTION,), (NEW_FUNCTION,), "dnnl_new", {}),
        ((NEW_FUNCTION,), (), "dnnl_new", SYMBOL_MISSING),
        ((f"void {CXX_FUNCTION}() {{}}",), (), CXX_FUNCTION, SYMBOL_MISSING),
        (("void patched() {}",), (), "patched", {"symbol-missing": "warning"}),
        ((NEW_FUNCTION, VERSION_2), (NEW_FUNCTION, VERSION_2), "dnnl_new", {}),
        ((NEW_FUNCTION, VERSION_2), (NEW_FUNCTION, VERSION_1), "dnnl_new", SYMBOL_MISSING),
        (
            (NEW_FUNCTION, VERSION_2),
            (NEW_FUNCTION, "V1 { dnnl_new; }; V2 { dnnl_version; };"),
            "dnnl_new",
            SYMBOL_MISSING,
        ),
        ((NEW_FUNCTION, VERSION_2), (NEW_FUNCTION, "V2 { dnnl_version; };"), "dnnl_new", {}),
    ],
    ids=["defined", "C", "C++", "other", "version", "no-version", "moved", "unversioned"],
)
def test_symbol_verdict_matches_the_loader(tmp_path, linked, installed, symbol, expected):
    provider = create_provider(tmp_path, create_libdnnl(*installed))
    package = create_downstream(tmp_path, create_dependent(create_libdnnl(*linked), symbol))
    report = api.verify(package, strict=True)
    assert get_severities(report) == expected and "symbol-missing" in report.checks
    assert report.ok == can_load(tmp_path / "prefix", provider, package)


def test_other_soname_is_a_missing_library(tmp_path):
    name = "libdnnl.so.4"
    provider = create_provider(tmp_path, create_libdnnl(NEW_FUNCTION, soname=name), "4.0", name)
    package = create_downstream(tmp_path)
    assert get_severities(api.verify(package, no_consumers=True)) == {"library-missing": "error"}
    assert not can_load(tmp_path / "prefix", provider, package)


def test_every_allowed_build_must_define_the_symbol(tmp_path):
    outdated_path = create_provider(tmp_path, create_libdnnl(), "3.6")
    create_provider(tmp_path, create_libdnnl(NEW_FUNCTION), "3.7.2")
    (finding,) = api.verify(create_downstream(tmp_path)).findings
    assert outdated_path.name in finding.message
    assert api.verify(create_downstream(tmp_path, match_spec="libonednn >=3.7")).ok
    assert api.verify(create_downstream(tmp_path, constrains=["libonednn >=3.7"])).ok
    write_files(tmp_path, {"repodata.json": json.dumps({"removed": [outdated_path.name]})})
    assert api.verify(create_downstream(tmp_path)).ok


def test_transitive_dependency_in_another_directory_is_checked(tmp_path):
    provider = create_provider(tmp_path / "a", create_libdnnl())
    metapackage = create_conda_package(tmp_path / "b", {}, "meta", depends=["libonednn"])
    package = create_downstream(tmp_path / "c", match_spec="meta")
    assert get_severities(verify([package, metapackage, provider])[0]) == SYMBOL_MISSING


def test_corrupt_provider_library_is_incomplete(tmp_path):
    provider = create_provider(tmp_path, create_libdnnl(NEW_FUNCTION)[:700])
    report = api.verify(create_downstream(tmp_path), no_consumers=True)
    assert (report.verdict, report.unchecked) == ("incomplete", ("symbol-missing",))
    assert [finding.code for finding in report.findings] == ["check-skipped"]
    assert provider.name in report.findings[0].message


def test_unavailable_dependency_is_incomplete(tmp_path):
    package = create_downstream(tmp_path)
    report = api.verify(package)
    assert (report.verdict, get_severities(report)) == ("incomplete", {"check-skipped": "warning"})
    report = api.verify(package, no_consumers=True)
    assert report.ok and report.unchecked == ("symbol-missing",)


@pytest.mark.parametrize(("source", "expected"), [(NEW_FUNCTION, {}), ("", SYMBOL_MISSING)])
def test_dependency_is_found_in_the_build_channel(tmp_path, source, expected):
    create_provider(tmp_path / "my channel/linux-64", create_libdnnl(source))
    about = json.dumps({"channels": [(tmp_path / "my channel").as_uri(), "conda-forge"]})
    package = create_downstream(tmp_path / "built", info={"info/about.json": about})
    assert get_severities(api.verify(package)) == expected


@pytest.mark.parametrize("source", [NEW_FUNCTION, ""])
def test_publish_checks_against_the_target(tmp_path, source):
    files = {"lib/libdnnl.so.3": create_libdnnl(source)}
    target = tmp_path / "site"
    assert api.publish(
        create_conda_package(tmp_path / "a", files, "libonednn", "3.7.2"), to=str(target)
    ).ok
    package = create_downstream(tmp_path / "b", match_spec="libonednn >=3.7")
    result = api.publish(package, to=str(target))
    assert get_severities(result.verify[0]) == ({} if source else SYMBOL_MISSING)
    assert (target / "linux-64" / package.name).exists() == bool(source)


KIT_LIBRARY = "onednn_kit_gomp_noblas/lib/libdnnl.so.3"
STUB_KIT = f"""import ctypes, pathlib
def load(variant=None):
    return ctypes.CDLL(str(pathlib.Path(__file__).parents[1] / "{KIT_LIBRARY}"))
"""
LOAD_CODE = "import onednn_kit\nonednn_kit.load()\n"
IMPORT_CODE = "from . import _ext\n"
CDLL_CODE = "import ctypes, os\nctypes.CDLL(os.path.dirname(__file__) + '/libdemo.so')\n"
INIT_FILES = {
    "load": LOAD_CODE + IMPORT_CODE,
    "load-only": LOAD_CODE,
    "alias": "from onednn_kit import load as start\nstart('gomp')\nimport demo._ext",
    "module-alias": "import onednn_kit as kit\nlibrary = kit.load()\n" + IMPORT_CODE,
    "star": "from onednn_kit import *\nload()\n" + IMPORT_CODE,
    "helper-module": "from . import helper\nhelper.start()\n" + IMPORT_CODE,
    "function": "def start():\n    import onednn_kit\n    onednn_kit.load()\nstart()\n"
    + IMPORT_CODE,
    "importlib": "import importlib\nimportlib.import_module('onednn_kit').load()\n" + IMPORT_CODE,
    "retry": (
        f"try:\n    {IMPORT_CODE}except ImportError:\n    import onednn_kit; onednn_kit.load()"
    ),
    "crlf": "\ufeff" + (LOAD_CODE + IMPORT_CODE).replace("\n", "\r\n"),
    "omitted": IMPORT_CODE,
    "empty": "",
    "import-only": "import onednn_kit\n" + IMPORT_CODE,
    "comment": "import onednn_kit\n# onednn_kit.load()\n'onednn_kit.load()'\n" + IMPORT_CODE,
    "too-late": IMPORT_CODE + LOAD_CODE,
    "too-late-in-submodule": "from .wrapper import *\n" + LOAD_CODE,
    "never-called": "import onednn_kit\ndef start(): onednn_kit.load()\n" + IMPORT_CODE,
    "main-only": "import onednn_kit\nif __name__ == '__main__': onednn_kit.load()\n" + IMPORT_CODE,
    "other-load": "import onednn_kit\ndef load(): pass\nload()\n" + IMPORT_CODE,
}


def create_extension(**options):
    source = EXTENSION_SOURCE + "void dnnl_new(void); void call(void) { dnnl_new(); }"
    return build_library(source, dependencies=(create_libdnnl(NEW_FUNCTION),), **options)


def install_and_import(prefix, files, module):
    write_files(prefix, {"pyvenv.cfg": ""})
    kit_files = {"onednn_kit/__init__.py": STUB_KIT, KIT_LIBRARY: create_libdnnl(NEW_FUNCTION)}
    install_pip_files(install_pip_files(prefix, "onednn_kit", kit_files), "demo", files)
    code = f"import site, sys; site.addsitedir(sys.argv[1]); import {module}"
    result = run_command(
        sys.executable, "-S", "-B", "-c", code, prefix / SITE_PACKAGES, check=False
    )
    assert result.exit_code == 0 or "libdnnl.so.3: cannot open" in result.stderr
    return result.exit_code == 0


def assert_verdicts_match_import(tmp_path, files, module="demo._ext", requirement="onednn-kit"):
    is_importable = install_and_import(tmp_path / "venv", files, module)
    path = create_wheel(tmp_path, files | generate_wheel_metadata(requirement, "numpy"))
    for report in doctor(path), doctor(tmp_path / "venv"), verify([path], consumers=False)[0]:
        errors = {finding.code for finding in report.findings if finding.severity == "error"}
        assert errors == (set() if is_importable else {"library-missing"}), report.path
        assert report.ok == is_importable
    return is_importable


@pytest.mark.parametrize("case", INIT_FILES)
def test_load_verdict_matches_a_real_import(tmp_path, case):
    files = {"demo/__init__.py": INIT_FILES[case], "demo/_ext.so": create_extension()}
    if "helper" in case:
        files["demo/helper.py"] = "import onednn_kit\ndef start(): onednn_kit.load()"
    if "submodule" in case:
        files["demo/wrapper.py"] = IMPORT_CODE
    is_importable = assert_verdicts_match_import(tmp_path, files)
    assert is_importable == (list(INIT_FILES).index(case) < list(INIT_FILES).index("omitted"))


@pytest.mark.parametrize(
    "init_code",
    [LOAD_CODE + CDLL_CODE, CDLL_CODE, CDLL_CODE + LOAD_CODE],
    ids=["load", "omitted", "late"],
)
def test_load_verdict_matches_a_ctypes_load(tmp_path, init_code):
    files = {
        "demo/__init__.py": init_code,
        "demo/libdemo.so": create_dependent(create_libdnnl(NEW_FUNCTION)),
    }
    is_importable = assert_verdicts_match_import(tmp_path, files, "demo", "acme-dnn[gomp]")
    assert is_importable == init_code.startswith(LOAD_CODE)


@pytest.mark.parametrize("wrapper", [LOAD_CODE + "import _ext", "import _ext\n" + LOAD_CODE])
def test_load_verdict_matches_a_top_level_import(tmp_path, wrapper):
    files = {"demo.py": wrapper, "_ext.so": create_extension()}
    assert assert_verdicts_match_import(tmp_path, files, "demo") == wrapper.startswith(LOAD_CODE)


def test_rpath_or_pth_file_replaces_the_load_call(tmp_path):
    extension = create_extension(rpath="$ORIGIN/../onednn_kit_gomp_noblas/lib")
    files = {"demo/__init__.py": IMPORT_CODE, "demo/_ext.so": extension}
    assert assert_verdicts_match_import(tmp_path / "rpath", files)
    files |= {"demo/_ext.so": create_extension(), "demo.pth": LOAD_CODE.replace("\n", "; ", 1)}
    assert assert_verdicts_match_import(tmp_path / "pth", files)


def test_library_that_no_module_opens_is_not_an_error(tmp_path):
    files = {
        "demo/libdemo.so": create_dependent(create_libdnnl(NEW_FUNCTION))
    } | generate_wheel_metadata("onednn-kit")
    assert get_severities(create_wheel(tmp_path, files)) == {}
    files["demo/__init__.py"] = ""
    assert get_severities(create_wheel(tmp_path, files)) == {"library-missing": "warning"}


def test_required_sibling_wheel_may_call_load(tmp_path):
    files = {"demo/__init__.py": "import base\n" + IMPORT_CODE, "demo/_ext.so": create_extension()}
    path = create_wheel(tmp_path, files | generate_wheel_metadata("onednn-kit", "base"))
    assert not api.verify(path, no_consumers=True).ok
    create_wheel(tmp_path, {"base.py": LOAD_CODE}, "base")
    assert api.verify(path, no_consumers=True).ok


def test_unparsable_module_is_incomplete(tmp_path):
    files = {"demo/__init__.py": LOAD_CODE + "new syntax", "demo/_ext.so": create_extension()}
    report = api.verify(
        create_wheel(tmp_path, files | generate_wheel_metadata("onednn-kit")), no_consumers=True
    )
    assert (report.verdict, get_severities(report)) == ("incomplete", {"check-skipped": "warning"})


@pytest.mark.parametrize(("source", "expected"), [(NEW_FUNCTION, {}), ("", SYMBOL_MISSING)])
def test_wheel_symbols_are_checked_against_sibling_variant_wheels(tmp_path, source, expected):
    kit = json.dumps({"name": "onednn-kit", "version": "1.0", "part": "gomp_noblas"})
    files = {KIT_LIBRARY: create_libdnnl(source), "onednn_kit_gomp_noblas/kit.json": kit}
    create_wheel(tmp_path, files, "onednn_kit_gomp_noblas")
    files = {"demo/__init__.py": LOAD_CODE + IMPORT_CODE, "demo/_ext.so": create_extension()}
    report = api.verify(create_wheel(tmp_path, files | generate_wheel_metadata("onednn-kit[gomp]")))
    assert get_severities(report) == expected and "symbol-missing" in report.checks


def test_wheel_without_its_variant_wheels_is_incomplete(tmp_path):
    files = {"demo/__init__.py": LOAD_CODE + IMPORT_CODE, "demo/_ext.so": create_extension()}
    path = create_wheel(tmp_path, files | generate_wheel_metadata("onednn-kit[gomp]"))
    report = api.verify(path)
    assert (report.verdict, get_severities(report)) == ("incomplete", {"check-skipped": "warning"})
    assert not report.ok
    assert api.verify(path, no_consumers=True).ok


@pytest.mark.parametrize(("source", "expected"), [(NEW_FUNCTION, {}), ("", SYMBOL_MISSING)])
def test_publish_checks_wheel_symbols_against_the_target(tmp_path, source, expected):
    kit = json.dumps({"name": "onednn-kit", "version": "1.0", "part": "gomp_noblas"})
    files = {KIT_LIBRARY: create_libdnnl(source), "onednn_kit_gomp_noblas/kit.json": kit}
    files["onednn_kit_gomp_noblas-1.0.dist-info/METADATA"] = "Name: onednn-kit-gomp-noblas\n"
    variant_wheel = read_local_file(Wheel(create_wheel(tmp_path, files, "onednn_kit_gomp_noblas")))
    target = StoreTarget(Context(), DirectoryStore(tmp_path / "site"))
    target.execute_steps(target.plan_steps([variant_wheel]))
    (tmp_path / "dist").mkdir()
    files = {"demo/__init__.py": LOAD_CODE + IMPORT_CODE, "demo/_ext.so": create_extension()}
    path = create_wheel(tmp_path / "dist", files | generate_wheel_metadata("onednn-kit[gomp]"))
    result = api.publish(path, to=str(tmp_path / "site"))
    assert (get_severities(result.verify[0]), result.published) == (expected, not expected)
