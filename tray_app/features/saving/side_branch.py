"""Commits the selected files on a branch of their own, without touching HEAD, the index or the working tree."""

import threading
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app.features.saving.ancestry import Ancestry, Selection
from tray_app.features.saving.files import Content
from tray_app.git.content import DiffLevel, read_file
from tray_app.git.history import History
from tray_app.git.reader import GitReader
from tray_app.git.repository import NO_BLOB, Delta, files_of
from tray_app.git.saves import SaveMessage, read_messages
from tray_app.git.temporary_index import TemporaryIndex
from tray_app.git.writer import GitWriter
from tray_app.model.problems import Refused, Unreadable
from tray_app.model.text import msg
from tray_app.system import sandbox


class Save(Struct, frozen=True):
    """Everything that saving one repository will commit. Two saves are equal only if none of that has changed."""

    dir: Path
    branch: str
    remote: str | None
    base: str | None
    tip: str | None  # the branch's tip before this save
    start: str | None  # the commit whose files it starts from
    further_parents: tuple[str, ...]
    commits: tuple[dict[str, Content], ...]  # the files of each commit to make
    spare_branch: str | None  # The old tip moves here, since it holds something that this save leaves out.

    @property
    def paths(self) -> list[str]:
        return sorted(self.commits[-1])


def spare_branch(branch: str, tip: str) -> str:
    return f"{branch}-{tip[:7]}"


def _as_commits(selection: Selection, in_history: set[str]) -> tuple[dict[str, Content], ...]:
    """Spreads the versions over commits. The last commit has the newest version of every file."""
    commits: list[dict[str, Content]] = [{}]
    for path, contents in selection.items():
        *older, newest = contents
        unsaved = [content for content in older if content.commit not in in_history]
        for position, content in enumerate([newest, *reversed(unsaved)]):
            if position == len(commits):
                commits.append({})
            commits[position][path] = content
    return tuple(reversed(commits))


def plan_save(folder: Path, branch: str, ancestry: Ancestry, selection: Selection) -> Save:
    reusable = ancestry.reusable(selection)
    start, further_parents = ancestry.parents(reusable)
    leaves_tip = ancestry.is_tip_at_risk and not ancestry.continues_branch(reusable)
    # The newest version of a file grew out of those in these commits, so they need no commit of their own.
    superseded = ancestry.ancestors(ancestry.head) | ancestry.ancestors(start)
    return Save(
        dir=folder,
        branch=branch,
        remote=ancestry.remote,
        base=ancestry.base,
        tip=ancestry.tip,
        start=start,
        further_parents=further_parents,
        commits=_as_commits(selection, reusable & superseded),
        spare_branch=spare_branch(branch, ancestry.tip) if ancestry.tip and leaves_tip else None,
    )


def _stage(index: TemporaryIndex, files: dict[str, Content]) -> None:
    blobs = {}
    working_files = {}
    for path, content in files.items():
        if content.text is not None:
            blobs[path] = index.store(content.text, content.blob.mode, filtered_as=None if content.blob.id else path)
        elif content.is_working_file:
            working_files[path] = content.blob.mode
        else:
            blobs[path] = content.blob if int(content.blob.mode) else NO_BLOB
    index.set_blobs(blobs)
    index.add_working_files(working_files)


def _raw_hashes(folder: Path, tree: str, files: dict[str, Content]) -> Iterable[tuple[str, int]]:
    """Yields the blob and the file's hash for each working file that git has stored in another form.

    Raises Refused if a file is no longer as it was planned, since the plan would then not describe what was stored.
    """
    git = GitReader(folder)
    history = History(git, folder)
    stored = files_of(git, tree)
    whole_files = {path: content for path, content in files.items() if content.is_working_file and content.text is None}
    history.load(Delta(path, (), stored.get(path, NO_BLOB)) for path in whole_files)
    for path, content in whole_files.items():
        file = read_file(folder / path, content.blob.mode)
        if file.whole != content.content_hash or path not in stored:
            raise Refused(msg("{path} has just been changed; try again", path=folder / path))
        if file.hashes(DiffLevel.LINES) != history.version(path, stored[path]).hashes(DiffLevel.LINES):
            yield stored[path].id, file.whole


def _adds_nothing(git: GitWriter, save: Save, parents: list[str], tree: str, message: SaveMessage) -> bool:
    """Whether the only parent is a save that already says all that the new commit would."""
    if len(parents) != 1 or tree != git.run("rev_parse", f"{parents[0]}^{{tree}}"):
        return False
    return message.raw_hashes <= read_messages(GitReader(save.dir), parents)[parents[0]].raw_hashes


def commit(save: Save, message: SaveMessage, cancel: threading.Event) -> str:
    """Makes the commits in a temporary index, and returns the new tip. The branch moves only at the very end."""
    with sandbox.temporary_folder("save") as folder:
        index = TemporaryIndex(save.dir, folder, save.start, cancel)
        git = index.git
        parents = [commit_id for commit_id in (save.start, *save.further_parents) if commit_id]
        is_signed = git.is_enabled("commit.gpgSign")
        for files in save.commits:
            _stage(index, files)
            tree = git.run("write_tree", missing_ok=True)  # A partial clone lacks the blobs that it never needed.
            raw_hashes = frozenset(_raw_hashes(save.dir, tree, files))
            is_last = files is save.commits[-1]
            message = replace(message, base=save.base, raw_hashes=raw_hashes, has_other_versions=not is_last)
            if not _adds_nothing(git, save, parents, tree, message):
                parents = [git.run("commit_tree", tree, p=parents, gpg_sign=is_signed, stdin_data=message.as_text())]
        [tip] = parents
        if save.spare_branch and save.tip:
            git.run("update_ref", f"refs/heads/{save.spare_branch}", save.tip)
        git.run("update_ref", f"refs/heads/{save.branch}", tip, save.tip or "")
        return tip


def push(save: Save, tip: str, cancel: threading.Event) -> None:
    if save.remote is None:
        raise Unreadable(msg("it has no remote; --keep-local keeps the work on this computer only"))
    git = GitWriter(save.dir, cancel)
    git.push(save.remote, f"{tip}:refs/heads/{save.branch}")
    # A clone of a single branch does not track the new branch, so git would not note that it is pushed.
    git.run("update_ref", f"refs/remotes/{save.remote}/{save.branch}", tip)
