"""Work that exists only in a repository on this disk."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import Check, guarded
from tray_app.engine.facts import fact
from tray_app.engine.jobs import Job, attempt
from tray_app.features import handoffs
from tray_app.features.work.facts import DISK_LIMIT, disk, main_repositories, other_repositories, ownership
from tray_app.features.work.ownership import FolderView
from tray_app.features.work.repositories import Change, Commit, Repository, is_repository
from tray_app.model.details import RepositoryDetails
from tray_app.model.findings import Finding, Group, Kind, Step, unchecked
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, first_few, msg, plural, verbatim
from tray_app.model.views import Listed
from tray_app.system.files import canonical, fold_case, within

LISTED = 12
_AT_ONCE = 8
_COMMITS_OPENED = 50
_WHOLE_SECONDS = 999  # git keeps no milliseconds


UNCOMMITTED = Kind("uncommitted", Group.MUST, msg("{dir} has uncommitted changes: {counts}"))
UNPUSHED = Kind(
    "unpushed", Group.MUST, plural("{dir} has {n} unpushed commit on {ref}", "{dir} has {n} unpushed commits on {ref}")
)
STASHED = Kind("stashed", Group.MUST, plural("{dir} has {n} stash", "{dir} has {n} stashes"))
HALF_DONE = Kind("half-done", Group.MUST, msg("{dir} is in the middle of a {operation}"))
BEHIND = Kind(
    "behind",
    Group.GLANCE,
    plural("{dir} is {n} commit behind its upstream", "{dir} is {n} commits behind its upstream"),
)
CLEAN = Kind("clean", Group.FINE, msg("{dir} has no uncommitted changes"))
UNCOMMITTED_HANDOFFS = Kind(
    "uncommitted-handoffs",
    Group.FINE,
    plural("{dir}: {n} handoff is not committed yet", "{dir}: {n} handoffs are not committed yet"),
)
UNCOMMITTED_OTHERS = Kind("uncommitted-others", Group.FINE, msg("{dir}: {counts}, left by someone else, not counted"))
UNPUSHED_OTHERS = Kind(
    "unpushed-others",
    Group.FINE,
    plural(
        "{dir}: {n} unpushed commit on {ref}, left by someone else, not counted",
        "{dir}: {n} unpushed commits on {ref}, left by someone else, not counted",
    ),
)
STASHED_OTHERS = Kind(
    "stashed-others",
    Group.FINE,
    plural(
        "{dir}: {n} stash, left by someone else, not counted", "{dir}: {n} stashes, left by someone else, not counted"
    ),
)
HALF_DONE_OTHERS = Kind(
    "half-done-others", Group.FINE, msg("{dir}: a {operation} in progress, left by someone else, not counted")
)
NO_UPSTREAM = Kind("no-upstream", Group.SKIPPED, msg("Whether {dir} is pushed cannot be told: {why}"))
NO_REPOSITORY = Kind("no-repository", Group.SKIPPED, msg("There is no git repository in or around {dir}"))
REPOSITORY_UNCHECKED = unchecked("repository", msg("{dir}"))
UNCHECKED = unchecked("repositories", msg("Repositories"))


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


def _sorted_changes(
    repository: Repository, view: FolderView, ledger: str | None
) -> tuple[dict[Change, Message], list[Change]]:
    """The session's, each with the reason, and others'. Handoffs are in neither."""
    own, others = {}, []
    for change in repository.changes:
        path = os.path.join(view.folder, fold_case(os.path.normpath(change.path)))
        if os.path.dirname(path) == ledger and path.lower().endswith(".md"):
            continue
        if reason := _why_changed(change, repository, view):
            own[change] = reason
        else:
            others.append(change)
    return own, others


def _uncommitted(repository: Repository, own: dict[Change, Message], others: list[Change]) -> Iterator[Finding]:
    folder = repository.dir
    if own:
        details = (*first_few([verbatim(change.path) for change in own], LISTED), *because(own.values()))
        step = _git(repository, "status")
        yield UNCOMMITTED.found(folder, step, details=details, dir=folder, counts=_counts(list(own)))
    if others:
        yield UNCOMMITTED_OTHERS.found(folder, dir=folder, counts=_counts(others))
    if in_ledger := len(repository.changes) - len(own) - len(others):
        yield UNCOMMITTED_HANDOFFS.found(folder, n=in_ledger, dir=folder)
    if not repository.changes:
        yield CLEAN.found(folder, dir=folder)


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
            tip = "HEAD" if ref == "HEAD" else f"refs/heads/{ref}"
            can_push = ref == repository.branch and repository.ahead
            step = _git(repository, *(("push",) if can_push else ("log", "--oneline", tip, "--not", "--remotes")))
            yield UNPUSHED.found(subject, step, n=len(own), details=because(own.values()), dir=folder, ref=where)
        if others := len(commits) - len(own):
            yield UNPUSHED_OTHERS.found(subject, n=others, dir=folder, ref=where)


def _stashed(repository: Repository, view: FolderView, since: float) -> Iterator[Finding]:
    own, folder = _own_commits(repository.stashes, repository, view, since), repository.dir
    if own:
        step = _git(repository, "stash", "list")
        yield STASHED.found(folder, step, n=len(own), details=because(own.values()), dir=folder)
    if others := len(repository.stashes) - len(own):
        yield STASHED_OTHERS.found(folder, n=others, dir=folder)


def _half_done(repository: Repository, view: FolderView, has_own_changes: bool) -> Iterator[Finding]:
    if repository.half_done:
        (operation, started), folder = repository.half_done, repository.dir
        reason = view.why_event(started) or (msg("this session has changes in it") if has_own_changes else None)
        if reason:
            step = _git(repository, "status")
            yield HALF_DONE.found(folder, step, details=because([reason]), dir=folder, operation=operation)
        else:
            yield HALF_DONE_OTHERS.found(folder, dir=folder, operation=operation)


def _why_no_upstream(repository: Repository) -> Message:
    if not repository.has_commits:
        return msg("it has no commits yet")
    if repository.branch is None:
        return msg("its HEAD is detached")
    if repository.upstream:
        return msg("its upstream {name} is gone", name=repository.upstream)
    return msg("it has no upstream")


def _upstream(repository: Repository) -> Iterator[Finding]:
    folder = repository.dir
    if repository.behind:
        yield BEHIND.found(folder, _git(repository, "pull", "--rebase"), n=repository.behind, dir=folder)
    elif repository.ahead is None:
        yield NO_UPSTREAM.found(folder, dir=folder, why=_why_no_upstream(repository))


def _judge(facts: SessionFacts, repository: Repository) -> tuple[list[Finding], RepositoryDetails]:
    view, since = ownership(facts).view(repository.dir), facts.since
    own, others = _sorted_changes(repository, view, attempt(lambda: canonical(handoffs.workspace(facts).ledger), None))
    findings = [
        *_uncommitted(repository, own, others),
        *_half_done(repository, view, bool(own)),
        *_unpushed(repository, view, since),
        *_stashed(repository, view, since),
        *_upstream(repository),
    ]
    staged, modified, untracked = _tally(repository.changes).values()
    return findings, RepositoryDetails(
        dir=repository.dir,
        branch=repository.branch or "HEAD",
        staged=staged,
        modified=modified,
        untracked=untracked,
        dirty=bool(repository.changes),
        ahead=repository.ahead,
        behind=repository.behind,
        upstream=repository.ahead is not None,
        files=[change.path for change in repository.changes[:20]],
        session_files=[change.path for change in list(own)[:20]],
        touched_by_session=any(f.group is Group.MUST for f in findings) or view.ownership.wrote_in(view.folder),
    )


@fact(math.inf)  # each repository has its own limit
def judged_repositories(facts: SessionFacts) -> Listed[RepositoryDetails]:
    queue: dict[Path, bool] = {}  # true for those that are reported even if the session did nothing there
    judged: list[RepositoryDetails] = []
    reader = disk(facts.dsh)

    def find_folders() -> Iterator[Finding]:
        queue.update(dict.fromkeys(attempt(lambda: main_repositories(facts), []), True))
        for folder in list(queue)[:_AT_ONCE]:
            reader.repository(folder)
        known = set(map(canonical, queue))
        queue.update({folder: False for folder in other_repositories(facts) if canonical(folder) not in known})
        if not main_repositories(facts) and not queue:
            yield NO_REPOSITORY.found(dir=facts.cwd)

    def check_one(folder: Path) -> Iterator[Finding]:
        try:
            repository = reader.repository(folder).result()
        except Unreadable:
            if queue[folder] and not is_repository(folder):
                raise Unreadable(msg("it is not a git repository")) from None
            raise
        queue.update({submodule: False for submodule in repository.submodules if submodule not in queue})
        found, details = Job("repository", lambda: _judge(facts, repository), DISK_LIMIT).result()
        is_inside = any(within(str(folder), str(main)) for main in queue if queue[main])
        if queue[folder] or details.touched_by_session or (details.dirty and is_inside):
            judged.append(details)
            yield from found

    findings, done = list(guarded(UNCHECKED, find_folders())), 0
    while waiting := list(queue)[done : done + _AT_ONCE]:
        for ahead in waiting:
            reader.repository(ahead)
        findings += guarded(REPOSITORY_UNCHECKED, check_one(waiting[0]), waiting[0], dir=waiting[0])
        done += 1
    return Listed(tuple(findings), judged)


def _explain(facts: SessionFacts) -> Message:
    return msg(
        "Repositories: --repo, else the one around {cwd}, else its children; and any that the session wrote into. "
        "A change is the session's if a file tool wrote it, or a command ran there at the time. With --hours, or "
        "with no readable session, everything from the last {hours} h counts.",
        cwd=facts.cwd,
        hours=f"{facts.hours:g}",
    )


CHECK = Check[SessionFacts](UNCHECKED, lambda facts: iter(judged_repositories(facts).findings), _explain)
