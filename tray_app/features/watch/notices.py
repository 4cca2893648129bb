"""Decides when a notification is due: once, when something new needs the user."""

import time
from collections.abc import Iterator

from tray_app.dsh.companion import HostMemory
from tray_app.dsh.crashes import crashes
from tray_app.dsh.facts import DshFacts
from tray_app.engine.jobs import attempt
from tray_app.features import sessions, startup
from tray_app.features.app_report import Seen
from tray_app.model.findings import Finding, Group, Topic, Weight
from tray_app.model.reports import Report
from tray_app.model.state import Notice, State
from tray_app.model.text import Message, first_few, msg, plural

_LINES = 4
_WAS_UP = 20  # seconds; a DSH that ends sooner than this failed to start


def _left_behind(state: State, since: float) -> list[Message]:
    """Describes the leftovers and Agent Windows that appeared since the given time and need attention."""
    lines = []
    for finding in state.report.needing_attention():
        if finding.kind.topic in (Topic.LEFTOVERS, Topic.WINDOWS) and (finding.since or 0) >= since:
            lines.append(finding.text)
    return lines


def _next_start_outlook(report: Report) -> Message:
    if any(finding.kind is startup.STARTS for finding in report.findings):
        return msg("Nothing was found that would stop it from starting again.")
    return msg("Closeout cannot tell whether it will start again. Click for details.")


class Notices:
    """Compares each state with the one before to find what is new. It uses what the checks have just read."""

    def __init__(self, dsh: DshFacts, seen: Seen, confirmed_quit_pids: set[int]) -> None:
        self._dsh = dsh
        self._seen = seen
        self._confirmed_quit_pids = confirmed_quit_pids
        self._hosts: dict[int, float] = {}  # each with when it started
        self._turns: dict[str, int | None] = {}  # sessions seen running, with their host
        self._memory: dict[int, list[Finding]] = {}  # each host's work, from the last time that it could be asked
        self._archived: set[str] | None = None

    def due(self, state: State) -> Iterator[Notice]:
        """Yields at most one notice: about a host that has ended or appeared, or else about new findings."""
        hosts = self._dsh.peek(DshFacts.hosts)
        if hosts is None:
            return
        running = {host.pid: host.started_at for host in hosts}
        report = state.report
        needing_attention = report.needing_attention()
        gone = {pid: started_at for pid, started_at in self._hosts.items() if pid not in running}
        notice = self._after_quit(gone, state) if gone else None
        if notice:
            yield notice
        if running and not self._hosts and state.to_continue:
            title = plural("{n} session was interrupted", "{n} sessions were interrupted", len(state.to_continue))
            yield Notice(title, (msg("Click to continue."),), is_about_start=True)
        elif notice is None or not notice.lines:
            news = [finding.text for finding in needing_attention if self._is_news(finding, bool(running))]
            if news:
                yield Notice(state.headline, first_few(news, _LINES))
        signatures = [finding.signature for finding in needing_attention]
        # A fault may only hide a finding, which must not be announced again when it comes back.
        lapsed = () if report.faults else self._seen.announced - set(signatures)
        self._seen.note_announced(signatures, lapsed)
        self._confirmed_quit_pids.difference_update(gone)
        self._remember_work(report, running)

    def _is_news(self, finding: Finding, dsh_runs: bool) -> bool:
        """Returns whether to announce a finding. A turn that the user has just cut off themselves is not news."""
        is_own_doing = finding.kind.topic is Topic.CUT and finding.owner in self._turns
        may_be_in_use = dsh_runs and finding.kind.topic in (Topic.LEFTOVERS, Topic.ENDING)
        return finding.signature not in self._seen.announced and not (is_own_doing or may_be_in_use)

    def _remember_work(self, report: Report, running: dict[int, float]) -> None:
        """Notes what each host is doing, so that a notice can say what was lost when the host ends."""
        self._hosts = running
        work = [finding for finding in report.findings if finding.weight is Weight.WORK]
        self._turns = {session: pid for session, pid in self._turns.items() if pid in running}
        self._turns |= {finding.subject: finding.host for finding in work if finding.kind is sessions.TURN_RUNNING}
        self._memory = {pid: findings for pid, findings in self._memory.items() if pid in running}
        for pid, memory in (self._dsh.peek(DshFacts.host_memory) or {}).items():
            if isinstance(memory, HostMemory):
                self._memory[pid] = [
                    finding for finding in work if finding.host == pid and finding.kind is not sessions.TURN_RUNNING
                ]

    def _interrupted_work(self, pids: set[int]) -> list[Message]:
        """Describes the turns and other work that these hosts had when they ended."""
        lines = []
        reading = self._dsh.peek(DshFacts.sessions)
        if reading:
            for session in reading.sessions:
                if self._turns.get(session.id) in pids and session.summary.turn_open:
                    lines.append(msg("The turn of {session} was interrupted", session=session.name))
        for pid in pids:
            lines += [msg("When DSH ended: {what}", what=finding.text) for finding in self._memory.get(pid, ())]
        return lines

    def _after_quit(self, gone: dict[int, float], state: State) -> Notice | None:
        """Returns the notice about hosts that have ended, if one is needed. `gone` maps their PIDs to start times.

        It names only what these hosts can have left. A second DSH that ends because the port is taken has left nothing.
        """
        unexpected = gone.keys() - self._confirmed_quit_pids
        report = state.report
        lines = self._interrupted_work(unexpected) + _left_behind(state, since=min(gone.values()))
        known_crashes = attempt(lambda: crashes(self._dsh), [])
        crashed = []  # the start times of the hosts that crashed
        for pid in unexpected:
            if any(crash.pid == pid and crash.at > gone[pid] for crash in known_crashes):
                crashed.append(gone[pid])

        blockers = report.group(Group.MUST)
        if blockers and (lines or not state.hosts):
            if crashed:
                title = msg("DSH has crashed, and would not start again")
            else:
                title = msg("DSH has quit, and would not start again")
            return Notice(title, first_few([blockers[0].text, *lines], _LINES), is_about_quit=True)
        if not lines and not any(time.time() - started_at / 1000 > _WAS_UP for started_at in crashed):
            # Without lines, it is only shown if there is unsaved work to add.
            return Notice(msg("DSH has quit"), (), is_about_quit=True) if unexpected and not crashed else None
        title = msg("DSH has crashed") if crashed else msg("DSH has quit")
        return Notice(title, (*first_few(lines, _LINES), _next_start_outlook(report)), is_about_quit=True)

    def newly_archived(self) -> set[str]:
        """Returns the sessions that were archived since the last call. The first call returns none."""
        now = self._dsh.peek(DshFacts.archived)
        if now is None:
            return set()
        before = self._archived
        self._archived = now
        return set() if before is None else now - before
