"""The result of `feedstock init`, `bump` and `rerender`."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from toolkit.core.redaction import redact_secrets
from toolkit.core.results import Result
from toolkit.feedstock.repository.file_tree import Changes, Tree, format_diff, merge_changes
from toolkit.feedstock.repository.layout import (
    FORGE_CONFIG_FILE,
    RECIPE_FILES,
    VARIANT_FILES,
    FeedstockLayout,
)
from toolkit.findings.finding import ERROR, Finding
from toolkit.model.build_spec import SPEC_FILE
from toolkit.model.platforms import PLATFORMS

_DIFFED_RECIPE_FILES = (*RECIPE_FILES.values(), *VARIANT_FILES, SPEC_FILE)


@dataclass(frozen=True)
class UpdateResult(Result):
    """The field names are part of the Python API and of the JSON output."""

    feedstock: Path
    format: str
    is_new: bool
    jobs: dict[str, int]  # the number of CI jobs of each platform, after the update
    changes: dict[str, str]  # by file name: "added", "changed" or "removed"
    diff: str  # of the files that a maintainer reviews
    findings: tuple[Finding, ...]
    written: bool
    commit: str | None
    facts: dict[str, str] = field(default_factory=dict)  # each becomes a top-level JSON key
    left_out: dict[str, str] = field(default_factory=dict)  # why a variant has no CI job
    behaviour: list[str] = field(default_factory=list)  # behavior changes, for the pull request
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_changes(
        cls,
        layout: FeedstockLayout,
        old_tree: Tree,
        changes: Changes,
        findings: tuple[Finding, ...] = (),
    ) -> Self:
        """Describe `changes` that have not been written yet."""
        new_tree = merge_changes(old_tree, changes)
        job_counts = Counter(
            platform
            for platform in PLATFORMS
            for name in new_tree
            if name.startswith(f".ci_support/{platform.replace('-', '_')}_")
        )
        actions = dict.fromkeys(sorted(changes), "added")
        actions |= {name: "changed" for name in changes if name in old_tree}
        actions |= {name: "removed" for name in changes if changes[name] is None}
        recipe_names = (f"{layout.recipe_directory}/{name}" for name in _DIFFED_RECIPE_FILES)
        diffs = (
            format_diff(name, old_tree.get(name), changes[name])
            for name in (FORGE_CONFIG_FILE, *recipe_names)
            if name in changes
        )
        return cls(
            feedstock=layout.root,
            format=layout.recipe_format,
            is_new=FORGE_CONFIG_FILE not in old_tree,
            jobs=dict(job_counts),
            changes=actions,
            diff=redact_secrets("\n".join(diffs)),
            findings=findings,
            written=False,
            commit=None,
        )

    @property
    def ok(self) -> bool:
        return all(finding.severity != ERROR for finding in self.findings)

    def to_json(self) -> dict[str, Any]:
        data = super().to_json()
        del data["facts"]
        return data | self.facts
