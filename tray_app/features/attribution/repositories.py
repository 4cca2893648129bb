"""Finds the repositories that a session may have worked in, and its work in each."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.features import handoffs
from tray_app.features.attribution.decisions import UNKNOWN_FOLDER, Decisions, decisions_of
from tray_app.features.attribution.facts import DISK_LIMIT, disk, other_repositories, own_repositories, ownership_of
from tray_app.features.attribution.repository_index import RepositoryIndex
from tray_app.features.attribution.session_work import SessionWork, find_session_work, save_branch
from tray_app.git.discovery import FoundRepositories, is_repository
from tray_app.git.unpushed import Version
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg
from tray_app.system import error_log
from tray_app.system.files import canonical

_READ_AHEAD = 8  # repositories that are read at the same time


class Attribution(Struct):
    """A session's work in every repository that it may have changed."""

    main_folders: list[Path] = []  # These are reported even if the session did nothing there.
    session_works: list[SessionWork] = []  # one for each working tree that could be read
    unreadable: dict[Path, Message] = {}
    problems: list[Message] = []  # Because of these, a repository may have been missed altogether.

    def unchecked(self) -> Iterator[Message]:
        """Yields a message for everything that could not be read."""
        yield from self.problems
        limits = ((work.status.dir, cause) for work in self.session_works for cause in work.limits)
        for folder, cause in (*self.unreadable.items(), *limits):
            yield msg("{what}: {cause}", what=folder, cause=cause)


def _made_at(version: Version) -> float:
    return version.commit.made_at if version.commit else version.changed_at


def _is_kept(version: Version, work: SessionWork, decisions: Decisions) -> bool:
    places = (work.place(version.path), work.place(""))
    commit = version.commit
    if commit and any(f"{place} in {commit.id}" in decisions.kept for place in places):
        return True  # That is how earlier releases kept the copy in a save branch.
    return decisions.kept_until(*places) >= _made_at(version)


def _set_apart(work: SessionWork, ledger: str | None, decisions: Decisions) -> None:
    """Takes out what the user keeps on this computer or has called their own, and the uncommitted handoffs."""
    for version in (*work.claimed, *work.doubted):
        place = work.place(version.path)
        if version.commit is None and os.path.dirname(place) == ledger and place.lower().endswith(".md"):
            work.handoffs.add(version.path)
        elif version in work.doubted and decisions.disowned_until(place) >= _made_at(version):
            pass
        elif decisions.kept and _is_kept(version, work, decisions):
            work.kept.add(version)
        else:
            continue
        work.claimed.pop(version, None)
        work.doubted.discard(version)


def _attribute(facts: SessionFacts, index: RepositoryIndex) -> list[SessionWork]:
    session = None if facts.options.hours else facts.readable_session
    works = find_session_work(index, ownership_of(facts), save_branch(session) if session else None)
    ledger = attempt(lambda: canonical(handoffs.workspace(facts).ledger), None)
    for work in works:
        work.decisions = decisions_of(facts)
        _set_apart(work, ledger, work.decisions)
    return works


def work_in(facts: SessionFacts, folder: Path) -> list[SessionWork]:
    """Finds the session's work in all working trees of one repository, within a time limit."""
    if not is_repository(folder):
        raise Unreadable(msg("it is not a git repository"))
    index = disk(facts.dsh).repository(folder).result()
    return facts.job("repository", lambda: _attribute(facts, index), DISK_LIMIT).result()


def _folders(facts: SessionFacts, attribution: Attribution) -> list[Path]:
    """Lists the repositories to check, with the main ones first.

    It also fills in `main_folders` and `problems` of `attribution`.
    """
    repositories = attempt(lambda: own_repositories(facts), FoundRepositories([]))
    attribution.main_folders = repositories.outer
    for folder in repositories.outer[:_READ_AHEAD]:
        disk(facts.dsh).repository(folder)  # This starts to read it in the background.
    folders = [*repositories.outer, *repositories.inner]
    try:
        folders += other_repositories(facts)
        attribution.problems += own_repositories(facts).problems
    except Exception as error:
        attribution.problems.append(error_log.explain(error, "repositories"))
    return list(dict.fromkeys(folders))


def has_lost_command(facts: SessionFacts) -> bool:
    """Whether a command ran in a folder that cannot be told, and the user has not said that it left nothing."""
    return ownership_of(facts).last_lost_command > decisions_of(facts).disowned_until(UNKNOWN_FOLDER)


@fact(math.inf)  # Each repository has its own time limit.
def attribute_work(facts: SessionFacts) -> Attribution:
    """Finds the session's work in every repository that it may have changed."""
    attribution = Attribution()
    folders = _folders(facts, attribution)
    works: dict[str, SessionWork] = {}
    for position, folder in enumerate(folders):
        for upcoming in folders[position : position + _READ_AHEAD]:
            disk(facts.dsh).repository(upcoming)
        try:
            if canonical(folder) not in works:
                works |= {work.tree.place: work for work in work_in(facts, folder)}
        except Exception as error:
            attribution.unreadable[folder] = error_log.explain(error, "repository")
    attribution.session_works = list(works.values())
    return attribution
