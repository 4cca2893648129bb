"""The branches and commit messages that `closeout save` writes. They are a stored format, and its only record."""

import re
from collections.abc import Iterable

from msgspec import Struct

from tray_app.git.reader import GitReader

SAVE_SUBJECT = "Closeout save"
BRANCH_PREFIX = "closeout/"
SAVE_REFS = (f"refs/heads/{BRANCH_PREFIX}", f"refs/remotes/**/{BRANCH_PREFIX}*")
REF_FORMAT = "%(refname) %(objectname) %(committerdate:unix)"
_VERSION = 2  # A message of version 1 has only its subject.
_OTHER_VERSIONS = "Closeout-Other-Versions: yes"
_SAVE_REF = re.compile(rf"refs/(?:heads|remotes/(?P<remote>.+?))/(?P<branch>{BRANCH_PREFIX}[^/]+)")


class SaveRef(Struct, frozen=True):
    """A save branch, either local or as a remote is known to have it."""

    branch: str
    remote: str | None
    commit: str
    made_at: float

    @property
    def full_name(self) -> str:
        return f"refs/remotes/{self.remote}/{self.branch}" if self.remote else f"refs/heads/{self.branch}"


def save_refs(lines: Iterable[str]) -> list[SaveRef]:
    """Picks the save branches from lines that `git for-each-ref` printed in `REF_FORMAT`."""
    refs = []
    for line in lines:
        name, commit, seconds = line.split(" ")
        match = _SAVE_REF.fullmatch(name)
        if match:
            refs.append(SaveRef(match["branch"], match["remote"], commit, made_at=int(seconds or 0) * 1000))
    return refs


class SaveMessage(Struct, frozen=True):
    title: str
    session: str = ""
    base: str | None = None  # The files are changes to this commit. It is empty if there was none, and None if unknown.
    # Git may store other bytes than the file has, as it does for LFS. Each such blob's id comes with the file's hash.
    raw_hashes: frozenset[tuple[str, int]] = frozenset()
    has_other_versions: bool = False  # It holds versions, as from a stash, that the next commit replaces.

    def as_text(self) -> str:
        lines = [
            f"{SAVE_SUBJECT} of {self.title}",
            "",
            f"Closeout-Version: {_VERSION}",
            f"Closeout-Session: {self.session}",
            f"Closeout-Base: {self.base or 'none'}",
            *(f"Closeout-Raw: {blob_id} {raw_hash}" for blob_id, raw_hash in sorted(self.raw_hashes)),
        ]
        if self.has_other_versions:
            lines.append(_OTHER_VERSIONS)
        return "\n".join(lines) + "\n"

    @classmethod
    def parse(cls, text: str) -> "SaveMessage":
        subject, _, body = text.partition("\n")
        session = re.search(r"^Closeout-Session: (\S+)$", body, re.MULTILINE)
        base = re.search(r"^Closeout-Base: (?:none|([0-9a-f]+))$", body, re.MULTILINE)
        raw_hashes = re.findall(r"^Closeout-Raw: ([0-9a-f]+) ([0-9]{1,10})$", body, re.MULTILINE)
        return cls(
            title=subject.removeprefix(f"{SAVE_SUBJECT} of "),
            session=session[1] if session else "",
            base=(base[1] or "") if base else None,
            raw_hashes=frozenset((blob_id, int(raw_hash)) for blob_id, raw_hash in raw_hashes),
            has_other_versions=_OTHER_VERSIONS in body,
        )


def message_texts(git: GitReader, commit_ids: Iterable[str]) -> dict[str, str]:
    """Returns the message of each of these commits, by its id."""
    commit_ids = set(commit_ids)
    if not commit_ids:
        return {}
    output = git.output("log", "--", lines=commit_ids, stdin=True, no_walk=True, z=True, format="%H %B")
    records = (record.partition(" ") for record in output.split("\0") if record)
    return {commit_id: text for commit_id, _, text in records}


def read_messages(git: GitReader, commit_ids: Iterable[str]) -> dict[str, SaveMessage]:
    return {commit_id: SaveMessage.parse(text) for commit_id, text in message_texts(git, commit_ids).items()}
