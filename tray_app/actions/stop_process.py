"""Stopping a leftover: terminate, wait, kill. psutil refuses to signal a pid that has been reused."""

import contextlib
import sys
import time
from collections.abc import Callable, Sequence

import psutil

from tray_app.actions.stopping import Ending, Outcome, Stop
from tray_app.checks import leftovers
from tray_app.checks.app_facts import AppFacts
from tray_app.dsh.leftovers import Leftover
from tray_app.dsh.process_table import is_alive, is_same
from tray_app.text import msg

GRACE = 2.0


def leftover_stop(leftover: Leftover, confirmed: bool, fresh_facts: Callable[[], AppFacts]) -> Stop:
    def carry_out() -> Ending:
        facts = fresh_facts()
        record = facts.processes.get(leftover.pid)
        if record is None or not is_same(record.started_at, leftover.started_at):
            return Outcome.GONE, msg("already gone")
        now = next((found for found in facts.leftovers if leftover.pid in found.members), None)
        if now is None or (now.is_users_own and not confirmed):
            return Outcome.REFUSED, msg("not stopped, because it is no longer a leftover or may be yours")
        return end_processes([facts.processes[pid].process for pid in now.members])

    return Stop((leftover.pid, leftover.started_at), leftover.pid, leftovers.label(leftover), carry_out)


def survivors(processes: Sequence[psutil.Process], timeout: float) -> list[psutil.Process]:
    deadline = time.monotonic() + timeout
    while (alive := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.03)
    return alive


def _signal(processes: Sequence[psutil.Process], send: Callable[[psutil.Process], None]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            send(process)


def kill_processes(processes: Sequence[psutil.Process]) -> Ending:
    _signal(processes, psutil.Process.kill)
    if survivors(processes, GRACE):
        return Outcome.FAILED, msg("it could not be stopped")
    return Outcome.KILLED, msg("it did not end when asked, so it was killed")


def end_processes(processes: Sequence[psutil.Process]) -> Ending:
    if not survivors(processes, 0):
        return Outcome.GONE, msg("already gone")
    _signal(processes, psutil.Process.terminate)
    if stubborn := survivors(processes, GRACE):
        return kill_processes(stubborn)
    # Windows has no way of asking: terminate() is a kill there.
    return Outcome.KILLED if sys.platform == "win32" else Outcome.STOPPED, msg("stopped")
