"""Points the sessions of a workspace at the folder that it was moved to."""

import os
from pathlib import Path

from tray_app.dsh import moved_folders
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, done
from tray_app.model.options import SessionOptions
from tray_app.model.problems import Refused
from tray_app.model.text import msg


class MovePlan(Plan, frozen=True, kw_only=True):
    old: Path


class NoteMove(Action[MovePlan], frozen=True):
    dsh: DshFacts
    session: str
    new: Path

    def plan(self) -> MovePlan:
        session = SessionFacts(SessionOptions(self.new, self.session), self.dsh.fresh()).session
        old = Path(session.header.cwd or "")
        if os.path.lexists(old):
            raise Refused(msg("its folder {path} is still there", path=old))
        if not self.new.is_dir():
            raise Refused(msg("the folder {path} does not exist", path=self.new))
        title = msg("Look for the work of {old} in {new}", old=old, new=self.new)
        return MovePlan(title=title, consent=Consent.NAMED, old=old)

    def run(self, plan: MovePlan, progress: Progress) -> Result:
        moved_folders.remember(plan.old, self.new)
        return done(msg("The sessions of {old} are now checked in {new}.", old=plan.old, new=self.new))
