"""pixi's `s3-options`, which give the endpoint of a bucket."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.filesystem import read_text
from toolkit.network.client_config import get_client_config


@dataclass(frozen=True)
class S3Options:
    endpoint_url: str
    region: str | None
    is_path_style: bool


def find_s3_options(context: Context, bucket: str, *, include_manifest: bool) -> S3Options | None:
    """As in pixi, the workspace manifest overrides the configuration files."""
    tables = [_read_manifest_options()] if include_manifest else []
    for table in *tables, get_client_config(context).pixi.get("s3-options", {}):
        if bucket in table:
            return _parse_options(bucket, table[bucket])
    return None


def _parse_options(bucket: str, table: object) -> S3Options:
    items = table.items() if isinstance(table, dict) else ()
    options = {key.replace("_", "-"): value for key, value in items}
    is_path_style = options.get("force-path-style", options.get("addressing-style") == "path")
    match options.get("endpoint-url"), options.get("region"), is_path_style:
        case str(endpoint_url), str() | None as region, bool() if endpoint_url:
            return S3Options(endpoint_url, region, is_path_style)
    raise InputError(
        f"pixi's [s3-options.{bucket}] must have the strings endpoint-url and region, and the "
        "boolean force-path-style."
    )


def _read_manifest_options() -> dict[str, Any]:
    """Return the `s3-options` of the nearest workspace that contains the working directory."""
    for directory in Path.cwd(), *Path.cwd().parents:
        for name, keys in ("pixi.toml", ()), ("pyproject.toml", ("tool", "pixi")):
            if not (path := directory / name).is_file():
                continue
            try:
                table = tomllib.loads(read_text(path))
                for key in keys:
                    table = table.get(key, {})
                if workspace := table.get("workspace") or table.get("project"):
                    return dict(workspace.get("s3-options", {}))
            except (ValueError, TypeError, AttributeError, RecursionError):
                raise InputError(
                    f"cannot read s3-options: {path} is not a valid manifest."
                ) from None
    return {}
