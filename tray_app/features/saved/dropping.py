"""Deletes a save branch, here and on every remote that is known to have it."""

from pathlib import Path

from tray_app.features.saved.branches import read_branch
from tray_app.features.saved.plans import BranchPlan
from tray_app.git import programs_run
from tray_app.git.folders import common_git_folder, ref_files
from tray_app.git.reader import GitReader
from tray_app.git.repository import checked_out_branches
from tray_app.git.writer import GitWriter
from tray_app.model.actions import Action, Consent, Progress, Result, Touches, done
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg


class DropSave(Action[BranchPlan], frozen=True):
    folder: Path
    branch: str

    @property
    def label(self) -> Message:
        return msg("&Delete…")

    @property
    def key(self) -> str:
        return f"saved {self.folder}"

    def plan(self) -> BranchPlan:
        branch = read_branch(self.folder, self.branch)
        if self.branch in checked_out_branches(self.folder):
            raise Refused(msg("the branch {name} is checked out", name=self.branch))
        git = GitReader(self.folder)
        remotes = tuple(ref.remote for ref in branch.refs if ref.remote and ref.remote in git.remotes)
        lines = [msg("It is also deleted on {remote}: {urls}", remote=name, urls=git.remotes[name]) for name in remotes]
        if not branch.is_merged:
            lines.insert(0, msg("No other pushed branch has this work, so it may be lost permanently."))
        hooks = programs_run.hooks(git, programs_run.PUSH_HOOKS if remotes else ["reference-transaction"])
        common = common_git_folder(self.folder)
        refs = ref_files(common, *(ref.full_name for ref in branch.refs))
        return BranchPlan(
            title=msg("Delete the branch {branch} in {dir}", branch=self.branch, dir=self.folder),
            lines=(*lines, *programs_run.program_lines(hooks)),
            touches=Touches(paths=(*refs, common / "packed-refs"), remotes=remotes, programs=hooks),
            consent=Consent.ASK if branch.is_merged else Consent.OVERRIDE,
            verb=msg("&Delete"),
            branch=branch,
        )

    def run(self, plan: BranchPlan, progress: Progress) -> Result:
        git = GitWriter(self.folder, progress.cancel)
        # The local branch goes last, so that the work is still listed if a remote refuses.
        for ref in sorted(plan.branch.refs, key=lambda ref: ref.remote is None):
            if ref.remote and ref.remote in plan.touches.remotes:
                git.delete_on_remote(ref.remote, f"refs/heads/{self.branch}", ref.commit)
            expected = [] if ref.remote else [ref.commit]
            git.run("update_ref", "-d", ref.full_name, *expected)
        return done(
            msg("{branch} was deleted. It was at {commit}.", branch=self.branch, commit=plan.branch.tip.commit[:12])
        )
