"""Write a reproducible wheel: its bytes do not depend on the time, the umask or the path."""

import base64
import csv
import hashlib
import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from toolkit.core.errors import ToolkitError
from toolkit.model.build_spec import SBOM_FILE
from toolkit.model.release import UPSTREAM_URL

ANY_PLATFORM = "any"
MAX_WHEEL_BYTES = 100_000_000  # the public index's default limit
_COMPRESSION_LEVEL = 5
Content = bytes | Path  # the bytes of a file, or the path to read them from


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    summary: str
    description: str  # Markdown
    files: Mapping[str, Content]
    license_expression: str  # SPDX
    license_files: Mapping[str, Content]
    platform_tag: str = ANY_PLATFORM
    is_purelib: bool = False  # in platlib, relative paths resolve to the sibling wheels
    requirements: Sequence[str] = ()
    extras: Mapping[str, Sequence[str]] = field(default_factory=dict)
    entry_points: str = ""
    build_tag: str | None = None
    sbom: bytes | None = None


def write_wheel(distribution: Distribution, directory: Path) -> Path:
    """Write `distribution` into `directory`, and return the path of the wheel."""
    stem = f"{distribution.name.replace('-', '_')}-{distribution.version}"
    build_suffix = f"-{distribution.build_tag}" if distribution.build_tag else ""
    wheel_path = directory / f"{stem}{build_suffix}-py3-none-{distribution.platform_tag}.whl"
    dist_info = f"{stem}.dist-info"
    files = dict(sorted(distribution.files.items()))
    for name, content in _create_dist_info_files(distribution).items():
        files[f"{dist_info}/{name}"] = content
    with zipfile.ZipFile(wheel_path, "w") as archive:
        rows = [_add_file(archive, name, content) for name, content in files.items()]
        record_name, record_text = f"{dist_info}/RECORD", io.StringIO()
        csv.writer(record_text, lineterminator="\n").writerows([*rows, (record_name, "", "")])
        _add_file(archive, record_name, record_text.getvalue().encode())
    if (size := wheel_path.stat().st_size) >= MAX_WHEEL_BYTES:
        raise ToolkitError(
            f"{wheel_path.name} would be {size / 1e6:.0f} MB, which exceeds the limit of "
            f"{MAX_WHEEL_BYTES / 1e6:.0f} MB."
        )
    return wheel_path


def _add_file(archive: zipfile.ZipFile, name: str, content: Content) -> tuple[str, str, str]:
    """Add a file to `archive`, and return its row for RECORD."""
    data = content.read_bytes() if isinstance(content, Path) else content
    entry = zipfile.ZipInfo(name)  # the default timestamp is 1980-01-01
    entry.external_attr = (0o100755 if data.startswith(b"\x7fELF") else 0o100644) << 16
    archive.writestr(entry, data, zipfile.ZIP_DEFLATED, _COMPRESSION_LEVEL)
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
    return name, f"sha256={digest.decode()}", str(len(data))


def _create_dist_info_files(distribution: Distribution) -> dict[str, Content]:
    wheel_fields = [
        "Wheel-Version: 1.0",
        "Generator: onednn-toolkit",
        f"Root-Is-Purelib: {str(distribution.is_purelib).lower()}",
        *(f"Tag: py3-none-{platform}" for platform in distribution.platform_tag.split(".")),
    ]
    if distribution.build_tag:
        wheel_fields.append(f"Build: {distribution.build_tag}")
    metadata_lines = [*_iter_metadata_fields(distribution), "", distribution.description]
    texts = {
        "entry_points.txt": distribution.entry_points,
        "METADATA": "\n".join([*metadata_lines, ""]),
        "WHEEL": "\n".join([*wheel_fields, ""]),
    }
    files = {
        f"licenses/{name}": content for name, content in sorted(distribution.license_files.items())
    }
    if distribution.sbom:
        files[f"sboms/{SBOM_FILE}"] = distribution.sbom  # PEP 770
    return files | {name: text.encode() for name, text in texts.items() if text}


def _iter_metadata_fields(distribution: Distribution) -> Iterator[str]:
    yield "Metadata-Version: 2.4"
    yield f"Name: {distribution.name}"
    yield f"Version: {distribution.version}"
    yield f"Summary: {distribution.summary}"
    yield f"Project-URL: oneDNN, {UPSTREAM_URL}"
    yield f"License-Expression: {distribution.license_expression}"
    yield from (f"License-File: {name}" for name in sorted(distribution.license_files))
    yield "Classifier: Operating System :: POSIX :: Linux"
    yield "Requires-Python: >=3.10"
    yield from (f"Requires-Dist: {requirement}" for requirement in distribution.requirements)
    for extra, requirements in distribution.extras.items():
        yield f"Provides-Extra: {extra}"
        for requirement in requirements:
            yield f'Requires-Dist: {requirement}; extra == "{extra}"'
    yield "Description-Content-Type: text/markdown"
