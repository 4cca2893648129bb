"""Quitting a host by the route that is graceful for its kind."""

import contextlib
import sys
from collections.abc import Callable, Sequence

import psutil

from tray_app.dsh.companion import card_of
from tray_app.dsh.hosts import Host
from tray_app.dsh.launches import Kind
from tray_app.engine.runner import run_together, summed_up
from tray_app.model.actions import Action, AnyAction, Consent, Outcome, Plan, Progress, Result, Target
from tray_app.model.findings import bulk_actions
from tray_app.model.reports import Report, Verdict
from tray_app.model.text import Message, msg, plural
from tray_app.system import programs
from tray_app.system.processes import GONE, is_alive, is_same, kill_processes, survivors

GRACE = 7.0  # DSH gives its own teardown 5 s


def _process(host: Host) -> psutil.Process | None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(host.pid)
        if is_same(process.create_time() * 1000, host.started_at) and is_alive(process):
            return process
    return None


def _ask_to_quit(host: Host, process: psutil.Process) -> Message | None:
    """Returns what the user should do instead, where there is no safe route."""
    if host.launch.kind is Kind.DESKTOP and sys.platform == "darwin":
        programs.run(["/usr/bin/osascript", "-e", 'tell application "DeepSeek Harness" to quit'], timeout=60)
    elif host.launch.kind is not Kind.TERMINAL:  # its app would take the exit for a crash
        return msg("it belongs to a desktop app; quit it from that app's own menu or tray icon")
    elif sys.platform != "win32":
        process.terminate()
    else:  # where terminate() is a hard kill
        with contextlib.suppress(OSError):
            if (card := card_of(host)) and card.ask("quit") == "done":
                return None
        return msg("press Ctrl+C in its terminal; on Windows, Closeout can only quit it through the companion")
    return None


class _OnHost(Action[Plan], frozen=True):
    host: Host

    @property
    def key(self) -> str:
        return f"process {self.host.pid} {self.host.started_at}"

    @property
    def target(self) -> Target:
        return Target(self.host.pid, msg("{name} (PID {pid})", name="DSH", pid=self.host.pid))


class KillHost(_OnHost, frozen=True):
    def plan(self) -> Plan:
        why = msg("DSH (PID {pid}) has not quit. Its jobs may be left running.", pid=self.host.pid)
        return Plan(title=msg("Kill it?"), lines=(why,), consent=Consent.OVERRIDE, verb=msg("&Kill"))

    def run(self, plan: Plan, progress: Progress) -> Result:
        return kill_processes([process]) if (process := _process(self.host)) else GONE


class QuitHost(_OnHost, frozen=True):
    def plan(self) -> Plan:
        return Plan(title=msg("Quit DSH?"))

    def run(self, plan: Plan, progress: Progress) -> Result:
        try:
            if (process := _process(self.host)) is None:
                return GONE
            if advice := _ask_to_quit(self.host, process):
                return Result(Outcome.REFUSED, advice)
        except psutil.NoSuchProcess:
            return GONE
        except psutil.AccessDenied:
            return Result(Outcome.REFUSED, msg("access was denied"))
        if survivors([process], GRACE):
            kill = KillHost(self.host) if self.host.launch.kind is Kind.TERMINAL else None
            return Result(Outcome.FAILED, msg("still running after {seconds} s", seconds=round(GRACE)), follow_up=kill)
        return Result(Outcome.STOPPED, msg("has quit"))


class QuitPlan(Plan, frozen=True, kw_only=True):
    hosts: tuple[Host, ...]
    stops: tuple[AnyAction, ...]


class QuitDsh(Action[QuitPlan], frozen=True):
    """`look` gives a fresh report with its hosts. With `shown`, the user has said yes to that earlier report."""

    look: Callable[[], tuple[Report, Sequence[Host]]]
    shown: Report | None = None
    also_stop: bool = False
    quit_knowingly: set[int] = set()  # for these hosts, no notice need say what the quit cut off
    may_ask: bool = True

    def plan(self) -> QuitPlan:
        report, hosts = self.look()
        stops, known = bulk_actions(report.findings), {finding.key for finding in (self.shown or report).findings}
        lines = [reason.text for reason in report.reasons_to_ask(set()) if reason.key not in known]
        consent = Consent.ASK if hosts and (lines or not self.shown) else Consent.NONE
        if hosts and report.verdict is Verdict.NO_EXIT:
            consent = Consent.OVERRIDE
            lines.append(msg("DSH would not start again, and its agent could still mend that now."))
        option = plural("Stop {n} orphan or leftover too?", "Stop {n} orphans and leftovers too?", len(stops))
        return QuitPlan(
            title=msg("Quit DSH?"),
            lines=tuple(lines),
            consent=consent if self.may_ask else Consent.NONE,
            verb=msg("&Quit DSH"),
            option=option if stops and not self.shown else None,
            has_option=self.also_stop,
            hosts=tuple(hosts),
            stops=tuple(
                stop
                for stop in stops
                if not self.shown or stop.key in {s.key for s in bulk_actions(self.shown.findings)}
            ),
        )

    def run(self, plan: QuitPlan, progress: Progress) -> Result:
        self.quit_knowingly.update(host.pid for host in plan.hosts)
        results = run_together([*(plan.stops if plan.has_option else ()), *map(QuitHost, plan.hosts)], progress)
        self.quit_knowingly.difference_update(r.target.id for r in results if r.target and not r.outcome.succeeded)
        return summed_up(results)
