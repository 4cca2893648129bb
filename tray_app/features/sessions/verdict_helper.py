"""Judges many sessions in a helper process. In the tray that would stall the window, and stay in memory."""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import logs_by_id
from tray_app.engine.helper import Helper, HelperFailed
from tray_app.features.sessions.listing import judge, judge_each
from tray_app.model.views import Judgement

_FEW = 20  # This many sessions are judged sooner than a process starts.


@functools.cache
def _helpers_facts() -> DshFacts:
    """All calls to one helper share these, so that it reads each repository once."""
    return DshFacts()


def _judge_in_helper(session_id: str) -> Judgement | None:
    dsh = _helpers_facts()
    log = logs_by_id(dsh).get(session_id)
    return judge(log, dsh) if log else None


def judge_apart(ids: Iterable[str], dsh: DshFacts) -> Iterator[Judgement]:
    """Whatever the helper does not answer is judged here."""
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
