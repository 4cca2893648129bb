"""Reports what one repository has that no remote does, and whose it is."""

from collections import Counter
from collections.abc import Iterable, Iterator

from tray_app.features.attribution import FolderView, SessionWork
from tray_app.features.work.saved_rules import KEPT
from tray_app.features.work.wording import LISTED, because, git_step
from tray_app.git.commits import Commit
from tray_app.git.status import Change, Status
from tray_app.git.unpushed import Version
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


def tally(changes: Iterable[Change]) -> Counter[str]:
    """Counts the staged, modified and untracked files. One file can count as both staged and modified."""
    return Counter(kind for change in changes for kind in ("staged", "modified", "untracked") if getattr(change, kind))


def _count_texts(status: Status, paths: Iterable[str]) -> tuple[Message, ...]:
    counted = tally(status.changes[path] for path in paths)
    texts = {
        "staged": msg("{count} staged"),
        "modified": msg("{count} modified"),
        "untracked": msg("{count} untracked"),
    }
    return tuple(text.filled(count=counted[kind]) for kind, text in texts.items() if counted[kind])


def uncommitted_findings(work: SessionWork) -> Iterator[Finding]:
    status = work.status
    folder = status.dir
    files = work.files
    if files:
        reasons = because(reason for version, reason in work.claimed.items() if version.commit is None)
        details = (*first_few(list(map(verbatim, files[: LISTED + 1])), LISTED, len(files)), *reasons)
        yield UNCOMMITTED.found(
            folder, git_step(status, "status"), details=details, dir=folder, counts=_count_texts(status, files)
        )
    others = status.changes.keys() - work.left.keys() - work.handoffs - {it.path for it in (*work.doubted, *work.kept)}
    if others:
        yield UNCOMMITTED_OTHERS.found(folder, dir=folder, counts=_count_texts(status, others))
    if work.handoffs:
        yield UNCOMMITTED_HANDOFFS.found(folder, n=len(work.handoffs), dir=folder)
    if not status.changes:
        yield CLEAN.found(folder, dir=folder)


def _ref_name(commit: Commit, status: Status) -> Message:
    if commit.ref.startswith("refs/tags/"):
        return msg("the tag {name}", name=commit.ref.removeprefix("refs/tags/"))
    if commit.ref == status.head:
        return msg("a detached HEAD")
    return msg("no branch (its id is {id})", id=commit.ref[:8]) if commit.ref == commit.id else verbatim(commit.ref)


def _step_for_unpushed(status: Status, newest: Commit) -> NextStep:
    """Suggests a push if the commit is on the current branch and that is ahead, and otherwise a list."""
    if newest.ref == status.branch and status.ahead:
        return git_step(status, "push")
    return git_step(status, "log", "--oneline", newest.id, "--not", "--remotes")


def commit_findings(work: SessionWork) -> Iterator[Finding]:
    """Reports the unpushed commits and the stashes. One with a file of the session is never someone else's."""
    status = work.status
    folder = status.dir
    own = work.commits
    set_apart = {version.commit for version in (*work.doubted, *work.kept)}
    by_ref: dict[str, list[Commit]] = {}
    for commit in work.tree.by_commit:
        by_ref.setdefault("" if commit.is_stash else commit.ref, []).append(commit)
    for ref, commits in by_ref.items():
        reasons = [own[commit] for commit in commits if commit in own]
        rest = (commit for commit in commits if not (commit in own or commit in set_apart or commit.is_a_save))
        others = sum(not any(delta.path in work.left for delta in commit.deltas) for commit in rest)
        values = {"dir": folder, "ref": _ref_name(commits[0], status)}
        step = _step_for_unpushed(status, commits[0]) if ref else git_step(status, "stash", "list")
        subject = f"{folder}:{ref}" if ref else folder
        if reasons:
            kind = UNPUSHED if ref else STASHED
            paths = {version.path for version in work.claimed if version.path and version.commit in commits}
            details = (*first_few(list(map(verbatim, sorted(paths))), LISTED), *because(reasons))
            yield kind.found(subject, step, n=len(reasons), details=details, text=kind.text.filled(**values))
        if others:
            kind = UNPUSHED_OTHERS if ref else STASHED_OTHERS
            yield kind.found(subject, n=others, text=kind.text.filled(**values))


def doubt_findings(work: SessionWork) -> Iterator[Finding]:
    def line(version: Version) -> Message:
        if version.commit is None:
            return verbatim(version.path)
        where = version.commit.ref if version.commit.is_stash else version.commit.id[:8]
        return msg("{files} (in {where})", files=version.path, where=where)

    if work.doubted:
        doubted = sorted(
            work.doubted, key=lambda version: (version.commit is not None, version.changed_at, version.path)
        )
        details = first_few(list(dict.fromkeys(map(line, doubted[: LISTED + 1]))), LISTED, len(doubted))
        yield IN_DOUBT.found(work.status.dir, git_step(work.status, "status"), details=details, dir=work.status.dir)


def half_done_findings(work: SessionWork) -> Iterator[Finding]:
    """Reports a merge, a rebase or a similar operation that was begun and not finished."""
    unfinished = work.status.unfinished_operation
    if unfinished is None:
        return
    operation, started_at = unfinished
    folder = work.status.dir
    step = git_step(work.status, "status")
    reason = FolderView(work.ownership, folder).reason_for_event(started_at)
    if not reason and work.files:
        reason = msg("this session has changes in it")
    if work.decisions.kept_until(work.place("")) >= started_at:
        text = msg("{dir} is kept on this computer only, in the middle of a {operation}")
        yield KEPT.found(f"{folder}:{operation}", step, text=text, dir=folder, operation=operation)
    elif reason:
        yield HALF_DONE.found(folder, step, details=because([reason]), dir=folder, operation=operation)
    else:
        yield HALF_DONE_OTHERS.found(folder, dir=folder, operation=operation)


def _why_no_upstream(status: Status) -> Message:
    if status.head is None:
        return msg("it has no commits yet")
    if status.branch is None:
        return msg("its HEAD is detached")
    if status.upstream:
        return msg("its upstream {name} is gone", name=status.upstream)
    return msg("it has no upstream")


def upstream_findings(status: Status) -> Iterator[Finding]:
    folder = status.dir
    if status.behind:
        yield BEHIND.found(folder, git_step(status, "pull", "--rebase"), n=status.behind, dir=folder)
    elif status.ahead is None:
        yield NO_UPSTREAM.found(folder, dir=folder, why=_why_no_upstream(status))
