"""Reports each open Agent Window as a finding."""

from collections.abc import Iterator

from tray_app.dsh.facts import DshFacts
from tray_app.engine.checks import Check
from tray_app.engine.jobs import attempt
from tray_app.features.agent_windows.attribution import WindowState
from tray_app.features.agent_windows.daemon import bsk_home
from tray_app.features.agent_windows.facts import open_windows
from tray_app.features.agent_windows.stop import StopWindow
from tray_app.features.agent_windows.windows import AgentWindow
from tray_app.model.details import WindowDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, Weight, unchecked
from tray_app.model.text import Ago, Message, msg


def _kind(state: WindowState, group: Group, text: Message) -> Kind:
    weight = Weight.NEEDS_YOU if group is Group.GLANCE else Weight.QUIET
    return Kind(f"window-{state}", group, text, weight, Topic.WINDOWS)


ORPHAN = _kind(WindowState.ORPHAN, Group.GLANCE, msg("DSH no longer uses it"))
OWNER_GONE = _kind(WindowState.OWNER_GONE, Group.GLANCE, msg("the DSH that opened it has quit"))
LIKELY_ORPHAN = _kind(WindowState.LIKELY_ORPHAN, Group.GLANCE, msg("probably left by {session}"))
STARTING = _kind(WindowState.STARTING, Group.FINE, msg("still opening"))
IN_USE = _kind(WindowState.IN_USE, Group.FINE, msg("in use by {session}"))
IDLE = _kind(WindowState.IDLE, Group.FINE, msg("idle, kept by {session}"))
UNKNOWN = _kind(WindowState.UNKNOWN, Group.SKIPPED, msg("it may belong to another program"))
NO_WINDOWS = Kind("no-windows", Group.FINE, msg("No Agent Window is open"))
JOURNAL_UNCHECKED = unchecked("journal", msg("BrowserSkill's start journal"))

_BY_ID = {kind.id: kind for kind in (ORPHAN, OWNER_GONE, LIKELY_ORPHAN, STARTING, IN_USE, IDLE, UNKNOWN)}


def describe(window: AgentWindow, dsh: DshFacts) -> Finding:
    """Returns the finding for one window, with the step that stops it if there is one."""
    state = window.attribution.state
    opened = window.identity.created_at_ms
    kind = _BY_ID[f"window-{state}"]
    step = None
    if state.is_stoppable:
        stop = StopWindow(dsh, window, is_chosen=not state.is_proven_orphan)
        step = NextStep(("closeout", "windows", "stop", window.id), stop)
    elif state is WindowState.UNKNOWN and window.id.isalnum():
        step = NextStep(("bsk", "session", "stop", window.id))
    whose = kind.text.filled(session=window.attribution.conversation or msg("a session"))
    text = msg("Agent Window {id}: {whose} · opened {when}", id=window.id, whose=whose, when=Ago(opened))
    return kind.found(
        f"{window.id}@{opened}",
        step,
        text=text,
        label=msg("Agent Window {id}", id=window.id),
        note=msg("{whose} · opened {when}", whose=whose, when=Ago(opened)),
        since=opened,
    )


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    windows = open_windows(dsh)
    yield from (describe(window, dsh) for window in windows.open)
    yield from JOURNAL_UNCHECKED.each(windows.problems)
    if not windows.open:
        yield NO_WINDOWS.found()


def _explain(_: DshFacts) -> Message:
    return msg(
        "Agent Windows: the daemon named in {dir} ($BSK_HOME), its journal, and the session logs.", dir=bsk_home()
    )


CHECK = Check(unchecked("windows", msg("Agent Windows")), _rule, _explain)


def details(dsh: DshFacts) -> list[WindowDetails]:
    windows = attempt(lambda: open_windows(dsh).open, [])
    return [
        WindowDetails(window.id, window.attribution.state, window.attribution.state.is_stoppable) for window in windows
    ]
