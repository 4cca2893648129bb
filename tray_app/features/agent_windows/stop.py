"""Stopping an Agent Window. The daemon takes a bare, reusable id, so everything is checked again first."""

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
_DAEMON_GONE = Result(
    Outcome.GONE, msg("BrowserSkill's daemon has gone; if the window is still open, close it by hand")
)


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
        whose = self.window.attribution
        title = msg("Stop {name}", name=self.target.name)
        touches = Touches(resources=(f"window {self.window.id}",))
        if whose.state.is_proven_orphan:
            return Plan(title=title, touches=touches, consent=Consent.NONE)
        doubt = msg("DSH may still want to use it.")
        if whose.state is WindowState.LIKELY_ORPHAN:
            doubt = msg(
                "This is a guess from timing: {session} asked for a window at {called} and was interrupted, and "
                "this one opened at {opened}. It may belong to another program.",
                session=whose.conversation,
                called=clock(whose.called_at or 0, "%H:%M:%S"),
                opened=clock(self.window.identity.created_at_ms, "%H:%M:%S"),
            )
        tabs = msg("Tabs that you opened in that window may close with it.")
        return Plan(title=title, touches=touches, lines=(doubt, tabs), consent=Consent.NAMED, verb=msg("&Stop"))

    def run(self, plan: Plan, progress: Progress) -> Result:
        return _stop(self.window, self.is_chosen, self.dsh)


def stop_windows(dsh: DshFacts, names: Sequence[str], orphans: bool) -> Batch:
    windows = open_windows(dsh).open
    unknown = Result(Outcome.GONE, msg("no such Agent Window is open"))
    by_name = {window.id: StopWindow(dsh, window, True) for window in reversed(windows)}
    named = (by_name.get(name) or NoOp.named(name, unknown) for name in names)
    bulk = (StopWindow(dsh, it, False) for it in windows if orphans and it.attribution.state.is_proven_orphan)
    return Batch((*named, *bulk), in_parallel=True)


def _listed(window: AgentWindow) -> bool:
    return window.identity in window.daemon.status().sessions


def _stop(seen: AgentWindow, confirmed: bool, dsh: DshFacts) -> Result:
    try:
        for tries in range(BUSY_RETRIES + 1):
            facts = dsh.fresh()
            if polled(facts).daemon is None:
                return _DAEMON_GONE
            if polled(facts).daemon != seen.daemon:
                return Result(Outcome.REFUSED, msg("BrowserSkill was restarted meanwhile, so nothing was sent"))
            now = next((window for window in open_windows(facts).open if window.identity == seen.identity), None)
            # Reading the evidence may have taken a while, so the very last step is a listing.
            if now is None or bsk.find_daemon() != seen.daemon or not _listed(now):
                return GONE
            state = now.attribution.state
            if not (state.is_proven_orphan or (confirmed and state.is_stoppable)):
                return Result(Outcome.REFUSED, msg("not stopped, because it is in use or not known to be an orphan"))
            try:
                return _judge(now, _send(now))
            except bsk.Refusal as refusal:
                if not refusal.is_busy:
                    return _judge(now, _explain(now, refusal))
            if state is WindowState.LIKELY_ORPHAN:
                with remembering(now.daemon) as memory:
                    memory.busy.add(now.identity.created_at_ms)
                return Result(Outcome.REFUSED, msg("not stopped, because something is using it"))
            time.sleep(RETRY_PAUSE if tries < BUSY_RETRIES else 0)
    except Absent:
        return _DAEMON_GONE
    return Result(Outcome.FAILED, msg("it is still running a command; try again later"))


def _send(window: AgentWindow) -> Message:
    """Returns what to say if the window turns out to be still there."""
    try:
        token = window.attribution.token
        if token:  # the daemon then checks the identity itself
            start = window.daemon.call(
                "session.request", bsk.Start, bsk.STOP_TIMEOUT, request_id=token, action="cancel"
            )
            return msg("BrowserSkill could not close it: {why}", why=(start.cleanup_error or start.state)[:200])
        reply = window.daemon.call("session.stop", dict[str, Any], bsk.STOP_TIMEOUT, session_id=window.id)
    except bsk.Refusal:
        raise
    except Unreadable as error:  # the outcome is unknown, and the request is never sent again blindly
        return error.cause
    if reply.get("return_failures"):
        return msg("one of your own tabs is still inside; move it out before closing the window")
    return msg("BrowserSkill still lists it")


def _explain(window: AgentWindow, refusal: bsk.Refusal) -> Message:
    if refusal.code == "timeout":  # another stop is under way, or the browser is slow: it may still close
        deadline = time.monotonic() + OTHERS_STOP_WAIT
        while time.monotonic() < deadline and _listed(window):
            time.sleep(RETRY_PAUSE / 2)
    if refusal.code == "not_found":
        return msg("its browser cannot be reached; close the window by hand")
    return refusal.cause


def _judge(window: AgentWindow, why_not: Message) -> Result:
    return Result(Outcome.FAILED, why_not) if _listed(window) else Result(Outcome.STOPPED, msg("session stopped"))
