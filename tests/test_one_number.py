"""The badge, the headline, the line in DSH's terminal and `closeout app` count the same things."""

import random
import re

import pytest

from tests.support.logs import Log
from tray_app.features.guards.guards import reason_for_holding
from tray_app.model import rendering
from tray_app.model.findings import Group, Weight
from tray_app.model.reports import Report
from tray_app.model.state import Badge, State
from tray_app.model.text import msg, verbatim
from tray_app.service import Service

KINDS = [kind for kind in Service().kinds() if kind.group is not Group.MUST and not kind.id.startswith("unsaved")]


def number_in(text):
    match = re.search(r"(\d+) things? needs? you", str(text))
    return int(match[1]) if match else 0


def random_report(chance):
    weighty = [kind for kind in KINDS if kind.weight is not Weight.QUIET]
    kinds = [*chance.choices(weighty, k=chance.randrange(9)), *chance.choices(KINDS, k=4)]
    findings = tuple(
        kind.found(number, text=verbatim(kind.id), owner=chance.choice([None, "a", "b", "c"]))
        for number, kind in enumerate(kinds)
    )
    seen = frozenset(finding.signature for finding in findings if chance.random() < 0.2)
    return Report(findings=findings, checked_at=0, about=msg("DSH"), seen=seen)


@pytest.mark.parametrize("seed", range(10))
def test_every_place_shows_the_number_of_rows_that_need_the_user(seed):
    chance = random.Random(seed)
    numbers = set()
    for _ in range(50):
        report = random_report(chance)
        state = State(report, hosts=chance.choice([(), (1,)]), has_crashed=chance.random() < 0.2)
        rows = sum(thing.is_counted for thing in state.things)
        numbers.add(rows)
        assert state.badge[1] == rows
        assert (state.badge[0] is Badge.NUMBER) is (rows > 0)
        assert number_in(state.headline) == rows
        assert number_in(reason_for_holding(report)) == rows
        assert number_in(rendering.as_text(report)) == rows
    assert len(numbers) > 2


def test_the_command_and_the_tray_agree_on_real_state_and_on_what_is_ignored(watch, closeout, home, bsk):
    Log(home, title="Failed").calls(50).end("error")
    Log(home, title="Finished").end()
    bsk.seed(bsk.journalled("abcd"), bsk.journalled("efgh"))
    tray = watch()
    tray.shows(Badge.NUMBER, 3)
    assert closeout("app")["needsYou"] == 3
    tray.service.dismiss(tray.state.report.needing_attention()[0], True)
    tray.shows(Badge.NUMBER, 2)
    assert closeout("app")["needsYou"] == 2
