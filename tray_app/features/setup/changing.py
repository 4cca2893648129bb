"""Changing settings, as a step of a plan."""

from tray_app.engine import settings
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, Touches, done
from tray_app.model.text import Message, msg


class ChangeSettings(Action[Plan], frozen=True):
    title: Message
    changes: dict[str, object]

    @property
    def label(self) -> Message:
        return self.title

    @property
    def key(self) -> str:
        return " ".join(["settings", *self.changes])

    def plan(self) -> Plan:
        return Plan(title=self.title, touches=Touches(paths=(settings.path(),)), consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        settings.change(**self.changes)
        return done(msg("The settings are saved."))
