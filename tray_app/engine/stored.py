"""Closeout's own JSON files. Each carries the version of its format."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

import msgspec

from tray_app.engine.facts import Facts, Files
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system import folders
from tray_app.system.files import read_json, write_atomically
from tray_app.system.lock import locked

Content = dict[str, Any]


class NewerFormat(Unreadable):
    """The file must be left as it is, for the Closeout that wrote it."""


class Versioned(msgspec.Struct, frozen=True, kw_only=True):
    """The base of a stored format. To change one, raise `version` and add a migration; the first is from 1 to 2."""

    migrations: ClassVar[tuple[Callable[[Content], Content], ...]] = ()
    version: int = 1


T = TypeVar("T", bound="Versioned | Document")


def load_content(path: Path, migrations: Sequence[Callable[[Content], Content]]) -> Content | None:
    """The file's content in the newest version. The file itself only changes when it is next saved."""
    content = read_json(path, Content)
    if content is None:
        return None
    newest = len(migrations) + 1
    try:
        version = msgspec.convert(content.get("version", 1), Annotated[int, msgspec.Meta(ge=1)], strict=False)
        if version > newest:
            raise NewerFormat(msg("{path} was written by a newer Closeout", path=path))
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


def save(path: Path, value: "Versioned | Document | Content") -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


class OwnFile(StrEnum):
    """The files of which there is just one, each with its folder. An uninstall removes those that are listed here."""

    BROUGHT_BACK = "data/brought-back.json"
    DISABLED = "data/disabled.json"
    HOMES = "data/homes.json"
    LEFT_OFF = "data/left-off.json"
    MARKED = "data/marked.json"
    MOVED = "data/moved.json"
    PUSHES = "data/pushes.json"
    REHEARSALS = "data/rehearsals.json"
    RELAY = "data/relay.json"
    RUNS = "data/runs.json"
    SAVED_IN = "data/saved-in.json"
    SEEN = "data/seen.json"
    STARTS = "data/starts.json"
    WINDOW = "data/window.json"
    WORKED_IN = "data/worked-in.json"
    AGENT_WINDOWS = "cache/agent-windows.json"
    ANCESTRY = "cache/ancestry.json"
    OWNERS = "cache/owners.json"
    STOCK = "cache/stock.json"
    VERSIONS = "cache/versions.json"

    @property
    def path(self) -> Path:
        folder, name = self.split("/")
        return folders.named(folder) / name


class Document(msgspec.Struct, kw_only=True):
    """The format of one of those files. Each field has a default, which stands in for a missing or damaged file.

    It has a version and migrations as `Versioned` has, and can be changed in place.
    """

    file: ClassVar[OwnFile]
    migrations: ClassVar[tuple[Callable[[Content], Content], ...]] = ()
    version: int = 1

    @classmethod
    def read(cls, path: Path | None = None) -> Self:
        return load_or_none(path or cls.file.path, cls) or cls()

    @classmethod
    def watched(cls, _: Facts) -> list[Files]:
        """The `files` of a fact that reads it."""
        return [Files(cls.file.path.parent, (cls.file.path.name,))]

    @classmethod
    @contextlib.contextmanager
    def changing(cls, path: Path | None = None) -> Iterator[Self]:
        """Yields the content, and saves it afterwards. The tray and a command never lose each other's change.

        Only a damaged file is replaced without being read. For any other that it cannot read, it raises.
        """
        path = path or cls.file.path
        with locked(folders.data() / "locks" / "documents", patience=5):
            try:
                content = load(path, cls) or cls()
            except NewerFormat:
                raise
            except Unreadable:
                content = cls()
            yield content
            save(path, content)

    def save_if_possible(self) -> None:
        """Replaces the file. It is for what has one writer, and whose loss only repeats a question or a read."""
        with contextlib.suppress(OSError):
            save(self.file.path, self)
