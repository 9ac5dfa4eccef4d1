"""The checks that `verify` adds to those of `doctor`, without consumers."""

import json
import sys

import pytest
from helpers.commands import run_command
from helpers.stub_artifacts import (
    CALLS_GEMM,
    NEEDS_GLIBC_2_25,
    build_libdnnl,
    build_library,
    build_static_onednn,
    create_conda_package,
    create_wheel,
    generate_headers,
    get_severities,
)

from toolkit.diagnose.verify import verify
from toolkit.model.variant import find_variant_for_build

SECRET = "Zk3q9Xv2Lm8Rt5Yw1Bn7Hc4D"
CALLS_SCIPY_GEMM = CALLS_GEMM.replace("cblas_", "scipy_cblas_")
ALL_HEADERS = (
    generate_headers() | generate_headers("include/onednn") | generate_headers("include/mkldnn")
)
VARIANT_MISMATCH = {"variant-mismatch": "error"}


def get_verify_severities(path, against=None):
    """Omit the warning that these stubs declare no provider for their runtime and BLAS."""
    (report,) = verify([path], against=against, consumers=False)
    return dict(get_severities(report).items() - {("library-missing", "warning")})


def create_library_package(directory, variant, libdnnl, version="3.7.2", **index_changes):
    pins = find_variant_for_build(f"{variant}_").pins
    index = {"depends": pins.depends, "constrains": pins.constrains} | index_changes
    files = {"lib/libdnnl.so.3": libdnnl} if libdnnl else {}
    build = f"{variant}_h1234567_0"
    return create_conda_package(directory, files, "libonednn", version, build, **index)


def create_development_package(directory, files, variant="gomp_noblas", version="3.7.2"):
    build = f"{variant}_h1234567_0"
    depends = [f"libonednn {version} {build}"]
    return create_conda_package(directory, files, "onednn", version, build, depends=depends)


def create_kit_wheel(directory, name, part, libdnnl, name_suffix=None):
    files = {
        f"onednn_kit_{part}/kit.json": json.dumps({"name": name, "version": "1.0", "part": part}),
        f"onednn_kit_{part}/lib/libdnnl.so.3": libdnnl,
    }
    return create_wheel(directory, files, f"{name.replace('-', '_')}_{name_suffix or part}")


def build_blas_libdnnl(blas_soname, family="gnu", gemm_source=CALLS_GEMM):
    blas = build_library("void cblas_sgemm(void) {}", blas_soname)
    return build_libdnnl(family, extra_source=gemm_source, dependencies=(blas,))


@pytest.mark.parametrize(
    ("variant", "build_binary", "is_match"),
    [
        ("gomp_noblas", build_libdnnl, True),
        ("iomp5_mklml", lambda: build_blas_libdnnl("libmklml_intel.so", "intel"), True),
        ("libomp_cblas", lambda: build_blas_libdnnl("libcblas.so.3", "llvm"), True),
        (
            "gomp_cblas",
            lambda: build_blas_libdnnl("libscipy_openblas.so", gemm_source=CALLS_SCIPY_GEMM),
            True,
        ),
        ("tbb_noblas", lambda: build_libdnnl(None, cpu=4), True),
        ("libomp_noblas", build_libdnnl, False),
        ("gomp_noblas", lambda: build_libdnnl(None, cpu=1), False),
        ("gomp_noblas", lambda: build_libdnnl(version="3.7.1"), False),
        ("gomp_noblas", lambda: build_blas_libdnnl("libcblas.so.3"), False),
        ("gomp_noblas", lambda: None, False),
        ("gomp_cblas", build_libdnnl, False),
        ("gomp_cblas", lambda: build_blas_libdnnl("libcblas.so.3", gemm_source=""), False),
        ("gomp_mklml", lambda: build_blas_libdnnl("libmklml_intel.so"), False),
        ("tbb_noblas", lambda: build_libdnnl(None, cpu=8), False),
    ],
)
def test_binary_must_match_the_declared_variant(tmp_path, variant, build_binary, is_match):
    path = create_library_package(tmp_path, variant, build_binary())
    assert get_verify_severities(path) == ({} if is_match else VARIANT_MISMATCH)


@pytest.mark.parametrize(
    ("name", "expected"), [("onednn_cpu_gomp", {}), ("onednn_cpu_iomp", VARIANT_MISMATCH)]
)
def test_third_party_wheel_name_declares_a_variant(tmp_path, name, expected):
    path = create_wheel(tmp_path, {"lib/libdnnl.so.3": build_libdnnl()}, name)
    assert get_verify_severities(path) == expected


@pytest.mark.parametrize("name", ["acme-kit", "gomp-dnn"])
def test_kit_json_declares_the_variant_of_a_kit_wheel(tmp_path, name):
    valid_wheel = create_kit_wheel(tmp_path, name, "iomp5_noblas", build_libdnnl("intel"))
    assert get_verify_severities(valid_wheel) == {}
    wrong_library = create_kit_wheel(tmp_path, name, "iomp5_noblas", build_libdnnl())
    assert get_verify_severities(wrong_library) == VARIANT_MISMATCH
    wrong_name = create_kit_wheel(tmp_path, name, "gomp_noblas", build_libdnnl(), "iomp5_noblas")
    assert get_verify_severities(wrong_name) == VARIANT_MISMATCH
    no_variant = create_kit_wheel(tmp_path, name, "devel", build_libdnnl())
    assert get_verify_severities(no_variant) == VARIANT_MISMATCH


def test_undeclared_variant_is_not_listed_as_checked(tmp_path):
    (report,) = verify([create_wheel(tmp_path, {"a.so": build_libdnnl()})])
    assert "variant-mismatch" not in report.checks


@pytest.mark.parametrize(
    "index_changes",
    [{"depends": []}, {"depends": ["_openmp_mutex >=4.5", "libgomp"]}, {"constrains": []}],
)
def test_library_package_must_have_every_pin(tmp_path, index_changes):
    path = create_library_package(tmp_path, "gomp_noblas", build_libdnnl(), **index_changes)
    assert get_verify_severities(path) == {"openmp-unpinned": "error"}


@pytest.mark.parametrize(
    ("files", "code"),
    [
        (ALL_HEADERS, None),
        ({}, "headers-missing"),
        (generate_headers() | generate_headers("include/onednn"), "headers-missing"),
        (ALL_HEADERS | generate_headers("include/onednn", "3.7.1"), "headers-mismatch"),
        (ALL_HEADERS | generate_headers(cpu="TBB"), "variant-mismatch"),
    ],
)
def test_development_package_needs_matching_headers_in_every_root(tmp_path, files, code):
    path = create_development_package(tmp_path, files)
    assert get_verify_severities(path) == ({code: "error"} if code else {})


@pytest.mark.parametrize(("cpu", "is_mismatch"), [("SYCL", False), ("DPCPP", False), ("TBB", True)])
def test_sycl_headers_are_distinguished_from_tbb_headers(tmp_path, cpu, is_mismatch):
    path = create_development_package(tmp_path, generate_headers(cpu=cpu), "sycl_noblas")
    assert ("variant-mismatch" in get_verify_severities(path)) == is_mismatch


@pytest.mark.parametrize(
    ("create_files", "code"),
    [
        (lambda: {"a.so": build_library(flags=("-Wl,-z,execstack",))}, "executable-stack"),
        (lambda: {"a.so": build_library(rpath="$ORIGIN:/home/ci/build/lib")}, "build-path"),
        (lambda: {"a.so": build_library(runpath="$ORIGIN:")}, "build-path"),
        (lambda: {"a.so": build_library(runpath="${ORIGIN}/../lib:/usr/lib64")}, None),
        (lambda: {"a-config.cmake": 'set(L "m;/tmp/bld/host/lib/libx.so")'}, "build-path"),
        (lambda: {"a.pc": "Cflags: -I/opt/conda/conda-bld/a/include"}, "build-path"),
        (lambda: {"a.cmake": 'set(L "${P}/lib/x" /usr/lib/y) # /a/b https://a.invalid/c/d'}, None),
        (lambda: {"a.so": build_library()[:-40]}, "unreadable"),
        (lambda: {"a.so": build_static_onednn(), "include/a.h": ""}, None),
        (
            lambda: {"a.so": build_static_onednn(), "include/a.h": "#include <dnnl.h>"},
            "headers-missing",
        ),
    ],
)
def test_packaging_defect_is_an_error(tmp_path, create_files, code):
    for create_package in create_wheel, create_conda_package:
        path = create_package(tmp_path, create_files())
        assert get_verify_severities(path) == ({code: "error"} if code else {})


def test_prefix_placeholder_is_not_a_build_path(tmp_path):
    entry = {"_path": "a.pc", "prefix_placeholder": "/b/host_placehold"}
    files = {"a.pc": "prefix=/b/host_placehold"}
    info = {"info/paths.json": json.dumps({"paths": [entry]})}
    assert get_verify_severities(create_conda_package(tmp_path, files, info=info)) == {}
    assert get_verify_severities(create_conda_package(tmp_path, files)) == {"build-path": "error"}


@pytest.mark.parametrize(("path", "code"), [("../a", "unsafe-path"), ("a", "unreadable")])
def test_unsafe_or_missing_path_in_paths_json_is_an_error(tmp_path, path, code):
    info = {"info/paths.json": json.dumps({"paths": [{"_path": path}]})}
    assert get_verify_severities(create_conda_package(tmp_path, {}, info=info)) == {code: "error"}


@pytest.mark.parametrize(
    ("text", "has_secret"),
    [
        (f"https://me:{SECRET}@repo.invalid/c", True),
        *((f"https://me:{SECRET}{character}x@repo.invalid/c", True) for character in "$*<{"),
        (f"https://repo.invalid/t/{SECRET}/c", True),
        (f"https://repo.invalid/a.tgz?X-Amz-Signature={SECRET}", True),
        (f"AWS_SECRET_ACCESS_KEY: {SECRET}", True),
        ("https://repo.invalid/t/<TOKEN>/c https://user:${PASSWORD}@repo.invalid", False),
        ("https://user:password@repo.invalid ssh://git@repo.invalid:22/a me@a.invalid", False),
        ("https://forum.invalid/t/a-long-title/720 https://a.invalid/b.svg?token=Pk8G9gg3", False),
    ],
)
def test_credentials_are_reported_without_their_value(tmp_path, text, has_secret):
    info = {"info/about.json": json.dumps({"channels": [text]})}
    paths = [
        create_conda_package(tmp_path, {}, info=info),
        create_wheel(tmp_path, {"demo-1.0.dist-info/METADATA": f"Home-page: {text}"}),
    ]
    for report in verify(paths):
        assert get_severities(report) == ({"credential": "error"} if has_secret else {})
        assert SECRET not in json.dumps(report.to_json())


@pytest.mark.parametrize(
    ("create_changes", "code"),
    [
        (lambda: {}, None),
        (lambda: {"a.so": build_libdnnl(extra_source="int old, new;"), "include/more.h": ""}, None),
        (lambda: {"include/extra.h": None}, "headers-removed"),
        (lambda: {"a.so": build_libdnnl()}, "symbols-removed"),
        (lambda: {"a.so": build_libdnnl("intel", extra_source="int old;")}, "runtime-changed"),
        (lambda: {"b.so": build_library(NEEDS_GLIBC_2_25)}, "glibc-raised"),
    ],
)
def test_against_reports_regressions_in_a_wheel(tmp_path, create_changes, code):
    libdnnl = build_libdnnl(extra_source="int old; __attribute__((weak)) void inlined(void) {}")
    old_files = generate_headers() | {"a.so": libdnnl, "include/extra.h": ""}
    new_files = old_files | create_changes()
    new_files = {name: content for name, content in new_files.items() if content is not None}
    old_path = create_wheel(tmp_path / "old", old_files, tag="linux_x86_64")
    new_path = create_wheel(tmp_path, new_files, version="2.0", tag="linux_x86_64")
    for against in old_path, old_path.parent:
        assert get_verify_severities(new_path, against) == ({code: "error"} if code else {})


def test_against_includes_the_pinned_outputs_of_a_split_package(tmp_path):
    old_libdnnl = build_libdnnl(extra_source="int old;")
    old_files = generate_headers() | {"lib/libdnnl.so.3": old_libdnnl}
    old_path = create_conda_package(tmp_path / "old", old_files, "onednn", "3.7.1", "omp_h0_0")
    new_path = create_development_package(tmp_path, ALL_HEADERS)
    create_library_package(tmp_path, "gomp_noblas", old_libdnnl)
    assert get_verify_severities(new_path, old_path) == {}
    create_library_package(tmp_path, "gomp_noblas", build_libdnnl())
    assert get_verify_severities(new_path, old_path) == {"symbols-removed": "error"}


def test_against_a_channel_selects_the_newest_of_the_same_variant(tmp_path):
    old_channel = tmp_path / "old"
    subdir = old_channel / "linux-64"
    create_library_package(subdir, "gomp_noblas", build_libdnnl(extra_source="int old;"), "3.6")
    create_library_package(subdir, "gomp_noblas", build_libdnnl(), "3.7.1")
    create_library_package(subdir, "iomp5_noblas", build_libdnnl("intel"), "3.7.2")
    same_variant = create_library_package(tmp_path, "gomp_noblas", build_libdnnl())
    assert get_verify_severities(same_variant, old_channel) == {}
    new_variant = create_library_package(tmp_path, "libomp_noblas", build_libdnnl("llvm"))
    assert get_verify_severities(new_variant, old_channel) == {"not-compared": "note"}


def test_consumers_for_another_architecture_are_reported_as_skipped(tmp_path):
    (report,) = verify([create_conda_package(tmp_path, generate_headers(), subdir="linux-ppc64le")])
    assert get_severities(report) == {"consumers-skipped": "warning"}


def test_verify_without_consumers_does_not_import_rattler(tmp_path):
    """A registry imports every module of checks/release, and py-rattler fails under Wine."""
    code = """import sys
from toolkit.diagnose.verify import verify
print(verify(sys.argv[1], consumers=False)[0].verdict, "rattler" in sys.modules)"""
    path = create_development_package(tmp_path, ALL_HEADERS)
    assert run_command(sys.executable, "-c", code, path).stdout == "passed False\n"
