"""Reports files that the session wrote where git does not look: ignored files, and files in no repository."""

from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import Check
from tray_app.engine.jobs import attempt
from tray_app.features.attribution import attribute_work, files_outside_git, ownership_of
from tray_app.features.work.wording import LISTED
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, unchecked
from tray_app.model.pages import OpenPath
from tray_app.model.shell import show_file
from tray_app.model.text import first_few, msg, plural, verbatim
from tray_app.system.files import canonical, fold_case, is_within_any

OUTSIDE_GIT = Kind(
    "files-outside-git",
    Group.GLANCE,
    plural("{n} file that git does not track may be its work", "{n} files that git does not track may be its work"),
)
LOST_BY_ARCHIVING = Kind(
    "files-lost-by-archiving",
    Group.MUST,
    plural(
        "Archiving removes its worktree, with {n} ignored file that it wrote",
        "Archiving removes its worktree, with {n} ignored files that it wrote",
    ),
    topic=Topic.ARCHIVING,
)
UNCHECKED = unchecked("files-outside-git", msg("Files that are not tracked by git"))


def _shown_path(path: str, cwd: Path) -> Path:
    return Path(path).relative_to(cwd) if Path(path).is_relative_to(cwd) else Path(path)


def _finding(kind: Kind, paths: list[str], facts: SessionFacts) -> Iterator[Finding]:
    if paths:
        folder = Path(paths[0]).parent
        details = first_few([verbatim(_shown_path(path, facts.real_cwd)) for path in paths], LISTED)
        yield kind.found(step=NextStep(show_file(folder), OpenPath(folder)), n=len(paths), details=details)


def _rule(facts: SessionFacts) -> Iterator[Finding]:
    attribute_work(facts)  # It has time limits of its own, so it must not run within that of `files_outside_git`.
    if attempt(lambda: facts.real_cwd, None) is None:
        return
    ownership = attempt(lambda: ownership_of(facts), None)
    if not (ownership and ownership.actors and ownership.has_written):
        return
    session = facts.readable_session
    worktrees = frozenset(map(canonical, session.summary.worktrees)) if session else frozenset()
    paths = files_outside_git(facts)
    in_worktrees = [path for path in paths if is_within_any(fold_case(path), worktrees)] if worktrees else []
    yield from _finding(LOST_BY_ARCHIVING, in_worktrees, facts)
    yield from _finding(OUTSIDE_GIT, sorted(set(paths) - set(in_worktrees)), facts)


OUTSIDE_GIT_CHECK = Check(UNCHECKED, _rule)
