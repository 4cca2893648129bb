"""What a save says about itself. It is stored as JSON in the message of the save's commit."""

import json
from typing import Self

import msgspec
from msgspec import Struct

from tray_app.model.problems import Unreadable
from tray_app.model.text import msg

_VERSION = 1


class SessionName(Struct, frozen=True):
    id: str
    title: str


class Note(Struct, frozen=True, kw_only=True):
    version: int = _VERSION
    folder: str
    at: float = 0
    sessions: list[SessionName] = []
    listed: list[str] = []  # the files that differ from the remote; without one, those that differ from the last save
    deleted: list[str] = []
    beyond_git: list[str] = []  # the files that it holds although git ignores them
    private: list[str] = []  # the files that only their owner may read
    branch: str | None = None
    head: str | None = None
    base: str | None = None  # the pushed commit that has all other files
    url: str = ""  # where that commit can be cloned from, without a password
    # A save that a bring-back makes first holds only the files that it replaces.
    undoes: str = ""  # the id of the save that is brought back
    written: dict[str, str] = {}  # the id that each file gets from it, which is empty for a deletion

    @property
    def replaced_nothing(self) -> bool:
        """Whether this is the undo of a bring-back that only added files."""
        return bool(self.undoes) and self.deleted == self.listed

    def as_message(self) -> bytes:
        return f"Closeout save\n\n{json.dumps(msgspec.to_builtins(self))}\n".encode()

    @classmethod
    def parse(cls, message: bytes) -> Self:
        note = msgspec.convert(json.loads(message.partition(b"\n")[2]), cls)
        if note.version > _VERSION:
            raise Unreadable(msg("{path} was written by a newer Closeout", path=note.folder))
        return note


class Save(Struct, frozen=True):
    ref: str
    commit: str
    tree: str
    note: Note

    @property
    def id(self) -> str:
        return self.commit[:10]
