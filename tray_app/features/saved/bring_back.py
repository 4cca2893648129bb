"""Brings saved files back into a folder. It writes all of them or none, and saves what they replace first."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tray_app.features import recording
from tray_app.features.saved.listing import SavedWork
from tray_app.features.saved.saved_files import SavedFiles
from tray_app.features.saved.undoing import UndoBringBack, replace_with_undo
from tray_app.features.saved.working_files import draft_folder
from tray_app.features.store import Store, blobs_in
from tray_app.git.commits import deltas_between
from tray_app.git.folders import common_git_folder
from tray_app.git.programs_run import filters_of, program_lines, programs_for
from tray_app.git.writer import GitWriter
from tray_app.model.actions import Action, Outcome, Plan, Progress, Result, Touches, done
from tray_app.model.problems import Problem, Refused
from tray_app.model.text import Message, first_few, msg, plural, verbatim
from tray_app.model.views import FileState
from tray_app.system import programs
from tray_app.system.files import entries, fold_case, is_draft, is_within_any, remove_tree, within

_LISTED = 200


class BringBackPlan(Plan, frozen=True, kw_only=True):
    paths: frozenset[str]  # the files that it may write
    worktree_at: str | None = None  # the commit that a new worktree starts from
    clones: bool = False


class BringBack(Action[BringBackPlan], frozen=True):
    work: SavedWork
    named: tuple[str, ...] = ()  # These files, or those in these folders, are replaced. Without any, all are merged.
    to: Path | None = None

    @property
    def label(self) -> Message:
        return msg("&Bring back…")

    @property
    def key(self) -> str:
        return f"saved {self.work.folder}"

    @property
    def _folder(self) -> Path:
        return self.to or self.work.folder

    def _chosen(self, files: SavedFiles) -> set[str]:
        if not self.named or "." in self.named:
            return set(files.blobs)
        # Both names of a file that was renamed by letter case are chosen, or the file would only be deleted.
        named = set(map(fold_case, self.named))
        chosen = {path for path in files.blobs if is_within_any(fold_case(path), named)}
        for name in sorted(set(self.named) - chosen):
            if not any(within(fold_case(path), fold_case(name)) for path in chosen):
                raise Refused(self._not_in_this_save(name))
        return chosen

    def _not_in_this_save(self, path: str) -> Message:
        store = Store.of(self.work.folder)
        other = next((save for save in store.saves([]) if path in store.files(save)), None)
        if other:
            return msg("this save does not have {path}, but the save {id} does", path=path, id=other.id)
        return msg("this save does not have {path}", path=path)

    def _start(self, files: SavedFiles) -> tuple[str | None, bool]:
        """Returns how a new folder gets the files that were not saved: a worktree at a commit, or a clone."""
        if self.named or any(not is_draft(entry.name) for entry in entries(self._folder)):
            return None, False
        note = self.work.local.note if self.work.local else None
        if note is None:
            return self.work.branch.commit.id if self.work.branch else None, False
        start = next(filter(files.has_commit, (note.head, note.base) if note.base else ()), None)
        return start, bool(note.url and not start and programs.find("git"))

    def plan(self) -> BringBackPlan:
        if self._folder.exists() and not self._folder.is_dir():
            raise Refused(msg("{path} already exists", path=self._folder))
        files = SavedFiles(self.work, self._folder)
        worktree_at, clones = self._start(files)
        states = files.states()
        is_new = bool(worktree_at or clones)
        paths = sorted(path for path in self._chosen(files) if is_new or states[path] is not FileState.SAME)
        uses_git = worktree_at or not self.work.local or not self.named
        git = files.git if uses_git else None
        checked_out = [delta.path for delta in deltas_between(git, None, worktree_at)] if git else []
        runs = programs_for(git, filters_of(git, [*paths, *checked_out]).values()) if git else []
        lines = [
            msg("These files are replaced:") if self.named else msg("The saved changes are merged into these files:")
        ]
        if not (paths or is_new):
            lines = [msg("The folder already has this work.")]
        if worktree_at:
            lines.insert(0, msg("It becomes a new worktree of {dir}.", dir=self.work.folder))
        elif clones and self.work.local:
            lines.insert(0, msg("The other files are cloned from {url}.", url=self.work.local.note.url))
        places = [self._folder] if is_new or not self._folder.exists() else [self._folder / path for path in paths]
        places += [Store.of(self._folder).path, *([common_git_folder(git.folder)] if git else [])]
        return BringBackPlan(
            title=msg("Bring the save {id} back into {dir}", id=self.work.id, dir=self._folder),
            lines=(*lines, *first_few(list(map(verbatim, paths)), _LISTED), *program_lines(runs)),
            touches=Touches(paths=tuple(places), programs=tuple(program.name for program in runs)),
            verb=msg("&Bring back"),
            can_be_undone=not (runs or is_new or self.to),  # The user must see what else would happen.
            paths=frozenset(paths),
            worktree_at=worktree_at,
            clones=clones,
        )

    def _clone(self, progress: Progress) -> Iterator[Message]:
        """The saved files come back even if this fails, and the reason is then yielded."""
        assert self.work.local
        note = self.work.local.note
        progress.say(msg("Cloning {url}…", url=note.url))
        git = GitWriter(self._folder, progress.cancel)
        try:
            git.connect(note.url, "HEAD")
            git.run("clone", "--", note.url, ".", no_checkout=True)
            git.run("checkout", "-B", note.branch or "restored", note.base or "", "--")
        except Problem as error:
            remove_tree(self._folder / ".git")
            yield msg("The other files could not be cloned: {cause}", cause=error.cause)

    def _conflict(self, paths: list[str]) -> Result:
        text = msg("Nothing was changed, because these files have other changes that cannot be merged: {files}")
        hint = msg("Name a file to replace it, or bring the save back into another folder.")
        return Result(Outcome.REFUSED, text.filled(files=first_few(list(map(verbatim, paths)), 12)), lines=(hint,))

    def run(self, plan: BringBackPlan, progress: Progress) -> Result:
        folder = self._folder
        folder.mkdir(parents=True, exist_ok=True)
        if plan.worktree_at:
            GitWriter(self.work.folder, progress.cancel).run(
                "worktree", "add", "--detach", str(folder), plan.worktree_at
            )
        problems = tuple(self._clone(progress)) if plan.clones else ()
        files = SavedFiles(self.work, folder)
        states = {
            path: state for path, state in files.states().items() if path in plan.paths and state is not FileState.SAME
        }
        is_new = bool(plan.worktree_at or plan.clones)
        changed = (
            [] if self.named or is_new else [path for path, state in states.items() if state is not FileState.GONE]
        )
        before = blobs_in(folder, states)
        is_pushed = self.work.local is None
        with (
            recording.recording_bring_back(folder) if is_pushed else contextlib.nullcontext(),
            draft_folder(folder) as place,
        ):
            drafts = files.drafts(states, place, progress.cancel)
            to_merge = sorted(set(changed) - files.are_older(changed)) if changed else []
            conflicts = list(files.merge(drafts, to_merge, place, progress.cancel))
            if conflicts:
                return self._conflict(conflicts)
            progress.stop_if_cancelled()
            count = replace_with_undo(folder, drafts, before, self.work.id, place, progress)
        text = plural("{n} file was brought back.", "{n} files were brought back.", count)
        if problems:
            return Result(Outcome.FAILED, text, lines=problems)
        left_out = None if self.work.local else self.work.row().left_out_text
        if is_new or not count:
            text = msg("The work is in {path}.", path=folder) if is_new else msg("The folder already has this work.")
            return done(text, filter(None, [left_out]))
        return Result(
            Outcome.DONE, text, lines=tuple(filter(None, [left_out])), undo=UndoBringBack(folder, self.work.id)
        )
