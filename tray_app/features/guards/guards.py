"""Keeps a guard on every host that has the companion, and decides what its events mean."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

from tray_app.dsh.companion import HostMemory
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.engine.jobs import Job, attempt
from tray_app.features.guards.archiving import archive_notice
from tray_app.features.guards.guard import Guard, HeldQuit
from tray_app.features.guards.tool_calls import ToolCalls
from tray_app.model.findings import Group, Topic, Weight
from tray_app.model.reports import Report
from tray_app.model.state import Listener, State
from tray_app.model.text import Message, msg, plural, verbatim

_DESKTOP_PATIENCE = 1.25  # seconds; the companion gives up a little later


def reason_for_holding(report: Report) -> Message:
    """Returns the words for the line in DSH's terminal."""
    if report.group(Group.MUST):
        return msg("DSH would not start again")
    parts = [plural("{n} thing needs you", "{n} things need you", report.count)] if report.count else []
    return verbatim((*parts, *report.activity)) if parts or report.activity else msg("not everything could be checked")


class Guards:
    def __init__(
        self, dsh: DshFacts, listener: Listener, check_now: Callable[[], State], confirmed_quit_pids: set[int]
    ) -> None:
        self._confirmed_quit_pids = confirmed_quit_pids
        self._dsh = dsh
        self._listener = listener
        self._check_now = check_now
        self._guards: dict[int, Guard] = {}
        self._tool_calls = ToolCalls(dsh)
        self._latest_report: Report | None = None
        self._known_reasons: dict[int, set[str]] = {}  # for each host, until the user agrees to quit it

    def update(self, state: State, hosts: Sequence[Host]) -> None:
        """Connects to new hosts, and tells each companion what to guard according to the latest state."""
        self._guards = {pid: guard for pid, guard in self._guards.items() if guard.is_open}
        self._latest_report = state.report
        self._known_reasons = {pid: keys for pid, keys in self._known_reasons.items() if pid in self._guards}
        answers = self._dsh.peek(DshFacts.host_memory) or {}
        for host in hosts:
            if host.pid not in self._guards and isinstance(answers.get(host.pid), HostMemory):
                self._guards[host.pid] = Guard(host, self._on_event)
        if self._guards and state.settings.record_work and state.report.topic(Topic.TURNS):
            # The recorder loads while the model thinks. Otherwise the first tool call might not be recorded.
            self._tool_calls.prepare()
        for pid, guard in self._guards.items():
            reasons = state.report.reasons_to_ask(pid)
            if pid not in self._confirmed_quit_pids:
                self._known_reasons[pid] = {reason.key for reason in reasons}
            wanted = {
                "SIGINT": state.settings.hold_ctrl_c,
                "record": state.settings.record_work,
                "archive": state.settings.guard_archive,
                "desktop-answer": state.settings.guard_desktop_quit,
            }
            guard.guard([name for name, is_on in wanted.items() if is_on])
            hold = guard.hold
            if hold and hold.only_for_faults and not (hold.is_over or hold.is_attended or reasons):
                hold.answer(proceed=True)  # The slow check has finished, and the quit would lose nothing.

    def release(self) -> None:
        """Tells every companion to stop guarding."""
        for guard in list(self._guards.values()):
            guard.guard([])

    def _on_event(self, guard: Guard, event: dict[str, Any]) -> None:
        if event["event"].startswith("tool-"):
            self._tool_calls.on_event(guard, event)
        elif event["event"] == "quit-held":
            Job("held-quit", functools.partial(self._quit_held, HeldQuit(guard, event)))
        elif event["event"] == "desktop-question":
            Job("desktop-quit", lambda: self._desktop_asked(guard, event))
        elif event["event"] == "archive-intent":
            Job("held-archive", lambda: self._archive_held(guard, event))

    def _quit_held(self, hold: HeldQuit) -> None:
        """Lets a held quit go on if a fresh check finds no reason against it. Otherwise it asks the user."""
        state = self._check_now()
        reasons = state.report.reasons_to_ask(hold.pid)
        if not reasons:
            hold.answer(proceed=True)
        elif not hold.is_over:
            hold.only_for_faults = all(reason.weight is Weight.FAULT for reason in reasons)
            text = msg("Closeout is holding this quit: {why}. Answer in its window, or press Ctrl+C again to quit now.")
            hold.explain(str(text.filled(why=reason_for_holding(state.report))))
            self._listener.ask_about_quit(hold)

    def _desktop_asked(self, guard: Guard, event: dict[str, Any]) -> None:
        """Has the desktop app ask the user if there is a reason that the user has not accepted yet.

        The app cannot wait long. If a fresh check does not finish in time, the latest report decides.
        """
        time_left = _DESKTOP_PATIENCE - (time.time() - event["at"] / 1000)
        if time_left < 0:  # The tray was suspended, and the companion has given up.
            return
        check = Job("desktop-check", self._check_now)
        report = check.result().report if check.wait(time_left) else self._latest_report
        reasons = {reason.key for reason in report.reasons_to_ask(guard.pid)} if report else set()
        if guard.pid in self._confirmed_quit_pids:
            reasons -= self._known_reasons.get(guard.pid, set())
        is_at_stake = bool(reasons)
        guard.send("answer", id=event["id"], proceed=not is_at_stake)
        if is_at_stake:
            self._listener.ask_about_quit(None)

    def _archive_held(self, guard: Guard, event: dict[str, Any]) -> None:
        """Lets a session be archived unless it has something open, in which case the user is notified."""
        notice = attempt(lambda: archive_notice(event["session"], self._dsh, is_done=False), None)
        guard.send("answer", id=event["id"], proceed=notice is None)
        if notice:
            self._listener.notify(notice)
