"""Closeout's own JSON files. Each carries the version of its format."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

import msgspec

from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system.files import read_json, write_atomically

Content = dict[str, Any]


class Versioned(msgspec.Struct, frozen=True, kw_only=True):
    """The base of a stored format. To change one, raise `version` and add a migration; the first is from 1 to 2."""

    migrations: ClassVar[tuple[Callable[[Content], Content], ...]] = ()
    version: int = 1


T = TypeVar("T", bound=Versioned)


def load_content(path: Path, migrations: Sequence[Callable[[Content], Content]]) -> Content | None:
    """The file's content in the newest version. The file itself only changes when it is next saved."""
    content = read_json(path, Content)
    if content is None:
        return None
    newest = len(migrations) + 1
    try:
        version = msgspec.convert(content.get("version", 1), Annotated[int, msgspec.Meta(ge=1)], strict=False)
        if version > newest:
            raise Unreadable(msg("{path} was written by a newer Closeout", path=path))
        for migrate in migrations[version - 1 :]:
            content = migrate(content)
    except msgspec.ValidationError as error:
        raise Unreadable(msg("{path} has an unexpected value: {error}", path=path, error=str(error))) from None
    return content | {"version": newest}


def load(path: Path, shape: type[T]) -> T | None:
    content = load_content(path, shape.migrations)
    if content is None:
        return None
    try:
        return msgspec.convert(content, shape, strict=False)
    except msgspec.ValidationError as error:
        raise Unreadable(msg("{path} has an unexpected value: {error}", path=path, error=str(error))) from None


def load_or_none(path: Path, shape: type[T]) -> T | None:
    """Like `load`, but returns None for an unreadable file. Use it where a loss only repeats a question or a read."""
    try:
        return load(path, shape)
    except (Unreadable, OSError):
        return None


def save(path: Path, value: Versioned | Content) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")
