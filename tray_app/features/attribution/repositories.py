"""Finds the repositories that a session may have worked in, and its work in each."""

import math
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.facts import fact
from tray_app.engine.jobs import Job, attempt
from tray_app.features import handoffs
from tray_app.features.attribution.decided_work import apply_decisions
from tray_app.features.attribution.decisions import UNKNOWN_FOLDER, decisions_of
from tray_app.features.attribution.facts import DISK_LIMIT, disk, other_repositories, own_repositories, ownership_of
from tray_app.features.attribution.session_work import find_session_work, save_branch
from tray_app.features.attribution.unpushed_work import SessionWork, UnpushedWork
from tray_app.git.discovery import FoundRepositories, is_repository
from tray_app.git.repository import Change
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg
from tray_app.system import error_log
from tray_app.system.files import canonical, within

_READ_AHEAD = 8  # repositories that are read at the same time


class Attribution(Struct):
    """A session's work in every repository that it may have changed."""

    main_folders: list[Path] = []  # These are reported even if the session did nothing there.
    session_works: list[SessionWork] = []  # one for each repository that could be read
    unreadable: dict[Path, Message] = {}
    problems: list[Message] = []  # Because of these, a repository may have been missed altogether.

    def unchecked(self) -> Iterator[tuple[str, Message]]:
        """Yields a subject and a message for everything that could not be read."""
        for problem in self.problems:
            yield str(problem), problem
        causes = list(self.unreadable.items())
        for work in self.session_works:
            causes += [(work.unpushed_work.repository.dir, cause) for cause in work.limits]
        for folder, cause in causes:
            yield str(folder), msg("{what}: {cause}", what=folder, cause=cause)


def _set_handoffs_apart(work: SessionWork, ledger: str) -> None:
    """Moves the uncommitted handoffs in the folder `ledger` to `work.handoffs`, since they are not work at risk."""
    uncommitted = work.unpushed_work.since(math.inf)
    for name, paths in uncommitted.by_folder.get(ledger, {}).items():
        if name.lower().endswith(".md"):
            work.handoffs.update(item for item, _ in uncommitted.by_path[paths[0]] if isinstance(item, Change))
    if work.handoffs:
        work.claimed = {item: reason for item, reason in work.claimed.items() if item not in work.handoffs}
        work.doubted = [item for item in work.doubted if item not in work.handoffs]


def _attribute(facts: SessionFacts, unpushed_work: UnpushedWork) -> SessionWork:
    session = None if facts.options.hours else facts.readable_session
    work = find_session_work(unpushed_work, ownership_of(facts), save_branch(session) if session else None)
    ledger = attempt(lambda: canonical(handoffs.workspace(facts).ledger), None)
    if ledger and within(ledger, unpushed_work.folder):
        with unpushed_work.lock:
            _set_handoffs_apart(work, ledger)
    decisions = decisions_of(facts)
    if decisions.kept or decisions.disowned:
        with unpushed_work.lock:
            apply_decisions(work, decisions)
    return work


def _work_in(facts: SessionFacts, folder: Path) -> SessionWork:
    """Finds the session's work in one repository, within a time limit."""
    try:
        unpushed_work = disk(facts.dsh).unpushed_work(folder).result()
    except Unreadable:
        if not is_repository(folder):
            raise Unreadable(msg("it is not a git repository")) from None
        raise
    return Job("repository", lambda: _attribute(facts, unpushed_work), DISK_LIMIT, is_inline=facts.is_inline).result()


def _folders(facts: SessionFacts, attribution: Attribution) -> list[Path]:
    """Lists the repositories to check, with the main ones first.

    It also fills in `main_folders` and `problems` of `attribution`.
    """
    repositories = attempt(lambda: own_repositories(facts), FoundRepositories([]))
    attribution.main_folders = repositories.outer
    for folder in repositories.outer[:_READ_AHEAD]:
        disk(facts.dsh).unpushed_work(folder)  # This starts to read it in the background.
    folders = {canonical(folder): folder for folder in (*repositories.outer, *repositories.inner)}
    try:
        for folder in other_repositories(facts):
            folders.setdefault(canonical(folder), folder)
        attribution.problems += own_repositories(facts).problems
    except Exception as error:
        attribution.problems.append(error_log.explain(error, "repositories"))
    return list(folders.values())


def has_lost_command(facts: SessionFacts) -> bool:
    """Whether a command ran in a folder that cannot be told, and the user has not said that it left nothing."""
    started_at = ownership_of(facts).last_lost_command
    return started_at is not None and started_at > decisions_of(facts).disowned_until(UNKNOWN_FOLDER)


@fact(math.inf)  # Each repository has its own time limit.
def attribute_work(facts: SessionFacts) -> Attribution:
    """Finds the session's work in every repository that it may have changed."""
    attribution = Attribution()
    folders = _folders(facts, attribution)
    for position, folder in enumerate(folders):
        for upcoming in folders[position : position + _READ_AHEAD]:
            disk(facts.dsh).unpushed_work(upcoming)  # This starts to read it in the background.
        try:
            attribution.session_works.append(_work_in(facts, folder))
        except Exception as error:
            attribution.unreadable[folder] = error_log.explain(error, "repository")
    return attribution
