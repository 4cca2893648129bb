"""Judges many sessions in a helper process.

Doing that in the tray would stall the window, and the memory would stay in use afterwards.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import logs_by_id
from tray_app.engine.helper import Helper, HelperFailed
from tray_app.features.sessions.listing import judge, judge_each
from tray_app.model.views import Judgement

_FEW = 20  # Judging this many sessions takes less time than starting a process.


@functools.cache
def _helpers_facts() -> DshFacts:
    """Returns the facts that all calls to one helper share, so that it reads each repository only once."""
    return DshFacts()


def _judge_in_helper(session_id: str) -> Judgement | None:
    dsh = _helpers_facts()
    log = logs_by_id(dsh).get(session_id)
    return judge(log, dsh) if log else None


def judge_in_helper(ids: Iterable[str], dsh: DshFacts) -> Iterator[Judgement]:
    """Judges the sessions in a helper process if there are many. If the helper fails, the rest are judged here."""
    waiting = iter(ids)
    unanswered = []
    if len(dsh.listing.logs) > _FEW:
        with contextlib.suppress(HelperFailed), Helper() as helper:
            for session_id in waiting:
                unanswered = [session_id]
                judgement = helper.call(_judge_in_helper, session_id)
                if judgement:
                    yield judgement
            return
    yield from judge_each(itertools.chain(unanswered, waiting), dsh)
