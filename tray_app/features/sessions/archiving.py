"""Archives a session through DSH's own service, so that its page shows the change at once."""

from tray_app.dsh import companion
from tray_app.dsh.session_action import SessionAction
from tray_app.dsh.session_facts import SessionFacts, named_log
from tray_app.features.sessions.report import check_session
from tray_app.model.actions import Consent, Outcome, Plan, Progress, Result, Touches
from tray_app.model.findings import Topic
from tray_app.model.options import SessionOptions
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg


class ArchiveSession(SessionAction[Plan], frozen=True):
    is_wanted: bool = True  # False takes the session out of the archive.

    @property
    def label(self) -> Message:
        return msg("Archive") if self.is_wanted else msg("Unarchive")

    def _losses(self, facts: SessionFacts) -> list[Message]:
        """Returns what DSH would remove together with the session's worktree."""
        if not (self.is_wanted and facts.session.summary.worktrees):
            return []
        report = check_session(facts)
        losses = [finding.text for finding in (*report.topic(Topic.ARCHIVING), *report.faults)]
        return [*losses, msg("DSH removes the session's worktree if it is clean, with all ignored files in it.")]

    def plan(self) -> Plan:
        dsh = self.dsh.fresh()
        facts = SessionFacts(SessionOptions(dsh.home, self.session, cwd_from_session=True), dsh)
        session = facts.session
        if not dsh.hosts_for(session.log):
            raise Refused(msg("DSH must be running for that"))
        if self.is_wanted and dsh.is_running(session):
            raise Refused(msg("its turn is still running"))
        losses = self._losses(facts)
        title = msg("Archive {session}") if self.is_wanted else msg("Take {session} out of the archive")
        return Plan(
            title=title.filled(session=session.name),
            lines=tuple(losses),
            touches=Touches(resources=(self.key,)),
            consent=Consent.OVERRIDE if losses else Consent.NONE,
            verb=self.label,
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        dsh = self.dsh.fresh()
        log = named_log(dsh, self.session)
        companion.command_any(dsh.hosts_for(log), "archive" if self.is_wanted else "unarchive", session=log.id)
        text = msg("archived") if self.is_wanted else msg("not archived")
        return Result(Outcome.DONE, text, undo=ArchiveSession(self.dsh, log.id, not self.is_wanted))
