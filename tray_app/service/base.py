"""What the requests of every area share."""

from typing import TypeVar

from tray_app.dsh.facts import DshFacts
from tray_app.engine.steps import carry_out
from tray_app.model.actions import AnyAction, Plan, Progress, Result
from tray_app.model.options import Options

T = TypeVar("T")


class Requests:
    def __init__(self, options: Options | None = None) -> None:
        self._dsh = DshFacts(options)

    def _saving_index(self, answer: T) -> T:
        """Saves what was read of the session logs for this answer, so that the next command need not read it again."""
        self._dsh.readers.store.save()
        return answer

    def run(self, action: AnyAction, plan: Plan, progress: Progress, *, is_fresh: bool = False) -> Result:
        """Carries out the action. A failure is returned as a result, not raised.

        Unless `is_fresh` is set, the plan is made again first, to see whether it has changed.
        """
        return carry_out(action, plan, progress, is_fresh=is_fresh)
