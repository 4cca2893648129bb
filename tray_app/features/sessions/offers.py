"""Lists the actions that are offered for one session, with a reason for each one that is not available."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tray_app.dsh.logs import LogFile
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.jobs import attempt
from tray_app.features import attribution, handoffs, saving, work
from tray_app.features.sessions.deleting import DeleteSessions
from tray_app.features.sessions.reopening_rules import WILL_NOT_REOPEN
from tray_app.features.sessions.repair import RepairSession
from tray_app.features.sessions.rules import TURN_CUT
from tray_app.features.sessions.unloaded import OnceDshHasQuit
from tray_app.git.repository import Change, Commit
from tray_app.model.findings import Finding
from tray_app.model.reports import SessionReport
from tray_app.model.text import Message, msg, verbatim
from tray_app.model.views import AtRisk, Offer, SessionOffers, SessionView

_LISTED = 500


def _change_at_risk(change: Change, folder: Path) -> AtRisk:
    path = folder / change.path
    if not os.path.lexists(path):
        state = msg("deleted file")
    elif change.untracked:
        state = msg("new file")
    else:
        state = msg("changed file")
    where = msg("{workspace} · {note}", workspace=folder.name, note=state)
    return AtRisk(name=verbatim(change.path), where=where, path=path)


def _commit_at_risk(commit: Commit, paths: list[str], folder: Path) -> AtRisk:
    note = msg("commit {id} on {ref}", id=commit.id[:7], ref=commit.ref)
    return AtRisk(
        name=verbatim(tuple(paths[:4]) or "-"),
        where=msg("{workspace} · {note}", workspace=folder.name, note=note),
        path=folder / paths[0] if len(paths) == 1 else folder,
    )


def _at_risk(facts: SessionFacts) -> Iterator[AtRisk]:
    """Yields the session's uncommitted changes, unpushed commits and scratch files."""
    for session_work in attribution.attribute_work(facts).session_works:
        folder = session_work.unpushed_work.repository.dir
        for change in session_work.changes:
            yield _change_at_risk(change, folder)
        for commit in session_work.commits:
            yield _commit_at_risk(commit, session_work.unpushed_work.paths_of(commit), folder)
    for scratch in work.scratch_findings(facts).items:
        for file in scratch.files:
            path = Path(file.path)
            yield AtRisk(name=verbatim(path.name), where=msg("scratch file"), path=path)


def _offer_from_findings(report: SessionReport, is_wanted: Callable[[Finding], bool], why_not: Message) -> Offer:
    """Offers the action of the first wanted finding that has one."""
    for finding in report.findings:
        if finding.action and is_wanted(finding):
            return Offer(finding.action)
    return Offer(why_not=why_not)


def _delete_offer(facts: SessionFacts, report: SessionReport, log: LogFile | None) -> Offer:
    dsh = facts.dsh
    if report.obstacles:
        return Offer(why_not=report.obstacles[0].text)
    if log is None or facts.options.hours:
        return Offer(why_not=msg("No session could be read"))
    if dsh.host_that_holds(log):
        return Offer(OnceDshHasQuit(dsh, log.id, DeleteSessions(dsh, (log.id,), may_be_loaded=True)))
    return Offer(DeleteSessions(dsh, (log.id,)))


def _forced_delete(facts: SessionFacts, report: SessionReport, log: LogFile | None) -> DeleteSessions | None:
    """Returns the action that deletes the session despite its findings, if only they stand in the way."""
    if log is None or not report.obstacles or facts.options.hours or facts.dsh.host_that_holds(log):
        return None
    return DeleteSessions(facts.dsh, (log.id,), force=True)


def _repair_offer(facts: SessionFacts, report: SessionReport, log: LogFile | None) -> Offer:
    if log and not facts.readable_session:
        return Offer(RepairSession(facts.dsh, log.id))
    why_not = msg("There is nothing that a repair would mend")
    return _offer_from_findings(report, lambda finding: finding.kind is WILL_NOT_REOPEN, why_not)


def _handoff_offer(facts: SessionFacts, view: SessionView) -> Offer:
    if facts.readable_session and not facts.options.hours:
        return Offer(view.by_agent)
    return Offer(why_not=msg("No session could be read"))


def offers_for(facts: SessionFacts, view: SessionView) -> SessionOffers:
    report = view.report
    log = attempt(lambda: facts.chosen_log, None)
    return SessionOffers(
        save=_offer_from_findings(
            report,
            lambda finding: isinstance(finding.action, saving.SaveWork),
            msg("It has no unsaved work in a repository"),
        ),
        handoff=_handoff_offer(facts, view),
        carry_on=_offer_from_findings(
            report, lambda finding: finding.kind is TURN_CUT, msg("It has no turn that was cut off")
        ),
        repair=_repair_offer(facts, report, log),
        delete=_delete_offer(facts, report, log),
        delete_anyway=_forced_delete(facts, report, log),
        at_risk=attempt(lambda: list(itertools.islice(_at_risk(facts), _LISTED)), []),
        handoff_file=attempt(lambda: handoffs.existing_handoff(facts), None),
    )
