"""Tiny oneDNN packages that pass `verify --no-consumers`, and that `wheel` accepts."""

import json

from helpers.stub_artifacts import (
    CALLS_GEMM,
    build_libdnnl,
    build_library,
    create_conda_package,
    generate_headers,
)
from toolkit.model.build_spec import BUILD_METADATA_DIRECTORY, SPEC_FILE, BuildSpec
from toolkit.model.variant import find_variant

VARIANTS = "gomp_noblas", "gomp_cblas"


def create_onednn_build(channel, variant, build_number):
    """Write `libonednn` and `onednn` to `channel`, and return their paths."""
    spec = BuildSpec(
        variant=variant, platform="linux-64", version="3.7.2", build_number=build_number
    )
    build, pins = f"{variant}_h1234567_{build_number}", find_variant(variant).pins
    blas_options = {
        "extra_source": CALLS_GEMM,
        "dependencies": (build_library("void cblas_sgemm(void) {}", "libcblas.so.3"),),
    }
    library_files = {
        "lib/libdnnl.so.3": build_libdnnl(**blas_options if variant.endswith("cblas") else {}),
        "share/doc/dnnl/LICENSE": "none",
        "share/doc/dnnl/THIRD-PARTY-PROGRAMS": "none",
    }
    devel_files = (
        generate_headers() | generate_headers("include/onednn") | generate_headers("include/mkldnn")
    )
    devel_files["lib/cmake/dnnl/dnnl-targets.cmake"] = ""
    outputs = {
        "libonednn": (library_files, {"depends": pins.depends, "constrains": pins.constrains}),
        "onednn": (devel_files, {"depends": [f"libonednn ==3.7.2 {build}"]}),
    }
    return [
        create_conda_package(
            channel / "linux-64",
            files | {f"{BUILD_METADATA_DIRECTORY}/{name}/{SPEC_FILE}": json.dumps(spec.to_json())},
            name,
            "3.7.2",
            build,
            build_number=build_number,
            **fields,
        )
        for name, (files, fields) in outputs.items()
    ]
