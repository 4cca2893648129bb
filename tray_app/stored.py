"""Closeout's own JSON files. Each carries the version of its format."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tray_app.problems import Unreadable
from tray_app.system.files import read_json, write_atomically
from tray_app.text import msg


class Versioned(msgspec.Struct, frozen=True, kw_only=True):
    """A format that moves on overrides `version`, and migrates older content in `load`."""

    version: int = 1


T = TypeVar("T", bound=Versioned)


def load(path: Path, shape: type[T]) -> T | None:
    if (content := read_json(path, dict[str, Any])) is None:
        return None
    known = next(field.default for field in msgspec.structs.fields(shape) if field.name == "version")
    if isinstance(version := content.get("version"), int) and version > known:
        raise Unreadable(msg("{path} was written by a newer Closeout", path=path))
    try:
        return msgspec.convert(content, shape, strict=False)
    except msgspec.ValidationError as error:
        raise Unreadable(msg("{path} has an unexpected value: {error}", path=path, error=str(error))) from None


def load_or_none(path: Path, shape: type[T]) -> T | None:
    """For files whose loss costs nothing but a repeated question or a repeated read."""
    try:
        return load(path, shape)
    except (Unreadable, OSError):
        return None


def save(path: Path, value: Versioned) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")
