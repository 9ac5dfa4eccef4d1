"""HTTP request bodies. Files are streamed, and a body can be sent again after a redirect."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from toolkit.core.errors import InputError

_CHUNK_SIZE = 2**16
_BINARY = "application/octet-stream"


@dataclass(frozen=True)
class FileRange:
    path: Path
    offset: int
    size: int

    def __len__(self) -> int:
        return self.size

    def read_chunks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            remaining = self.size
            while remaining:
                if not (chunk := file.read(min(remaining, _CHUNK_SIZE))):
                    raise InputError(f"{self.path} was truncated during its upload.")
                remaining -= len(chunk)
                yield chunk


@dataclass(frozen=True)
class RequestBody:
    content_type: str
    segments: Sequence[bytes | FileRange]

    @classmethod
    def from_json(cls, value: object) -> "RequestBody":
        return cls("application/json", [json.dumps(value).encode()])

    @classmethod
    def from_file(cls, path: Path, offset: int = 0, max_size: int | None = None) -> "RequestBody":
        size = path.stat().st_size - offset
        return cls(_BINARY, [FileRange(path, offset, min(size, max_size or size))])

    @classmethod
    def from_form(
        cls, fields: Mapping[str, object], path: Path, file_headers: Mapping[str, object] = {}
    ) -> "RequestBody":
        """A multipart form: `fields`, and then `path` as the field `file`, which S3 needs last."""
        boundary = os.urandom(16).hex()
        start = f"--{boundary}\r\nContent-Disposition: form-data; name="
        head = "".join(
            f'{start}"{quote(name)}"\r\n\r\n{value}\r\n' for name, value in fields.items()
        )
        head += f'{start}"file"; filename="{quote(path.name, "+!")}"\r\n'
        for name, value in {"Content-Type": _BINARY, **file_headers}.items():
            head += f"{name}: {value}\r\n"
        content, tail = cls.from_file(path).segments, f"\r\n--{boundary}--\r\n"
        segments = [f"{head}\r\n".encode(), *content, tail.encode()]
        return cls(f"multipart/form-data; boundary={boundary}", segments)

    def get_headers(self) -> dict[str, str]:
        size = sum(map(len, self.segments))
        return {"Content-Type": self.content_type, "Content-Length": str(size)}

    def __iter__(self) -> Iterator[bytes]:
        for segment in self.segments:
            yield from [segment] if isinstance(segment, bytes) else segment.read_chunks()
