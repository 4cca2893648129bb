"""Deletes a save, and its branch here and on every remote that is known to have it."""

from collections.abc import Collection, Iterable
from pathlib import Path

from tray_app.engine.jobs import attempt
from tray_app.features.saved.branches import Branches, SaveBranch
from tray_app.features.saved.listing import SavedWork
from tray_app.features.store import Save, Store
from tray_app.git.blobs import Blob
from tray_app.git.folders import common_git_folder, git_folder, worktrees
from tray_app.git.programs_run import Program, program_lines, programs_for
from tray_app.git.reader import GitReader
from tray_app.git.saves import SaveMessage
from tray_app.git.writer import GitWriter, SilentRemotes
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, Touches, done
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg
from tray_app.system.files import read_bytes


def _files_of(store: Store, save: Save | None) -> dict[str, Blob]:
    return attempt(lambda: store.files(save), {})  # A damaged save keeps nothing.


def ids_in_local_saves(folder: Path, without: Collection[Save | None]) -> set[str]:
    ids = set[str]()
    for store in map(Store.of, {folder, *worktrees(folder)}):
        for save in store.saves([]):
            if save not in without:
                ids.update(blob.id for blob in _files_of(store, save).values())
    return ids


def is_kept_elsewhere(branch: SaveBranch, branches: Branches, saved_ids: set[str]) -> bool:
    """Whether every file of every commit of the branch was merged, or is in a local save."""
    for commit in branch.history:
        aliased = {blob_id for blob_id, alias in SaveMessage.parse(commit.message).aliases if alias in saved_ids}
        for path, _, new in commit.deltas:
            if new.exists and not (new.id in saved_ids or new.id in aliased or branches.pushed.is_merged(path, new)):
                return False
    return True


def remotes_of(branches: Iterable[SaveBranch], git: GitReader) -> tuple[str, ...]:
    return tuple(
        {ref.remote: None for branch in branches for ref in branch.refs if ref.remote in git.remotes if ref.remote}
    )


def programs_to_delete(branches: Iterable[SaveBranch], git: GitReader) -> list[Program]:
    programs = (
        program for remote in remotes_of(branches, git) for program in programs_for(git, (), remote, pushes=True)
    )
    return list(dict.fromkeys([*programs_for(git), *programs]))


def is_checked_out(branch: SaveBranch, folder: Path) -> bool:
    heads = (read_bytes(git_folder(tree) / "HEAD") or b"" for tree in {folder, *worktrees(folder)})
    return any(head.strip() == f"ref: refs/heads/{branch.name}".encode() for head in heads)


def delete_branch(branch: SaveBranch, reader: GitReader, silent: SilentRemotes, progress: Progress) -> None:
    """Git refuses if someone has added to the branch. A local branch goes last, so that it is still listed then."""
    git = GitWriter(reader.folder, progress.cancel)
    name = f"refs/heads/{branch.name}"
    for ref in sorted(branch.refs, key=lambda ref: ref.remote is None):
        if ref.remote in reader.remotes and name in silent.connect(git, ref.remote, reader.remotes[ref.remote], name):
            git.push(ref.remote, f":{name}", force_with_lease=f"{name}:{ref.commit}")
        git.run("update_ref", "-d", ref.full_name, *([] if ref.remote else [ref.commit]))


class DropSave(Action[Plan], frozen=True):
    work: SavedWork

    @property
    def label(self) -> Message:
        return msg("&Delete…")

    @property
    def key(self) -> str:
        return f"saved {self.work.folder}"

    def _is_local_save_kept(self, saved_ids: set[str]) -> bool:
        work = self.work
        merged = {delta.path for delta in work.branch.deltas} if work.branch and work.is_merged else set()
        return all(
            blob.id in saved_ids or path in merged
            for path, blob in _files_of(Store.of(work.folder), work.local).items()
        )

    def plan(self) -> Plan:
        folder = self.work.folder
        branch = self.work.branch
        saved_ids = ids_in_local_saves(folder, without=[self.work.local])
        is_kept = self._is_local_save_kept(saved_ids)
        lines: list[Message] = []
        touches = Touches(paths=(Store.of(folder).path,))
        if branch:
            if is_checked_out(branch, folder):
                raise Refused(msg("the branch {name} is checked out", name=branch.name))
            branches = Branches(folder)
            remotes = remotes_of([branch], branches.git)
            programs = programs_to_delete([branch], branches.git)
            is_kept = is_kept and is_kept_elsewhere(branch, branches, saved_ids)
            text = (
                msg("The whole branch {branch} is deleted, also on: {urls}")
                if remotes
                else msg("The branch {branch} is deleted.")
            )
            lines = [
                text.filled(branch=branch.name, urls=tuple(map(branches.git.remotes.get, remotes))),
                *program_lines(programs),
            ]
            paths = (*touches.paths, common_git_folder(folder))
            touches = Touches(paths, remotes=remotes, programs=tuple(program.name for program in programs))
        if not is_kept:
            lines.insert(
                0, msg("Some of its files are neither merged nor in another save, so they may be lost permanently.")
            )
        return Plan(
            title=msg("Delete the save {id} of {dir}", id=self.work.id, dir=folder),
            lines=tuple(lines),
            touches=touches,
            consent=Consent.ASK if is_kept else Consent.OVERRIDE,
            verb=msg("&Delete"),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        if self.work.branch:
            delete_branch(self.work.branch, GitReader(self.work.folder), SilentRemotes(), progress)
        if self.work.local:
            Store.of(self.work.folder).remove([self.work.local])
        return done(msg("The save {id} was deleted.", id=self.work.id))
