"""Stops an Agent Window.

The daemon takes only an id, which another window may have reused, so everything is checked again first.
"""

import time
from collections.abc import Sequence
from typing import Any

from tray_app.dsh.facts import DshFacts
from tray_app.engine.steps import Batch, NoOp
from tray_app.features.agent_windows import daemon as bsk
from tray_app.features.agent_windows.attribution import WindowState
from tray_app.features.agent_windows.facts import open_windows, polled
from tray_app.features.agent_windows.windows import AgentWindow, remembering
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, clock, msg
from tray_app.system.channel import Absent
from tray_app.system.processes import GONE

BUSY_RETRIES = 3
RETRY_PAUSE = 1.0
OTHERS_STOP_WAIT = 10.0
_DAEMON_GONE = Result(Outcome.GONE, msg("BrowserSkill has quit; if the window is still open, close it yourself"))


class StopWindow(Action[Plan], frozen=True):
    dsh: DshFacts
    window: AgentWindow
    is_chosen: bool  # the user picks this one window, knowing that it may be in use

    @property
    def label(self) -> Message:
        return msg("Stop") if self.is_bulk else msg("Stop…")

    @property
    def key(self) -> str:
        return f"window {self.window.identity}"

    @property
    def target(self) -> Target:
        return Target(self.window.id, msg("Agent Window {id}", id=self.window.id))

    @property
    def is_bulk(self) -> bool:
        return not self.is_chosen

    def plan(self) -> Plan:
        attribution = self.window.attribution
        title = msg("Stop {name}", name=self.target.name)
        touches = Touches(resources=(f"window {self.window.id}",))
        if attribution.state.is_proven_orphan:
            return Plan(title=title, touches=touches, consent=Consent.NONE)
        warning = msg("DSH may still want to use it.")
        if attribution.state is WindowState.LIKELY_ORPHAN:
            warning = msg(
                "This is a guess from timing: {session} asked for a window at {called} and was interrupted, and "
                "this one opened at {opened}. It may belong to another program.",
                session=attribution.conversation,
                called=clock(attribution.called_at or 0, "%H:%M:%S"),
                opened=clock(self.window.identity.created_at_ms, "%H:%M:%S"),
            )
        tabs_warning = msg("Tabs that you opened in that window may close with it.")
        return Plan(
            title=title, touches=touches, lines=(warning, tabs_warning), consent=Consent.NAMED, verb=msg("&Stop")
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        return _stop(self.window, self.is_chosen, self.dsh)


def stop_windows(dsh: DshFacts, names: Sequence[str], orphans: bool) -> Batch:
    """Returns an action that stops the named windows and, with `orphans`, every proven orphan too."""
    windows = open_windows(dsh).open
    unknown = Result(Outcome.GONE, msg("no such Agent Window is open"))
    by_name = {window.id: StopWindow(dsh, window, is_chosen=True) for window in reversed(windows)}
    actions = [by_name.get(name) or NoOp.named(name, unknown) for name in names]
    for window in windows:
        if orphans and window.attribution.state.is_proven_orphan:
            actions.append(StopWindow(dsh, window, is_chosen=False))
    return Batch(tuple(actions), in_parallel=True)


def _is_listed(window: AgentWindow) -> bool:
    return window.identity in window.daemon.status().sessions


def _stop(seen: AgentWindow, confirmed: bool, dsh: DshFacts) -> Result:
    """Stops the window that the user saw, and tries again a few times while it is busy."""
    try:
        for retries in range(BUSY_RETRIES + 1):
            result = _try_to_stop(seen, confirmed, dsh.fresh())
            if result is not None:
                return result
            if retries < BUSY_RETRIES:
                time.sleep(RETRY_PAUSE)
    except Absent:
        return _DAEMON_GONE
    return Result(Outcome.FAILED, msg("it is still running a command; try again later"))


def _try_to_stop(seen: AgentWindow, confirmed: bool, dsh: DshFacts) -> Result | None:
    """Checks that the window may still be stopped, and stops it. Returns None if it is busy and worth a retry."""
    if polled(dsh).daemon is None:
        return _DAEMON_GONE
    if polled(dsh).daemon != seen.daemon:
        return Result(Outcome.REFUSED, msg("BrowserSkill has just been restarted, so nothing was sent"))
    current = next((window for window in open_windows(dsh).open if window.identity == seen.identity), None)
    # Reading the evidence may have taken a while, so the daemon's list is read once more just before the stop.
    if current is None or bsk.find_daemon() != seen.daemon or not _is_listed(current):
        return GONE
    state = current.attribution.state
    if not (state.is_proven_orphan or (confirmed and state.is_stoppable)):
        return Result(Outcome.REFUSED, msg("not stopped, because it is in use or may belong to another program"))
    try:
        return _result_of_stop(current, _request_stop(current))
    except bsk.Refusal as refusal:
        if not refusal.is_busy:
            return _result_of_stop(current, _explain_refusal(current, refusal))
    if state is WindowState.LIKELY_ORPHAN:
        with remembering(current.daemon) as memory:
            memory.busy.add(current.identity.created_at_ms)
        return Result(Outcome.REFUSED, msg("not stopped, because something is using it"))
    return None


def _request_stop(window: AgentWindow) -> Message:
    """Asks the daemon to stop the window. Returns the reason to show if the window is still open afterwards."""
    try:
        token = window.attribution.token
        if token:  # With a token, the daemon checks the window's identity itself.
            start = window.daemon.call(
                "session.request", bsk.StartRequest, bsk.STOP_TIMEOUT, request_id=token, action="cancel"
            )
            return msg("BrowserSkill could not close it: {why}", why=(start.cleanup_error or start.state)[:200])
        reply = window.daemon.call("session.stop", dict[str, Any], bsk.STOP_TIMEOUT, session_id=window.id)
    except bsk.Refusal:
        raise
    except Unreadable as error:  # The outcome is unknown, so it is not safe to send the request again.
        return error.cause
    if reply.get("return_failures"):
        return msg("one of your own tabs is still inside; move it out before closing the window")
    return msg("BrowserSkill still lists it")


def _explain_refusal(window: AgentWindow, refusal: bsk.Refusal) -> Message:
    """Returns the reason to show for a refused stop. After a timeout, it first waits for the window to close."""
    if refusal.code == "timeout":  # Another stop is under way or the browser is slow, so it may still close.
        deadline = time.monotonic() + OTHERS_STOP_WAIT
        while time.monotonic() < deadline and _is_listed(window):
            time.sleep(RETRY_PAUSE / 2)
    if refusal.code == "not_found":
        return msg("its browser cannot be reached; close the window by hand")
    return refusal.cause


def _result_of_stop(window: AgentWindow, failure_reason: Message) -> Result:
    """Judges a stop by whether the daemon still lists the window, whatever the daemon answered."""
    if _is_listed(window):
        return Result(Outcome.FAILED, failure_reason)
    return Result(Outcome.STOPPED, msg("session stopped"))
