"""Finds what a session has taken back since its work was saved and pushed.

The remote has every line that is left, so no line is at risk. But the save would bring the removed lines back.
"""

import os

from tray_app.features.attribution.ownership import FolderView, Ownership
from tray_app.features.attribution.unpushed_work import SessionWork
from tray_app.git.content import DiffLevel, without_marks
from tray_app.git.repository import Blob, Change, Commit, Delta, untracked_mode
from tray_app.model.paths import for_system_call
from tray_app.model.text import msg


def _differs_from_save(path: str, saved: Delta, session_work: SessionWork) -> bool:
    """Whether the working file has only a part of what was saved, or own lines that the save lacks."""
    unpushed_work = session_work.unpushed_work
    if not int(saved.new.mode) or not os.path.isfile(for_system_call(unpushed_work.repository.dir / path)):
        return False
    entries = unpushed_work.everything.by_path[path]
    is_untracked = any(isinstance(item, Change) and item.untracked for item, _ in entries)
    if is_untracked and untracked_mode(unpushed_work.repository, path) != saved.new.mode:
        return True
    if unpushed_work.is_saved_from_working_file(saved):
        return False
    history = unpushed_work.history
    saved_lines = without_marks(history.line_hashes([saved], DiffLevel.WORDS))
    present_lines = without_marks(history.line_hashes([saved._replace(new=Blob(saved.new.mode))], DiffLevel.WORDS))
    own_lines = {line_hash for edit in session_work.edits.get(path, ()) for line_hash in edit.line_hashes}
    is_partly_taken_back = saved_lines - present_lines and saved_lines & present_lines
    return bool(is_partly_taken_back or (present_lines - saved_lines) & own_lines)


def _claim_file(path: str, since: float, session_work: SessionWork) -> None:
    for item, _ in session_work.unpushed_work.everything.by_path[path]:
        is_older_or_a_copy = isinstance(item, Commit) and (item.made_at < since or item.is_a_save or item.is_stash)
        if not is_older_or_a_copy:
            session_work.claimed.setdefault(item, msg("changed by this session since it was saved"))
            session_work.paths.add(path)


def add_changes_since_save(
    session_work: SessionWork, ownership: Ownership, saves: dict[str, list[tuple[Commit, Delta]]]
) -> None:
    """`saves` has what the session's pushed saves did to each file, newest first."""
    unpushed_work = session_work.unpushed_work
    view = FolderView(ownership, unpushed_work.folder)
    for path, entries in saves.items():
        newest_commit, newest = entries[0]
        _, oldest = entries[-1]
        if path not in unpushed_work.everything.by_path:
            if newest.new != oldest.olds[0]:
                session_work.withdrawn.append(path)
            continue
        times = unpushed_work.times(path)
        if max(times) < newest_commit.made_at or not view.has_written(unpushed_work.place(path), *times):
            continue
        if _differs_from_save(path, newest._replace(olds=oldest.olds[:1]), session_work):
            _claim_file(path, newest_commit.made_at, session_work)
