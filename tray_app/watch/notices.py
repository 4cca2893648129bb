"""Decides when a notification is due: once, when something new needs the user."""

from collections.abc import Iterator

from tray_app.checks.app_facts import AppFacts
from tray_app.checks.dsh_facts import Readers
from tray_app.checks.sources import attempt
from tray_app.dsh.companion import HostMemory
from tray_app.dsh.home import default_home
from tray_app.report import Action, Finding, Group, Report, Weight
from tray_app.text import Message, msg
from tray_app.watch.marks import Marks
from tray_app.watch.state import Notice, State

_LINES = 4


def _shortened(lines: list[Message]) -> tuple[Message, ...]:
    more = [msg("… and {count} more", count=len(lines) - _LINES)] if len(lines) > _LINES else []
    return (*lines[:_LINES], *more)


class Notices:
    def __init__(self, marks: Marks) -> None:
        self._marks = marks
        self._hosts: set[int] = set()
        self._turns: dict[str, int | None] = {}  # sessions seen running, with their host
        self._memory: dict[int, list[Finding]] = {}  # each host's work, from the last time that it could be asked
        self._archived: set[str] | None = None
        self.quit_knowingly: set[int] = set()

    def due(self, state: State, facts: AppFacts) -> Iterator[Notice]:
        if (running := attempt(lambda: {host.pid for host in facts.hosts}, None)) is None:
            return
        needing = state.report.needing_attention(state.seen)
        if gone := self._hosts - running:
            if notice := self._after_quit(gone, state, facts):
                yield notice
        elif new := [finding for finding in needing if finding.mark not in self._marks["announced"]]:
            title = state.report.verdict_text if state.report.group(Group.MUST) else Group.GLANCE.heading
            yield Notice(title, _shortened([finding.text for finding in new]))
        # A fault may only hide a finding, which must not be announced again when it comes back.
        lapsed = () if state.report.faults else self._marks["announced"] - {finding.mark for finding in needing}
        self._marks.change("announced", add=[finding.mark for finding in needing], remove=lapsed)
        self._remember_work(state.report, facts, running)

    def _remember_work(self, report: Report, facts: AppFacts, running: set[int]) -> None:
        self._hosts = running
        self.quit_knowingly &= running
        work = [finding for finding in report.findings if finding.weight is Weight.WORK]
        self._turns = {session: pid for session, pid in self._turns.items() if pid in running}
        self._turns |= {finding.subject: finding.host for finding in work if finding.id == "turn-running"}
        self._memory = {pid: findings for pid, findings in self._memory.items() if pid in running}
        for pid, memory in attempt(lambda: facts.host_memory, {}).items():
            if isinstance(memory, HostMemory):
                self._memory[pid] = [
                    finding for finding in work if finding.host == pid and finding.id != "turn-running"
                ]

    def _after_quit(self, gone: set[int], state: State, facts: AppFacts) -> Notice | None:
        unasked, report = gone - self.quit_knowingly, state.report
        sessions = attempt(lambda: facts.sessions.sessions, ())
        cut = [s for s in sessions if self._turns.get(s.id) in unasked and s.summary.turn_open]
        lines = [msg("The turn of {session} was cut off", session=session.name) for session in cut]
        lines += [msg("At the quit: {what}", what=found.text) for pid in unasked for found in self._memory.get(pid, ())]
        stoppable = (Action.STOP, Action.CONFIRM_STOP)
        lines += [f.text for f in report.needing_attention(state.seen) if f.next and f.next.action in stoppable]
        if must := report.group(Group.MUST):
            return Notice(msg("DSH has quit, and would not start again"), _shortened([must[0].text, *lines]))
        if not lines:
            return None
        starts = any(finding.id == "profile" for finding in report.findings)
        outlook = msg("Nothing was found that would stop it from starting again.") if starts else None
        return Notice(
            msg("DSH has quit"), (*_shortened(lines), outlook or msg("Its next start could not be vouched for."))
        )

    def newly_archived(self, facts: AppFacts) -> set[str]:
        if (now := attempt(lambda: facts.archived, None)) is None:
            return set()
        before, self._archived = self._archived, now
        return set() if before is None else now - before


def archive_notice(session_id: str, readers: Readers, is_done: bool) -> Notice | None:
    """Runs the session check, so it takes a while. An idle tray does not load that."""
    from tray_app.checks.session import check_session
    from tray_app.checks.session_facts import SessionFacts, SessionOptions

    facts = SessionFacts(SessionOptions(default_home(), session_id, cwd_from_session=True), readers)
    if (session := facts.readable_session) is None:
        return None
    report = check_session(facts)
    waiting = report.group(Group.MUST) + [finding for finding in report.findings if finding.id == "trial"]
    if not waiting:
        return None
    if is_done:
        title = msg("{session} was archived with something still open", session=session.name)
    else:
        title = msg("{session} still has something open", session=session.name)
    return Notice(title, _shortened([finding.text for finding in waiting]), session_id)
