"""Sessions: a log together with its summary."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.digests import Digests
from tray_app.dsh.events import NEWEST_FORMAT, Digest, Header
from tray_app.dsh.frames import Damaged, first_frame
from tray_app.dsh.last_words import last_error_message
from tray_app.dsh.logs import Listing, LogFile, LogFolder
from tray_app.dsh.summary import Summary
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg, shortened, verbatim
from tray_app.system.files import open_shared, within


class Session(Struct, frozen=True):
    log: LogFile
    header: Header
    summary: Summary

    @property
    def id(self) -> str:
        return self.header.id or self.log.id

    @property
    def name(self) -> Message:
        title = self.summary.title
        return msg("“{title}”", title=shortened(title)) if title else verbatim(self.log.short_id)

    @property
    def is_newer_format(self) -> bool:
        return max(self.header.version, self.log.format) > NEWEST_FORMAT

    @property
    def home(self) -> Path:
        return Path(self.log.path).parents[3]

    @property
    def preset(self) -> str | None:
        return self.summary.selected_preset or self.header.agent_preset

    @property
    def has_failed(self) -> bool:
        """Whether its last turn ended in an error."""
        return not self.summary.turn_open and self.summary.last_turn_end == "error"

    @property
    def has_failed_inside_dsh(self) -> bool:
        """An error of the model's provider has a code. One of DSH or of a plugin has none."""
        return self.has_failed and self.summary.last_error in (None, "UNKNOWN")

    @property
    def is_too_long(self) -> bool:
        """Whether its last turn failed because the conversation no longer fits the model."""
        return self.has_failed and self.summary.last_error == "CONTEXT_WINDOW_EXCEEDED"

    @property
    def how_it_ended(self) -> Message:
        if self.summary.turn_open:
            return msg("its last turn was interrupted")
        if self.is_too_long:
            return msg("its conversation is too long for its model")
        message = last_error_message(self.log) if self.has_failed_inside_dsh else ""
        if message:
            return msg("its last turn failed: {message}", message=message)
        if self.has_failed and self.summary.last_error:
            return msg("its last turn ended with the error {code}", code=self.summary.last_error)
        return {
            "aborted": msg("its last turn was stopped"),
            "error": msg("its last turn ended in an error"),
            "interrupted": msg("its last turn was interrupted"),
        }.get(self.summary.last_turn_end or "", msg("its last turn did not complete"))

    def is_unfinished(self, held_by_a_host: bool) -> bool:
        """Whether its last turn ended without completing. A turn that is still running does not count."""
        if self.summary.turn_open:
            return not held_by_a_host
        return self.summary.last_turn_end not in (None, "completed")


class SessionsRead(Struct, frozen=True):
    sessions: tuple[Session, ...] = ()
    unreadable: tuple[tuple[LogFile, Message], ...] = ()


class SessionStore:
    """Lists and reads sessions. It lives as long as the program, so that nothing is read twice."""

    def __init__(self) -> None:
        self.summaries = Digests(Summary)
        self._folders: dict[Path, LogFolder] = {}
        self._headers: dict[str, Header] = {}

    def header(self, log: LogFile) -> Header | None:
        """Returns the log's header, or None if it is unreadable. Only the first line is read."""
        if log.path not in self._headers:
            digest = Digest()
            with contextlib.suppress(Damaged, OSError), open_shared(Path(log.path)) as file:
                digest.feed(first_frame(file, log.path.endswith(".zstd")).partition(b"\n")[0])
            if digest.header:
                self._headers[log.path] = digest.header
        return self._headers.get(log.path)

    def save(self) -> None:
        self.summaries.save()

    def touch(self, path: str | None = None) -> None:
        """Note that something changed at `path`, or anywhere."""
        for folder in list(self._folders.values()):
            if path is None or within(path, str(folder.root)):
                folder.touch(path)

    def listing(self, roots: Iterable[Path]) -> Listing:
        logs: list[LogFile] = []
        problems: list[Message] = []
        for root in roots:
            listing = self._folders.setdefault(root, LogFolder(root)).listing()
            logs += listing.logs
            problems += listing.problems
        logs.sort(key=lambda log: -log.written_at)
        return Listing(tuple(logs), tuple(problems))

    def read(self, logs: Sequence[LogFile]) -> SessionsRead:
        sessions = []
        unreadable = []
        for log, summary in zip(logs, self.summaries.read(logs), strict=True):
            if isinstance(summary, Unreadable):
                unreadable.append((log, summary.cause))
            elif summary.header:
                sessions.append(Session(log, summary.header, summary))
        return SessionsRead(tuple(sessions), tuple(unreadable))


def short_name(session_id: str) -> Message:
    return msg("session {id}", id=session_id.removeprefix("session-")[:8])
