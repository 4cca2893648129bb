"""The check of a session's repositories, which gathers the findings about each."""

import math
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import Check, guarded
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.features.attribution import (
    ChangeOrCommit,
    Ownership,
    SessionWork,
    attribute_work,
    ownership_of,
)
from tray_app.features.saving import SaveWork
from tray_app.features.work import evidence_rules, risk_rules, saved_rules
from tray_app.features.work.evidence_rules import evidence_findings
from tray_app.features.work.risk_rules import (
    IN_DOUBT,
    STASHED,
    UNCOMMITTED,
    UNPUSHED,
    doubt_findings,
    half_done_findings,
    stash_findings,
    uncommitted_findings,
    unpushed_findings,
    upstream_findings,
)
from tray_app.features.work.saved_rules import is_saved_locally, kept_findings, saved_findings
from tray_app.git.repository import Repository
from tray_app.model.details import RepositoryDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, unchecked
from tray_app.model.text import Message, msg
from tray_app.system.files import within

NO_REPOSITORY = Kind("no-repository", Group.SKIPPED, msg("There is no git repository in or around {dir}"))
REPOSITORY_UNCHECKED = unchecked("repository", msg("{dir}"))
UNCHECKED = unchecked("repositories", msg("Repositories"))
_SAVABLE = (UNCOMMITTED, UNPUSHED, STASHED)


class RepositoryFindings(Struct, frozen=True):
    findings: list[Finding] = []
    details: list[RepositoryDetails] = []


def _with_saving(finding: Finding, repository: Repository, facts: SessionFacts) -> Finding:
    """Makes `closeout save` the next step of a finding about unsaved work.

    If there is no session to save for, the finding keeps its git command.
    """
    session = None if facts.options.hours else facts.readable_session
    if session is None or finding.kind not in (UNCOMMITTED, UNPUSHED, STASHED, IN_DOUBT):
        return finding
    command = ["closeout", "save", "--session", session.id, "--cwd", str(facts.cwd)]
    command += ["--push"] if repository.git.has_remotes else ["--keep-local", str(repository.dir)]
    if finding.kind is IN_DOUBT:
        command.append("--with-doubt")
    repos = (str(repository.dir),) if facts.options.repos else ()
    if repos:
        command += ["--repo", *repos]
    save = SaveWork(facts.dsh, replace(facts.options, session=session.id, repos=repos))
    return replace(finding, next=NextStep(tuple(command), save))


def _repository_findings(
    session_work: SessionWork, facts: SessionFacts, reported: set[ChangeOrCommit]
) -> list[Finding]:
    """Returns all the findings about one repository, and adds the session's commits to `reported`.

    `reported` holds the commits that were already reported for another worktree of the repository.
    """
    repository = session_work.unpushed_work.repository
    with session_work.unpushed_work.lock:
        findings = [*uncommitted_findings(session_work), *half_done_findings(session_work, facts)]
        are_commits_reported = session_work.commits and reported.issuperset(session_work.commits)
        if not are_commits_reported:
            findings += unpushed_findings(session_work)
            findings += stash_findings(session_work)
        if any(commit.is_a_save for commit in session_work.commits) and is_saved_locally(session_work):
            findings = [replace(finding, is_saved_locally=finding.kind in _SAVABLE) for finding in findings]
        findings += doubt_findings(session_work)
    findings += kept_findings(session_work)
    findings += saved_findings(repository, facts)
    findings += upstream_findings(repository)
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
            yield from (_with_saving(finding, session_work.unpushed_work.repository, facts) for finding in findings)

    judged.findings.extend(UNCHECKED.each(attribution.problems))
    if not (attribution.session_works or attribution.unreadable or attribution.problems):
        judged.findings.append(NO_REPOSITORY.found(dir=facts.cwd))
    for session_work in attribution.session_works:
        folder = session_work.unpushed_work.repository.dir
        judged.findings.extend(guarded(REPOSITORY_UNCHECKED, findings_of(session_work), folder, dir=folder))
    for folder, cause in attribution.unreadable.items():
        judged.findings.append(REPOSITORY_UNCHECKED.failed(cause, folder, dir=folder))
    if attempt(lambda: ownership_of(facts), None):  # Otherwise that failure has been reported already.
        judged.findings.extend(guarded(UNCHECKED, evidence_findings(facts, attribution.session_works)))
    return judged


def _explain(facts: SessionFacts) -> Message:
    return msg(
        "Repositories: --repo, else those around and below {cwd}; and any that the session wrote into. A change is the "
        "session's if that was recorded, a file tool wrote it, or a command ran there at the time. With --hours, or "
        "with no readable session, everything from the last {hours} h counts.",
        cwd=facts.cwd,
        hours=f"{facts.hours:g}",
    )


REPOSITORIES_CHECK = Check[SessionFacts](
    UNCHECKED,
    lambda facts: iter(repository_findings(facts).findings),
    _explain,
    (risk_rules, saved_rules, evidence_rules),
)
