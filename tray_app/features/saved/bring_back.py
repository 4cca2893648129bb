"""Brings saved work back into a working tree, or into a new worktree. It never resets or cleans."""

import os
from pathlib import Path

from tray_app.features.saved import undoing, working_files
from tray_app.features.saved.branches import SaveBranch, read_branch
from tray_app.features.saved.merging import Merge, Merger
from tray_app.features.saved.plans import LISTED, BranchPlan
from tray_app.features.saved.undoing import Replacement, UndoBringBack
from tray_app.features.saved.working_files import FileState, place_in, state_of
from tray_app.git import programs_run
from tray_app.git.folders import common_git_folder
from tray_app.git.reader import GitReader
from tray_app.git.repository import SUBMODULE, Delta
from tray_app.git.writer import GitWriter
from tray_app.model.actions import Action, Outcome, Progress, Result, Touches, done
from tray_app.model.problems import Refused
from tray_app.model.text import Message, first_few, msg, plural, verbatim
from tray_app.system import sandbox


def _is_submodule(delta: Delta) -> bool:
    return SUBMODULE in (delta.olds[0].mode, delta.new.mode)


def _filters(branch: SaveBranch, git: GitReader) -> tuple[str, ...]:
    return tuple(sorted(set(programs_run.filters(git, (delta.path for delta in branch.deltas)).values())))


class BringBack(Action[BranchPlan], frozen=True):
    folder: Path
    branch: str

    @property
    def label(self) -> Message:
        return msg("&Bring back…")

    @property
    def key(self) -> str:
        return f"saved {self.folder}"

    def plan(self) -> BranchPlan:
        branch = read_branch(self.folder, self.branch)
        git = GitReader(self.folder)
        files = [delta.path for delta in branch.deltas if not _is_submodule(delta)]
        hooks = programs_run.hooks(git, ["post-index-change"])
        filters = _filters(branch, git)
        common = common_git_folder(self.folder)
        own_places = (undoing.undo_folder(self.folder, self.branch).parent, common / "objects", common / "lfs")
        return BranchPlan(
            title=msg("Bring the work of {branch} back into {dir}", branch=self.branch, dir=self.folder),
            lines=(
                msg("The saved changes will be merged into these files, without a commit:"),
                *first_few([verbatim(path) for path in files], LISTED),
                *programs_run.program_lines(hooks, filters),
            ),
            touches=Touches(paths=(*(self.folder / path for path in files), *own_places), programs=(*hooks, *filters)),
            verb=msg("&Bring back"),
            can_be_undone=not (hooks or filters),  # The user must see which programs would run.
            branch=branch,
        )

    def _conflict(self, branch: SaveBranch, paths: list[str]) -> Result:
        files = tuple(first_few([verbatim(path) for path in paths], 12))
        text = msg(
            "Nothing was changed, because these files have other changes in the same places: {files}", files=files
        )
        beside = self.folder.with_name(f"{self.folder.name}-{branch.id}")
        offer = OpenInWorktree(self.folder, self.branch, beside, reason=text)
        hint = msg("`closeout saved bring-back {id} --to DIR` opens the work in a new worktree.", id=branch.id)
        return Result(Outcome.REFUSED, text, lines=(hint,), follow_up=offer)

    def _apply(self, merge: Merge, merged_folder: Path, before: dict[str, FileState | None]) -> None:
        after = {path: state_of(place_in(merged_folder, path)) for path in merge.written}
        paths = [*merge.deleted, *merge.written]  # Deletions come first, since another file may take the name.
        replacements = [Replacement(os.fsencode(path), before[path], after.get(path)) for path in paths]
        undoing.remember(self.folder, self.branch, replacements)
        for path in paths:
            if state_of(place_in(self.folder, path)) != before[path]:
                raise Refused(msg("{path} has just been changed; try again", path=self.folder / path))
        for path in paths:
            state = after.get(path)
            if state is None:
                place_in(self.folder, path).unlink()
            else:
                content = working_files.content_of(place_in(merged_folder, path))
                working_files.put(place_in(self.folder, path), state, content)

    def run(self, plan: BranchPlan, progress: Progress) -> Result:
        deltas = [delta for delta in plan.branch.deltas if not _is_submodule(delta)]
        before = {delta.path: state_of(place_in(self.folder, delta.path)) for delta in deltas}
        notes = [
            msg("The submodule {path} was at {commit}. It was not changed.", path=delta.path, commit=delta.new.id[:12])
            for delta in plan.branch.deltas
            if delta.new.mode == SUBMODULE
        ]
        with sandbox.temporary_folder("save") as place:
            merger = Merger(self.folder, place, deltas, progress.cancel)
            merge = merger.run()
            if merge.conflicts:
                return self._conflict(plan.branch, merge.conflicts)
            count = len(merge.written) + len(merge.deleted)
            if not count:
                return done(msg("The working tree already has this work."), notes)
            self._apply(merge, merger.result_folder, before)
        text = plural("{n} file was brought back.", "{n} files were brought back.", count)
        return Result(Outcome.DONE, text, lines=tuple(notes), undo=UndoBringBack(self.folder, self.branch))


class OpenInWorktree(Action[BranchPlan], frozen=True):
    """Checks the saved work out in a new worktree, on a detached HEAD."""

    folder: Path
    branch: str
    destination: Path
    reason: Message | None = None  # why this is offered

    @property
    def label(self) -> Message:
        return msg("Open in a new worktree…")

    def plan(self) -> BranchPlan:
        if os.path.lexists(self.destination) and (not self.destination.is_dir() or any(self.destination.iterdir())):
            raise Refused(msg("{path} already exists", path=self.destination))
        branch = read_branch(self.folder, self.branch)
        git = GitReader(self.folder)
        hooks = programs_run.hooks(git, ["post-checkout", *programs_run.SAVE_HOOKS])
        filters = _filters(branch, git)
        common = common_git_folder(self.folder)
        return BranchPlan(
            title=msg("Open {branch} in a new worktree at {path}", branch=self.branch, path=self.destination),
            lines=(*filter(None, [self.reason]), *programs_run.program_lines(hooks, filters)),
            touches=Touches(
                paths=(self.destination, common / "worktrees", common / "lfs"), programs=(*hooks, *filters)
            ),
            branch=branch,
        )

    def run(self, plan: BranchPlan, progress: Progress) -> Result:
        git = GitWriter(self.folder, progress.cancel)
        git.run("worktree", "add", "--detach", str(self.destination), plan.branch.tip.commit)
        return done(msg("The work is in {path}.", path=self.destination))
