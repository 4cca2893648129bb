"""Runs an action on a session after the DSH that has it loaded has quit."""

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import named_log
from tray_app.engine.steps import carry_out
from tray_app.model.actions import Action, AnyAction, Consent, Plan, Progress, Result
from tray_app.model.text import Message, msg
from tray_app.system.processes import is_gone


class OnceDshHasQuit(Action[Plan], frozen=True):
    """Shows the plan of another action, waits for DSH to quit, and then runs that action.

    If the plan has changed by then, the user is asked again.
    """

    dsh: DshFacts
    session: str
    action: AnyAction  # It must be able to make its plan while the session is loaded.

    @property
    def label(self) -> Message:
        return self.action.label

    @property
    def key(self) -> str:
        return self.action.key

    def plan(self) -> Plan:
        plan: Plan = self.action.plan()
        wait = msg("DSH has it loaded. Closeout waits until DSH has quit, and checks again then.")
        consent = max(plan.consent, Consent.ASK)
        return replace(plan, lines=(wait, *plan.lines), consent=consent, verb=msg("&Wait for the quit"))

    def _wait_until_unloaded(self, progress: Progress) -> None:
        while True:
            dsh = self.dsh.fresh()
            host = dsh.host_that_holds(named_log(dsh, self.session))
            if host is None:
                return
            while not is_gone(host.pid, host.started_at):
                progress.pause()

    def run(self, plan: Plan, progress: Progress) -> Result:
        progress.say(msg("Waiting for DSH to quit…"))
        self._wait_until_unloaded(progress)
        return carry_out(self.action, plan, progress)
