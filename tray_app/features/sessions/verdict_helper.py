"""Judges many sessions in a process of its own. In the tray it would stall the window, and stay in memory."""

import contextlib
import itertools
import json
import sys
from collections.abc import Iterable, Iterator

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import logs_by_id
from tray_app.features.sessions.listing import judge_each
from tray_app.model import text
from tray_app.model.problems import Unreadable
from tray_app.model.reports import Standing
from tray_app.model.views import VERDICT_HELPER, Judgement
from tray_app.system import programs

_FEW = 20  # are judged sooner than a process starts


def serve(dsh: DshFacts) -> None:
    """One line of JSON for each that comes in."""

    def known_ids() -> Iterator[str]:
        for name in map(json.loads, sys.stdin):
            if name in logs_by_id(dsh):
                yield name
            else:
                print("null", flush=True)

    for it in judge_each(known_ids(), dsh):
        print(json.dumps([it.standing, str(it.why), it.is_tidy]), flush=True)


def judge_apart(ids: Iterable[str], dsh: DshFacts) -> Iterator[Judgement]:
    """Whatever the helper does not answer is judged here."""
    waiting, unanswered = iter(ids), []
    if len(dsh.listing.logs) > _FEW:
        command = [*programs.own_program("closeout"), VERDICT_HELPER, *["--zh"] * text.is_chinese()]
        with contextlib.suppress(Unreadable, OSError, ValueError), programs.start_helper(command) as child:
            assert child.stdin and child.stdout
            for name in waiting:
                unanswered = [name]
                child.stdin.write(f"{json.dumps(name)}\n".encode())
                child.stdin.flush()
                if answer := json.loads(child.stdout.readline()):
                    yield Judgement(name, Standing(answer[0]), text.verbatim(answer[1]), answer[2])
            return
    yield from judge_each(itertools.chain(unanswered, waiting), dsh)
