"""The settings page: what it shows, and saving what was changed on it."""

from msgspec.structs import asdict

from tray_app.dsh.facts import DshFacts
from tray_app.engine import settings
from tray_app.engine.jobs import attempt
from tray_app.features.setup.parts import SetUp, status
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, done
from tray_app.model.options import as_folder
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.model.views import Part, Setup


def current_setup(dsh: DshFacts) -> Setup:
    def is_set_up(part: Part) -> bool:
        return attempt(lambda: status(part, dsh.active_home)[1], False)

    return Setup(dsh.settings, dsh.active_home, frozenset(filter(is_set_up, Part)), dsh.active_home.is_dir())


class SaveSetup(Action[Plan], frozen=True):
    before: Setup
    after: Setup

    def plan(self) -> Plan:
        return Plan(title=msg("Closeout settings"), consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        typed = self.after.settings.dsh_home.strip()
        home = as_folder(typed) if typed else self.before.home
        if home.exists() and not home.is_dir():
            raise Refused(msg("{path} is a file, and DSH's home is a folder", path=home))
        old, new = asdict(self.before.settings), asdict(self.after.settings)
        new["dsh_home"] = str(home) if typed and typed != old["dsh_home"] else typed
        settings.change(**{key: value for key, value in new.items() if value != old[key]})
        for part in sorted(self.before.parts ^ self.after.parts):
            (change := SetUp(part, home, part in self.after.parts)).run(change.plan(), progress)
        return done(msg("The settings are saved."))
