"""The base of actions on one session. They share a key, so two of them never run on that session at once."""

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.sessions import short_name
from tray_app.model.actions import Action, P, Target


class SessionAction(Action[P], frozen=True):
    dsh: DshFacts
    session: str

    @property
    def key(self) -> str:
        return f"session {self.session}"

    @property
    def target(self) -> Target:
        return Target(self.session, short_name(self.session))
