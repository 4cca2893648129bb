"""Finds a session's work in one repository, from its record where there is one, and otherwise from its log."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tray_app.dsh.sessions import Session
from tray_app.features.attribution.inference import Inference
from tray_app.features.attribution.ownership import Actor, Ownership
from tray_app.features.attribution.renames import MAX_NEW_FILES, RenameFinder
from tray_app.features.attribution.since_save import add_changes_since_save
from tray_app.features.attribution.unpushed_work import OPENED, ChangeOrCommit, SessionWork, UnpushedWork
from tray_app.features.recording import Edit, RepositoryWork
from tray_app.git.folders import git_folder
from tray_app.git.repository import Change, Commit
from tray_app.git.saves import BRANCH_PREFIX
from tray_app.model.text import Message, msg


def _load_files(paths: Iterable[str], unpushed_work: UnpushedWork) -> None:
    """Reads the unpushed versions of these files together, so that git is not asked once for each."""
    entries = (entry for path in paths for entry in unpushed_work.everything.by_path.get(path, ()))
    unpushed_work.history.load(delta for _, delta in entries)


def _items_with(edit: Edit, path: str, unpushed_work: UnpushedWork) -> Iterator[ChangeOrCommit]:
    """Yields the changes and commits of `path` that contain unpushed lines of the edit."""
    entries = unpushed_work.everything.by_path.get(path, [])
    history = unpushed_work.history
    for item, delta in entries:
        shared_lines = edit.line_hashes & history.line_hashes([delta], edit.level)
        if unpushed_work.not_pushed(shared_lines, path, edit.base, edit.level, delta.olds):
            yield item


def _add_recorded_work(session_work: SessionWork, actor: Actor, renames: RenameFinder) -> None:
    unpushed_work = session_work.unpushed_work
    who = msg("a subagent of this session") if actor.is_subagent else msg("this session")
    work = actor.record.work.get(unpushed_work.common) or RepositoryWork()
    reason = msg("a tool call of {who} was recorded changing it", who=who)
    _load_files({edit.path for edit in work.edits}, unpushed_work)
    for edit in work.edits:
        new_names = renames.new_names(edit)
        if not new_names and edit.path not in unpushed_work.everything.by_path:
            for path in renames.possible_names(edit):
                session_work.doubted += (item for item, _ in unpushed_work.everything.by_path[path])
        for path in dict.fromkeys([edit.path, *new_names]):
            if not edit.is_doubtful:
                session_work.edits.setdefault(path, []).append(edit)
            for item in _items_with(edit, path, unpushed_work):
                if edit.is_doubtful:
                    session_work.doubted.append(item)
                else:
                    session_work.claimed[item] = reason
                    session_work.paths.add(path)
    _add_recorded_commits(session_work, set(work.commits), reason)


def _hidden_paths(stash: Commit, unpushed_work: UnpushedWork) -> list[str]:
    """Returns the files whose stashed changes are neither pushed, nor back in the working tree or a commit."""
    history = unpushed_work.history
    _load_files(unpushed_work.paths_of(stash), unpushed_work)
    hidden = []
    for _, delta in history.deltas([stash]):
        entries = unpushed_work.everything.by_path.get(delta.path, ())
        in_sight = [
            other for item, other in entries if isinstance(item, Change) or not (item.is_stash or item.is_a_save)
        ]
        level = history.first_level_that_shows(delta)
        is_in_sight = history.line_hashes([delta], level) <= history.line_hashes(in_sight, level)
        if not (is_in_sight or unpushed_work.is_pushed(stash, delta)):
            hidden.append(delta.path)
    return hidden


def _add_recorded_commits(session_work: SessionWork, commit_ids: set[str], reason: Message) -> None:
    """Adds the session's empty commits, and its stashes. Nobody else may know that their work went into a stash."""
    unpushed_work = session_work.unpushed_work
    recorded = [commit for commit in unpushed_work.commits if commit.id in commit_ids] if commit_ids else []
    for commit in recorded:
        if not commit.is_stash:
            session_work.claimed[commit] = reason
            continue
        paths = _hidden_paths(commit, unpushed_work)
        if paths:
            session_work.claimed.setdefault(commit, msg("this session made the stash"))
            session_work.stashed.add(commit)
            session_work.paths.update(paths)


def save_branch(session: Session) -> str:
    """Returns the branch that a session's work is saved on. Further branches of the session add `-` and a suffix."""
    return BRANCH_PREFIX + re.sub(r"[^\w-]", "-", session.log.short_id, flags=re.ASCII)


def is_branch_of(branch: str, sessions_branch: str) -> bool:
    return branch == sessions_branch or branch.startswith(f"{sessions_branch}-")


def worktree_branch(branch: str, folder: Path) -> str:
    """Returns the name that a session's save branch has in a further worktree."""
    own_folder = git_folder(folder)
    name = re.sub(r"\W+", "-", folder.name if own_folder.name == ".git" else own_folder.name)
    return f"{branch}-{name}"


def _add_local_saves(session_work: SessionWork, branch: str) -> None:
    """Adds the session's saves that are not pushed, since they may hold the only copy of its work."""
    unpushed_work = session_work.unpushed_work
    if not any(is_branch_of(ref.branch, branch) for ref in unpushed_work.repository.saves):
        return
    for commit in unpushed_work.commits:
        if not (commit.is_a_save and is_branch_of(commit.ref, branch)):
            continue
        paths = unpushed_work.unpushed_paths_of(commit)
        if paths:
            session_work.claimed[commit] = msg("saved on this computer, and not pushed")
            session_work.paths.update(paths)


def _first_possible_write(unpushed_work: UnpushedWork, ownership: Ownership, inference: Inference) -> float:
    """Returns the earliest time at which the session can have changed the repository.

    A record has no times, so for recorded work this is when the session began.
    """
    recorded = (actor.activity.header for actor in ownership.actors if unpushed_work.common in actor.record.work)
    return min([inference.first_write, *(header.created_at if header else 0 for header in recorded)])


def find_session_work(unpushed_work: UnpushedWork, ownership: Ownership, branch: str | None) -> SessionWork:
    """Finds the session's work in one repository. `branch` is the branch that it is saved on."""
    session_work = SessionWork(unpushed_work)
    if not (unpushed_work.repository.changes or unpushed_work.commits):
        return session_work
    with unpushed_work.lock:
        renames = RenameFinder(unpushed_work)
        for actor in ownership.actors:
            _add_recorded_work(session_work, actor, renames)
        inference = Inference(session_work, ownership)
        inference.run()
        if branch:
            _add_local_saves(session_work, branch)
            own_saves = unpushed_work.pushed_on(worktree_branch(branch, unpushed_work.repository.dir))
            add_changes_since_save(session_work, ownership, own_saves or unpushed_work.pushed_on(branch))
    if renames.has_reached_limit:
        cause = msg("a file that the session wrote is gone, and more than {count} new files could be it")
        session_work.limits.append(cause.filled(count=MAX_NEW_FILES))
    if unpushed_work.unopened_until >= _first_possible_write(unpushed_work, ownership, inference):
        cause = msg("more than {count} unpushed commits or stashes were made since the session began")
        session_work.limits.append(cause.filled(count=OPENED))
    session_work.doubted = [item for item in dict.fromkeys(session_work.doubted) if item not in session_work.claimed]
    return session_work
