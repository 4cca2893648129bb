"""Work that exists only in a repository on this disk."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh import companion
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import Check, guarded
from tray_app.engine.facts import fact
from tray_app.engine.jobs import Job, attempt
from tray_app.features import handoffs
from tray_app.features.setup import SetUp
from tray_app.features.work.discovery import Found, is_repository
from tray_app.features.work.facts import DISK_LIMIT, disk, other_repositories, own_repositories, ownership
from tray_app.features.work.holdings import Holder, Holdings, Stake, tally
from tray_app.features.work.ownership import FolderView, Ownership
from tray_app.features.work.repositories import Change, Commit, Repository
from tray_app.features.work.saving import SaveWork
from tray_app.features.work.stakes import stake_in
from tray_app.model.details import RepositoryDetails
from tray_app.model.findings import Finding, Group, Kind, Step, Topic, unchecked
from tray_app.model.options import SessionOptions
from tray_app.model.pages import OpenPath
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, first_few, msg, plural, verbatim
from tray_app.model.views import Part
from tray_app.system.files import canonical, within

LISTED = 12
_AT_ONCE = 8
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
RECORDED = Kind("work-recorded", Group.FINE, msg("What it changed was recorded around each call"))
INFERRED = Kind(
    "work-inferred", Group.SKIPPED, msg("Not every call was recorded, so whose work it is was inferred from the log")
)
NO_UPSTREAM = Kind("no-upstream", Group.SKIPPED, msg("Whether {dir} is pushed cannot be told: {why}"))
NO_REPOSITORY = Kind("no-repository", Group.SKIPPED, msg("There is no git repository in or around {dir}"))
REPOSITORY_UNCHECKED = unchecked("repository", msg("{dir}"))
UNCHECKED = unchecked("repositories", msg("Repositories"))


class Judged(Struct, frozen=True):
    findings: list[Finding] = []
    details: list[RepositoryDetails] = []
    stakes: list[Stake] = []


def _git(repository: Repository, *arguments: str) -> Step:
    return Step(("git", "-C", str(repository.dir), *arguments), OpenPath(repository.dir))


def _stakes(facts: SessionFacts) -> tuple[list[Stake], list[Finding]]:
    return judged_repositories(facts).stakes, judged_repositories(facts).findings


def save_work(dsh: DshFacts, options: SessionOptions, pushes: bool = False, with_doubt: bool = False) -> SaveWork:
    return SaveWork(dsh, options, _stakes, pushes, with_doubt)


def _with_saving(finding: Finding, facts: SessionFacts) -> Finding:
    """With no session to save for, git's own command stays."""
    session = None if facts.options.hours else facts.readable_session
    if session is None or finding.kind not in (UNCOMMITTED, UNPUSHED, STASHED, IN_DOUBT):
        return finding
    command = ["closeout", "save", "--session", session.id, "--cwd", str(facts.cwd), "--push"]
    command += ["--with-doubt"] * (finding.kind is IN_DOUBT) + ["--repo", *facts.options.repos] * bool(
        facts.options.repos
    )
    return replace(finding, next=Step(tuple(command), save_work(facts.dsh, replace(facts.options, session=session.id))))


def _counts(counted: Counter[str]) -> tuple[Message, ...]:
    texts = {
        "staged": msg("{count} staged"),
        "modified": msg("{count} modified"),
        "untracked": msg("{count} untracked"),
    }
    return tuple(text.filled(count=counted[kind]) for kind, text in texts.items() if counted[kind])


def because(reasons: Iterable[Message]) -> tuple[Message, ...]:
    return tuple(msg("Counted because: {reason}", reason=reason) for reason, _ in Counter(reasons).most_common(4))


def _set_handoffs_apart(stake: Stake, ledger: str | None) -> set[Change]:
    uncommitted = stake.holdings.since(math.inf)
    paths = (
        found[0] for name, found in uncommitted.by_folder.get(ledger or "", {}).items() if name.lower().endswith(".md")
    )
    apart = {holder for path in paths for holder, _ in uncommitted.by_path[path] if isinstance(holder, Change)}
    if apart:
        stake.own = {holder: reason for holder, reason in stake.own.items() if holder not in apart}
        stake.doubted = [holder for holder in stake.doubted if holder not in apart]
    return apart


def _uncommitted(stake: Stake, in_ledger: set[Change]) -> Iterator[Finding]:
    repository, own = stake.holdings.repository, stake.changes
    folder, doubted = repository.dir, [holder for holder in stake.doubted if isinstance(holder, Change)]
    if own:
        details = (*first_few([verbatim(it.path) for it in own], LISTED), *because(stake.own[it] for it in own))
        yield UNCOMMITTED.found(
            folder, _git(repository, "status"), details=details, dir=folder, counts=_counts(tally(own))
        )
    if others := stake.holdings.tally - tally([*own, *in_ledger, *doubted]):
        yield UNCOMMITTED_OTHERS.found(folder, dir=folder, counts=_counts(others))
    if in_ledger:
        yield UNCOMMITTED_HANDOFFS.found(folder, n=len(in_ledger), dir=folder)
    if not repository.changes:
        yield CLEAN.found(folder, dir=folder)


def _committed(stake: Stake) -> Iterator[Finding]:
    repository, own = stake.holdings.repository, defaultdict(list)
    folder = repository.dir
    for commit in stake.commits:
        own[None if commit.is_stash else commit.ref].append(stake.own[commit])
    doubted = Counter(None if it.is_stash else it.ref for it in stake.doubted if isinstance(it, Commit))
    for ref, count in stake.holdings.commits_by_ref.items():
        subject, where = f"{folder}:{ref}", msg("a detached HEAD") if ref == "HEAD" else ref
        if own[ref]:
            tip = "HEAD" if ref == "HEAD" else f"refs/heads/{ref}"
            can_push = ref == repository.branch and repository.ahead
            step = _git(repository, *(("push",) if can_push else ("log", "--oneline", tip, "--not", "--remotes")))
            yield UNPUSHED.found(subject, step, n=len(own[ref]), details=because(own[ref]), dir=folder, ref=where)
        if (others := count - len(own[ref]) - doubted[ref]) and repository.git.has_remotes:
            yield UNPUSHED_OTHERS.found(subject, n=others, dir=folder, ref=where)
    if own[None]:
        yield STASHED.found(
            folder, _git(repository, "stash", "list"), n=len(own[None]), details=because(own[None]), dir=folder
        )
    if others := len(repository.stashes) - len(own[None]) - doubted[None]:
        yield STASHED_OTHERS.found(folder, n=others, dir=folder)


def _in_doubt(stake: Stake) -> Iterator[Finding]:
    def line(holder: Holder) -> Message:
        if isinstance(holder, Change):
            return verbatim(holder.path)
        where = holder.ref if holder.is_stash else holder.id[:8]
        return msg("{files} (in {where})", files=tuple(stake.holdings.paths_of(holder)[:LISTED]), where=where)

    if doubted := stake.doubted:
        more = [msg("… and {count} more", count=len(doubted) - LISTED)] * (len(doubted) > LISTED)
        repository = stake.holdings.repository
        details = (*map(line, doubted[:LISTED]), *more)
        yield IN_DOUBT.found(repository.dir, _git(repository, "status"), details=details, dir=repository.dir)


def _half_done(stake: Stake, own: Ownership) -> Iterator[Finding]:
    if (repository := stake.holdings.repository).half_done:
        (operation, started), folder = repository.half_done, repository.dir
        reason = FolderView(own, folder).why_event(started)
        if reason := reason or (msg("this session has changes in it") if stake.changes else None):
            step = _git(repository, "status")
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


def _upstream(repository: Repository) -> Iterator[Finding]:
    folder = repository.dir
    if repository.behind:
        yield BEHIND.found(folder, _git(repository, "pull", "--rebase"), n=repository.behind, dir=folder)
    elif repository.ahead is None:
        yield NO_UPSTREAM.found(folder, dir=folder, why=_why_no_upstream(repository))


def _judge(
    facts: SessionFacts, holdings: Holdings, told: set[Holder]
) -> tuple[list[Finding], RepositoryDetails, Stake]:
    """`told` are the commits that another worktree has answered for."""
    repository, stake = holdings.repository, stake_in(holdings, own := ownership(facts))
    ledger = attempt(lambda: canonical(handoffs.workspace(facts).ledger), None)
    with holdings.lock:
        in_ledger = _set_handoffs_apart(stake, ledger) if ledger and within(ledger, holdings.folder) else set()
        findings = [*_uncommitted(stake, in_ledger), *_half_done(stake, own)]
        repeats = any(commit in told for commit in stake.commits)
        findings += (found for found in _committed(stake) if not repeats or set(stake.commits) - told)
        findings += (*_in_doubt(stake), *_upstream(repository))
        findings += (REPOSITORY_UNCHECKED.failed(cause, repository.dir, dir=repository.dir) for cause in stake.limits)
    told.update(stake.commits)
    details = RepositoryDetails(
        dir=repository.dir,
        branch=repository.branch or "HEAD",
        staged=holdings.tally["staged"],
        modified=holdings.tally["modified"],
        untracked=holdings.tally["untracked"],
        dirty=bool(repository.changes),
        ahead=repository.ahead,
        behind=repository.behind,
        upstream=repository.ahead is not None,
        files=[change.path for change in repository.changes[:20]],
        session_files=[change.path for change in stake.changes[:20]],
        touched_by_session=any(f.group is Group.MUST and f.kind is not IN_DOUBT for f in findings)
        or own.wrote_in(holdings.folder),
    )
    return findings, details, stake


def _evidence(facts: SessionFacts, stakes: list[Stake]) -> Iterator[Finding]:
    own = ownership(facts)
    if own.is_lost:
        text = msg("One of its commands ran in a folder that cannot be told, and may have left work there")
        yield IN_DOUBT.found(
            "lost", Step(("closeout", "--session", facts.session.id, "--repo", "DIR"), OpenPath(facts.cwd)), text=text
        )
    if own.actors and any(stake.was_inferred for stake in stakes):
        install = Step(("closeout", "companion", "install"), SetUp(Part.COMPANION, facts.home))
        if attempt(lambda: companion.is_current(facts.home), False):
            yield INFERRED.found(details=[msg("Calls are recorded while the tray runs.")])
        else:
            yield INFERRED.found(step=install, details=[msg("With the companion, the tray records it.")])
    elif any(actor.record.coverage for actor in own.actors):
        yield RECORDED.found()


@fact(math.inf)  # each repository has its own limit
def judged_repositories(facts: SessionFacts) -> Judged:
    queue: dict[Path, bool] = {}  # true for those that are reported even if the session did nothing there
    judged, reader, told = Judged(), disk(facts.dsh), set[Holder]()

    def find_folders() -> Iterator[Finding]:
        found = attempt(lambda: own_repositories(facts), Found([]))
        queue.update(dict.fromkeys(found.inner, False) | dict.fromkeys(found.outer, True))
        for folder in found.outer[:_AT_ONCE]:
            reader.holdings(folder)
        known = set(map(canonical, queue))
        queue.update({folder: False for folder in other_repositories(facts) if canonical(folder) not in known})
        yield from UNCHECKED.each(own_repositories(facts).problems)
        if not queue:
            yield NO_REPOSITORY.found(dir=facts.cwd)

    def check_one(folder: Path) -> Iterator[Finding]:
        try:
            holdings = reader.holdings(folder).result()
        except Unreadable:
            if queue[folder] and not is_repository(folder):
                raise Unreadable(msg("it is not a git repository")) from None
            raise
        found, details, stake = Job(
            "repository", lambda: _judge(facts, holdings, told), DISK_LIMIT, is_inline=facts.is_inline
        ).result()
        judged.stakes.append(stake)
        is_inside = any(within(str(folder), str(main)) for main in queue if queue[main])
        if (
            queue[folder]
            or details.touched_by_session
            or stake.doubted
            or stake.limits
            or (details.dirty and is_inside)
        ):
            judged.details.append(details)
            yield from (_with_saving(finding, facts) for finding in found)

    judged.findings.extend(guarded(UNCHECKED, find_folders()))
    folders = sorted(queue, key=lambda folder: not queue[folder])
    for position, folder in enumerate(folders):
        for ahead in folders[position : position + _AT_ONCE]:
            reader.holdings(ahead)
        judged.findings.extend(guarded(REPOSITORY_UNCHECKED, check_one(folder), folder, dir=folder))
    if attempt(lambda: ownership(facts), None):  # Otherwise each repository has been reported as not checked.
        judged.findings.extend(guarded(UNCHECKED, _evidence(facts, judged.stakes)))
    return judged


def _explain(facts: SessionFacts) -> Message:
    return msg(
        "Repositories: --repo, else those around and below {cwd}; and any that the session wrote into. A change is the "
        "session's if that was recorded, a file tool wrote it, or a command ran there at the time. With --hours, or "
        "with no readable session, everything from the last {hours} h counts.",
        cwd=facts.cwd,
        hours=f"{facts.hours:g}",
    )


CHECK = Check[SessionFacts](UNCHECKED, lambda facts: iter(judged_repositories(facts).findings), _explain)
