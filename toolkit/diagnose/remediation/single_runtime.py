"""Select one of several conflicting OpenMP runtimes, and make it the only active one."""

import posixpath
import re
from collections.abc import Sequence

from toolkit.artifacts import FileTree
from toolkit.artifacts.binaries import read_exports
from toolkit.binary.loaded_binary import is_absolute
from toolkit.binary.metadata import Binary, Format
from toolkit.conda.prefix_layout import METADATA_DIRECTORY
from toolkit.core.formatting import format_truncated_list, quote_shell_command
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.openmp import RuntimeCopy, RuntimeUse, can_replace, is_kmp_family
from toolkit.diagnose.remediation.commands import format_file_edit
from toolkit.diagnose.remediation.preload_commands import format_scoped_command
from toolkit.diagnose.remediation.steps import (
    InstallCondaSpec,
    PreloadLibrary,
    RunCommand,
    SelectRuntime,
    Step,
    get_absolute_path,
    plan_link,
)
from toolkit.findings.finding import shorten_path
from toolkit.model.packages import RUNTIME_PACKAGES
from toolkit.model.runtimes import GOMP, LIBOMP


def plan_single_runtime(
    analysis: Analysis, copies: Sequence[RuntimeCopy]
) -> tuple[list[Step], set[RuntimeCopy]]:
    """Return the steps that leave one of `copies` active, and the copies that they resolve."""
    steps: list[Step] = []
    if _can_switch_mutex(analysis, copies):
        selected_copy = next(copy for copy in copies if copy.family == LIBOMP.family)
        steps.append(InstallCondaSpec(str(LIBOMP.mutex_spec)))
        resolved_copies = set(copies)
    else:
        selected_copy = _select_runtime(analysis, copies)
        resolved_copies = {selected_copy}
        for copy in copies:
            if copy != selected_copy:
                replacement_steps, is_resolved = _plan_replacement(analysis, copy, selected_copy)
                steps += replacement_steps
                if is_resolved:
                    resolved_copies.add(copy)
    if len(resolved_copies) > 1:
        location = selected_copy.external_name
        if library := analysis.runtimes.find_library(selected_copy):
            location = analysis.file_tree.get_install_path(library.path)
        steps.append(SelectRuntime(selected_copy.family, location))
    return steps, resolved_copies


def format_relink_advice(analysis: Analysis, copies: Sequence[RuntimeCopy]) -> str:
    """Return the fix for a conflict in a package, or for one that no step can resolve."""
    inventory, runtimes = analysis.inventory, analysis.runtimes
    selected_copy = _select_runtime(analysis, copies)
    other_uses = [use for copy in copies if copy != selected_copy for use in runtimes.uses[copy]]
    if static_use := next((use for use in other_uses if use.name is None), None):
        path = static_use.dependent.path
        if not inventory.is_archive and (owner_name := inventory.get_owner_name(path)):
            return (
                f"use {owner_name} in a separate process, or install a build of it that links"
                " OpenMP dynamically: calls to a static copy cannot be redirected"
            )
        return f"link {path} against the shared runtime, not the static one"
    old_name = other_uses[0].name
    paths = dict.fromkeys(use.dependent.path for use in other_uses if use.name == old_name)
    if other_uses[0].dependent.format is Format.ELF and inventory.is_archive:
        new_name = runtimes.uses[selected_copy][0].name
        return quote_shell_command("patchelf", "--replace-needed", old_name, new_name, *paths)
    library = runtimes.find_library(selected_copy)
    can_preload = library and library.format is Format.ELF and not inventory.is_archive
    if library and can_preload and all(can_replace(library, copy) for copy in copies):
        return format_scoped_command([analysis.file_tree.get_install_path(library.path)])
    dependents = format_truncated_list(map(shorten_path, paths))
    return f"use a build of {dependents} that is linked to {selected_copy}"


def _select_runtime(analysis: Analysis, copies: Sequence[RuntimeCopy]) -> RuntimeCopy:
    """Return the copy that can replace the most. Intel's and LLVM's can replace GNU's."""
    runtimes, file_tree = analysis.runtimes, analysis.file_tree
    needed_versions = {
        version for copy in copies for use in runtimes.uses[copy] for version in use.needed_versions
    }

    def rank_copy(copy: RuntimeCopy) -> tuple[object, ...]:
        library = runtimes.find_library(copy)
        rank = (not copy.is_static, is_kmp_family(copy.family), library is not None)
        if not library:
            return rank
        owner, is_elf = file_tree.get_owner(library.path), library.format is Format.ELF
        version_parts = re.findall(r"\d+", (library.openmp and library.openmp.version) or "")
        return (
            *rank,
            len(needed_versions & library.defined_versions),
            is_elf and bool(owner and owner.package_type == "conda"),
            list(map(int, version_parts)),
            len(library.defined_versions) if is_elf else _count_exports(file_tree, library),
            "-" not in library.name,  # not renamed by a wheel repair tool
        )

    return max(copies, key=rank_copy)


def _count_exports(file_tree: FileTree, library: Binary) -> int:
    """LLVM's version string never changes, but each release adds functions that new code needs."""
    member = file_tree.get_external_member(library.path)
    return sum(1 for _ in read_exports(file_tree, member, library.format)) if member else 0


def _can_switch_mutex(analysis: Analysis, copies: Sequence[RuntimeCopy]) -> bool:
    """If conda's packages own both runtimes, the mutex can point GNU's name at LLVM's file."""
    file_tree = analysis.file_tree
    if sorted(copy.family for copy in copies) != [GOMP.family, LIBOMP.family]:
        return False
    if analysis.inventory.format is not Format.ELF:
        return False
    if (file_tree.path / METADATA_DIRECTORY / "pixi").exists():
        return False  # pixi would revert a change that is not in its manifest
    owners = [file_tree.get_owner(copy.binary.path) if copy.binary else None for copy in copies]
    return all(
        owner
        and owner.package_type == "conda"
        and owner.name in RUNTIME_PACKAGES
        and {*analysis.runtime_pins.get_environment_requirements(owner).forced_runtimes} <= {LIBOMP}
        for owner in owners
    )


def _plan_replacement(
    analysis: Analysis, copy: RuntimeCopy, replacement: RuntimeCopy
) -> tuple[list[Step], bool]:
    """Return the steps that redirect the calls to `copy`, and whether they redirect all calls."""
    inventory, uses = analysis.inventory, analysis.runtimes.uses[copy]
    library = analysis.runtimes.find_library(replacement)
    if not (library and library.format is uses[0].dependent.format and can_replace(library, copy)):
        return [], False
    bundled_path = copy.binary.path if copy.binary and not is_absolute(copy.binary.path) else None
    if library.format is Format.ELF:
        return _plan_elf_replacement(analysis, copy, bundled_path, library)
    if bundled_path:
        return plan_link(inventory, bundled_path, library), True
    if any(is_absolute(use.dependent.path) for use in uses):
        return [], False  # those binaries are outside the input
    return [step for use in uses for step in _plan_redirection(inventory, use, library)], True


def _plan_elf_replacement(
    analysis: Analysis, copy: RuntimeCopy, bundled_path: str | None, library: Binary
) -> tuple[list[Step], bool]:
    """`bundled_path` is the path of `copy`, or None if it is outside the input."""
    runtimes = analysis.runtimes
    # The startup file applies to Python only. Other executables need a link.
    is_preload_sufficient = analysis.supports_startup_file and not any(
        copy in pair for pair in runtimes.iter_conflicts(executables_only=True)
    )
    can_link = bundled_path is not None and all(
        library.defined_versions.issuperset(use.dependent.needed_versions.get(str(use.name), ()))
        for use in runtimes.uses[copy]
    )
    steps: list[Step] = [PreloadLibrary(library)] if analysis.supports_startup_file else []
    # threadpoolctl calls every mapped copy, which would start an idle Intel or LLVM runtime.
    if bundled_path and can_link and (is_kmp_family(copy.family) or not is_preload_sufficient):
        steps += plan_link(analysis.inventory, bundled_path, library)
    return steps, is_preload_sufficient or can_link


def _plan_redirection(inventory: Inventory, use: RuntimeUse, library: Binary) -> list[Step]:
    """Make a Mach-O or PE binary load `library`, without changing the external runtime's file."""
    dependent, name = use.dependent, str(use.name)
    file_name = posixpath.basename(name)
    if dependent.format is Format.PE:
        link_path = posixpath.join(posixpath.dirname(dependent.path), file_name)
        return plan_link(inventory, link_path, library)
    install_names = (entry for entry in dependent.needed if posixpath.basename(entry) == file_name)
    new_install_name = get_absolute_path(inventory, library.path)
    change_args = ("install_name_tool", "-change", next(install_names, name), new_install_name)
    sign_args = ("codesign", "--force", "--sign", "-")
    return [RunCommand(format_file_edit(inventory, dependent.path, change_args, sign_args))]
