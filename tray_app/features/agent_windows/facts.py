"""The facts that are read from BrowserSkill, and the rules for when each is read again."""

from tray_app.dsh.facts import INDEXING_LIMIT, DshFacts
from tray_app.dsh.hosts import Host
from tray_app.engine.facts import LIVE, Files, fact
from tray_app.engine.jobs import attempt
from tray_app.features.agent_windows.daemon import Daemon, bsk_home, find_daemon
from tray_app.features.agent_windows.journal import Journals, journal_root, read_journals
from tray_app.features.agent_windows.windows import DshEvidence, Poll, Windows, classify, poll

# These are the seconds between polls. An unused daemon is polled rarely, because polling keeps it alive.
_POLL_WITH_WINDOWS = 5.0
_POLL_WITH_BROWSER = 15.0
_POLL_WHEN_UNUSED = 900.0


@fact(files=lambda _: [Files(bsk_home(), ("daemon.json",), is_home=True)])
def running_daemon(_: DshFacts) -> Daemon | None:
    return find_daemon()


@fact(files=lambda _: [Files(journal_root(), recursive=True)])
def _journals(_: DshFacts) -> Journals:
    return read_journals()


@fact(INDEXING_LIMIT)
def _signs_of_change(dsh: DshFacts) -> object:
    """Returns a value that changes when DSH opens or closes a window. The daemon itself announces neither."""
    sessions = attempt(lambda: dsh.sessions.sessions, ())
    calls: set[tuple[str, bool]] = set()
    for session in sessions:
        calls.update((key, start.answered) for key, start in session.summary.browser_starts.items())
    return calls, [host.pid for host in attempt(lambda: dsh.hosts, [])], _journals(dsh)


def _poll_interval(last_poll: Poll) -> float:
    if last_poll.open:
        return _POLL_WITH_WINDOWS
    if last_poll.has_browser:
        return _POLL_WITH_BROWSER
    return _POLL_WHEN_UNUSED


@fact(30, max_age=_poll_interval)
def polled(dsh: DshFacts) -> Poll:
    if running_daemon(dsh) and dsh.is_watched:
        _signs_of_change(dsh)  # Reading this fact makes the poll repeat whenever the fact changes.
    return poll()


def _hosts_if_all_visible(dsh: DshFacts) -> list[Host] | None:
    """Returns every running DSH, or None if a process that cannot be inspected might be one too."""
    if any(record.hidden for record in dsh.processes.values()):
        return None
    return dsh.all_hosts


@fact(INDEXING_LIMIT, max_age=LIVE)
def open_windows(dsh: DshFacts) -> Windows:
    def evidence(since: float, owners: set[str]) -> DshEvidence:
        listing = dsh.listing
        reading = dsh.readers.store.read([log for log in listing.logs if log.written_at >= since or log.id in owners])
        hosts = attempt(lambda: _hosts_if_all_visible(dsh), None)
        return DshEvidence(hosts, reading, is_complete=not (listing.problems or reading.unreadable))

    return classify(polled(dsh), evidence)
