"""The branches and the commit messages that a push writes. They are a stored format."""

import re
from typing import Self

from msgspec import Struct

from tray_app.git.reader import GitReader
from tray_app.model.text import printable

SAVE_SUBJECT = "Closeout save"
BRANCH_PREFIX = "closeout/"
_VERSION = 3  # Version 1 has only a subject. Up to version 2, that names the session's title.
_SAVE_REF = re.compile(rf"(\w+) (refs/(?:heads|remotes/(.+?))/({BRANCH_PREFIX}.+))")


class SaveRef(Struct, frozen=True):
    """A branch as a remote is known to have it. Up to Closeout 2, saves were local branches too."""

    commit: str
    full_name: str
    remote: str | None
    branch: str


def may_have_saves(git: GitReader) -> bool:
    return git.refs is None or any(f"/{BRANCH_PREFIX}" in name for name in git.refs)


def save_refs(git: GitReader) -> list[SaveRef]:
    patterns = (f"refs/heads/{BRANCH_PREFIX}", f"refs/remotes/**/{BRANCH_PREFIX}**")
    lines = git.output("for_each_ref", *patterns, format="%(objectname) %(refname)").split("\n")
    return [SaveRef(match[1], match[2], match[3], match[4]) for match in map(_SAVE_REF.fullmatch, lines) if match]


class SaveMessage(Struct, frozen=True):
    title: str = ""
    sessions: tuple[str, ...] = ()
    computer: str = ""
    save: str = ""  # the id of the local save that was made with it
    source: str = ""  # the stash or the commit that the files are from, unless they are from the working tree
    left_out: int = 0
    left_out_files: tuple[str, ...] = ()  # The user's own new files are only counted, since a name may be private too.
    # Git may store other bytes than a file has, as its filters do. Each such blob's id comes with an id of the file.
    aliases: tuple[tuple[str, str], ...] = ()

    def as_text(self) -> str:
        fields = [
            ("Version", _VERSION),
            *(("Session", session) for session in self.sessions),
            ("Computer", self.computer),
            ("Save", self.save),
            ("Source", self.source),
            ("Left-Out", self.left_out),
            *(("Left-Out-File", printable(path)) for path in self.left_out_files[:50]),
            *(("Alias", " ".join(pair)) for pair in self.aliases),
        ]
        trailers = "".join(f"Closeout-{name}: {value}\n" for name, value in fields if value)
        return f"{SAVE_SUBJECT}\n\n[skip ci]\n\n{trailers}"

    @classmethod
    def parse(cls, text: str) -> Self:
        def values(name: str, pattern: str = ".+") -> list[str]:
            return re.findall(rf"^Closeout-{name}: ({pattern})$", text, re.MULTILINE)

        return cls(
            title="".join(re.findall(rf"\A{SAVE_SUBJECT} of (.*)", text)),
            sessions=tuple(values("Session")),
            computer="".join(values("Computer")),
            save="".join(values("Save")),
            source="".join(values("Source")),
            left_out=sum(map(int, values("Left-Out", "[0-9]{1,9}"))),
            left_out_files=tuple(values("Left-Out-File")),
            aliases=tuple(re.findall(r"^Closeout-Alias: (\w+) (\w+)$", text, re.MULTILINE)),
        )
