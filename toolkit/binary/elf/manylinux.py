"""The libraries and symbol versions that each manylinux tag guarantees, from auditwheel's data."""

import functools
import json
from dataclasses import dataclass
from importlib import resources


@dataclass(frozen=True)
class Policy:
    glibc: tuple[int, ...]
    names: tuple[str, ...]  # the legacy aliases, then the PEP 600 name
    libraries: frozenset[str]  # the libraries that every conforming host has
    _symbol_versions: dict[str, dict[str, list[str]]]  # by architecture, then by prefix

    def get_symbol_versions(self, architecture: str) -> set[str]:
        """Return the symbol versions that `libraries` define, such as GLIBCXX_3.4.19."""
        return {
            f"{prefix}_{version}"
            for prefix, versions in self._symbol_versions.get(architecture, {}).items()
            for version in versions
        }


@functools.cache
def load_policies() -> list[Policy]:
    """Return the policies in ascending order of glibc version."""
    policy_file = resources.files("auditwheel") / "policy/manylinux-policy.json"
    policies = [
        Policy(
            tuple(map(int, entry["name"].split("_")[1:])),
            (*entry["aliases"], entry["name"]),
            frozenset(entry["lib_whitelist"]),
            entry["symbol_versions"],
        )
        for entry in json.loads(policy_file.read_bytes())
        if entry["name"] != "linux"
    ]
    return sorted(policies, key=lambda policy: policy.glibc)
