"""The check of a session's repositories, which gathers the findings about each."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import Check, guarded
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.features.attribution import SessionWork, attribute_work, ownership_of
from tray_app.features.saving import SaveWork
from tray_app.features.work import evidence_rules, risk_rules, saved_rules
from tray_app.features.work.evidence_rules import evidence_findings
from tray_app.features.work.risk_rules import IN_DOUBT, STASHED, UNCOMMITTED, UNPUSHED
from tray_app.git.status import Status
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


def _with_saving(finding: Finding, status: Status, facts: SessionFacts) -> Finding:
    """Makes `closeout save` the next step of a finding about unsaved work.

    If there is no session to save for, the finding keeps its git command.
    """
    session = None if facts.options.hours else facts.readable_session
    if session is None or finding.kind not in (UNCOMMITTED, UNPUSHED, STASHED, IN_DOUBT):
        return finding
    command = ["closeout", "save", "--session", session.id, "--cwd", str(facts.cwd)]
    if status.git.has_remotes:
        command += ["--push"]
    elif finding.kind in (UNPUSHED, STASHED):
        command += ["--keep-local", str(status.dir)]
    repos = (str(status.dir),) if facts.options.repos else ()
    if repos:
        command += ["--repo", *repos]
    save = SaveWork(facts.dsh, replace(facts.options, session=session.id, repos=repos))
    return replace(finding, next=NextStep(tuple(command), save))


def _repository_findings(work: SessionWork, facts: SessionFacts) -> list[Finding]:
    folder = work.status.dir
    findings = [*risk_rules.uncommitted_findings(work), *risk_rules.commit_findings(work)]
    if work.claimed and work.is_saved:
        findings = [replace(finding, is_saved_locally=finding.kind in _SAVABLE) for finding in findings]
    findings += risk_rules.half_done_findings(work)
    findings += risk_rules.doubt_findings(work)
    findings += saved_rules.kept_findings(work)
    findings += saved_rules.saved_findings(work, facts)
    findings += saved_rules.dropped_stash_findings(work)
    findings += risk_rules.upstream_findings(work.status)
    return findings + [REPOSITORY_UNCHECKED.failed(cause, folder, dir=folder) for cause in work.limits]


def _repository_details(work: SessionWork, findings: list[Finding]) -> RepositoryDetails:
    status = work.status
    counts = risk_rules.tally(status.changes.values())
    has_certain_work = any(finding.group is Group.MUST and finding.kind is not IN_DOUBT for finding in findings)
    return RepositoryDetails(
        dir=status.dir,
        branch=status.branch or "HEAD",
        staged=counts["staged"],
        modified=counts["modified"],
        untracked=counts["untracked"],
        dirty=bool(status.changes),
        ahead=status.ahead,
        behind=status.behind,
        upstream=status.ahead is not None,
        files=list(itertools.islice(status.changes, 20)),
        session_files=work.files[:20],
        touched_by_session=has_certain_work or any(within(place, work.tree.place) for place in work.ownership.named),
    )


def _is_worth_reporting(work: SessionWork, details: RepositoryDetails, main_folders: list[Path]) -> bool:
    if details.dir in main_folders or details.touched_by_session:
        return True
    if work.doubted or work.kept or work.limits or work.left:
        return True
    return details.dirty and any(within(str(details.dir), str(main)) for main in main_folders)


@fact(math.inf)  # Each repository has its own time limit.
def repository_findings(facts: SessionFacts) -> RepositoryFindings:
    """Returns the findings and the details for every repository that is worth reporting."""
    attribution = attribute_work(facts)
    judged = RepositoryFindings()

    def findings_of(work: SessionWork) -> Iterator[Finding]:
        findings = _repository_findings(work, facts)
        details = _repository_details(work, findings)
        if _is_worth_reporting(work, details, attribution.main_folders):
            judged.details.append(details)
            yield from (_with_saving(finding, work.status, facts) for finding in findings)

    judged.findings.extend(UNCHECKED.each(attribution.problems))
    if not (attribution.session_works or attribution.unreadable or attribution.problems):
        judged.findings.append(NO_REPOSITORY.found(dir=facts.cwd))
    for session_work in attribution.session_works:
        folder = session_work.status.dir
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
