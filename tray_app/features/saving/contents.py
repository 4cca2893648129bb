"""Works out what a save of one workspace holds, and what of that is new."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.jobs import attempt
from tray_app.features import attribution
from tray_app.features.saving.workspaces import Workspace
from tray_app.features.store import MAX_FILE_SIZE, Note, Save, Store, other_spellings, stamp_at
from tray_app.git.discovery import is_generated, is_office_lock, is_repository
from tray_app.git.status import Status, read_status
from tray_app.model.options import SessionOptions
from tray_app.model.problems import cause_of
from tray_app.model.secrets import MASK
from tray_app.model.text import Message, Size, msg
from tray_app.system import folders
from tray_app.system.files import canonical, entries, fold_case, is_draft, is_link, is_within_any, within

MAX_FILES = 50_000
MAX_SIZE = 2 << 30


class Contents(Struct):
    note: Note
    previous: Save | None
    sizes: dict[str, int] = {}  # the files to save
    new: list[str] = []  # those of them, and of the deletions, that the previous save does not have as they are
    is_new: bool = False  # This is also true if files have only left it.
    generated: list[str] = []  # the folders that are left out
    problems: list[Message] = []  # Each names a file that cannot be saved.
    is_partial: bool = False
    lacks_an_ignored_file: bool = False  # A file tool wrote it, and it cannot be saved.
    has_stash_or_branches: bool = False  # The repository holds work that is not checked out.


def _relative(path: str, folder: Path) -> str:
    return os.path.relpath(path, folder).replace(os.sep, "/")


def _walk(workspace: Workspace, contents: Contents, dsh: DshFacts) -> Iterator[str]:
    """Yields the files of a plain folder, until there are too many."""
    elsewhere = {*map(canonical, (*workspace.inner, *dsh.homes, folders.data(), folders.cache()))}
    queue = [""]
    count = 0
    for prefix in queue:
        try:
            children = entries(workspace.folder / prefix)
        except OSError as error:
            contents.problems.append(cause_of(error))
            continue
        for entry in children:
            if entry.name == ".git" or is_office_lock(workspace.folder, prefix + entry.name):
                continue
            if not entry.is_dir(follow_symlinks=False):
                yield prefix + entry.name
            elif is_generated(Path(entry.path)) or is_link(entry):
                contents.generated.append(prefix + entry.name)
            elif fold_case(entry.path) not in elsewhere:
                queue.append(f"{prefix}{entry.name}/")
        count += len(children)
        if count > 2 * MAX_FILES:
            contents.is_partial = True
            return


def _from_git(status: Status, contents: Contents) -> set[str]:
    """Returns the files that differ from what a remote has. Without a remote, all do."""
    base = status.base if status.git.has_remotes else None
    remote = status.git.push_remote(status.branch)
    url = re.sub(rf"(?<=://){re.escape(MASK)}@", "", status.git.fetch_urls[remote][0]) if base and remote else ""
    contents.note = replace(contents.note, branch=status.branch, head=status.head, base=base, url=url)
    contents.generated += status.generated
    return {*status.committed_since(base), *status.changes, *(status.overlooked if base else ())}


def _changed_by_sessions(workspace: Workspace, dsh: DshFacts) -> Iterator[str]:
    yield from workspace.named
    for session, log in workspace.logs.items():
        header = dsh.readers.store.header(log)
        if header and header.cwd and within(canonical(dsh.moved.new_place(header.cwd)), canonical(workspace.folder)):
            facts = SessionFacts(SessionOptions(workspace.folder, session, cwd_from_session=True), dsh)
            if not is_repository(workspace.folder):
                yield from attribution.files_outside_git(facts)
                continue
            for work in attribution.attribute_work(facts).session_works:
                yield from (str(work.status.dir / version.path) for version in (*work.claimed, *work.doubted))


def _measure(paths: set[str], folder: Path, contents: Contents) -> list[str]:
    """Notes the size of each file that can be saved, and returns the paths at which there is no file."""
    missing = []
    contents.sizes = {}
    below_a_file = {parent for parent in set(map(posixpath.dirname, paths)) if _is_below(parent, paths, folder)}
    old_spellings = other_spellings(folder, paths)
    for path in sorted(paths):
        is_gone = posixpath.dirname(path) in below_a_file or path in old_spellings
        try:
            found = None if is_gone else stamp_at(os.path.join(folder, path))
        except OSError as error:
            contents.problems.append(cause_of(error))
            continue
        if found is None:
            missing.append(path)
        elif found.stamp.size > MAX_FILE_SIZE:
            contents.problems.append(msg("{path} is larger than {size}", path=path, size=Size(MAX_FILE_SIZE)))
        elif not is_draft(path.partition("/")[0]):
            contents.sizes[path] = found.stamp.size
    return missing


def _is_below(parent: str, paths: set[str], folder: Path) -> bool:
    """Whether a link has taken the place of this folder, or of one above it."""
    is_a_link = parent in paths and (folder / parent).is_symlink()
    return is_a_link or (bool(parent) and _is_below(posixpath.dirname(parent), paths, folder))


def _inside(files: Iterator[str] | set[str], folder: Path) -> set[str]:
    return {_relative(file, folder) for file in files if within(fold_case(file), fold_case(str(folder)))}


def _list_everything(workspace: Workspace, status: Status | None, contents: Contents, dsh: DshFacts) -> None:
    folder = workspace.folder
    paths = _from_git(status, contents) if status else set(_walk(workspace, contents, dsh))
    if len(paths) > MAX_FILES:
        contents.is_partial = True
        return
    unseen = {path.rstrip("/") for path in (*contents.generated, *(status.ignored if status else ()))}
    written = {*contents.note.beyond_git, *_inside(workspace.written, folder)}
    beyond_git = {path for path in written if is_within_any(path, unseen)}
    missing = _measure(paths | beyond_git, folder, contents)
    contents.lacks_an_ignored_file = bool(beyond_git - contents.sizes.keys() - set(missing))
    deleted = [path for path in missing if status and path in paths and not is_repository(folder / path)]
    contents.is_partial |= sum(contents.sizes.values()) > MAX_SIZE
    contents.note = replace(contents.note, deleted=deleted, beyond_git=sorted(beyond_git & contents.sizes.keys()))


def _list_sessions_files(workspace: Workspace, status: Status | None, contents: Contents, dsh: DshFacts) -> None:
    """Lists the files that sessions have changed, and the changes to those that git tracks."""
    paths = {*contents.note.beyond_git, *_inside(_changed_by_sessions(workspace, dsh), workspace.folder)}
    tracked = {path for path, change in status.changes.items() if not change.untracked} if status else set()
    contents.problems = []
    _measure(paths | tracked, workspace.folder, contents)
    contents.note = replace(contents.note, deleted=[], beyond_git=sorted(paths & contents.sizes.keys()))


def read_contents(workspace: Workspace, dsh: DshFacts) -> Contents:
    """A repository that git cannot read, or that there is no git for, is saved as a plain folder."""
    folder = workspace.folder
    store = Store.of(folder)
    previous, saved = store.newest_with_files()
    earlier = previous.note if previous else Note(folder="")
    # A session may be deleted, and the files that only it knew of must still be saved.
    contents = Contents(Note(folder=str(folder), beyond_git=earlier.beyond_git), previous)
    contents.is_partial = workspace.is_partial
    status = attempt(lambda: read_status(folder), None) if is_repository(folder) and not workspace.is_partial else None
    if not contents.is_partial:
        _list_everything(workspace, status, contents, dsh)
    if contents.is_partial:
        _list_sessions_files(workspace, status, contents, dsh)
    deleted = contents.note.deleted
    unchanged = set(map(os.fsdecode, store.unchanged(folder, contents.sizes, saved)))
    contents.new = sorted((contents.sizes.keys() - unchanged) | (set(deleted) - set(earlier.deleted)))
    has_shrunk = len(saved) > len(contents.sizes) or len(earlier.deleted) > len(deleted)
    contents.is_new = bool(contents.new or (has_shrunk and (contents.sizes or deleted)))
    branches = [name for name in (status.git.refs or ()) if name.startswith("refs/heads/")] if status else []
    contents.has_stash_or_branches = len(branches) > 1 or bool(status and status.git.has_stash)
    if contents.note.base:
        listed = sorted([*contents.sizes, *deleted])
    else:
        gone = (path for path in saved.keys() - contents.sizes.keys() if not os.path.isfile(folder / path))
        listed = sorted({*contents.new, *gone})
    contents.note = replace(contents.note, listed=listed)
    return contents
