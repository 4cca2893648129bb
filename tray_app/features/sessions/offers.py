"""Lists the actions that are offered for one session."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.last_words import last_words
from tray_app.dsh.logs import LogFile
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.jobs import attempt
from tray_app.features import attribution, handoffs, hosts, saved, saving, store, work
from tray_app.features.attribution import SessionWork
from tray_app.features.sessions.archiving import ArchiveSession
from tray_app.features.sessions.deleting import DeleteSessions
from tray_app.features.sessions.marking import MarkForDeletion, marked_sessions
from tray_app.features.sessions.reopening_rules import WILL_NOT_REOPEN
from tray_app.features.sessions.repair import RepairSession
from tray_app.git.blobs import read_blobs
from tray_app.git.unpushed import Version
from tray_app.model.actions import AnyAction, LineCounts
from tray_app.model.findings import Finding, Topic
from tray_app.model.reports import SessionReport
from tray_app.model.text import Message, msg, verbatim
from tray_app.model.views import AtRisk, LastWords, SessionOffers, SessionView

_LISTED = 500
_WITH_DIFF = 50  # files
_DIFF_LINES = 2000
_MAX_TEXT = 1 << 20


def _state_of(version: Version) -> Message:
    if version.commit:
        return msg("committed, not pushed")
    if not version.blob.exists:
        return msg("deleted")
    return msg("modified") if version.old.exists else msg("new")


def _with_diff(item: AtRisk, session_work: SessionWork, version: Version) -> AtRisk:
    """Adds the difference between the file's last pushed version and its newest one."""
    old = session_work.index.unpushed.versions[version.path][-1].old
    texts = {"": b"", **read_blobs(session_work.status.git, (old, version.blob), _MAX_TEXT)}
    is_in_git = version.commit or version.is_only_staged
    new = (
        texts.get(version.blob.id) if is_in_git else store.read_text(session_work.status.dir / version.path, _MAX_TEXT)
    )
    lines = saved.file_diff(version.path, texts.get(old.id), new).split("\n")
    counts = LineCounts(*(sum(line.startswith(sign) for line in lines) for sign in "+-"))
    return replace(item, line_counts=counts, diff="\n".join(lines[:_DIFF_LINES]))


def _at_risk(facts: SessionFacts) -> Iterator[AtRisk]:
    """Yields the newest version of each of the session's files that is at risk, and its scratch files."""
    count = 0
    for session_work in attribution.attribute_work(facts).session_works:
        folder = session_work.status.dir
        oldest_first = sorted(session_work.claimed, key=lambda version: (version.commit is None, version.changed_at))
        for name, version in sorted({version.path: version for version in oldest_first if version.path}.items()):
            where = msg("{workspace} · {note}", workspace=folder.name, note=_state_of(version))
            item = AtRisk(name=verbatim(name), where=where, path=folder / name)
            count += 1
            yield attempt(partial(_with_diff, item, session_work, version), item) if count <= _WITH_DIFF else item
    for scratch in work.scratch_findings(facts).items:
        for file in scratch.files:
            path = Path(file.path)
            yield AtRisk(name=verbatim(path.name), where=msg("scratch file"), path=path)


def _action_from_findings(report: SessionReport, is_wanted: Callable[[Finding], bool]) -> AnyAction | None:
    """Returns the action of the first wanted finding that has one."""
    return next((finding.action for finding in report.findings if finding.action and is_wanted(finding)), None)


def _delete(facts: SessionFacts, report: SessionReport, log: LogFile | None) -> AnyAction | None:
    dsh = facts.dsh
    if report.obstacles or log is None:
        return None
    if dsh.host_that_holds(log):
        return MarkForDeletion(dsh, log.id, is_wanted=log.id not in marked_sessions(dsh))
    return DeleteSessions(dsh, (log.id,))


def _forced_delete(facts: SessionFacts, report: SessionReport, log: LogFile | None) -> DeleteSessions | None:
    """Returns the action that deletes the session despite its findings, if only they stand in the way."""
    if log is None or not report.obstacles or facts.dsh.host_that_holds(log):
        return None
    return DeleteSessions(facts.dsh, (log.id,), force=True)


def _repair(facts: SessionFacts, report: SessionReport, log: LogFile | None) -> AnyAction | None:
    if log and not facts.readable_session:
        return RepairSession(facts.dsh, log.id)
    return _action_from_findings(report, lambda finding: finding.kind is WILL_NOT_REOPEN)


def offers_for(facts: SessionFacts, view: SessionView) -> SessionOffers:
    report = view.report
    log = attempt(lambda: facts.chosen_log, None)
    is_running = bool(log and attempt(lambda: facts.dsh.hosts_for(log), []))
    is_archived = bool(log and log.id in attempt(lambda: facts.dsh.archived, set()))
    return SessionOffers(
        open=hosts.OpenDsh(facts.dsh, session=log.id) if log and is_running else None,
        archive=ArchiveSession(facts.dsh, log.id, not is_archived) if log and is_running else None,
        save=_action_from_findings(report, lambda finding: isinstance(finding.action, saving.SaveWork)),
        handoff=view.by_agent if facts.readable_session else None,
        resume=_action_from_findings(report, lambda finding: finding.kind.topic is Topic.CUT),
        repair=_repair(facts, report, log),
        delete=_delete(facts, report, log),
        delete_anyway=_forced_delete(facts, report, log),
        at_risk=attempt(lambda: list(itertools.islice(_at_risk(facts), _LISTED)), []),
        handoff_file=attempt(lambda: handoffs.existing_handoff(facts), None),
        last_words=attempt(lambda: last_words(facts.chosen_log), LastWords()),
        is_loaded=bool(log and facts.dsh.host_that_holds(log)),
    )
