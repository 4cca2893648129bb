"""One test for each row of the table of Agent Windows in docs/leftovers.md."""

import pytest

from tray_app.dsh.summary import BrowserStart
from tray_app.features.agent_windows.attribution import (
    Conversation,
    Evidence,
    JournalProof,
    Memory,
    StartCall,
    attribute,
)
from tray_app.features.agent_windows.daemon import Identity
from tray_app.model.text import verbatim

T = 1_000_000
WINDOW = Identity("abcd", "b", T + 500, 7)
NEIGHBOUR = Identity("wxyz", "b", T + 900, 8)


def talk(turn_open=False):
    return Conversation(verbatim("chat"), turn_open)


def journal(state="active", given_up=False, gone=False, conversation=talk()):  # noqa: B008
    return Evidence(T, journal={WINDOW: JournalProof("token", state, given_up, gone, conversation)})


def logged(
    window_id=None, answered=True, ended=T + 1000, runs=True, keeps=False, now=T + 10**6, complete=True, turn_open=False
):
    call = StartCall("call", BrowserStart(T, answered, ended, window_id), talk(turn_open), runs, keeps)
    return Evidence(now, calls=[call], is_complete=complete)


@pytest.mark.parametrize(
    ("evidence", "state"),
    [
        (journal(given_up=True), "orphan"),
        (journal("cleanup_failed"), "orphan"),
        (journal(gone=True), "owner-gone"),
        (journal("ready"), "starting"),
        (journal(conversation=talk(True)), "in-use"),
        (journal(), "idle"),
        (journal(conversation=None), "unknown"),
        (logged("abcd", runs=False), "owner-gone"),
        (logged("abcd", turn_open=True), "in-use"),
        (logged("abcd"), "idle"),
        (logged("abcd", ended=T - 2000), "unknown"),
        (logged("wxyz"), "unknown"),
        (logged(answered=False, ended=None, now=T + 5000), "starting"),
        (logged(answered=False, ended=None, now=T + 5000, runs=False), "likely-orphan"),
        (logged(), "likely-orphan"),
        (logged(keeps=True), "unknown"),
        (logged(complete=False), "unknown"),
        (Evidence(T), "unknown"),
    ],
)
def test_the_first_row_that_fits_decides(evidence, state):
    assert attribute([WINDOW], evidence, Memory())[WINDOW].state == state


def test_a_window_that_is_still_being_made_is_starting_whatever_else_is_known():
    unmade = Identity("abcd", "b", T + 500)
    assert attribute([unmade], logged("abcd", runs=False), Memory())[unmade].state == "starting"


def test_an_interrupted_call_explains_nothing_after_45_seconds():
    late = Identity("abcd", "b", T + 46_000, 7)
    assert attribute([late], logged(ended=None), Memory())[late].state == "unknown"


@pytest.mark.parametrize("first_look", [[WINDOW], [WINDOW, NEIGHBOUR]])
def test_a_neighbour_is_not_promoted_when_the_first_window_closes(first_look):
    attribute(first_look, logged(), memory := Memory())
    assert attribute([NEIGHBOUR], logged(), memory)[NEIGHBOUR].state == "unknown"
