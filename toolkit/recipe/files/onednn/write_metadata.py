"""Write spec.json and the SBOM of each package of this build. Standard library only.

Usage: write_metadata.py [BUILD_DIRECTORY], in the source directory after the build.
Without BUILD_DIRECTORY, the library is a prebuilt one.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

# If this script is a symbolic link, Python searches its target's directory and not the recipe's.
sys.path.insert(0, str(Path(__file__).parent))

import sbom
from sbom import Component

RECIPE_DIRECTORY = Path(__file__).parent
APACHE_LICENSE = "Apache-2.0"
# Third-party code in oneDNN's source, by directory name: its license, and its version's pattern.
THIRD_PARTY = {
    "xbyak": ("BSD-3-Clause", r"VERSION = (0x[0-9A-F]{4})"),
    "xbyak_aarch64": (APACHE_LICENSE, None),
    "ittnotify": ("BSD-3-Clause", r"define API_VERSION_NUM ([\d.]+)"),
    "spdlog": ("MIT", None),
}


def read_recipe_text() -> str:
    paths = (path for path in RECIPE_DIRECTORY.glob("*.yaml") if path.stem in ("recipe", "meta"))
    return next(paths).read_text("utf-8")


def find_source_origin(shared_spec: dict[str, Any], version: str) -> tuple[str, str | None]:
    """Return the source's SHA-256 and public URL: from the recipe if it downloads the source."""
    text = re.sub(r"\$?\{\{ *version *\}\}", version, read_recipe_text())
    if not (sha256 := re.search(r"sha256\W+([0-9a-fA-F]{64})\b", text)):
        return shared_spec["source_sha256"], shared_spec["source_url"]
    url = re.search(r"""^[ -]*url: *["']?(https?://[^\s"'{@?]+)["']?\s*$""", text, re.M)
    return sha256[1].lower(), url[1] if url else None


def list_applied_patches() -> list[dict[str, str]]:
    """Return the name and SHA-256 of each patch in the recipe, to which a maintainer may add."""
    section = re.search(r"^ +patches:.*\n((?: *(?:- |#).*\n)+)", read_recipe_text(), re.M)
    names = re.findall(r"""^ *- +["']?([^"'#\n]+?)["']? *$""", section[1] if section else "", re.M)
    paths = (RECIPE_DIRECTORY / name for name in names)
    contents = [
        (path, text.encode())
        for path in paths
        if path.is_file() and (text := path.read_text("utf-8", "replace"))
    ]
    series_path = RECIPE_DIRECTORY / "git-apply/series"  # the build script applies these
    if series_path.is_file():
        paths = (RECIPE_DIRECTORY / name for name in series_path.read_text("utf-8").splitlines())
        contents += [(path, path.read_bytes()) for path in paths]
    return [
        {"name": path.name, "sha256": hashlib.sha256(content).hexdigest()}
        for path, content in contents
    ]


def create_source_components(spec: dict[str, Any], url: str | None) -> list[Component]:
    """Return the components of oneDNN's source and of its patches."""
    patches = spec["patches"]
    properties = sbom.create_properties(variant=spec["variant"])
    for argument in spec["cmake_args"]:
        properties += sbom.create_properties(cmake_arg=argument)
    source = sbom.create_component(
        "oneDNN",
        spec["version"],
        APACHE_LICENSE,
        purl=f"pkg:github/uxlfoundation/onednn@v{spec['version']}",
        hashes=sbom.create_hashes(spec["source_sha256"]),
        externalReferences=[{"type": "source-distribution", "url": url}] if url else None,
        properties=properties,
    )
    if patches:
        source["pedigree"] = {
            "patches": [{"type": "unofficial"} for _ in patches],
            "notes": f"Patched, in this order, with {', '.join(p['name'] for p in patches)}",
        }
    patch_components = [
        sbom.create_component(
            patch["name"], None, None, type="file", hashes=sbom.create_hashes(patch["sha256"])
        )
        for patch in patches
    ]
    return [source, *patch_components]


def find_third_party_components(build_directory: str) -> list[Component]:
    """Return the third-party code that the compiler read, according to ninja's dependency log."""
    output = subprocess.check_output(["ninja", "-C", build_directory, "-t", "deps"], text=True)
    pattern = rf"^ +(.*/({'|'.join(THIRD_PARTY)}|(?<=/third_party/)[^/\n]+)/.*)$"
    paths_by_name: dict[str, set[str]] = {}
    for path, name in re.findall(pattern, output.replace("\\", "/"), re.M):
        paths_by_name.setdefault(name, set()).add(path)
    components = []
    for name, paths in sorted(paths_by_name.items()):
        license_id, version_pattern = THIRD_PARTY.get(name, (None, None))
        text = "".join(Path(build_directory, path).read_text("latin-1") for path in sorted(paths))
        match = re.search(version_pattern, text) if version_pattern else None
        version = match[1] if match else None
        if version and version.startswith("0x"):  # Xbyak writes 7.05 as 0x7050
            version = f"{version[2]}.{version[3:5]}.{version[5]}".removesuffix(".0")
        properties = sbom.create_properties(linkage="static")
        components.append(sbom.create_component(name, version, license_id, properties=properties))
    return components


def create_prebuilt_component(spec: dict[str, Any]) -> Component:
    """Return the component of conda-forge's package, whose own metadata lists its contents."""
    file_name = spec["prebuilt_from"]
    build_string = re.sub(r"^.*-|\.(conda|tar\.bz2)$", "", file_name)
    qualifiers = f"build={build_string}&channel=conda-forge&subdir={spec['platform']}"
    return sbom.create_component(
        "oneDNN",
        spec["version"],
        APACHE_LICENSE,
        description=f"The library and headers of conda-forge's {file_name}",
        purl=f"pkg:conda/onednn@{spec['version']}?{qualifiers}",
        hashes=sbom.create_hashes(spec["source_sha256"]),
        properties=sbom.create_properties(variant=spec["variant"]),
    )


def create_build_spec(
    shared_spec: dict[str, Any], source_sha256: str, toolchain: list[Component]
) -> dict[str, Any]:
    """Complete the recipe's spec.json with the values of this variant's build."""
    env = os.environ
    platform = env["target_platform"]
    sysroots = [tool["version"] for tool in toolchain if tool["name"] == f"sysroot_{platform}"]
    return {
        "format": shared_spec["format"],
        "variant": env["ONEDNN_VARIANT"],
        "platform": platform,
        "version": env["ONEDNN_VERSION"],
        "source_sha256": source_sha256,
        "patches": list_applied_patches(),
        "cmake_args": shared_spec["cmake_args"],
        "prebuilt": shared_spec["prebuilt"],
        "prebuilt_from": env.get("ONEDNN_PREBUILT_FILE"),
        "fast_build": env["ONEDNN_FAST_BUILD"].upper() in ("ON", "TRUE", "YES", "1"),
        "quick": shared_spec["quick"],
        "glibc": sysroots[0] if sysroots else env.get("ONEDNN_GLIBC"),
        "build_number": int(env["ONEDNN_BUILD_NUMBER"]),
    }


def main(build_directory: str | None = None) -> None:
    toolchain = sbom.read_toolchain()
    shared_spec = json.loads((RECIPE_DIRECTORY / "spec.json").read_bytes())
    if build_directory:
        sha256, url = find_source_origin(shared_spec, os.environ["ONEDNN_VERSION"])
        spec = create_build_spec(shared_spec, sha256, toolchain)
        source_components = create_source_components(spec, url)
        static_components = find_third_party_components(build_directory)
        if spec["platform"].startswith("linux-"):
            provider = f"libstdcxx-devel_{spec['platform']}"
            static_components += [
                sbom.create_static_component(provider, toolchain, name="libstdc++")
            ]
    else:
        spec = create_build_spec(shared_spec, os.environ["ONEDNN_PREBUILT_SHA256"], toolchain)
        source_components, static_components = [create_prebuilt_component(spec)], []
    variants = json.loads((RECIPE_DIRECTORY / "tests/facts.json").read_bytes())
    components_by_package = {
        "libonednn": source_components + static_components,
        "onednn": source_components,
        f"onednn-cpu-{variants[spec['variant']]['cpu_runtime'].lower()}": source_components,
    }
    for name, components in components_by_package.items():
        package = sbom.create_component(name, spec["version"], APACHE_LICENSE)
        sbom.write_json(sbom.write_sbom(package, components, toolchain) / "spec.json", spec)


if __name__ == "__main__":
    main(*sys.argv[1:])
