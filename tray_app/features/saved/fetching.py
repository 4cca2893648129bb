"""Fetches the `closeout/*` branches, and nothing else, so that work from another computer is listed."""

from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.engine.steps import Composite, plan_of, step
from tray_app.features.saved import known_folders
from tray_app.features.saved.listing import repositories
from tray_app.git.discovery import repository_around
from tray_app.git.folders import common_git_folder
from tray_app.git.programs_run import program_lines, programs_for
from tray_app.git.reader import GitReader
from tray_app.git.saves import BRANCH_PREFIX, save_refs
from tray_app.git.writer import GitWriter, SilentRemotes
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, Target, Touches, done
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg, plural, verbatim


class _Fetch(Action[Plan], frozen=True):
    folder: Path
    silent: SilentRemotes

    @property
    def key(self) -> str:
        return f"fetch {self.folder}"

    @property
    def target(self) -> Target:
        return Target(str(self.folder), verbatim(self.folder.name))

    def plan(self) -> Plan:
        git = GitReader(self.folder)
        programs = programs_for(git, remote=next(iter(git.remotes), ""))
        return Plan(
            title=msg("Look for saved work on the remotes of {dir}", dir=self.folder),
            lines=(*(verbatim(urls) for urls in git.fetch_urls.values()), *program_lines(programs)),
            touches=Touches((common_git_folder(self.folder),), programs=tuple(it.name for it in programs)),
            consent=Consent.ASK if programs else Consent.NONE,
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        progress.say(msg("Checking the remotes of {name}…", name=self.folder.name))
        reader = GitReader(self.folder)
        git = GitWriter(self.folder, progress.cancel)
        for remote, addresses in reader.fetch_urls.items():
            self.silent.connect(git, remote, addresses, "HEAD")
            git.fetch(remote, f"{BRANCH_PREFIX}*")
        count = len(set(save_refs(GitReader(self.folder))) - set(save_refs(reader)))
        return done(plural("{n} new save", "{n} new saves", count) if count else msg("nothing new"))


class CheckRemotes(Composite[Plan], frozen=True):
    dsh: DshFacts
    cwd: Path | None = None
    is_added: bool = False  # The user has named that folder, so it is listed from now on.

    @property
    def label(self) -> Message:
        return msg("&Check remotes")

    def plan(self) -> Plan:
        folder = repository_around(self.cwd) if self.cwd else None
        if self.is_added and folder is None:
            raise Refused(msg("{what}: {cause}", what=self.cwd, cause=msg("it is not a git repository")))
        folders = [folder] if folder and self.is_added else repositories(self.dsh.fresh(), self.cwd, [])
        silent = SilentRemotes()
        steps = (step(_Fetch(folder, silent)) for folder in folders)
        return plan_of(
            (fetch for fetch in steps if fetch.lines or fetch.is_note), msg("Check the remotes for saved work")
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        folder = repository_around(self.cwd) if self.cwd else None
        if folder:
            known_folders.remember(folder)
        return super().run(plan, progress)
