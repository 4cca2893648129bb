"""Commits, with what each does to its files."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from tray_app.git.blobs import Delta, parse_delta
from tray_app.git.reader import GitReader
from tray_app.git.saves import BRANCH_PREFIX, SAVE_SUBJECT

MAX_COMMITS = 1000
WHOLE_SECONDS = 999  # Git stores no milliseconds, so a commit may be this many later than its time says.
_RAW_DIFF: dict[str, Any] = {"raw": True, "z": True, "no_abbrev": True, "no_renames": True}


class Commit(Struct, eq=False):
    id: str
    parents: list[str]
    made_at: float
    authored_at: float  # Unlike `made_at`, this survives a rebase.
    ref: str  # a branch, a stash, a tag's full name, or a commit's id if no ref leads to it
    message: str
    deltas: list[Delta] = []  # of a merge, the files that differ from all of its parents

    @property
    def is_stash(self) -> bool:
        return self.ref.startswith("stash@{")

    @property
    def is_a_save(self) -> bool:
        return self.message.startswith(SAVE_SUBJECT)


def ordinary_remote_branches(remote: str = "") -> tuple[str, str]:
    """Selects the branches of one remote or of all, without those of Closeout, which may be deleted at any time."""
    return f"--exclude=*/{BRANCH_PREFIX}*", f"--remotes={remote}" if remote else "--remotes"


def ordinary_branches(git: GitReader) -> tuple[str, str]:
    """Selects the branches that count as pushed. In a repository without a remote, the local ones do."""
    return ordinary_remote_branches() if git.has_remotes else (f"--exclude={BRANCH_PREFIX}*", "--branches")


def commits(
    git: GitReader, *selection: str, tips: Iterable[str] = (), ref: str = "%S", limit: int = MAX_COMMITS
) -> list[Commit]:
    """Returns the commits that `git log` selects, newest first. `tips` are further revisions, however many."""
    # Git reads the tips at this place, so a `--not` in the selection does not apply to them.
    arguments = ("--ignore-missing", "--stdin", *selection, "--")
    fields = f"%H:%P:%ct:%at:{ref}:%B"
    options = {"c": "-m" not in selection, "date_order": "--walk-reflogs" not in selection, **_RAW_DIFF}
    output = git.output("log", *arguments, lines=tips, format=fields, max_count=limit, **options)
    parsed: list[Commit] = []
    words = iter(output.split("\0"))
    for word in words:
        if word.lstrip().startswith(":"):
            parsed[-1].deltas.append(parse_delta(word, next(words)))
        elif word.strip():
            commit_id, parents, made_at, authored_at, name, message = word.lstrip().split(":", 5)
            times = (int(made_at or 0) * 1000, int(authored_at or 0) * 1000)
            parsed.append(Commit(commit_id, parents.split(), *times, name.removeprefix("refs/heads/"), message))
    return parsed


def stashes(git: GitReader) -> list[Commit]:
    return read_stashes(git, "--walk-reflogs", "refs/stash", ref="%gd") if git.has_stash else []


def read_stashes(git: GitReader, *selection: str, ref: str = "%S") -> list[Commit]:
    """Reads stashes with their staged and their untracked files, which are in their further parents."""
    stashed = commits(git, "--first-parent", "-m", *selection, ref=ref)
    part_ids = [parent for stash in stashed for parent in stash.parents[1:]]
    parts = {part.id: part for part in commits(git, "--no-walk", tips=part_ids, limit=-1)} if part_ids else {}
    for stash in stashed:
        deltas = [delta for parent in stash.parents[1:] for delta in parts[parent].deltas]
        stash.deltas = list({delta.path: delta for delta in (*deltas, *stash.deltas)}.values())
    return stashed


def _ordinary_remote_tips(git: GitReader, remote: str) -> set[str]:
    prefix = f"refs/remotes/{remote}/" if remote else "refs/remotes/"
    refs = (git.refs or {}).items()
    return {tip for name, tip in refs if name.startswith(prefix) and f"/{BRANCH_PREFIX}" not in name}


def fork_point(git: GitReader, head: str | None, remote: str = "") -> str | None:
    """Returns the newest commit below `head` that this remote has, or that any remote has."""
    if head is None or head in _ordinary_remote_tips(git, remote):
        return head
    listed = git.output("rev_list", head, "--not", *ordinary_remote_branches(remote), "--", boundary=True).split()
    boundary = [line.removeprefix("-") for line in listed if line.startswith("-")]
    if len(boundary) > 1:
        return git.output("rev_list", *boundary, "--", date_order=True, max_count=1).strip()
    return next(iter(boundary), None) if listed else head


def deltas_between(git: GitReader, old: str | None, new: str | None) -> list[Delta]:
    """Returns what differs between two commits. Without `old`, every file of `new` is added."""
    if new is None or old == new:
        return []
    old = old or git.output("hash_object", t="tree", stdin=True).strip()
    words = git.output("diff_tree", old, new, r=True, **_RAW_DIFF).split("\0")
    return list(map(parse_delta, words[0:-1:2], words[1::2]))
