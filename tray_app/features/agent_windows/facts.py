"""What is read of BrowserSkill, and when it is read again."""

from tray_app.dsh.facts import INDEXING_LIMIT, DshFacts
from tray_app.engine.facts import LIVE, Files, fact
from tray_app.engine.jobs import attempt
from tray_app.features.agent_windows.daemon import Daemon, bsk_home, find_daemon
from tray_app.features.agent_windows.journal import Journals, journal_root, read_journals
from tray_app.features.agent_windows.windows import DshEvidence, Poll, Windows, classify, poll

POLLS = (5.0, 15.0, 900.0)  # seconds: with windows, with only a browser, with neither. Polling keeps a daemon alive


@fact(files=lambda _: [Files(bsk_home(), ("daemon.json",), is_home=True)])
def running_daemon(_: DshFacts) -> Daemon | None:
    return find_daemon()


@fact(files=lambda _: [Files(journal_root(), recursive=True)])
def _journals(_: DshFacts) -> Journals:
    return read_journals()


@fact(INDEXING_LIMIT)
def _signs_of_change(dsh: DshFacts) -> object:
    """The daemon tells nobody when a window opens or closes, but one of these changes when DSH is the cause."""
    sessions = attempt(lambda: dsh.sessions.sessions, ())
    calls = {(key, start.answered) for session in sessions for key, start in session.summary.browser_starts.items()}
    return calls, [host.pid for host in attempt(lambda: dsh.hosts, [])], _journals(dsh)


@fact(30, max_age=lambda polled: POLLS[0 if polled.open else 1 if polled.has_browser else 2])
def polled(dsh: DshFacts) -> Poll:
    if running_daemon(dsh) and dsh.is_watched:
        _signs_of_change(dsh)
    return poll()


@fact(INDEXING_LIMIT, max_age=LIVE)
def open_windows(dsh: DshFacts) -> Windows:
    def evidence(since: float, owners: set[str]) -> DshEvidence:
        listing = dsh.listing
        reading = dsh.readers.store.read([log for log in listing.logs if log.written_at >= since or log.id in owners])
        hosts = attempt(lambda: None if any(r.hidden for r in dsh.processes.values()) else dsh.all_hosts, None)
        return DshEvidence(hosts, reading, not (listing.problems or reading.unreadable))

    return classify(polled(dsh), evidence)
