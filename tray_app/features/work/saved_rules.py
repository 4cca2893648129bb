"""Reports the work that has been settled: saved on a branch, or kept on this computer only."""

from collections.abc import Iterator

from tray_app.dsh.session_facts import SessionFacts
from tray_app.features.attribution import (
    SessionWork,
    is_branch_of,
    save_branch,
)
from tray_app.features.work.wording import LISTED, git_step
from tray_app.git.repository import Repository
from tray_app.git.saves import BRANCH_PREFIX, SaveRef
from tray_app.model.findings import Finding, Group, Kind, NextStep
from tray_app.model.pages import SavedPage
from tray_app.model.text import Ago, first_few, msg, plural, verbatim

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


def kept_findings(session_work: SessionWork) -> Iterator[Finding]:
    if session_work.kept:
        repository = session_work.unpushed_work.repository
        paths = sorted({path for paths in session_work.kept.values() for path in paths})
        details = first_few([verbatim(path) for path in paths], LISTED)
        step = git_step(repository, "status")
        yield KEPT.found(repository.dir, step, n=len(paths), details=details, dir=repository.dir)


def saved_findings(repository: Repository, facts: SessionFacts) -> Iterator[Finding]:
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


def is_saved_locally(work: SessionWork) -> bool:
    """Whether a save has each of the files, and none has changed since. A commit's time is rounded down to a second."""
    unpushed_work = work.unpushed_work
    saves = [commit for commit in work.commits if commit.is_a_save]
    saved_paths = {path for commit in saves for path in unpushed_work.paths_of(commit)}
    saved_at = max((commit.made_at for commit in saves), default=0) + 1000
    if any(commit.made_at > saved_at for commit in work.commits):
        return False
    if any(max(unpushed_work.times(change.path)) > saved_at for change in work.changes):
        return False
    return all(saved_paths.issuperset(unpushed_work.paths_of(item)) for item in work.claimed)
