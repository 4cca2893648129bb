"""Finds the saved work in the current repository and in every workspace that is known."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.engine.jobs import Job, attempt
from tray_app.features import saving
from tray_app.features.saved.branches import SaveBranch, SavesReader
from tray_app.git.discovery import repository_around
from tray_app.git.folders import common_folder
from tray_app.git.saves import BRANCH_PREFIX
from tray_app.model.problems import Refused
from tray_app.model.secrets import mask_prose
from tray_app.model.text import Message, msg
from tray_app.model.views import SavedListing, SavedRow
from tray_app.system import error_log

_FOLDER_LIMIT = 5  # seconds; a workspace may be on a mount that hangs
_REPOSITORY_LIMIT = 120
_LONGEST_ID = 20  # A longer name is a session's id.


def _workspaces(dsh: DshFacts) -> Iterator[str]:
    yield from saving.repositories_saved_in()
    for store in attempt(lambda: dsh.workspace_stores, []):
        yield from (entry.path for entry in store.tables.workspaces.values())
    for log in attempt(lambda: dsh.listing.logs, []):
        header = dsh.readers.store.header(log)
        if header and header.cwd:
            yield header.cwd


def _repository_at(workspace: str, dsh: DshFacts) -> tuple[str, Path] | None:
    """Returns the git folder and the working tree of the repository around a workspace."""
    place = dsh.moved.new_place(workspace)
    folder = repository_around(Path(os.path.realpath(place))) if os.path.isdir(place) else None
    return (common_folder(folder), folder) if folder else None


def _repositories(dsh: DshFacts, cwd: Path | None, skipped: list[Message]) -> list[Path]:
    """Lists each repository once, with the one around `cwd` first. What cannot be read is added to `skipped`."""
    workspaces = [str(cwd), *_workspaces(dsh)] if cwd else _workspaces(dsh)
    by_git_folder: dict[str, Path] = {}
    for workspace in dict.fromkeys(workspaces):
        try:
            repository = Job("workspace", partial(_repository_at, workspace, dsh), _FOLDER_LIMIT).result()
        except Exception as error:
            skipped.append(_problem(Path(workspace), error))
            continue
        if repository:
            by_git_folder.setdefault(*repository)
    return list(by_git_folder.values())


def _problem(what: Path | str, error: Exception) -> Message:
    return msg("{what}: {cause}", what=what, cause=error_log.explain(error, "saved"))


def _row(branch: SaveBranch) -> SavedRow:
    return SavedRow(
        id=branch.id,
        title=mask_prose(branch.message.title),
        repo=branch.folder,
        branch=branch.name,
        commit=branch.tip.commit,
        at=int(branch.tip.made_at),
        files=[delta.path for delta in branch.deltas],
        pushed=branch.is_pushed,
        merged=branch.is_merged,
    )


def _list_repository(folder: Path) -> SavedListing:
    listing = SavedListing([], [])
    reader = SavesReader(folder)
    for name in reader.refs_by_branch:
        try:
            listing.saved.append(_row(reader.read(name)))
        except Exception as error:
            listing.skipped.append(_problem(f"{folder} ({name})", error))
    return listing


def list_saved(dsh: DshFacts, cwd: Path | None) -> SavedListing:
    """Lists the saves, newest first. It does not fetch."""
    rows: list[SavedRow] = []
    skipped: list[Message] = []
    for folder in _repositories(dsh, cwd, skipped):
        try:
            listing = Job("saved", partial(_list_repository, folder), _REPOSITORY_LIMIT).result()
        except Exception as error:
            skipped.append(_problem(folder, error))
            continue
        rows += listing.saved
        skipped += listing.skipped
    return SavedListing(sorted(rows, key=lambda row: -row.at), skipped)


def _matching_branches(folder: Path, name: str) -> list[str]:
    """Returns the branch with this id, or else those whose id begins so. A session's full id names its branch too."""
    branches = list(SavesReader(folder).refs_by_branch)
    save_id = name.removeprefix(BRANCH_PREFIX).removeprefix("session-")
    for exact in (save_id, save_id[:8] if len(save_id) > _LONGEST_ID else save_id):
        if BRANCH_PREFIX + exact in branches:
            return [BRANCH_PREFIX + exact]
    return [branch for branch in branches if branch.startswith(BRANCH_PREFIX + save_id)]


def find_save(dsh: DshFacts, cwd: Path, name: str) -> tuple[Path, str]:
    """Returns the repository and the branch of the one save with that id. A save around `cwd` is preferred."""
    here = _repository_at(str(cwd), dsh)
    matches = [(here[1], branch) for branch in _matching_branches(here[1], name)] if here else []
    if not matches:
        for folder in _repositories(dsh, None, []):
            matches += [(folder, branch) for branch in attempt(partial(_matching_branches, folder, name), [])]
    if not matches:
        raise Refused(msg("No saved work has the id {id}. `closeout saved` lists all saved work.", id=name))
    if len(matches) > 1:
        places = tuple(f"{branch} ({folder})" for folder, branch in matches)
        raise Refused(
            msg("{id} matches several saves: {places}. Give the whole id, and --cwd.", id=name, places=places)
        )
    return matches[0]
