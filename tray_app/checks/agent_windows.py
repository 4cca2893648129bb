"""Agent Windows that DSH left open."""

from collections.abc import Iterator

from tray_app.browser.attribution import State
from tray_app.browser.windows import Window
from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import not_checked
from tray_app.report import Action, Finding, Group, Step, Weight
from tray_app.text import Ago, Message, msg


def _whose(window: Window) -> Message:
    owner = window.attribution.conversation or msg("a session")
    return {
        State.STARTING: msg("still opening"),
        State.ORPHAN: msg("DSH gave it up"),
        State.OWNER_GONE: msg("the DSH that opened it has gone"),
        State.IN_USE: msg("in use by {session}", session=owner),
        State.IDLE: msg("idle, kept by {session}", session=owner),
        State.LIKELY_ORPHAN: msg("probably left by {session}", session=owner),
        State.UNKNOWN: msg("not known to be DSH's"),
    }[window.attribution.state]


def describe(window: Window) -> Finding:
    state, opened = window.attribution.state, window.identity.created_at_ms
    text = msg("Agent Window {id}: {whose} · opened {when}", id=window.id, whose=_whose(window), when=Ago(opened))
    step = None
    if state.is_stoppable:
        action = Action.STOP if state.is_proven_orphan else Action.CONFIRM_STOP
        step = Step(("closeout", "windows", "stop", window.id), action, window)
    elif state is State.UNKNOWN and window.id.isalnum():
        step = Step(("bsk", "session", "stop", window.id), target=window)
    if state.is_proven_orphan or state is State.LIKELY_ORPHAN:
        return Finding(f"window-{state}", Group.GLANCE, text, step, Weight.NEEDS_YOU, f"{window.id}@{opened}")
    group = Group.SKIPPED if state is State.UNKNOWN else Group.FINE
    return Finding(f"window-{state}", group, text, step, subject=f"{window.id}@{opened}")


def check(facts: AppFacts) -> Iterator[Finding]:
    windows = facts.windows
    yield from map(describe, windows.open)
    for problem in windows.problems:
        yield not_checked("journal", msg("BrowserSkill's start journal"), problem, str(problem.values))
    if not windows.open:
        yield Finding("no-windows", Group.FINE, msg("No Agent Window is open"))


def as_json(facts: AppFacts) -> list[dict[str, object]]:
    return [
        {"id": window.id, "state": window.attribution.state, "stoppable": window.attribution.state.is_stoppable}
        for window in facts.windows.open
    ]
