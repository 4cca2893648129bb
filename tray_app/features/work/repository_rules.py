"""Reports work that exists only in a repository on this disk."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh import companion
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import Check, guarded
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.features.attribution import (
    ChangeOrCommit,
    FolderView,
    Ownership,
    SessionWork,
    attribute_work,
    decisions_of,
    has_lost_command,
    is_branch_of,
    ownership_of,
    save_branch,
    tally,
)
from tray_app.features.saving import SaveWork, dismiss_lost_command
from tray_app.features.setup import SetUp
from tray_app.git.repository import Change, Commit, Repository
from tray_app.git.saves import BRANCH_PREFIX, SaveRef
from tray_app.model.details import RepositoryDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, unchecked
from tray_app.model.pages import OpenPath, SavedPage
from tray_app.model.text import Ago, Message, first_few, msg, plural, verbatim
from tray_app.model.views import Part
from tray_app.system.files import within

LISTED = 12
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
    msg("{dir}: whether this session's work is among these changes cannot be told"),
    topic=Topic.DOUBT,
)
KEPT = Kind(
    "kept-local",
    Group.GLANCE,
    plural("{dir}: {n} file is kept on this computer only", "{dir}: {n} files are kept on this computer only"),
)
SAVED = Kind("work-saved", Group.FINE, msg("{dir}: its work was saved on {branch} {when}, and pushed to {remote}"))
SAVED_OTHERS = Kind(
    "saved-others",
    Group.FINE,
    plural(
        "{dir} has {n} branch of saved work from other sessions",
        "{dir} has {n} branches of saved work from other sessions",
    ),
)
RECORDED = Kind("work-recorded", Group.FINE, msg("What it changed was recorded around each call"))
INFERRED = Kind(
    "work-inferred", Group.SKIPPED, msg("Not every call was recorded, so whose work it is was inferred from the log")
)
NO_UPSTREAM = Kind("no-upstream", Group.SKIPPED, msg("Whether {dir} is pushed cannot be told: {why}"))
NO_REPOSITORY = Kind("no-repository", Group.SKIPPED, msg("There is no git repository in or around {dir}"))
REPOSITORY_UNCHECKED = unchecked("repository", msg("{dir}"))
WORKSPACE_UNCHECKED = unchecked("workspace", msg("The work in {dir}"))
UNCHECKED = unchecked("repositories", msg("Repositories"))


class RepositoryFindings(Struct, frozen=True):
    findings: list[Finding] = []
    details: list[RepositoryDetails] = []


def _git_step(repository: Repository, *arguments: str) -> NextStep:
    return NextStep(("git", "-C", str(repository.dir), *arguments), OpenPath(repository.dir))


def _with_saving(finding: Finding, facts: SessionFacts) -> Finding:
    """Makes `closeout save` the next step of a finding about unsaved work.

    If there is no session to save for, the finding keeps its git command.
    """
    session = None if facts.options.hours else facts.readable_session
    if session is None or finding.kind not in (UNCOMMITTED, UNPUSHED, STASHED, IN_DOUBT):
        return finding
    command = ["closeout", "save", "--session", session.id, "--cwd", str(facts.cwd), "--push"]
    if finding.kind is IN_DOUBT:
        command.append("--with-doubt")
    if facts.options.repos:
        command += ["--repo", *facts.options.repos]
    save = SaveWork(facts.dsh, replace(facts.options, session=session.id))
    return replace(finding, next=NextStep(tuple(command), save))


def _count_texts(counted: Counter[str]) -> tuple[Message, ...]:
    texts = {
        "staged": msg("{count} staged"),
        "modified": msg("{count} modified"),
        "untracked": msg("{count} untracked"),
    }
    return tuple(text.filled(count=counted[kind]) for kind, text in texts.items() if counted[kind])


def because(reasons: Iterable[Message]) -> tuple[Message, ...]:
    """Returns a line of detail for each of the four most common reasons."""
    return tuple(msg("Counted because: {reason}", reason=reason) for reason, _ in Counter(reasons).most_common(4))


def _uncommitted_findings(session_work: SessionWork) -> Iterator[Finding]:
    repository = session_work.unpushed_work.repository
    folder = repository.dir
    changes = session_work.changes
    if changes:
        paths = first_few([verbatim(change.path) for change in changes], LISTED)
        reasons = because(session_work.claimed[change] for change in changes)
        step = _git_step(repository, "status")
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
        return _git_step(repository, "push")
    newest = next(commit for commit in repository.unpushed if commit.ref == ref)
    return _git_step(repository, "log", "--oneline", newest.id, "--not", "--remotes")


def _unpushed_findings(session_work: SessionWork) -> Iterator[Finding]:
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


def _stash_findings(session_work: SessionWork) -> Iterator[Finding]:
    repository = session_work.unpushed_work.repository
    folder = repository.dir
    reasons = [session_work.claimed[commit] for commit in session_work.commits if commit.is_stash]
    if reasons:
        step = _git_step(repository, "stash", "list")
        yield STASHED.found(folder, step, n=len(reasons), details=because(reasons), dir=folder)
    set_apart = sum(commit.is_stash for commit in _commits_set_apart(session_work))
    others = len(repository.stashes) - len(reasons) - set_apart
    if others:
        yield STASHED_OTHERS.found(folder, n=others, dir=folder)


def _doubt_findings(session_work: SessionWork) -> Iterator[Finding]:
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
        yield IN_DOUBT.found(repository.dir, _git_step(repository, "status"), details=details, dir=repository.dir)


def _kept_findings(session_work: SessionWork) -> Iterator[Finding]:
    if session_work.kept:
        repository = session_work.unpushed_work.repository
        paths = sorted({path for paths in session_work.kept.values() for path in paths})
        details = first_few([verbatim(path) for path in paths], LISTED)
        step = _git_step(repository, "status")
        yield KEPT.found(repository.dir, step, n=len(paths), details=details, dir=repository.dir)


def _saved_findings(repository: Repository, facts: SessionFacts) -> Iterator[Finding]:
    """Says where and when the session's work was saved, and whether other sessions have saved work here."""
    session = facts.readable_session
    folder = repository.dir
    others = set()
    newest: dict[str, SaveRef] = {}
    for ref in sorted(repository.saves, key=lambda ref: (ref.made_at, ref.remote is not None)):
        if session and is_branch_of(ref.branch, save_branch(session)):
            newest[ref.branch] = ref
        else:
            others.add(ref.branch)
    for branch, ref in newest.items():
        save_id = branch.removeprefix(BRANCH_PREFIX)
        step = NextStep(("closeout", "saved", "show", save_id, "--cwd", str(folder)), SavedPage(save=save_id))
        text = None if ref.remote else msg("{dir}: its work was saved on {branch} {when}, on this computer only")
        when = Ago(ref.made_at)
        yield SAVED.found(
            f"{folder}:{branch}", step, text=text, dir=folder, branch=branch, when=when, remote=ref.remote
        )
    if others:
        step = NextStep(("closeout", "saved", "--cwd", str(folder)), SavedPage())
        yield SAVED_OTHERS.found(folder, step, n=len(others), dir=folder)


def _half_done_findings(session_work: SessionWork, facts: SessionFacts) -> Iterator[Finding]:
    """Reports a merge, a rebase or a similar operation that was begun and not finished."""
    repository = session_work.unpushed_work.repository
    if repository.unfinished_operation:
        operation, started_at = repository.unfinished_operation
        folder = repository.dir
        if decisions_of(facts).kept_until(session_work.unpushed_work.whole_place) >= started_at:
            text = msg("{dir} is kept on this computer only, in the middle of a {operation}")
            yield KEPT.found(
                f"{folder}:{operation}", _git_step(repository, "status"), text=text, dir=folder, operation=operation
            )
            return
        reason = FolderView(ownership_of(facts), folder).reason_for_event(started_at)
        if not reason and session_work.changes:
            reason = msg("this session has changes in it")
        if reason:
            step = _git_step(repository, "status")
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


def _upstream_findings(repository: Repository) -> Iterator[Finding]:
    folder = repository.dir
    if repository.behind:
        yield BEHIND.found(folder, _git_step(repository, "pull", "--rebase"), n=repository.behind, dir=folder)
    elif repository.ahead is None:
        yield NO_UPSTREAM.found(folder, dir=folder, why=_why_no_upstream(repository))


def _repository_findings(
    session_work: SessionWork, facts: SessionFacts, reported: set[ChangeOrCommit]
) -> list[Finding]:
    """Returns all the findings about one repository, and adds the session's commits to `reported`.

    `reported` holds the commits that were already reported for another worktree of the repository.
    """
    repository = session_work.unpushed_work.repository
    with session_work.unpushed_work.lock:
        findings = [*_uncommitted_findings(session_work), *_half_done_findings(session_work, facts)]
        are_commits_reported = session_work.commits and reported.issuperset(session_work.commits)
        if not are_commits_reported:
            findings += _unpushed_findings(session_work)
            findings += _stash_findings(session_work)
        findings += _doubt_findings(session_work)
    findings += _kept_findings(session_work)
    findings += _saved_findings(repository, facts)
    findings += _upstream_findings(repository)
    for cause in session_work.limits:
        findings.append(REPOSITORY_UNCHECKED.failed(cause, repository.dir, dir=repository.dir))
    reported.update(session_work.commits)
    return findings


def _repository_details(session_work: SessionWork, ownership: Ownership, findings: list[Finding]) -> RepositoryDetails:
    unpushed_work = session_work.unpushed_work
    repository = unpushed_work.repository
    has_certain_work = any(finding.group is Group.MUST and finding.kind is not IN_DOUBT for finding in findings)
    return RepositoryDetails(
        dir=repository.dir,
        branch=repository.branch or "HEAD",
        staged=unpushed_work.tally["staged"],
        modified=unpushed_work.tally["modified"],
        untracked=unpushed_work.tally["untracked"],
        dirty=bool(repository.changes),
        ahead=repository.ahead,
        behind=repository.behind,
        upstream=repository.ahead is not None,
        files=[change.path for change in repository.changes[:20]],
        session_files=[change.path for change in session_work.changes[:20]],
        touched_by_session=has_certain_work or ownership.wrote_in(unpushed_work.folder),
    )


def _missing_workspace_findings(facts: SessionFacts) -> Iterator[Finding]:
    """Reports a session that wrote files and whose own folder is gone. Its work may have moved with the folder."""
    session = facts.readable_session
    if session is None or not session.header.cwd or not ownership_of(facts).actors:
        return
    folder = Path(facts.dsh.moved.new_place(session.header.cwd))
    if ownership_of(facts).has_written and not folder.is_dir():
        step = NextStep(("closeout", "sessions", "moved", session.id, "DIR"))
        yield WORKSPACE_UNCHECKED.failed(
            msg("the folder is gone; if you moved it, say where"), folder, step, dir=folder
        )


def _evidence_findings(facts: SessionFacts, session_works: list[SessionWork]) -> Iterator[Finding]:
    """Reports how the session's work is known: from a record, by inference, or not at all."""
    ownership = ownership_of(facts)
    yield from _missing_workspace_findings(facts)
    if has_lost_command(facts):
        text = msg("One of its commands ran in a folder that cannot be told, and may have left work there")
        command = ("closeout", "--session", facts.session.id, "--repo", "DIR")
        hint = msg(
            "If it left nothing, say so: {command}", command=f"closeout save --session {facts.session.id} --not-mine ."
        )
        yield IN_DOUBT.found("lost", NextStep(command, dismiss_lost_command(facts)), text=text, details=[hint])
    if ownership.actors and any(session_work.was_inferred for session_work in session_works):
        install = NextStep(("closeout", "companion", "install"), SetUp(Part.COMPANION, facts.home))
        if attempt(lambda: companion.is_current(facts.home), False):
            yield INFERRED.found(details=[msg("Calls are recorded while the tray runs.")])
        else:
            yield INFERRED.found(step=install, details=[msg("With the companion, the tray records it.")])
    elif any(actor.record.coverage for actor in ownership.actors):
        yield RECORDED.found()


def _is_worth_reporting(session_work: SessionWork, details: RepositoryDetails, main_folders: list[Path]) -> bool:
    if details.dir in main_folders or details.touched_by_session:
        return True
    if session_work.doubted or session_work.kept or session_work.limits:
        return True
    return details.dirty and any(within(str(details.dir), str(main)) for main in main_folders)


@fact(math.inf)  # Each repository has its own time limit.
def repository_findings(facts: SessionFacts) -> RepositoryFindings:
    """Returns the findings and the details for every repository that is worth reporting."""
    attribution = attribute_work(facts)
    judged = RepositoryFindings()
    reported: set[ChangeOrCommit] = set()

    def findings_of(session_work: SessionWork) -> Iterator[Finding]:
        ownership = ownership_of(facts)
        findings = _repository_findings(session_work, facts, reported)
        details = _repository_details(session_work, ownership, findings)
        if _is_worth_reporting(session_work, details, attribution.main_folders):
            judged.details.append(details)
            yield from (_with_saving(finding, facts) for finding in findings)

    judged.findings.extend(UNCHECKED.each(attribution.problems))
    if not (attribution.session_works or attribution.unreadable or attribution.problems):
        judged.findings.append(NO_REPOSITORY.found(dir=facts.cwd))
    for session_work in attribution.session_works:
        folder = session_work.unpushed_work.repository.dir
        judged.findings.extend(guarded(REPOSITORY_UNCHECKED, findings_of(session_work), folder, dir=folder))
    for folder, cause in attribution.unreadable.items():
        judged.findings.append(REPOSITORY_UNCHECKED.failed(cause, folder, dir=folder))
    if attempt(lambda: ownership_of(facts), None):  # Otherwise that failure has been reported already.
        judged.findings.extend(guarded(UNCHECKED, _evidence_findings(facts, attribution.session_works)))
    return judged


def _explain(facts: SessionFacts) -> Message:
    return msg(
        "Repositories: --repo, else those around and below {cwd}; and any that the session wrote into. A change is the "
        "session's if that was recorded, a file tool wrote it, or a command ran there at the time. With --hours, or "
        "with no readable session, everything from the last {hours} h counts.",
        cwd=facts.cwd,
        hours=f"{facts.hours:g}",
    )


REPOSITORIES_CHECK = Check[SessionFacts](UNCHECKED, lambda facts: iter(repository_findings(facts).findings), _explain)
