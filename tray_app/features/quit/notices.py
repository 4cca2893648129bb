"""Decides when a notification is due: once, when something new needs the user."""

import time
from collections.abc import Iterator

from tray_app.dsh.companion import HostMemory
from tray_app.dsh.crashes import crashes
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.home import default_home
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.jobs import attempt
from tray_app.features import sessions, startup
from tray_app.features.quit.seen import Seen
from tray_app.model.findings import Finding, Group, Topic, Weight
from tray_app.model.options import SessionOptions
from tray_app.model.reports import Report
from tray_app.model.state import Notice, State
from tray_app.model.text import first_few, msg

_LINES = 4
_WAS_UP = 20  # seconds, before which an ending is a start that failed


class Notices:
    """Goes by what the checks have just read."""

    def __init__(self, dsh: DshFacts, seen: Seen, quit_knowingly: set[int]) -> None:
        self._dsh = dsh
        self._seen = seen
        self._quit_knowingly = quit_knowingly
        self._hosts: dict[int, float] = {}  # each with when it started
        self._turns: dict[str, int | None] = {}  # sessions seen running, with their host
        self._memory: dict[int, list[Finding]] = {}  # each host's work, from the last time that it could be asked
        self._archived: set[str] | None = None

    def due(self, state: State) -> Iterator[Notice]:
        hosts = self._dsh.peek(DshFacts.hosts)
        if hosts is None:
            return
        running = {host.pid: host.started_at for host in hosts}
        report = state.report
        needing = report.needing_attention(state.seen)
        gone = {pid: started_at for pid, started_at in self._hosts.items() if pid not in running}
        if gone and (notice := self._after_quit(gone, state)):
            yield notice
        elif new := [finding.text for finding in needing if self._is_news(finding)]:
            yield Notice(state.headline if report.group(Group.MUST) else Group.GLANCE.heading, first_few(new, _LINES))
        signatures = [finding.signature for finding in needing]
        # A fault may only hide a finding, which must not be announced again when it comes back.
        self._seen.note_announced(signatures, () if report.faults else self._seen.announced - set(signatures))
        self._quit_knowingly.difference_update(gone)
        self._remember_work(report, running)

    def _is_news(self, finding: Finding) -> bool:
        """Nobody needs to be told of a turn that they have just cut off themselves."""
        is_own_doing = finding.kind.topic is Topic.CUT and finding.owner in self._turns
        return finding.signature not in self._seen.announced and not is_own_doing

    def _remember_work(self, report: Report, running: dict[int, float]) -> None:
        self._hosts = running
        work = [finding for finding in report.findings if finding.weight is Weight.WORK]
        self._turns = {session: pid for session, pid in self._turns.items() if pid in running}
        self._turns |= {finding.subject: finding.host for finding in work if finding.kind is sessions.TURN_RUNNING}
        self._memory = {pid: findings for pid, findings in self._memory.items() if pid in running}
        for pid, memory in (self._dsh.peek(DshFacts.host_memory) or {}).items():
            if isinstance(memory, HostMemory):
                self._memory[pid] = [f for f in work if f.host == pid and f.kind is not sessions.TURN_RUNNING]

    def _after_quit(self, gone: dict[int, float], state: State) -> Notice | None:
        """Only what these hosts can have left: a second DSH that dies of the taken port has left nothing."""
        unasked = gone.keys() - self._quit_knowingly
        report = state.report
        reading = self._dsh.peek(DshFacts.sessions)
        cut = [
            s for s in (reading.sessions if reading else ()) if self._turns.get(s.id) in unasked and s.summary.turn_open
        ]
        lines = [msg("The turn of {session} was cut off", session=session.name) for session in cut]
        lines += [msg("At the quit: {what}", what=found.text) for pid in unasked for found in self._memory.get(pid, ())]
        left = (
            found
            for found in report.needing_attention(state.seen)
            if found.kind.topic in (Topic.LEFTOVERS, Topic.WINDOWS)
        )
        lines += [found.text for found in left if (found.since or 0) >= min(gone.values())]
        noted = attempt(lambda: crashes(self._dsh), [])
        crashed = [gone[pid] for pid in unasked if any(it.pid == pid and it.at > gone[pid] for it in noted)]
        must = report.group(Group.MUST)
        if must and (lines or not state.hosts):
            title = (
                msg("DSH has crashed, and would not start again")
                if crashed
                else msg("DSH has quit, and would not start again")
            )
            return Notice(title, first_few([must[0].text, *lines], _LINES))
        if not lines and not any(time.time() - started_at / 1000 > _WAS_UP for started_at in crashed):
            return None
        outlook = msg("Its next start could not be vouched for.")
        if any(finding.kind is startup.STARTS for finding in report.findings):
            outlook = msg("Nothing was found that would stop it from starting again.")
        return Notice(msg("DSH has crashed") if crashed else msg("DSH has quit"), (*first_few(lines, _LINES), outlook))

    def newly_archived(self) -> set[str]:
        now = self._dsh.peek(DshFacts.archived)
        if now is None:
            return set()
        before = self._archived
        self._archived = now
        return set() if before is None else now - before


def archive_notice(session_id: str, dsh: DshFacts, is_done: bool) -> Notice | None:
    """Runs the session check, so it takes a while."""
    facts = SessionFacts(SessionOptions(default_home(), session_id, cwd_from_session=True), dsh.fresh())
    session = facts.readable_session
    if session is None:
        return None
    report = sessions.check_session(facts)
    waiting = report.group(Group.MUST) + report.topic(Topic.TRIALS)
    if not waiting:
        return None
    title = (
        msg("{session} was archived with something still open")
        if is_done
        else msg("{session} still has something open")
    )
    return Notice(
        title.filled(session=session.name), first_few([finding.text for finding in waiting], _LINES), session_id
    )
