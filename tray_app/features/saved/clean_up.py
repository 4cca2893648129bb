"""Removes what is no longer needed at the end of a day: old saves, and the branches whose work has landed."""

import time
from pathlib import Path

from tray_app.features import saving
from tray_app.features.saved.branches import Branches, SaveBranch
from tray_app.features.saved.dropping import (
    delete_branch,
    ids_in_local_saves,
    is_checked_out,
    is_kept_elsewhere,
    programs_to_delete,
    remotes_of,
)
from tray_app.features.store import Save, all_stores, stores_folder
from tray_app.git.folders import common_git_folder
from tray_app.git.programs_run import Program, program_lines
from tray_app.git.reader import GitReader
from tray_app.git.unpushed import Unpushed
from tray_app.git.writer import SilentRemotes
from tray_app.model.actions import Action, Plan, Progress, Result, Target, Touches, done
from tray_app.model.problems import Refused
from tray_app.model.text import msg, plural, verbatim


class OldSavesPlan(Plan, frozen=True, kw_only=True):
    saves: list[Save]


class RemoveOldSaves(Action[OldSavesPlan], frozen=True):
    """The newest save of a workspace is never removed."""

    days: int

    def plan(self) -> OldSavesPlan:
        limit = (time.time() - self.days * 86_400) * 1000
        old: list[Save] = []
        for store in all_stores():
            newest = store.newest()
            old += [save for save in store.saves([]) if save.note.at < limit and save != newest]
        title = plural(
            "Remove {n} save that is older than {days} days", "Remove {n} saves that are older than {days} days"
        )
        return OldSavesPlan(
            title=title.filled(len(old), days=self.days), touches=Touches((stores_folder(),)), saves=old
        )

    def run(self, plan: OldSavesPlan, progress: Progress) -> Result:
        planned = {save.commit for save in plan.saves}
        for store in all_stores():
            old = [save for save in store.saves([]) if save.commit in planned]
            if old:
                store.remove(old)
        return done(plural("{n} old save was removed", "{n} old saves were removed", len(planned)))


def _is_only_ours(branch: SaveBranch, folder: Path) -> bool:
    """Whether this computer pushed the branch, and nobody else has added to it. An old one is a local branch too."""
    pushed = saving.choices_for(folder).branches.get(branch.name)
    ours = set(pushed.commits if pushed else ())
    if any(ref.remote is None for ref in branch.refs):
        ours |= {commit.id for commit in (branch.commit, *branch.history) if commit.is_a_save}
    others = [commit for commit in branch.history if commit.id not in ours]
    return branch.commit.id in ours and not any(ours.intersection(commit.parents) for commit in others)


def _has_landed(branch: SaveBranch, branches: Branches, unpushed: Unpushed) -> bool:
    """Whether each file was merged, or was changed on an ordinary branch since and is no longer being worked on."""
    pushed = branches.pushed

    def is_worked_on(path: str) -> bool:
        return any(version.worktrees for version in unpushed.versions.get(path, ()))

    return branches.is_merged(branch) or all(
        pushed.is_merged(path, new) or (pushed.has_changed(path, branch.commit.made_at) and not is_worked_on(path))
        for path, _, new in branch.deltas
    )


class LandedPlan(Plan, frozen=True, kw_only=True):
    branches: list[SaveBranch]
    programs: list[Program]


class DeleteLandedBranches(Action[LandedPlan], frozen=True):
    folder: Path
    unpushed: Unpushed
    silent: SilentRemotes
    in_use: frozenset[str]  # the branches that are about to be pushed to
    expiring: list[Save]  # the saves that are about to be removed

    @property
    def key(self) -> str:
        return f"landed {self.unpushed.common}"

    @property
    def target(self) -> Target:
        return Target(str(self.folder), verbatim(self.folder.name))

    def plan(self) -> LandedPlan:
        """The step is ticked only if every program that git would run was allowed before."""
        branches = Branches(self.folder)
        landed = [
            branch
            for branch in branches
            if branch.is_tip and branch.name not in self.in_use and not is_checked_out(branch, self.folder)
            if _is_only_ours(branch, self.folder) and _has_landed(branch, branches, self.unpushed)
        ]
        saved_ids = ids_in_local_saves(self.folder, self.expiring) if landed else set()
        landed = [branch for branch in landed if is_kept_elsewhere(branch, branches, saved_ids)]
        programs = programs_to_delete(landed, branches.git) if landed else []
        allowed = {"", *saving.choices_for(self.folder).programs}
        title = plural(
            "Delete {n} branch of {name} whose work has landed", "Delete {n} branches of {name} whose work has landed"
        )
        return LandedPlan(
            title=title.filled(len(landed), name=self.folder.name),
            lines=(verbatim(tuple(branch.name for branch in landed)), *program_lines(programs)),
            touches=Touches(
                (common_git_folder(self.folder),),
                remotes=remotes_of(landed, branches.git),
                programs=tuple(program.name for program in programs),
            ),
            selected=all(program.fingerprint in allowed for program in programs),
            branches=landed,
            programs=programs,
        )

    def run(self, plan: LandedPlan, progress: Progress) -> Result:
        git = GitReader(self.folder)
        planned = self.unpushed.git
        if git.remotes != planned.remotes or programs_to_delete(plan.branches, git) != plan.programs:
            raise Refused(msg("not done, because the plan has changed"))
        for branch in plan.branches:
            delete_branch(branch, git, self.silent, progress)
        return done(plural("{n} branch was deleted", "{n} branches were deleted", len(plan.branches)))
