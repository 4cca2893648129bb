"""What can be done with one session, and why not."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.jobs import attempt
from tray_app.features import attribution, handoffs, saving, work
from tray_app.features.sessions.deleting import DeleteSessions
from tray_app.features.sessions.reopening_rules import WILL_NOT_REOPEN
from tray_app.features.sessions.repair import RepairSession
from tray_app.features.sessions.rules import TURN_CUT
from tray_app.features.sessions.unloaded import OnceDshHasQuit
from tray_app.model.findings import Finding
from tray_app.model.text import Message, msg, verbatim
from tray_app.model.views import AtRisk, Offer, SessionOffers, SessionView

_LISTED = 500


def _at_risk(facts: SessionFacts) -> Iterator[AtRisk]:
    for session_work in attribution.attribute_work(facts).found:
        folder = session_work.unpushed_work.repository.dir
        for change in session_work.changes:
            is_there = os.path.lexists(folder / change.path)
            state = (
                msg("deleted file") if not is_there else msg("new file") if change.untracked else msg("changed file")
            )
            yield AtRisk(
                verbatim(change.path),
                msg("{workspace} · {note}", workspace=folder.name, note=state),
                folder / change.path,
            )
        for commit in session_work.commits:
            files = tuple(session_work.unpushed_work.paths_of(commit)[:4]) or "-"
            where = msg(
                "{workspace} · {note}",
                workspace=folder.name,
                note=msg("commit {id} on {ref}", id=commit.id[:7], ref=commit.ref),
            )
            yield AtRisk(verbatim(files), where, folder / files[0] if len(files) == 1 and files != "-" else folder)
    for scratch in work.judged_scratch(facts).items:
        yield from (AtRisk(verbatim(Path(it.path).name), msg("scratch file"), Path(it.path)) for it in scratch.files)


def offers_for(facts: SessionFacts, view: SessionView) -> SessionOffers:
    def offer(wanted: Callable[[Finding], object], why_not: Message) -> Offer:
        action = next((found.action for found in view.report.findings if found.action and wanted(found)), None)
        return Offer(action, None if action else why_not)

    dsh = facts.dsh
    session = facts.readable_session
    log = attempt(lambda: facts.chosen_log, None)
    delete = Offer(why_not=view.report.obstacles[0].text if view.report.obstacles else msg("No session could be read"))
    if log and not view.report.obstacles and not facts.options.hours:
        delete = Offer(DeleteSessions(dsh, (log.id,)))
        if dsh.host_that_holds(log):
            delete = Offer(OnceDshHasQuit(dsh, log.id, DeleteSessions(dsh, (log.id,), may_be_loaded=True)))
    may_override = log and view.report.obstacles and not (facts.options.hours or dsh.host_that_holds(log))
    repair = offer(lambda found: found.kind is WILL_NOT_REOPEN, msg("There is nothing that a repair would mend"))
    ledger = attempt(lambda: handoffs.written_for(facts), None)
    return SessionOffers(
        save=offer(
            lambda found: isinstance(found.action, saving.SaveWork), msg("It has no unsaved work in a repository")
        ),
        handoff=Offer(view.by_agent)
        if session and not facts.options.hours
        else Offer(why_not=msg("No session could be read")),
        carry_on=offer(lambda found: found.kind is TURN_CUT, msg("It has no turn that was cut off")),
        repair=Offer(RepairSession(dsh, log.id)) if log and not session else repair,
        delete=delete,
        delete_anyway=DeleteSessions(dsh, (log.id,), force=True) if log and may_override else None,
        at_risk=attempt(lambda: list(itertools.islice(_at_risk(facts), _LISTED)), []),
        handoff_file=ledger,
    )
