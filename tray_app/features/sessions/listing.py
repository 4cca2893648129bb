"""Lists every top-level session, with its verdict."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.logs import LogFile
from tray_app.dsh.session_facts import judge_in_bulk, logs_by_id
from tray_app.dsh.sessions import SessionStore
from tray_app.engine.jobs import attempt
from tray_app.features import attribution
from tray_app.features.sessions.readiness import reopens
from tray_app.features.sessions.report import check_session
from tray_app.model.findings import Group
from tray_app.model.options import SessionOptions
from tray_app.model.reports import SessionReport
from tray_app.model.views import Judgement, SessionList, SessionRow

_BATCH = 250


def top_level_logs(dsh: DshFacts) -> list[LogFile]:
    """Returns the logs that are not a subagent's. A log whose header cannot be read is included."""
    headers = ((log, dsh.readers.store.header(log)) for log in dsh.listing.logs)
    return [log for log, header in headers if not (header and header.is_child)]


def _check(log: LogFile, dsh: DshFacts) -> SessionReport:
    return judge_in_bulk(check_session, SessionOptions(dsh.home, log.id, cwd_from_session=True), dsh)


def check_logs(logs: Iterable[LogFile], dsh: DshFacts) -> Iterator[tuple[LogFile, SessionReport]]:
    """Checks each session in turn. Each repository and folder is read only once for all of them."""
    try:
        for log in logs:
            yield log, _check(log, dsh)
    finally:
        attribution.disk(dsh).activities.release()


def judge(log: LogFile, dsh: DshFacts) -> Judgement:
    report = _check(log, dsh)
    is_tidy = not (report.obstacles or report.group(Group.GLANCE) or dsh.host_that_holds(log))
    return Judgement(id=log.id, standing=report.standing, tag=report.tag, is_tidy=is_tidy)


def judge_each(ids: Iterable[str], dsh: DshFacts) -> Iterator[Judgement]:
    """Judges each session.

    The ids are taken one at a time, so that their order can follow what the user is looking at.
    """
    known = logs_by_id(dsh)
    try:
        yield from (judge(known[session_id], dsh) for session_id in ids if session_id in known)
    finally:
        attribution.disk(dsh).activities.release()


def describe(logs: Sequence[LogFile], dsh: DshFacts, store: SessionStore | None = None) -> list[SessionRow]:
    """Returns a row for each log. The rows have no verdicts, since those take longer."""
    sessions_by_path = {session.log.path: session for session in (store or dsh.readers.store).read(logs).sessions}
    archived = attempt(lambda: dsh.archived, set())
    rows = []
    for log in logs:
        session = sessions_by_path.get(log.path)
        header = dsh.readers.store.header(log)
        last_event_at = session.summary.last_event_at if session else None
        rows.append(
            SessionRow(
                id=log.id,
                title=session.summary.title if session else None,
                cwd=header.cwd if header else None,
                last=int(last_event_at or log.written_at),
                size=log.size,
                archived=log.id in archived,
                reopens=reopens(session, dsh) if session else None,
            )
        )
    return rows


def list_unjudged(dsh: DshFacts) -> SessionList:
    """Lists the sessions without verdicts, for the tray.

    The tray keeps running, so this holds only one batch of summaries at a time, and none afterwards.
    """
    logs = top_level_logs(dsh)
    rows = []
    for start in range(0, len(logs), _BATCH):
        rows += describe(logs[start : start + _BATCH], dsh, SessionStore())
    return SessionList(rows, list(dsh.listing.problems))


def list_sessions(dsh: DshFacts) -> SessionList:
    logs = top_level_logs(dsh)
    rows = {row.id: row for row in describe(logs, dsh)}
    for log, report in check_logs(logs[::-1], dsh):
        rows[log.id] = replace(
            rows[log.id],
            verdict=report.verdict,
            standing=report.standing,
            status=report.tag.text,
            complete=not report.faults,
        )
    return SessionList(list(rows.values()), list(dsh.listing.problems))
