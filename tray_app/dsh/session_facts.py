"""Which session is meant, and where it worked."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tray_app.dsh.facts import INDEXING_LIMIT, DshFacts
from tray_app.dsh.logs import LogFile
from tray_app.dsh.sessions import Session
from tray_app.engine.facts import Facts, fact
from tray_app.engine.jobs import Job, attempt
from tray_app.model.options import NEWEST, SessionOptions
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg
from tray_app.system.files import canonical, within

FALLBACK_HOURS = 12
LEDGER_FOLDER = "handoffs"
_QUICK = 5.0  # seconds
T = TypeVar("T")


def same_tree(one: str, other: str) -> bool:
    """Whether one of two canonical paths contains the other."""
    return within(one, other) or within(other, one)


def workspace_root(cwd: Path, home: Path) -> Path:
    """Returns the nearest folder with a handoff ledger, or else with AGENTS.md or .git, or else `cwd` itself."""
    upward = (cwd, *cwd.parents)
    for folder in upward:
        if (folder / LEDGER_FOLDER).is_dir() and canonical(folder) != canonical(home):
            return folder
    for folder in upward:
        if (folder / "AGENTS.md").exists() or (folder / ".git").exists():
            return folder
    return cwd


def _not_found(dsh: DshFacts, cause: Message) -> Unreadable:
    """If a session folder could not be read, that is given as the cause, since the session may be in there."""
    problems = dsh.listing.problems
    return Unreadable(problems[0] if problems else cause)


@fact()
def logs_by_id(dsh: DshFacts) -> dict[str, LogFile]:
    return {log.id: log for log in reversed(dsh.listing.logs)}


def named_log(dsh: DshFacts, wanted: str) -> LogFile:
    """Returns the log whose id is `wanted`, or the only one whose id contains it. Raises Unreadable."""
    exact = logs_by_id(dsh).get(wanted)
    if exact:
        return exact
    matches = [log for log in dsh.listing.logs if wanted.lower() in log.id.lower()]
    if len(matches) > 1:
        ids = tuple(log.id for log in matches[:4])
        raise Unreadable(msg("{wanted} matches several sessions, such as {ids}", wanted=wanted, ids=ids))
    if not matches:
        missing = msg("{wanted} was not found in {places}", wanted=wanted, places=tuple(dsh.session_folders))
        raise _not_found(dsh, missing)
    return matches[0]


def full_id(dsh: DshFacts, wanted: str) -> str:
    """Returns the full id of the session that `wanted` names, or `wanted` itself if it names no single session."""
    return attempt(lambda: named_log(dsh, wanted).id, wanted)


class SessionFacts(Facts):
    """The facts about one session, for one check. Several sessions may share one `dsh` and what it has read."""

    def __init__(self, options: SessionOptions, dsh: DshFacts) -> None:
        super().__init__()
        self.options = options
        self.dsh = dsh
        self.now = time.time() * 1000
        self.is_guessed = options.session == NEWEST

    def _newest_here(self) -> LogFile:
        """Returns the newest session of this workspace, or else of a folder above it, or else of any folder."""
        here = canonical(self.options.cwd)
        readers = self.dsh.readers
        root = canonical(workspace_root(self.options.cwd, self.dsh.home))
        newest_above = None
        for log in self.dsh.listing.logs:
            header = readers.store.header(log)
            if header and header.cwd and not header.is_child:
                cwd = readers.resolve(header.cwd)
                if within(cwd, root) and same_tree(cwd, here):
                    return log
                if newest_above is None and within(here, cwd):
                    newest_above = log
        return newest_above or self.dsh.listing.logs[0]

    @property
    def has_no_sessions_yet(self) -> bool:
        listing = self.dsh.listing
        return self.is_guessed and not (listing.logs or listing.problems) and self.dsh.has_a_home

    @fact()
    def chosen_log(self) -> LogFile:
        if not self.is_guessed:
            return named_log(self.dsh, self.options.session)
        if not self.dsh.listing.logs:
            nothing = msg("No sessions were found. Looked in {places}", places=tuple(self.dsh.session_folders))
            raise _not_found(self.dsh, nothing)
        return self._newest_here()

    @fact(INDEXING_LIMIT)
    def session(self) -> Session:
        reading = self.dsh.readers.store.read([self.chosen_log])
        if reading.unreadable:
            _, cause = reading.unreadable[0]
            raise Unreadable(cause)
        return reading.sessions[0]

    @property
    def readable_session(self) -> Session | None:
        return attempt(lambda: self.session, None)

    @property
    def cwd(self) -> Path:
        session = self.readable_session if self.options.cwd_from_session else None
        if session and session.header.cwd:
            return Path(self.dsh.moved.new_place(session.header.cwd))
        return self.options.cwd

    @fact()
    def real_cwd(self) -> Path:
        if not self.cwd.is_dir():
            raise Unreadable(msg("the folder {path} does not exist", path=self.cwd))
        return Path(os.path.realpath(self.cwd))

    @property
    def home(self) -> Path:
        """The home that holds the session's log, or else the main home."""
        session = self.readable_session
        for home in self.dsh.homes:
            if session and within(session.log.path, str(home)):
                return home
        return self.dsh.home

    @fact()
    def root(self) -> Path:
        return workspace_root(self.cwd, self.home)

    @property
    def hours(self) -> float:
        return self.options.hours or FALLBACK_HOURS

    @property
    def since(self) -> float:
        """The start of the period to check, in milliseconds since the epoch."""
        session = self.readable_session
        if session is None or self.options.hours:
            return self.now - self.hours * 3_600_000
        return session.summary.first_turn_at or session.header.created_at


def judge_in_bulk(judge: Callable[[SessionFacts], T], options: SessionOptions, dsh: DshFacts) -> T:
    """Judges one session of a long list, at first with all its facts read on a single thread.

    A thread for each fact would cost more than the judging. That is only done in a second try, if the first one hangs.
    """

    def run(is_inline: bool) -> T:
        facts = SessionFacts(options, dsh)
        facts.is_inline = is_inline
        try:
            return judge(facts)
        finally:
            facts.release()

    quick = Job("session", lambda: run(True))
    return quick.result() if quick.wait(_QUICK) else run(False)
