"""Finds all saved work: the saves in Closeout's store, and the branches in every repository that is known."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import named_log
from tray_app.engine.jobs import Job, attempt
from tray_app.features import saving
from tray_app.features.saved.branches import Branches, SaveBranch
from tray_app.features.saved.known_folders import known_folders
from tray_app.features.store import Save, all_stores, space_in_use
from tray_app.git.discovery import repository_around
from tray_app.git.folders import common_folder
from tray_app.git.saves import BRANCH_PREFIX, SaveMessage
from tray_app.model.options import typed_path
from tray_app.model.problems import Refused
from tray_app.model.secrets import mask_prose
from tray_app.model.text import Message, msg, tr
from tray_app.model.views import SavedListing, SavedRow, session_titles
from tray_app.system import error_log, programs
from tray_app.system.files import canonical, within

_FOLDER_LIMIT = 5  # seconds; a workspace may be on a mount that hangs
_REPOSITORY_LIMIT = 120


class SavedWork(Struct):
    """A local save, a branch, or a save together with the branch that it was pushed to."""

    folder: Path
    local: Save | None = None
    branch: SaveBranch | None = None
    is_merged: bool = False

    @property
    def ids(self) -> list[str]:
        return [part.id for part in (self.local, self.branch) if part]

    @property
    def id(self) -> str:
        return self.ids[0]

    def path_of(self, typed: str, cwd: Path) -> str:
        """Returns a path that the user typed as the save has it."""
        folder = canonical(self.folder)
        file = typed_path(typed, Path(os.path.realpath(cwd)) if within(canonical(cwd), folder) else self.folder)
        return os.path.relpath(file, self.folder).replace(os.sep, "/")

    def row(self) -> SavedRow:
        branch = self.branch
        message = branch.message if branch else SaveMessage()
        if self.local and branch:
            left_out = sorted(set(self.local.note.listed) - {delta.path for delta in branch.deltas})
            message = replace(message, left_out=len(left_out), left_out_files=tuple(left_out))
        if self.local:
            note = self.local.note
            titles = session_titles([session.title for session in note.sessions])
            title = tr("Before a bring-back") if note.undoes else str(titles or "")
            own = (self.local.commit, note.at, note.listed, [session.id for session in note.sessions])
        else:
            assert branch
            title = mask_prose(message.title) or " · ".join(filter(None, [branch.name, message.source]))
            own = (branch.commit.id, branch.commit.made_at, [it.path for it in branch.deltas], list(message.sessions))
        commit, at, files, sessions = own
        return SavedRow(
            id=self.id,
            title=title,
            repo=self.folder,
            branch=branch.name if branch else None,
            commit=commit,
            at=int(at),
            files=files,
            pushed=bool(branch and branch.is_pushed),
            merged=self.is_merged and not (self.local and message.left_out),
            local=self.local is not None,
            sessions=sessions,
            computer=message.computer if message.computer not in ("", saving.computer_name()) else None,
            left_out=message.left_out,
            left_out_files=message.left_out_files,
        )


def _workspaces(dsh: DshFacts) -> Iterator[str]:
    yield from known_folders()
    for store in attempt(lambda: dsh.workspace_stores, []):
        yield from (entry.path for entry in store.tables.workspaces.values())
    for log in {
        os.path.dirname(os.path.dirname(log.path)): log for log in attempt(lambda: dsh.listing.logs, [])
    }.values():
        header = dsh.readers.store.header(log)
        if header and header.cwd:
            yield header.cwd


def _repository_at(workspace: str, dsh: DshFacts) -> tuple[str, Path] | None:
    """Returns the git folder and the working tree of the repository around a workspace."""
    place = dsh.moved.new_place(workspace)
    folder = repository_around(Path(os.path.realpath(place))) if os.path.isdir(place) else None
    return (common_folder(folder), folder) if folder else None


def _problem(what: Path, error: Exception) -> Message:
    return msg("{what}: {cause}", what=what, cause=error_log.explain(error, "saved"))


def repositories(dsh: DshFacts, cwd: Path | None, skipped: list[Message]) -> list[Path]:
    """Lists each repository once, with the one around `cwd` first. What cannot be read is added to `skipped`."""
    saved_folders = (save.note.folder for save in (store.newest() for store in all_stores()) if save)
    workspaces = [*([str(cwd)] if cwd else []), *_workspaces(dsh), *saved_folders] if programs.find("git") else []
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


def _on_branches(folder: Path) -> list[SavedWork]:
    branches = Branches(folder)
    return [SavedWork(folder, None, branch, branches.is_merged(branch)) for branch in branches]


def all_saved(dsh: DshFacts, cwd: Path | None, skipped: list[Message]) -> list[SavedWork]:
    """It does not fetch."""
    jobs = {it: Job("saved", partial(_on_branches, it), _REPOSITORY_LIMIT) for it in repositories(dsh, cwd, skipped)}
    local = {
        save.id: SavedWork(Path(save.note.folder), save) for store in all_stores() for save in store.saves(skipped)
    }
    others = []
    for folder, job in jobs.items():
        try:
            on_branches = job.result()
        except Exception as error:
            skipped.append(_problem(folder, error))
            continue
        for work in on_branches:
            assert work.branch
            own = local.get(work.branch.message.save)
            if own and own.branch is None and work.branch.is_tip and not work.branch.message.source:
                own.branch = work.branch
                own.is_merged = work.is_merged
            else:
                others.append(work)
    return [*local.values(), *others]


def list_saved(dsh: DshFacts, cwd: Path | None) -> SavedListing:
    """Lists the saves by workspace, each with its newest first."""
    skipped: list[Message] = []
    works = (work for work in all_saved(dsh, cwd, skipped) if not (work.local and work.local.note.replaced_nothing))
    rows = sorted((work.row() for work in works), key=lambda row: -row.at)
    order = {folder: position for position, folder in enumerate(dict.fromkeys(row.repo for row in rows))}
    return SavedListing(sorted(rows, key=lambda row: order[row.repo]), skipped, space_in_use())


def _of_session(everything: list[SavedWork], name: str, dsh: DshFacts) -> list[SavedWork]:
    """Returns the session's newest save in each workspace. An unchanged workspace made no save that names it."""
    part = name.removeprefix("session-")
    found = [
        work
        for work in everything
        if any(session.removeprefix("session-").startswith(part) for session in work.row().sessions)
        or (work.branch and work.branch.id == part[:8])
    ]
    header = None if found else attempt(lambda: dsh.readers.store.header(named_log(dsh, name)), None)
    if header and header.cwd:
        cwd = canonical(dsh.moved.new_place(header.cwd))
        found = [work for work in everything if work.local and within(cwd, canonical(work.folder))]
    found = [work for work in found if not (work.local and work.local.note.undoes)]
    found = [work for work in found if work.local or (work.branch and work.branch.is_tip)]
    return list({work.folder: work for work in sorted(found, key=lambda work: work.row().at)}.values())


def find_save(dsh: DshFacts, cwd: Path, name: str, prefers_branch: bool = False) -> SavedWork:
    """Returns the one save with that id, that branch or that session. A save around `cwd` is preferred."""
    everything = all_saved(dsh, cwd, [])
    short = name.removeprefix(BRANCH_PREFIX)
    exact = [work for work in everything if short in work.ids]
    is_meant = short != name or "@" in name or prefers_branch or any(work.local and work.id == name for work in exact)
    matches = (exact if is_meant else []) or _of_session(everything, name, dsh) or exact
    matches = matches or [work for work in everything if any(it.startswith(short) for it in work.ids)]
    here = [work for work in matches if within(canonical(cwd), canonical(work.folder))]
    if here:
        deepest = max(len(work.folder.parts) for work in here)
        matches = [work for work in here if len(work.folder.parts) == deepest]
    if not matches:
        raise Refused(msg("No saved work has the id {id}. `closeout saved` lists all saved work.", id=name))
    if len(matches) > 1:
        places = tuple(f"{work.id} ({work.folder})" for work in matches[:6])
        raise Refused(
            msg("{id} matches several saves: {places}. Give the whole id, and --cwd.", id=name, places=places)
        )
    return matches[0]
