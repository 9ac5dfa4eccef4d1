"""Plan a unity build: combine source files into translation units that parse each header once."""

import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple, TypedDict

from categories import OPTIMIZATION_LEVELS, Category, classify_source
from conflicts import ConflictDetector, find_sources_to_rescan
from preprocessor import SourceFile, format_isolated_include, read_code, scan_sources
from source_edits import needs_blas

BASE_SECONDS_PER_UNIT = 3  # the time to parse the headers
BENCHDNN_TARGET = "proof_benchdnn"  # defined in cmake/fast-build.cmake
MAX_WORKERS = 8


class Group(NamedTuple):
    """Source files that are compiled with the same command."""

    component: str  # such as "cpu" or "graph", whose files share most of their headers
    compiler_command: tuple[str, ...]  # with upstream's flags
    category: Category


class Unit(TypedDict):
    """A generated translation unit."""

    name: str
    options: list[str]
    members: list[tuple[str, str]]  # each file's CMake target, and its path relative to src/
    text: str
    seconds: int  # the estimated compile time


@dataclass
class UnityPlanner:
    source_root: Path  # oneDNN's src/
    build_directory: Path  # contains the compile_commands.json of a non-unity build
    prelude: str  # the first lines of each unit
    patch_growth: dict[str, int]  # the bytes that patches added to each file
    with_benchdnn: bool

    @cached_property
    def groups(self) -> dict[Group, dict[str, str]]:
        """For each group, the CMake target of each of its source paths."""
        groups: dict[Group, dict[str, str]] = defaultdict(dict)
        for entry in json.loads((self.build_directory / "compile_commands.json").read_bytes()):
            path = entry["file"]
            command_text, _, output_args = entry["command"].rpartition(" -o ")
            target = re.findall(r"CMakeFiles/([^/]+)\.dir/", output_args)[0]
            if self._should_include(path, target):
                relative_path, command = self._to_relative_path(path), _split_command(command_text)
                category = classify_source(relative_path, read_code(path), command)
                category = _limit_optimization(category, command)
                groups[Group(relative_path.partition("/")[0], command, category)][path] = target
        return groups

    def plan_units(self) -> list[Unit]:
        """Return the units of all groups, slowest first."""
        groups = sorted(self.groups, key=lambda group: -len(self.groups[group]))
        group_paths = [sorted(self.groups[group]) for group in groups]
        with ProcessPoolExecutor(min(int(os.environ.get("CPU_COUNT", 2)), MAX_WORKERS)) as pool:
            unit_lists = pool.map(self._plan_group, groups, group_paths)
        units = (unit for unit_list in unit_lists for unit in unit_list)
        return sorted(units, key=lambda unit: -unit["seconds"])

    def write(self, units: Sequence[Unit]) -> None:
        """Write `units`, and the units.cmake that the next CMake run includes."""
        (self.build_directory / "units").mkdir(exist_ok=True)
        lines = []
        for unit in units:
            unit_path = self.build_directory / "units" / unit["name"]
            unit_path.write_text(unit["text"])
            args = [str(unit_path), ";".join(unit["options"])]
            for target, relative_path in unit["members"]:
                args += [target, os.path.normpath(self.source_root / relative_path)]
            lines.append(f"add_unity_source({' '.join(f'[==[{arg}]==]' for arg in args)})\n")
        (self.build_directory / "units.cmake").write_text("".join(lines))

    def _should_include(self, path: str, target: str) -> bool:
        if not path.endswith(".cpp"):
            return False
        if target == BENCHDNN_TARGET:
            return self.with_benchdnn
        return Path(path).is_relative_to(self.source_root)

    def _plan_group(self, group: Group, paths: Sequence[str]) -> list[Unit]:
        files = scan_sources(group.compiler_command, self.build_directory, self.prelude, paths)
        if files is None:  # if a file has an error, the compiler reports it
            return [self._create_unit(group, [SourceFile(path)]) for path in paths]
        sources = [files[path] for path in paths]
        sources_to_rescan = find_sources_to_rescan(sources)
        sources = [source for source in sources if source not in sources_to_rescan]
        blas_sources = [source for source in sources if self.prelude and needs_blas(source)]
        sources = [source for source in sources if source not in blas_sources]
        detector = ConflictDetector(sources)
        units = [
            self._create_unit(group, members, detector)
            for members in self._partition_sources(group, sources, detector)
        ]
        units += [self._create_unit(group, [source]) for source in blas_sources]
        if sources_to_rescan:
            units += self._plan_group(group, [source.path for source in sources_to_rescan])
        return units

    def _partition_sources(
        self, group: Group, sources: Sequence[SourceFile], detector: ConflictDetector
    ) -> list[list[SourceFile]]:
        """Add each source to the first unit that stays under the size limit and has no conflict."""
        member_lists: list[list[SourceFile]] = []
        for source in sources:
            for members in member_lists:
                fits = self._count_kilobytes([source, *members]) <= group.category.max_kilobytes
                if fits and not any(detector.find_conflict(source, other) for other in members):
                    members.append(source)
                    break
            else:
                member_lists.append([source])
        return member_lists

    def _count_kilobytes(self, sources: Sequence[SourceFile]) -> float:
        """Return the size before patching, so that a patch moves no file to another unit."""
        byte_count = sum(
            Path(source.path).stat().st_size
            - self.patch_growth.get(f"src/{self._to_relative_path(source.path)}", 0)
            for source in sources
        )
        return byte_count / 1000

    def _to_relative_path(self, path: str) -> str:
        return os.path.relpath(path, self.source_root)

    def _create_unit(
        self, group: Group, members: Sequence[SourceFile], detector: ConflictDetector | None = None
    ) -> Unit:
        """Without `detector`, the unit includes its one member and has no prelude."""
        paths = {member: self._to_relative_path(member.path) for member in members}
        first_path = paths[members[0]]
        text = f'#include "{first_path}"\n'
        if detector and len(members) > 1:
            # All headers come first, before a source's declarations can change their meaning.
            lines = (line for member in members for line in self._iter_include_lines(member))
            text = "".join(dict.fromkeys(lines))
            for member, path in paths.items():
                suffix = f"_in_{_to_identifier(path)}"
                renames = {name: name + suffix for name in detector.renamed_names[member]}
                text += format_isolated_include(member.path, path, renames)
        category = group.category
        seconds = self._count_kilobytes(members) / 1000 * category.seconds_per_megabyte
        level_flags = [f"-O{category.level}"] if category.level else []
        return Unit(
            name=f"O{category.level or 'x'}-{category.name}-{_to_identifier(first_path)}.cpp",
            options=[*level_flags, *category.options],
            members=[(self.groups[group][member.path], path) for member, path in paths.items()],
            text=self.prelude + text if detector else text,
            seconds=BASE_SECONDS_PER_UNIT + round(seconds),
        )

    def _iter_include_lines(self, source: SourceFile) -> Iterator[str]:
        for header, spelling in source.includes.items():
            sibling_path = os.path.normpath(Path(source.path).parent / spelling.strip('"'))
            if header.path == sibling_path:  # the unit is in another directory than `source`
                yield f'#include "{self._to_relative_path(sibling_path)}"\n'
            else:
                yield f"#include {spelling}\n"


def _to_identifier(path: str) -> str:
    return "_".join(re.findall(r"[A-Za-z0-9]+", path.removesuffix(".cpp")))


@cache
def _split_command(command: str) -> tuple[str, ...]:
    return tuple(shlex.split(command))


def _limit_optimization(category: Category, compiler_command: Sequence[str]) -> Category:
    """Keep upstream's level unless it is a known level that is higher than the category's."""
    upstream_level = ["0", *(arg[2:] for arg in compiler_command if arg.startswith("-O"))][-1]
    if category.level:
        higher_levels = OPTIMIZATION_LEVELS[OPTIMIZATION_LEVELS.index(category.level) + 1 :]
        if upstream_level not in higher_levels:
            return category._replace(level="")
    return category
