"""The settings page: what it shows, and saving what was changed on it."""

from msgspec.structs import asdict, replace

from tray_app.dsh.facts import DshFacts
from tray_app.engine.jobs import attempt
from tray_app.engine.steps import Composite, plan_of, step
from tray_app.features.setup.changing import ChangeSettings
from tray_app.features.setup.parts import SetUp, status
from tray_app.model.actions import Consent, Plan
from tray_app.model.options import typed_path
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.model.views import Part, Setup


def current_setup(dsh: DshFacts) -> Setup:
    def is_set_up(part: Part) -> bool:
        return attempt(lambda: status(part, dsh.active_home)[1], False)

    return Setup(dsh.settings, dsh.active_home, frozenset(filter(is_set_up, Part)), dsh.active_home.is_dir())


class SaveSetup(Composite[Plan], frozen=True):
    """Saves the settings that were changed, and installs or removes each part whose tick box was changed."""

    before: Setup
    after: Setup

    @property
    def key(self) -> str:
        return f"save {self.after}"

    def plan(self) -> Plan:
        typed_home = self.after.settings.dsh_home.strip()
        home = typed_path(typed_home) if typed_home else self.before.home
        if home.exists() and not home.is_dir():
            raise Refused(msg("{path} is a file, and DSH's home is a folder", path=home))
        old = asdict(self.before.settings)
        new = asdict(self.after.settings)
        new["dsh_home"] = str(home) if typed_home and typed_home != old["dsh_home"] else typed_home
        title = msg("Save the settings")
        changes = {key: value for key, value in new.items() if value != old[key]}
        steps = [step(ChangeSettings(title, changes), is_required=True)]
        for part in sorted(self.before.parts ^ self.after.parts):
            change = step(SetUp(part, home, part in self.after.parts))
            steps.append(replace(change, consent=Consent.NONE))  # The user agreed by changing its tick box.
        return plan_of(steps, title)
