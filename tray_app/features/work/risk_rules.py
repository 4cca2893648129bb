"""Reports what one repository has that no remote does, and whose it is."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from tray_app.dsh.session_facts import SessionFacts
from tray_app.features.attribution import (
    ChangeOrCommit,
    FolderView,
    SessionWork,
    decisions_of,
    ownership_of,
    tally,
)
from tray_app.features.work.saved_rules import KEPT
from tray_app.features.work.wording import LISTED, because, git_step
from tray_app.git.repository import Change, Commit, Repository
from tray_app.git.saves import BRANCH_PREFIX
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic
from tray_app.model.text import Message, first_few, msg, plural, verbatim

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
IN_DOUBT = Kind(
    "work-in-doubt",
    Group.MUST,
    msg("{dir}: Closeout cannot tell whether these changes include this session's work"),
    topic=Topic.DOUBT,
)
NO_UPSTREAM = Kind("no-upstream", Group.SKIPPED, msg("Closeout cannot tell whether {dir} is pushed: {why}"))


def _count_texts(counted: Counter[str]) -> tuple[Message, ...]:
    texts = {
        "staged": msg("{count} staged"),
        "modified": msg("{count} modified"),
        "untracked": msg("{count} untracked"),
    }
    return tuple(text.filled(count=counted[kind]) for kind, text in texts.items() if counted[kind])


def uncommitted_findings(session_work: SessionWork) -> Iterator[Finding]:
    repository = session_work.unpushed_work.repository
    folder = repository.dir
    changes = session_work.changes
    if changes:
        paths = first_few([verbatim(change.path) for change in changes], LISTED)
        reasons = because(session_work.claimed[change] for change in changes)
        step = git_step(repository, "status")
        yield UNCOMMITTED.found(
            folder, step, details=(*paths, *reasons), dir=folder, counts=_count_texts(tally(changes))
        )
    set_apart = [item for item in (*session_work.doubted, *session_work.kept) if isinstance(item, Change)]
    others = session_work.unpushed_work.tally - tally([*changes, *session_work.handoffs, *set_apart])
    if others:
        yield UNCOMMITTED_OTHERS.found(folder, dir=folder, counts=_count_texts(others))
    if session_work.handoffs:
        yield UNCOMMITTED_HANDOFFS.found(folder, n=len(session_work.handoffs), dir=folder)
    if not repository.changes:
        yield CLEAN.found(folder, dir=folder)


def _commits_set_apart(session_work: SessionWork) -> list[Commit]:
    """Returns the commits that are in doubt or kept local. They have findings of their own."""
    return [item for item in (*session_work.doubted, *session_work.kept) if isinstance(item, Commit)]


def _ref_name(ref: str, repository: Repository) -> Message:
    if ref == "HEAD":
        return msg("a detached HEAD")
    if ref.startswith("refs/tags/"):
        return msg("the tag {name}", name=ref.removeprefix("refs/tags/"))
    if any(commit.id == ref for commit in repository.unpushed):
        return msg("no branch (its id is {id})", id=ref[:8])
    return verbatim(ref)


def _step_for_unpushed(repository: Repository, ref: str) -> NextStep:
    """Suggests a push if `ref` is the current branch and is ahead, and otherwise a list of its unpushed commits."""
    if ref == repository.branch and repository.ahead:
        return git_step(repository, "push")
    newest = next(commit for commit in repository.unpushed if commit.ref == ref)
    return git_step(repository, "log", "--oneline", newest.id, "--not", "--remotes")


def unpushed_findings(session_work: SessionWork) -> Iterator[Finding]:
    repository = session_work.unpushed_work.repository
    folder = repository.dir
    reasons_by_ref = defaultdict(list)
    for commit in session_work.commits:
        reasons_by_ref[commit.ref].append(session_work.claimed[commit])
    set_apart_by_ref = Counter(commit.ref for commit in _commits_set_apart(session_work))
    for ref, count in session_work.unpushed_work.commits_by_ref.items():
        subject = f"{folder}:{ref}"
        ref_name = _ref_name(ref, repository)
        reasons = reasons_by_ref[ref]
        if reasons:
            step = _step_for_unpushed(repository, ref)
            yield UNPUSHED.found(subject, step, n=len(reasons), details=because(reasons), dir=folder, ref=ref_name)
        others = count - len(reasons) - set_apart_by_ref[ref]
        if others and repository.git.has_remotes and not ref.startswith(BRANCH_PREFIX):
            yield UNPUSHED_OTHERS.found(subject, n=others, dir=folder, ref=ref_name)


def stash_findings(session_work: SessionWork) -> Iterator[Finding]:
    repository = session_work.unpushed_work.repository
    folder = repository.dir
    reasons = [session_work.claimed[commit] for commit in session_work.commits if commit.is_stash]
    if reasons:
        step = git_step(repository, "stash", "list")
        yield STASHED.found(folder, step, n=len(reasons), details=because(reasons), dir=folder)
    set_apart = sum(commit.is_stash for commit in _commits_set_apart(session_work))
    others = len(repository.stashes) - len(reasons) - set_apart
    if others:
        yield STASHED_OTHERS.found(folder, n=others, dir=folder)


def doubt_findings(session_work: SessionWork) -> Iterator[Finding]:
    def line(item: ChangeOrCommit) -> Message:
        if isinstance(item, Change):
            return verbatim(item.path)
        where = item.ref if item.is_stash else item.id[:8]
        return msg("{files} (in {where})", files=tuple(session_work.unpushed_work.paths_of(item)[:LISTED]), where=where)

    doubted = session_work.doubted
    if doubted:
        details = [line(item) for item in doubted[:LISTED]]
        if len(doubted) > LISTED:
            details.append(msg("… and {count} more", count=len(doubted) - LISTED))
        repository = session_work.unpushed_work.repository
        yield IN_DOUBT.found(repository.dir, git_step(repository, "status"), details=details, dir=repository.dir)


def half_done_findings(session_work: SessionWork, facts: SessionFacts) -> Iterator[Finding]:
    """Reports a merge, a rebase or a similar operation that was begun and not finished."""
    repository = session_work.unpushed_work.repository
    if repository.unfinished_operation:
        operation, started_at = repository.unfinished_operation
        folder = repository.dir
        if decisions_of(facts).kept_until(session_work.unpushed_work.whole_place) >= started_at:
            text = msg("{dir} is kept on this computer only, in the middle of a {operation}")
            yield KEPT.found(
                f"{folder}:{operation}", git_step(repository, "status"), text=text, dir=folder, operation=operation
            )
            return
        reason = FolderView(ownership_of(facts), folder).reason_for_event(started_at)
        if not reason and session_work.changes:
            reason = msg("this session has changes in it")
        if reason:
            step = git_step(repository, "status")
            yield HALF_DONE.found(folder, step, details=because([reason]), dir=folder, operation=operation)
        else:
            yield HALF_DONE_OTHERS.found(folder, dir=folder, operation=operation)


def _why_no_upstream(repository: Repository) -> Message:
    if repository.head is None:
        return msg("it has no commits yet")
    if repository.branch is None:
        return msg("its HEAD is detached")
    if repository.upstream:
        return msg("its upstream {name} is gone", name=repository.upstream)
    return msg("it has no upstream")


def upstream_findings(repository: Repository) -> Iterator[Finding]:
    folder = repository.dir
    if repository.behind:
        yield BEHIND.found(folder, git_step(repository, "pull", "--rebase"), n=repository.behind, dir=folder)
    elif repository.ahead is None:
        yield NO_UPSTREAM.found(folder, dir=folder, why=_why_no_upstream(repository))
