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
from tray_app.git.history import History
from tray_app.git.reader import GitReader
from tray_app.git.repository import SAVE_SUBJECT, Blob, Change, Commit, Delta, Repository, commits
from tray_app.git.writer import GitWriter
from tray_app.model.problems import Refused, Unreadable
from tray_app.model.secrets import mask
from tray_app.model.text import msg
from tray_app.system import sandbox

_SECRET_FILE = re.compile(
    r"(^|/)(\.env(\.(?!example|sample)\w+)?|id_(rsa|ed25519|ecdsa)|\.npmrc|\.netrc|.*\.(pem|p12|pfx|key))$"
)


class Save(Struct, frozen=True):
    """Everything that saving one repository will commit. Two saves are equal only if none of that has changed."""

    dir: Path
    branch: str
    tip: str | None  # the tip of that branch, if an earlier save made it
    parents: tuple[str, ...]
    commits: tuple[str, ...]  # the session's commits, which become ancestors of the save
    # These versions of files are in stashes and elsewhere. Each group becomes a commit before the last one.
    versions: tuple[tuple[tuple[str, Blob], ...], ...]
    files: dict[str, int]  # the files to take from the working tree, each with a hash of its content
    shared: tuple[str, ...]  # files that hold someone else's edits too
    maybe_shared: bool  # Some files were not recorded, so they may hold someone else's edits.
    secrets: tuple[str, ...]  # files that seem to hold a secret
    unscanned: tuple[str, ...]  # files that are too large to be searched for secrets
    remote: str | None
    remote_urls: tuple[str, ...]
    also_pushed: tuple[str, ...]  # files of earlier commits below this one, which that remote does not have yet
    also_pushed_secrets: tuple[str, ...]

    @property
    def paths(self) -> list[str]:
        return sorted({*self.files, *(path for version in self.versions for path, _ in version)})


def _reusable_commits(unpushed_work: UnpushedWork, items: Collection[ChangeOrCommit], paths: Set[str]) -> list[Commit]:
    """Returns the commits that change only the session's files, and whose unpushed ancestors all do the same."""
    unpushed = unpushed_work.repository.unpushed
    unpushed_ids = {commit.id for commit in unpushed}
    candidates = [commit for commit in unpushed if commit in items and set(unpushed_work.paths_of(commit)) <= paths]
    reusable = dict[str, Commit]()

    def has_only_reusable_parents(commit: Commit) -> bool:
        return all(parent in reusable or parent not in unpushed_ids for parent in commit.parents)

    while True:
        ready = [commit for commit in candidates if commit.id not in reusable and has_only_reusable_parents(commit)]
        if not ready:
            return list(reusable.values())
        reusable |= {commit.id: commit for commit in ready}


def _push_remote(git: GitReader, branch: str | None) -> str | None:
    """Returns the remote that git's settings name for a push, or else `origin`, or else the first remote."""
    keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    configured = [git.push_settings.get(key) for key in keys]
    for name in (*configured, "origin", *git.remotes):
        if name in git.remotes:
            return name
    return None


def _is_checked_out(branch: str, folder: Path) -> bool:
    trees = {folder, *worktrees(folder)}
    return any(
        GitReader(tree).output_or_none("symbolic_ref", "HEAD", quiet=True) == f"refs/heads/{branch}" for tree in trees
    )


def _looks_secret(delta: Delta, history: History) -> bool:
    """Whether the file's name, or a line that the change adds, suggests a secret."""
    new = history.version(delta.path, delta.new)
    old = history.version(delta.path, delta.olds[0])
    if new is ABSENT:
        return False
    if _SECRET_FILE.search(delta.path):
        return True
    added_lines = set((new.text or b"").splitlines()) - set((old.text or b"").splitlines())
    for line in added_lines:
        # A long line is read in pieces that overlap, since the mask is slow on long texts.
        for start in range(0, len(line), 1500):
            piece = line[start : start + 2000].decode(errors="replace")
            if mask(piece) != piece:
                return True
    return False


def _earlier_files(
    unpushed_work: UnpushedWork, parents: tuple[str, ...], remote: str | None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the files that pushing these commits would send to the remote, and those of them that look secret."""
    if remote is None:
        return (), ()
    history = unpushed_work.history
    earlier = commits(unpushed_work.repository.git, "--not", f"--remotes={remote}", lines=parents, limit=-1)
    deltas = [delta for _, delta in history.deltas(earlier)]
    history.load(deltas)
    secrets = {delta.path for delta in deltas if _looks_secret(delta, history)}
    return tuple(sorted({delta.path for delta in deltas})), tuple(sorted(secrets))


def _existing_tip(repository: Repository, branch: str) -> str | None:
    """Returns the tip of the branch if it exists. Raises Refused if nothing can be saved on that branch now."""
    if repository.head is None:
        raise Refused(msg("{dir} has no commits yet; make the first one yourself", dir=repository.dir))
    if repository.unfinished_operation:
        operation, _ = repository.unfinished_operation
        raise Refused(msg("{dir} is in the middle of a {operation}", dir=repository.dir, operation=operation))
    tip = repository.git.output_or_none("rev_parse", f"refs/heads/{branch}", verify=True, quiet=True)
    if tip and _is_checked_out(branch, repository.dir):
        raise Refused(msg("the branch {name} is checked out", name=branch))
    return tip


class _Selection(Struct, frozen=True):
    """The part of a session's work that is to be saved."""

    entries: list[tuple[ChangeOrCommit, Delta]]  # what each change or commit does to each of the session's files
    reusable: list[Commit]  # the commits that can go on the branch as they are


def _select(session_work: SessionWork, with_doubt: bool) -> _Selection:
    unpushed_work = session_work.unpushed_work
    doubted = session_work.doubted if with_doubt else []
    items = {item for item in (*session_work.claimed, *doubted) if isinstance(item, Change) or not item.is_a_save}
    paths = session_work.paths | {path for item in doubted for path in unpushed_work.paths_of(item)}
    entries = []
    for path in sorted(paths):
        entries += [(item, delta) for item, delta in unpushed_work.everything.by_path.get(path, ()) if item in items]
    unpushed_work.history.load(delta for _, delta in entries)
    return _Selection(entries, _reusable_commits(unpushed_work, items, paths))


def _base_commit(repository: Repository, reusable: list[Commit]) -> str | None:
    """Goes back from HEAD to the nearest commit that is pushed or reusable. Without a remote, that is HEAD."""
    unpushed = {commit.id: commit for commit in repository.unpushed}
    base = repository.head
    while repository.git.has_remotes and base in unpushed and unpushed[base] not in reusable:
        parents = unpushed[base].parents
        base = parents[0] if parents else None
    return base


def _tips_among(reusable: list[Commit]) -> list[str]:
    """Returns the ids of the commits that are not a parent of another one in the list."""
    parent_ids = {parent for commit in reusable for parent in commit.parents}
    return [commit.id for commit in reusable if commit.id not in parent_ids]


def _not_yet_saved(git: GitReader, tips: list[str], saved_tip: str | None) -> list[str]:
    """Returns the ids of the commits that `tips` lead to and that an earlier save does not have."""
    if not tips:
        return []
    lines = [*tips, f"^{saved_tip}"] if saved_tip else tips
    return git.output("rev_list", stdin=True, lines=lines).split()


def _is_in_working_tree(item: ChangeOrCommit, repository: Repository) -> bool:
    """Whether the item is an uncommitted change, or a commit on the branch that is checked out."""
    return isinstance(item, Change) or item.ref == (repository.branch or "HEAD")


def _read_working_files(selection: _Selection, repository: Repository) -> dict[str, Version]:
    paths = {delta.path for item, delta in selection.entries if _is_in_working_tree(item, repository)}
    return {path: read_file(repository.dir / path, "100644") for path in sorted(paths)}


def _contains_change(file: Version, delta: Delta, history: History) -> bool:
    """Whether this version of a file still has all the lines that the change added, and none that it removed."""
    old = history.version(delta.path, delta.olds[0])
    new = history.version(delta.path, delta.new)
    line_hashes = difference([old], new, DiffLevel.WORDS)
    if new is not ABSENT:  # The smallest hashes stand for the file's existence and mode, and not for lines.
        line_hashes = frozenset(line_hash for line_hash in line_hashes if abs(line_hash) > EXECUTABLE)
    return line_hashes <= difference([old], file, DiffLevel.WORDS)


def _other_versions(
    selection: _Selection, working_files: dict[str, Version], history: History
) -> tuple[tuple[tuple[str, Blob], ...], ...]:
    """Returns the versions of files that neither a reusable commit nor the working tree would preserve."""
    versions: dict[ChangeOrCommit, dict[str, Blob]] = {}
    for item, delta in selection.entries:
        is_preserved = delta.path in working_files and _contains_change(working_files[delta.path], delta, history)
        if delta.new.id and item not in selection.reusable and not is_preserved:
            versions.setdefault(item, {}).setdefault(delta.path, delta.new)
    return tuple(tuple(blobs.items()) for blobs in versions.values())


def _has_others_edits(path: str, session_work: SessionWork) -> bool:
    """Whether a file in the working tree has changed lines that are not in the session's record."""
    unpushed_work = session_work.unpushed_work
    entries = unpushed_work.everything.by_path[path]
    deltas = [delta for item, delta in entries if _is_in_working_tree(item, unpushed_work.repository)]
    return bool(unpushed_work.history.line_hashes(deltas, DiffLevel.WORDS) - session_work.line_hashes[path])


def plan_save(session_work: SessionWork, branch: str, with_doubt: bool) -> Save:
    """Works out what saving the work on `branch` would commit, without changing anything."""
    unpushed_work = session_work.unpushed_work
    repository = unpushed_work.repository
    history = unpushed_work.history
    tip = _existing_tip(repository, branch)
    selection = _select(session_work, with_doubt)

    base = _base_commit(repository, selection.reusable)
    reusable_tips = _tips_among(selection.reusable)
    new_ids = _not_yet_saved(repository.git, reusable_tips, tip)
    candidates = [tip or base, *(commit_id for commit_id in reusable_tips if commit_id in new_ids)]
    parents = tuple(dict.fromkeys(commit_id for commit_id in candidates if commit_id))

    working_files = _read_working_files(selection, repository)
    recorded_paths = working_files.keys() & session_work.line_hashes.keys()
    deltas = [delta for _, delta in selection.entries]
    remote = _push_remote(repository.git, repository.branch)
    also_pushed, also_pushed_secrets = _earlier_files(unpushed_work, parents, remote)
    return Save(
        dir=repository.dir,
        branch=branch,
        tip=tip,
        parents=parents,
        commits=tuple(commit.id for commit in selection.reusable if commit.id in new_ids),
        versions=_other_versions(selection, working_files, history),
        files={path: version.whole for path, version in working_files.items()},
        shared=tuple(sorted(path for path in recorded_paths if _has_others_edits(path, session_work))),
        maybe_shared=bool(working_files.keys() - recorded_paths),
        secrets=tuple(sorted({delta.path for delta in deltas if _looks_secret(delta, history)})),
        unscanned=tuple(sorted({delta.path for delta in deltas if history.version(delta.path, delta.new).is_unread})),
        remote=remote,
        remote_urls=repository.git.remotes.get(remote or "", ()),
        also_pushed=also_pushed,
        also_pushed_secrets=also_pushed_secrets,
    )


def _commit_index(git: GitWriter, parents: list[str], title: str) -> str:
    """Commits the index and returns the commit's id. If it equals a single parent, that parent's id is returned."""
    tree = git.run("write_tree")
    if len(parents) == 1 and tree == git.run("rev_parse", f"{parents[0]}^{{tree}}"):
        return parents[0]
    return git.run("commit_tree", tree, p=parents, stdin_data=f"{SAVE_SUBJECT} of {title}\n")


def commit(save: Save, title: str, cancel: threading.Event) -> str:
    """Makes the commits in a temporary index, and returns the new tip. The branch moves only at the very end."""
    with sandbox.temporary_folder("save") as folder:
        git = GitWriter(save.dir, cancel, folder / "index")
        parents = list(save.parents)
        git.run("read_tree", parents[0] if parents else "--empty")
        for version in save.versions:
            entries = "".join(f"{blob.mode} {blob.id}\t{path}\0" for path, blob in version)
            git.run("update_index", "--index-info", z=True, stdin_data=entries)
            parents = [_commit_index(git, parents, title)]
        paths = "".join(f"{path}\0" for path in save.files)
        git.run("update_index", "--stdin", add=True, remove=True, replace=True, z=True, stdin_data=paths)
        for path, planned_hash in save.files.items():
            if read_file(save.dir / path, "100644").whole != planned_hash:
                raise Refused(msg("{path} changed meanwhile; try again", path=save.dir))
        tip = _commit_index(git, parents, title)
        git.run("update_ref", f"refs/heads/{save.branch}", tip, save.tip or "")
        return tip


def push(save: Save, tip: str, cancel: threading.Event) -> None:
    git = GitWriter(save.dir, cancel)
    ref = f"refs/heads/{save.branch}"
    if save.remote is None:
        git.run("remote", "get-url", "origin")  # This fails with git's own error message.
        raise Unreadable(msg("it has no upstream"))
    git.run("push", "--", save.remote, f"{tip}:{ref}", no_follow_tags=True, recurse_submodules="no")
    # A clone of a single branch does not track the new branch, so git would not note that it is pushed.
    git.run("update_ref", f"refs/remotes/{save.remote}/{save.branch}", tip)
