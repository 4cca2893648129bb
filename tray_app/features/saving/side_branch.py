"""Commits a session's work on a branch of its own, without touching HEAD, the index or the working tree.

The branch starts from what is already pushed, so that it takes none of the user's own commits along.
"""

import re
import threading
from collections.abc import Collection, Set
from pathlib import Path

from msgspec import Struct

from tray_app.features.attribution import ChangeOrCommit, SessionWork, UnpushedWork
from tray_app.git.content import ABSENT, EXECUTABLE, DiffLevel, Version, difference, read_file
from tray_app.git.folders import worktrees
from tray_app.git.reader import GitReader
from tray_app.git.repository import SAVE_SUBJECT, Blob, Change, Commit, commits
from tray_app.git.writer import GitWriter
from tray_app.model.problems import Refused, Unreadable
from tray_app.model.secrets import mask
from tray_app.model.text import msg
from tray_app.system import sandbox

_SECRET_FILE = re.compile(
    r"(^|/)(\.env(\.(?!example|sample)\w+)?|id_(rsa|ed25519|ecdsa)|\.npmrc|\.netrc|.*\.(pem|p12|pfx|key))$"
)


class Save(Struct, frozen=True):
    """What one repository's save holds. Two are equal only if all of it is unchanged."""

    dir: Path
    branch: str
    tip: str | None  # of that branch, from an earlier save
    parents: tuple[str, ...]
    commits: tuple[str, ...]  # the session's own, which become its ancestors
    versions: tuple[tuple[tuple[str, Blob], ...], ...]  # those in stashes and elsewhere, each a commit before the last
    files: dict[str, int]  # as the working tree has them, each with a hash
    shared: tuple[str, ...]  # they hold someone else's edits too
    maybe_shared: bool
    secrets: tuple[str, ...]
    unscanned: tuple[str, ...]  # too large to be searched for secrets
    remote: str | None
    remote_urls: tuple[str, ...]
    also_pushed: tuple[str, ...]  # files of earlier commits below this one, which that remote does not have yet
    also_pushed_secrets: tuple[str, ...]

    @property
    def paths(self) -> list[str]:
        return sorted({*self.files, *(path for version in self.versions for path, _ in version)})


def _own_lines(session_work: SessionWork, items: Collection[ChangeOrCommit], paths: Set[str]) -> list[Commit]:
    """The commits that hold only the session's files, and have only such commits below them."""
    unpushed_work = session_work.unpushed_work
    clean = dict[str, Commit]()
    local = {commit.id for commit in unpushed_work.repository.unpushed}
    waiting = [
        it for it in unpushed_work.repository.unpushed if it in items and set(unpushed_work.paths_of(it)) <= paths
    ]
    while ready := [
        it for it in waiting if it.id not in clean and all(p in clean or p not in local for p in it.parents)
    ]:
        clean |= {commit.id: commit for commit in ready}
    return list(clean.values())


def _remote(git: GitReader, branch: str | None) -> str | None:
    keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    named = (*map(git.push_settings.get, keys), "origin", *git.remotes)
    return next((name for name in named if name in git.remotes), None)


def _is_checked_out(branch: str, folder: Path) -> bool:
    trees = {folder, *worktrees(folder)}
    return any(
        GitReader(tree).ask_if_any("symbolic_ref", "HEAD", quiet=True) == f"refs/heads/{branch}" for tree in trees
    )


def _looks_secret(path: str, new: Version, old: Version) -> bool:
    added = set((new.text or b"").splitlines()) - set((old.text or b"").splitlines())
    # A long line is read in pieces that overlap, since the mask is slow on long texts.
    pieces = (
        line[start : start + 2000].decode(errors="replace") for line in added for start in range(0, len(line), 1500)
    )
    return new is not ABSENT and (bool(_SECRET_FILE.search(path)) or any(mask(piece) != piece for piece in pieces))


def _earlier_files(
    unpushed_work: UnpushedWork, parents: tuple[str, ...], remote: str | None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The files that a push of these commits would send to the remote, and those among them that look secret."""
    if remote is None:
        return (), ()
    history = unpushed_work.history
    earlier = commits(unpushed_work.repository.git, "--not", f"--remotes={remote}", lines=parents, limit=-1)
    deltas = [delta for _, delta in history.deltas(earlier)]
    history.load(deltas)
    secrets = {
        delta.path
        for delta in deltas
        if _looks_secret(delta.path, history.version(delta.path, delta.new), history.version(delta.path, delta.olds[0]))
    }
    return tuple(sorted({delta.path for delta in deltas})), tuple(sorted(secrets))


def plan_save(session_work: SessionWork, branch: str, with_doubt: bool) -> Save:
    unpushed_work = session_work.unpushed_work
    repository = session_work.unpushed_work.repository
    history = session_work.unpushed_work.history
    git = repository.git
    if repository.head is None:
        raise Refused(msg("{dir} has no commits yet; make the first one yourself", dir=repository.dir))
    if repository.half_done:
        raise Refused(
            msg("{dir} is in the middle of a {operation}", dir=repository.dir, operation=repository.half_done[0])
        )
    tip = git.ask_if_any("rev_parse", f"refs/heads/{branch}", verify=True, quiet=True)
    if tip and _is_checked_out(branch, repository.dir):
        raise Refused(msg("the branch {name} is checked out", name=branch))
    doubted = session_work.doubted if with_doubt else []
    items = {item for item in (*session_work.own, *doubted) if isinstance(item, Change) or not item.is_a_save}
    paths = session_work.paths | {path for item in doubted for path in unpushed_work.paths_of(item)}
    held = [
        (item, delta)
        for path in sorted(paths)
        for item, delta in unpushed_work.everything.by_path.get(path, ())
        if item in items
    ]
    history.load(delta for _, delta in held)

    clean = _own_lines(session_work, items, paths)
    on_head = repository.branch or "HEAD"
    local = {commit.id: commit for commit in repository.unpushed}
    base: str | None = repository.head
    while repository.git.has_remotes and base in local and local[base] not in clean:
        base = next(iter(local[base].parents), None)
    tips = [it.id for it in clean if not any(it.id in other.parents for other in clean)]
    news = git.ask("rev_list", stdin=True, lines=[*tips, f"^{tip}"] if tip else tips).split() if tips else []
    parents = tuple(dict.fromkeys(filter(None, (tip or base, *(commit for commit in tips if commit in news)))))

    here = {delta.path for item, delta in held if isinstance(item, Change) or item.ref == on_head}
    now = {path: read_file(repository.dir / path, "100644") for path in sorted(here)}
    versions: dict[ChangeOrCommit, dict[str, Blob]] = {}
    shared = set[str]()
    secrets = set[str]()
    for item, delta in held:
        old = history.version(delta.path, delta.olds[0])
        new = history.version(delta.path, delta.new)
        line_hashes = {
            line_hash
            for line_hash in difference([old], new, DiffLevel.WORDS)
            if abs(line_hash) > EXECUTABLE or new is ABSENT
        }
        is_kept = delta.path in now and line_hashes <= difference([old], now[delta.path], DiffLevel.WORDS)
        if delta.new.id and item not in clean and not is_kept:
            versions.setdefault(item, {}).setdefault(delta.path, delta.new)
        secrets |= {delta.path} if _looks_secret(delta.path, new, old) else set()
    for path in now.keys() & session_work.line_hashes.keys():
        others = (
            delta for it, delta in unpushed_work.everything.by_path[path] if isinstance(it, Change) or it.ref == on_head
        )
        shared |= {path} if history.line_hashes(others, DiffLevel.WORDS) - session_work.line_hashes[path] else set()
    remote = _remote(git, repository.branch)
    return Save(
        repository.dir,
        branch,
        tip,
        parents,
        tuple(commit.id for commit in clean if commit.id in news),
        tuple(tuple(version.items()) for version in versions.values()),
        {path: version.whole for path, version in now.items()},
        tuple(sorted(shared)),
        bool(now.keys() - session_work.line_hashes.keys()),
        tuple(sorted(secrets)),
        tuple(sorted({delta.path for _, delta in held if history.version(delta.path, delta.new).is_unread})),
        remote,
        git.remotes.get(remote or "", ()),
        *_earlier_files(unpushed_work, parents, remote),
    )


def commit(save: Save, title: str, cancel: threading.Event) -> str:
    """The branch moves in one step, at the very end. Returns its tip."""

    def add_commit() -> None:
        tree = git.run("write_tree")
        if len(parents) != 1 or tree != git.run("rev_parse", f"{parents[0]}^{{tree}}"):
            parents[:] = [git.run("commit_tree", tree, p=parents, fed=f"{SAVE_SUBJECT} of {title}\n")]

    with sandbox.temporary_folder("save") as folder:
        git = GitWriter(save.dir, cancel, folder / "index")
        parents = list(save.parents)
        git.run("read_tree", parents[0] if parents else "--empty")
        for version in save.versions:
            entries = "".join(f"{blob.mode} {blob.id}\t{path}\0" for path, blob in version)
            git.run("update_index", "--index-info", z=True, fed=entries)
            add_commit()
        paths = "".join(f"{path}\0" for path in save.files)
        git.run("update_index", "--stdin", add=True, remove=True, replace=True, z=True, fed=paths)
        if any(read_file(save.dir / path, "100644").whole != whole for path, whole in save.files.items()):
            raise Refused(msg("{path} changed meanwhile; try again", path=save.dir))
        add_commit()
        git.run("update_ref", f"refs/heads/{save.branch}", parents[0], save.tip or "")
        return parents[0]


def push(save: Save, tip: str, cancel: threading.Event) -> None:
    git = GitWriter(save.dir, cancel)
    ref = f"refs/heads/{save.branch}"
    if save.remote is None:
        git.run("remote", "get-url", "origin")  # for git's own words
        raise Unreadable(msg("it has no upstream"))
    git.run("push", "--", save.remote, f"{tip}:{ref}", no_follow_tags=True, recurse_submodules="no")
    git.run("update_ref", f"refs/remotes/{save.remote}/{save.branch}", tip)  # a clone of one branch does not track it
