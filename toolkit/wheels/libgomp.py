"""The libgomp that gomp wheels bundle for hosts that have none.

Its soname and its bytes are unchanged. The dynamic loader maps one library for each soname, so a
process loads only one of this copy, the system's and PyTorch's.
"""

from pathlib import Path

from toolkit.conda import tools
from toolkit.core.context import Context
from toolkit.core.filesystem import compute_sha256
from toolkit.model.platforms import LINUX_64, LINUX_AARCH64
from toolkit.recipe.files.common.sbom import Component, create_component, create_hashes
from toolkit.wheels.wheel_file import Content

LICENSE_EXPRESSION = "GPL-3.0-only WITH GCC-exception-3.1"
_VERSION = "16.2.0"
_BUILD_STRINGS = {LINUX_64: "he0feb66_7", LINUX_AARCH64: "h8acb6b2_7"}  # for reproducible wheels
_RUNTIME_EXCEPTION_PATH = "share/licenses/gcc-libs/RUNTIME.LIBRARY.EXCEPTION.gomp_copy"
_SOURCE_NOTICE = f"""\
libgomp.so.1 is unchanged from conda-forge's libgomp {_VERSION} {{build_string}}.
Source: https://ftp.gnu.org/gnu/gcc/gcc-{_VERSION}/
Build scripts and patches: https://github.com/conda-forge/ctng-compilers-feedstock
"""


def ensure_library(context: Context, platform: str = LINUX_64) -> Path:
    """Download libgomp unless it is cached, and return its path."""
    return _ensure_prefix(context, platform) / "lib/libgomp.so.1.0.0"


def get_license_files(context: Context, platform: str) -> dict[str, Content]:
    return {
        "COPYING3": Path(__file__).with_name("files") / "GPL-3.0.txt",  # not in the conda package
        "COPYING.RUNTIME": _ensure_prefix(context, platform) / _RUNTIME_EXCEPTION_PATH,
        "SOURCE": _SOURCE_NOTICE.format(build_string=_BUILD_STRINGS[platform]).encode(),
    }


def create_sbom_component(context: Context, platform: str) -> Component:
    purl = f"pkg:conda/libgomp@{_VERSION}?build={_BUILD_STRINGS[platform]}"
    hashes = create_hashes(compute_sha256(ensure_library(context, platform)))
    return create_component("libgomp", _VERSION, LICENSE_EXPRESSION, purl=purl, hashes=hashes)


def _ensure_prefix(context: Context, platform: str) -> Path:
    match_spec = f"libgomp =={_VERSION} {_BUILD_STRINGS[platform]}"
    return tools.ensure_environment(context, match_spec, platform=platform)
