"""Create a wheel's CycloneDX SBOM from the SBOMs of its conda packages."""

import json
from collections.abc import Sequence
from typing import Any

from toolkit.artifacts import CondaPackage
from toolkit.artifacts.build_metadata import read_sbom
from toolkit.recipe.files.common.sbom import Component, create_component, create_document


def create_wheel_sbom(
    name: str,
    version: str,
    license_expression: str,
    packages: Sequence[CondaPackage],
    bundled_components: Sequence[Component] = (),
) -> bytes:
    """Return the SBOM as JSON. A package without an SBOM is listed by name and version only."""
    components, tools = [], []
    for archive in packages:
        package_sbom: dict[str, Any] = read_sbom(archive) or {}
        components.append(create_component(archive.package.name, archive.package.version, None))
        components += package_sbom.get("components", [])
        tools += package_sbom.get("metadata", {}).get("tools", {}).get("components", [])
    purl = f"pkg:pypi/{name}@{version.replace('+', '%2B')}"
    document = create_document(
        create_component(name, version, license_expression, purl=purl),
        _deduplicate_components([*components, *bundled_components]),
        _deduplicate_components(tools),
    )
    return f"{json.dumps(document, indent=2)}\n".encode()


def _deduplicate_components(components: Sequence[Component]) -> list[Component]:
    by_json = {json.dumps(component, sort_keys=True): component for component in components}
    return list(by_json.values())
