"""The recipe sections and test commands that both profiles use."""

from toolkit.model.build_spec import BuildPlan
from toolkit.model.platforms import MACOS_PLATFORMS, WINDOWS_PLATFORMS
from toolkit.model.release import ARCHIVE_URL_TEMPLATE, UPSTREAM_URL
from toolkit.model.variant import Variant
from toolkit.recipe import patches
from toolkit.recipe.conditions import RUNTIME_KEY
from toolkit.recipe.schema import Verbatim, format_expression

SUMMARY = "oneAPI Deep Neural Network Library (oneDNN)"
TEST_TOOLS = ("cmake", "ninja", "pkg-config")
INSTALLED_TESTS_DIRECTORY = "share/onednn/tests"
RANK_KEY, CPU_RUNTIME_KEY = "onednn_rank", "dnnl_cpu_runtime"
RUNTIME_EXPRESSION = format_expression(RUNTIME_KEY)
CPU_RUNTIME_EXPRESSION = format_expression(CPU_RUNTIME_KEY)


def create_source_section(plan: BuildPlan) -> dict[str, object]:
    release = plan.release
    patch_paths = [Verbatim(path) for path in patches.list_builder_patches(plan.options.patches)]
    if release.directory:
        return {"path": Verbatim(release.directory), "patches": patch_paths}
    upstream_url = ARCHIVE_URL_TEMPLATE.format(version="${{ version }}")
    url = Verbatim(release.url) if release.url else upstream_url
    return {"url": url, "sha256": release.sha256, "patches": patch_paths}


def create_about_section(description: str) -> dict[str, object]:
    return {
        "homepage": UPSTREAM_URL,
        "license": "Apache-2.0",
        "license_file": ["LICENSE", "THIRD-PARTY-PROGRAMS"],
        "summary": SUMMARY,
        "description": description,
    }


def create_maintainers_section(plan: BuildPlan) -> dict[str, object]:
    return {"recipe-maintainers": [*map(Verbatim, plan.maintainers)]} if plan.maintainers else {}


def list_openmp_header_packages(variant: Variant) -> list[str]:
    """clang has no omp.h of its own, and searches for one in the build environment."""
    package = variant.runtime.package
    return [package] if package and variant.platform in MACOS_PLATFORMS else []


def format_installed_path(variant: Variant, relative_path: str) -> str:
    """Return the path of an installed file, in the syntax of the variant's shell."""
    if variant.platform in WINDOWS_PLATFORMS:
        return "%LIBRARY_PREFIX%\\" + relative_path.replace("/", "\\")
    return f"$PREFIX/{relative_path}"


def format_exists_test(variant: Variant, relative_path: str) -> str:
    """Return a shell command that fails unless the file is installed."""
    path = format_installed_path(variant, relative_path)
    is_windows = variant.platform in WINDOWS_PLATFORMS
    return f"if not exist {path} exit 1" if is_windows else f"test -f {path}"


def format_exact_pin(output_name: str) -> str:
    return format_expression(f"pin_subpackage('{output_name}', exact=True)")
