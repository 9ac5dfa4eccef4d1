"""The preloads and links that make several OpenMP runtimes, or several names, act as one."""

import posixpath
from collections.abc import Iterator

from toolkit.binary.metadata import Binary, Format
from toolkit.core.formatting import format_truncated_list
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.openmp import RuntimeUse
from toolkit.diagnose.analysis.platform_tags import get_runtime_file_name
from toolkit.diagnose.analysis.preloads import STARTUP_FILE_NAME, read_startup_file
from toolkit.findings.finding import shorten_path
from toolkit.model.runtimes import GOMP, MUTEX_PACKAGE


def describe_safeguards(analysis: Analysis) -> Iterator[str]:
    """Yield one sentence for each safeguard of an environment or directory."""
    inventory, runtimes = analysis.inventory, analysis.runtimes
    if inventory.is_archive or not runtimes.is_used:
        return
    preloaded_runtime = runtimes.preloaded_runtime
    if preloaded_runtime and not analysis.host.is_external_preload(preloaded_runtime):
        path, mechanism = preloaded_runtime.path, "LD_PRELOAD, while it is set,"
        if analysis.file_tree.get_install_path(path) in read_startup_file(inventory):
            mechanism = f"{STARTUP_FILE_NAME} in site-packages"
        yield f"{mechanism} loads {shorten_path(path)} first, so that OpenMP calls bind to it"
    for copy, uses in runtimes.uses.items():
        if copy.binary and uses:
            yield from _describe_links(analysis, copy.binary, uses)


def _describe_links(analysis: Analysis, runtime: Binary, uses: list[RuntimeUse]) -> Iterator[str]:
    get_owner = analysis.file_tree.get_owner
    links = [
        link
        for link in analysis.runtimes.list_links(runtime)
        if posixpath.dirname(link) != posixpath.dirname(runtime.path)
        or get_owner(link) is not get_owner(runtime.path)
    ]
    owners = filter(None, map(get_owner, links))
    if mutex := next((owner for owner in owners if owner.name == MUTEX_PACKAGE), None):
        gomp_name = get_runtime_file_name(GOMP, analysis.inventory.format)
        yield f"{mutex} {mutex.build} points {gomp_name} at {runtime.path}"
        links = [link for link in links if get_owner(link) is not mutex]
    if runtime.format is Format.ELF:  # a link that no binary needs is for the static linker
        needed_names = {posixpath.basename(name) for use in uses for name in use.dependent.needed}
        links = [link for link in links if posixpath.basename(link) in needed_names]
    if links:
        yield (
            f"links make {format_truncated_list(map(shorten_path, links))} the same file as"
            f" {shorten_path(runtime.path)}, which loads once"
        )
