"""Work that exists only in a repository on this disk."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from tray_app.background import Task
from tray_app.checks.ownership import FolderView
from tray_app.checks.session_facts import DISK_LIMIT, SessionFacts
from tray_app.checks.sources import attempt, guarded
from tray_app.problems import Unreadable
from tray_app.report import Finding, Group, Step
from tray_app.system.files import canonical, fold_case, within
from tray_app.text import Message, msg, plural, verbatim
from tray_app.workspace.repositories import Change, Commit, Repository, is_repository

LISTED = 12
_AT_ONCE = 8
_COMMITS_OPENED = 50
_WHOLE_SECONDS = 999  # git keeps no milliseconds


def _git(repository: Repository, *arguments: str) -> Step:
    return Step(("git", "-C", str(repository.dir), *arguments))


def _times(path: str) -> tuple[float, float]:
    """For a file that is gone, those of the nearest folder that is not."""
    while not os.path.lexists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    status = os.lstat(path)
    return status.st_mtime * 1000, status.st_ctime * 1000


def _why_changed(change: Change, repository: Repository, view: FolderView) -> Message | None:
    for name in filter(None, (change.path, change.renamed_from)):
        relative = os.path.normpath(name)
        place, path = os.path.join(view.folder, fold_case(relative)), os.path.join(repository.dir, relative)
        if reason := view.why_file(place, *_times(path)):
            return reason
        if os.path.isdir(path) and (reason := view.why_event(_times(os.path.join(path, ".git"))[0])):
            return reason
    return None


def _counts(changes: list[Change]) -> tuple[Message, ...]:
    staged, modified, untracked = _tally(changes).values()
    parts = (
        (staged, msg("{count} staged", count=staged)),
        (modified, msg("{count} modified", count=modified)),
        (untracked, msg("{count} untracked", count=untracked)),
    )
    return tuple(text for count, text in parts if count)


def _tally(changes: list[Change]) -> dict[str, int]:
    return {kind: sum(getattr(change, kind) for change in changes) for kind in ("staged", "modified", "untracked")}


def because(reasons: Iterable[Message]) -> tuple[Message, ...]:
    return tuple(msg("Counted because: {reason}", reason=reason) for reason, _ in Counter(reasons).most_common(4))


def _uncommitted(repository: Repository, view: FolderView, ledger: str | None) -> Iterator[Finding]:
    own, others, handoffs = {}, [], 0
    for change in repository.changes:
        path = os.path.join(view.folder, fold_case(os.path.normpath(change.path)))
        if ledger and os.path.dirname(path) == ledger and path.lower().endswith(".md"):
            handoffs += 1
        elif reason := _why_changed(change, repository, view):
            own[change] = reason
        else:
            others.append(change)
    subject, folder = str(repository.dir), repository.dir
    if own:
        files = [verbatim(change.path) for change in list(own)[:LISTED]]
        more = [msg("… and {count} more", count=len(own) - LISTED)] if len(own) > LISTED else []
        text = msg("{dir} has uncommitted changes: {counts}", dir=folder, counts=_counts(list(own)))
        details = (*files, *more, *because(own.values()))
        yield Finding("uncommitted", Group.MUST, text, _git(repository, "status"), subject=subject, details=details)
    if others:
        text = msg("{dir}: {counts}, left by someone else, not counted", dir=folder, counts=_counts(others))
        yield Finding("uncommitted-others", Group.FINE, text, subject=subject)
    if handoffs:
        text = plural(
            "{dir}: {n} handoff is not committed yet", "{dir}: {n} handoffs are not committed yet", handoffs, dir=folder
        )
        yield Finding("uncommitted-handoffs", Group.FINE, text, subject=subject)
    if not repository.changes:
        yield Finding("clean", Group.FINE, msg("{dir} has no uncommitted changes", dir=folder), subject=subject)


def _own_commits(
    commits: list[Commit], repository: Repository, view: FolderView, since: float
) -> dict[Commit, Message]:
    own = {commit: reason for commit in commits if (reason := view.why_event(commit.made_at, _WHOLE_SECONDS))}
    if view.ownership.wrote_in(view.folder):  # someone else may have committed what the session wrote
        later = [commit for commit in commits if commit not in own and commit.made_at + _WHOLE_SECONDS >= since]
        for position, commit in enumerate(reversed(later)):
            paths = (os.path.join(view.folder, fold_case(os.path.normpath(p))) for p in repository.files_of(commit))
            if position >= _COMMITS_OPENED or any(path in view.ownership.written for path in paths):
                own[commit] = msg("it may hold a file that this session wrote")
    return own


def _unpushed(repository: Repository, view: FolderView, since: float) -> Iterator[Finding]:
    by_ref = defaultdict(list)
    for commit in repository.unpushed:
        by_ref[commit.ref].append(commit)
    folder = repository.dir
    for ref, commits in by_ref.items():
        own, subject = _own_commits(commits, repository, view, since), f"{folder}:{ref}"
        where = msg("a detached HEAD") if ref == "HEAD" else ref
        if own:
            text = plural(
                "{dir} has {n} unpushed commit on {ref}",
                "{dir} has {n} unpushed commits on {ref}",
                len(own),
                dir=folder,
                ref=where,
            )
            step = _git(repository, "push") if ref == repository.branch and repository.ahead else None
            step = step or _git(
                repository, "log", "--oneline", "HEAD" if ref == "HEAD" else f"refs/heads/{ref}", "--not", "--remotes"
            )
            yield Finding("unpushed", Group.MUST, text, step, subject=subject, details=because(own.values()))
        if others := len(commits) - len(own):
            text = plural(
                "{dir}: {n} unpushed commit on {ref}, left by someone else, not counted",
                "{dir}: {n} unpushed commits on {ref}, left by someone else, not counted",
                others,
                dir=folder,
                ref=where,
            )
            yield Finding("unpushed-others", Group.FINE, text, subject=subject)


def _stashed(repository: Repository, view: FolderView, since: float) -> Iterator[Finding]:
    own, folder = _own_commits(repository.stashes, repository, view, since), repository.dir
    if own:
        text = plural("{dir} has {n} stash", "{dir} has {n} stashes", len(own), dir=folder)
        step = _git(repository, "stash", "list")
        yield Finding("stashed", Group.MUST, text, step, subject=str(folder), details=because(own.values()))
    if others := len(repository.stashes) - len(own):
        text = plural(
            "{dir}: {n} stash, left by someone else, not counted",
            "{dir}: {n} stashes, left by someone else, not counted",
            others,
            dir=folder,
        )
        yield Finding("stashed-others", Group.FINE, text, subject=str(folder))


def _half_done(repository: Repository, view: FolderView, has_own_changes: bool) -> Iterator[Finding]:
    if repository.half_done:
        operation, started = repository.half_done
        values, subject = {"dir": repository.dir, "operation": operation}, str(repository.dir)
        reason = view.why_event(started) or (msg("this session has changes in it") if has_own_changes else None)
        if reason:
            text, step = msg("{dir} is in the middle of a {operation}", **values), _git(repository, "status")
            yield Finding("half-done", Group.MUST, text, step, subject=subject, details=because([reason]))
        else:
            text = msg("{dir}: a {operation} in progress, left by someone else, not counted", **values)
            yield Finding("half-done-others", Group.FINE, text, subject=subject)


def _upstream(repository: Repository) -> Iterator[Finding]:
    folder, subject = repository.dir, str(repository.dir)
    if repository.behind:
        text = plural(
            "{dir} is {n} commit behind its upstream",
            "{dir} is {n} commits behind its upstream",
            repository.behind,
            dir=folder,
        )
        yield Finding("behind", Group.GLANCE, text, _git(repository, "pull", "--rebase"), subject=subject)
    elif repository.ahead is None:
        if not repository.has_commits:
            why = msg("it has no commits yet")
        elif repository.branch is None:
            why = msg("its HEAD is detached")
        else:
            why = (
                msg("its upstream {name} is gone", name=repository.upstream)
                if repository.upstream
                else msg("it has no upstream")
            )
        text = msg("Whether {dir} is pushed cannot be told: {why}", dir=folder, why=why)
        yield Finding("no-upstream", Group.SKIPPED, text, subject=subject)


def _judge(facts: SessionFacts, repository: Repository) -> list[Finding]:
    view, since = facts.ownership.view(repository.dir), facts.since
    ledger = attempt(lambda: canonical(facts.workspace.ledger), None)
    findings = list(_uncommitted(repository, view, ledger))
    findings += _half_done(repository, view, any(finding.group is Group.MUST for finding in findings))
    return [*findings, *_unpushed(repository, view, since), *_stashed(repository, view, since), *_upstream(repository)]


def _as_json(repository: Repository, touched: bool) -> dict[str, object]:
    return {
        "dir": str(repository.dir),
        "ok": True,
        "branch": repository.branch or "HEAD",
        **_tally(repository.changes),
        "dirty": bool(repository.changes),
        "ahead": repository.ahead,
        "behind": repository.behind,
        "upstream": repository.ahead is not None,
        "files": [change.path for change in repository.changes[:20]],
        "touchedBySession": touched,
    }


def _check_one(facts: SessionFacts, folder: Path, queue: dict[Path, bool]) -> Iterator[Finding]:
    try:
        repository = facts.disk.repository(folder).result()
    except Unreadable:
        if folder in attempt(lambda: facts.main_repositories, []) and not is_repository(folder):
            raise Unreadable(msg("it is not a git repository")) from None
        raise
    queue |= {submodule: False for submodule in repository.submodules if submodule not in queue}
    findings = Task(lambda: _judge(facts, repository), DISK_LIMIT).result()
    touched = any(finding.group is Group.MUST for finding in findings) or facts.ownership.wrote_in(canonical(folder))
    if queue[folder] or touched or (repository.changes and any(within(str(folder), str(f)) for f in queue if queue[f])):
        facts.repos_json.append(_as_json(repository, touched))
        yield from findings


def _folders(facts: SessionFacts, queue: dict[Path, bool]) -> Iterator[Finding]:
    """Fills the queue. True marks those that are reported even if the session did nothing there."""
    queue |= dict.fromkeys(attempt(lambda: facts.main_repositories, []), True)
    for folder in list(queue)[:_AT_ONCE]:
        facts.disk.repository(folder)
    known = set(map(canonical, queue))
    queue |= {folder: False for folder in facts.other_repositories if canonical(folder) not in known}
    if not facts.main_repositories and not queue:
        yield Finding(
            "no-repository", Group.SKIPPED, msg("There is no git repository in or around {dir}", dir=facts.cwd)
        )


def check(facts: SessionFacts) -> Iterator[Finding]:
    queue: dict[Path, bool] = {}
    yield from guarded("repositories", msg("Repositories"), _folders(facts, queue))
    done = 0
    while done < len(queue):
        for ahead in list(queue)[done : done + _AT_ONCE]:
            facts.disk.repository(ahead)
        folder = list(queue)[done]
        yield from guarded("repository", verbatim(folder), _check_one(facts, folder, queue), str(folder))
        done += 1
