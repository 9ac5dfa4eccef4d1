"""Write a package's CycloneDX SBOM from inside its build. Standard library only.

Usage, for a package that repackages third-party binaries: sbom.py LICENSE [COMPONENT...]
A component is the name of a conda package in the build environment, or NAME=SHA256 of a wheel.
The output contains no timestamp and no path of the build host.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

Component = dict[str, Any]


def create_component(
    name: str, version: str | None, license_id: str | None, **fields: object
) -> Component:
    """`fields` are further CycloneDX fields. Empty values are omitted."""
    component = {"type": "library", "name": name, "version": version, **fields}
    if license_id:
        component["licenses"] = [{"expression": license_id}]
    return {key: value for key, value in component.items() if value}


def create_hashes(sha256: str | None) -> list[dict[str, str]]:
    return [{"alg": "SHA-256", "content": sha256}] if sha256 else []


def create_properties(**values: object) -> list[dict[str, str]]:
    return [{"name": f"onednn-toolkit:{key}", "value": str(value)} for key, value in values.items()]


def read_toolchain() -> list[Component]:
    """Return every package in the build and host environments, for `toolkit build --like`."""
    components = []
    for environment, variable in ("build", "BUILD_PREFIX"), ("host", "PREFIX"):
        for path in sorted(Path(os.environ[variable], "conda-meta").glob("*.json")):
            record = json.loads(path.read_bytes())
            name, version, build = record["name"], record["version"], record["build"]
            # A package from a local channel was repacked on this host, so its hash is not public.
            # Whether the mutex is local depends on which variants are built together.
            is_public = not (record.get("url", "").startswith("file:") or name == "_openmp_mutex")
            components.append(
                create_component(
                    name,
                    version,
                    record.get("license"),
                    purl=f"pkg:conda/{name}@{version}?build={build}&subdir={record['subdir']}",
                    hashes=create_hashes(record.get("sha256") if is_public else None),
                    properties=create_properties(environment=environment, build=build),
                )
            )
    return components


def create_static_component(
    package_name: str, toolchain: list[Component], **overrides: object
) -> Component:
    """Return the component for code that is statically linked from a toolchain package."""
    (tool,) = (tool for tool in toolchain if tool["name"] == package_name)
    return tool | {"properties": create_properties(linkage="static")} | overrides


def create_document(
    package: Component, components: list[Component], toolchain: list[Component]
) -> dict[str, Any]:
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": package, "tools": {"components": toolchain}},
        "components": components,
    }


def write_sbom(package: Component, components: list[Component], toolchain: list[Component]) -> Path:
    """Write the SBOM into the prefix, and return the package's metadata directory."""
    prefix = os.environ.get("LIBRARY_PREFIX") or os.environ["PREFIX"]
    directory = Path(prefix, "share/onednn/records", package["name"])
    directory.mkdir(parents=True, exist_ok=True)
    write_json(directory / "sbom.cdx.json", create_document(package, components, toolchain))
    return directory


def write_json(path: Path, value: object) -> None:
    path.write_bytes(f"{json.dumps(value, indent=2)}\n".encode())


def main(license_id: str, *component_args: str) -> None:
    version, toolchain = os.environ["PKG_VERSION"], read_toolchain()
    components = []
    for argument in component_args:
        name, _, sha256 = argument.partition("=")
        if sha256:
            purl, hashes = f"pkg:pypi/{name}@{version}", create_hashes(sha256)
            components.append(create_component(name, version, license_id, purl=purl, hashes=hashes))
        else:
            components.append(create_static_component(name, toolchain))
    write_sbom(create_component(os.environ["PKG_NAME"], version, license_id), components, toolchain)


if __name__ == "__main__":
    main(*sys.argv[1:])
