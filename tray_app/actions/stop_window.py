"""Stopping an Agent Window. The daemon takes a bare, reusable id, so everything is checked again first."""

import time
from collections.abc import Callable
from typing import Any

from tray_app.actions.stopping import Ending, Outcome, Stop
from tray_app.browser import daemon as bsk
from tray_app.browser.attribution import State
from tray_app.browser.windows import Window, remembering
from tray_app.checks.app_facts import AppFacts
from tray_app.problems import Unreadable
from tray_app.system.channel import Absent
from tray_app.text import Message, msg

BUSY_RETRIES = 3
RETRY_PAUSE = 1.0
OTHERS_STOP_WAIT = 10.0
_DAEMON_GONE = Outcome.GONE, msg("BrowserSkill's daemon has gone; if the window is still open, close it by hand")


def window_stop(window: Window, confirmed: bool, fresh_facts: Callable[[], AppFacts]) -> Stop:
    """`confirmed` means that the user chose this one window, knowing that it may be in use."""
    label = msg("Agent Window {id}", id=window.id)
    return Stop(window.identity, window.id, label, lambda: _stop(window, confirmed, fresh_facts))


def _listed(window: Window) -> bool:
    return window.identity in window.daemon.status().sessions


def _stop(seen: Window, confirmed: bool, fresh_facts: Callable[[], AppFacts]) -> Ending:
    try:
        for attempt in range(BUSY_RETRIES + 1):
            facts = fresh_facts()
            if facts.daemon.daemon is None:
                return _DAEMON_GONE
            if facts.daemon.daemon != seen.daemon:
                return Outcome.REFUSED, msg("BrowserSkill was restarted meanwhile, so nothing was sent")
            now = next((window for window in facts.windows.open if window.identity == seen.identity), None)
            # Reading the evidence may have taken a while, so the very last step is a listing.
            if now is None or bsk.find_daemon() != seen.daemon or not _listed(now):
                return Outcome.GONE, msg("already gone")
            state = now.attribution.state
            if not (state.is_proven_orphan or (confirmed and state.is_stoppable)):
                return Outcome.REFUSED, msg("not stopped, because it is in use or not known to be an orphan")
            try:
                return _judge(now, _send(now))
            except bsk.Refusal as refusal:
                if not refusal.is_busy:
                    return _judge(now, _explain(now, refusal))
            if state is State.LIKELY_ORPHAN:
                with remembering(now.daemon) as memory:
                    memory.busy.add(now.identity.created_at_ms)
                return Outcome.REFUSED, msg("not stopped, because something is using it")
            time.sleep(RETRY_PAUSE if attempt < BUSY_RETRIES else 0)
    except Absent:
        return _DAEMON_GONE
    return Outcome.FAILED, msg("it is still running a command; try again later")


def _send(window: Window) -> Message:
    """Returns what to say if the window turns out to be still there."""
    try:
        if token := window.attribution.token:  # the daemon then checks the identity itself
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


def _explain(window: Window, refusal: bsk.Refusal) -> Message:
    if refusal.code == "timeout":  # another stop is under way, or the browser is slow: it may still close
        deadline = time.monotonic() + OTHERS_STOP_WAIT
        while time.monotonic() < deadline and _listed(window):
            time.sleep(RETRY_PAUSE / 2)
    if refusal.code == "not_found":
        return msg("its browser cannot be reached; close the window by hand")
    return refusal.cause


def _judge(window: Window, why_not: Message) -> Ending:
    return (Outcome.FAILED, why_not) if _listed(window) else (Outcome.STOPPED, msg("session stopped"))
