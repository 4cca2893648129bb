"""Keeps a guard on every host that has the companion, and decides what its events mean."""

import contextlib
from collections.abc import Callable
from typing import Any

from tray_app.background import Task
from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import attempt
from tray_app.dsh.companion import HostMemory, card_of
from tray_app.problems import Problem
from tray_app.report import Group
from tray_app.text import plural, tr
from tray_app.watch.guard import Guard, HeldQuit
from tray_app.watch.notices import archive_notice
from tray_app.watch.state import Listener, State


class Guards:
    def __init__(self, facts: AppFacts, listener: Listener, check_now: Callable[[], State]) -> None:
        self._facts, self._listener, self._check_now = facts, listener, check_now
        self._guards: dict[int, Guard] = {}

    def update(self, state: State) -> None:
        self._guards = {pid: guard for pid, guard in self._guards.items() if guard.is_open}
        for host in state.hosts:
            answers = isinstance(attempt(lambda: self._facts.host_memory, {}).get(host.pid), HostMemory)
            with contextlib.suppress(OSError, Problem):
                if answers and host.pid not in self._guards and (card := card_of(host)):
                    self._guards[host.pid] = Guard(host.pid, card, self._on_event)
        settings = state.settings
        for pid, guard in self._guards.items():
            wanted = {
                "SIGINT": settings.hold_ctrl_c,
                "archive": settings.guard_archive,
                # The desktop app cannot wait for an answer, so this is decided beforehand.
                "desktop": settings.guard_desktop_quit and bool(state.report.reasons_to_ask(state.seen, pid)),
            }
            guard.guard([name for name, is_on in wanted.items() if is_on])

    def release(self) -> None:
        for guard in list(self._guards.values()):
            guard.guard([])

    def _on_event(self, guard: Guard, event: dict[str, Any]) -> None:
        if event["event"] == "quit-held":
            self._quit_held(HeldQuit(guard, event))
        elif event["event"] == "desktop-quit":
            self._listener.ask_about_quit(None)
        elif event["event"] == "archive-intent":
            Task(lambda: self._archive_held(guard, event), limit=60)

    def _quit_held(self, hold: HeldQuit) -> None:
        state = self._check_now()
        if not (reasons := state.report.reasons_to_ask(state.seen, hold.pid)):
            hold.answer(True)
            return
        if state.report.group(Group.MUST):
            why = tr("DSH would not start again")
        else:
            why = str(
                plural(
                    "{n} thing would be interrupted or left behind",
                    "{n} things would be interrupted or left behind",
                    len(reasons),
                )
            )
        hold.keep(
            tr(
                "Closeout is holding this quit: {why}. Answer in its window, or press Ctrl+C again to quit now.",
                why=why,
            )
        )
        self._listener.ask_about_quit(hold)

    def _archive_held(self, guard: Guard, event: dict[str, Any]) -> None:
        notice = attempt(lambda: archive_notice(event["session"], self._facts.readers, is_done=False), None)
        guard.send("answer", id=event["id"], proceed=notice is None)
        if notice:
            self._listener.notify(notice)
