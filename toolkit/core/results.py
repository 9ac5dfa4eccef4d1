"""The base class of the objects that the API returns."""

from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any


class Result:
    """Subclasses are dataclasses, whose field names are the keys that --json prints."""

    @property
    def ok(self) -> bool:
        """False if the command would exit with 1."""
        return True

    def to_json(self) -> dict[str, Any]:
        return _serialize_fields(self) | {"ok": self.ok}


def _serialize_fields(instance: Any) -> dict[str, Any]:
    names = (field.name for field in fields(instance))
    return {name: _serialize_value(getattr(instance, name)) for name in names}


def _serialize_value(value: Any) -> Any:
    if hasattr(value, "to_json"):
        return value.to_json()
    if is_dataclass(value):
        return _serialize_fields(value)
    if isinstance(value, dict):
        return {key: _serialize_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_serialize_value(item) for item in value]
    return str(value) if isinstance(value, Path) else value
