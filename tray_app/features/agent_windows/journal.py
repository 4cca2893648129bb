"""The journal in which newer DSH plugins record each start before making it."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from tray_app.features.agent_windows.daemon import bsk_home
from tray_app.model.problems import Unreadable, cause_of
from tray_app.model.text import Message
from tray_app.system.files import read_json, subfolders


class WindowRequest(Struct, frozen=True, rename="camel"):
    """One entry of a journal: DSH's request to open a window."""

    request_id: str
    started_at_ms: float
    owners: list[str] = []
    cleanup: bool = False
    stop: str | None = None


class Journals(Struct):
    """The requests of all journals that are not closed yet."""

    requests: list[tuple[int, WindowRequest]] = []  # each with the pid of the DSH that keeps it
    pids: set[int] = set()
    problems: list[Message] = []


def journal_root() -> Path:
    return bsk_home() / "dsh-starts"


def _folders() -> Iterator[tuple[int, Path]]:
    """Yields each folder that may hold a journal, with the PID of the DSH that keeps it."""
    for scope in subfolders(journal_root()):
        for folder in subfolders(scope):
            pid = folder.name.partition("-")[0]
            if pid.isdecimal():
                # A new DSH first moves the folder of a dead one into its own, so subfolders count too.
                yield from ((int(pid), place) for place in (folder, *subfolders(folder)))


def read_journals() -> Journals:
    journals = Journals()
    try:
        folders = list(_folders())
    except OSError as error:
        return Journals(problems=[cause_of(error)])
    for pid, folder in folders:
        journals.pids.add(pid)
        try:
            requests = read_json(folder / "requests.json", list[WindowRequest]) or []
        except (Unreadable, OSError) as error:
            journals.problems.append(cause_of(error))
        else:
            journals.requests += [(pid, request) for request in requests if request.stop != "closed"]
    return journals
