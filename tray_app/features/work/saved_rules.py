"""Reports the work that has been settled: pushed, saved, kept on this computer only, or dropped by the session."""

from collections.abc import Iterator

from tray_app.dsh.session_facts import SessionFacts
from tray_app.features.attribution import SessionWork, is_branch_of, save_branch
from tray_app.features.work.wording import LISTED, git_step
from tray_app.git.blobs import blob_sizes
from tray_app.git.commits import read_stashes
from tray_app.git.saves import BRANCH_PREFIX
from tray_app.model.findings import Finding, Group, Kind, NextStep
from tray_app.model.pages import SavedPage
from tray_app.model.text import first_few, msg, plural, verbatim

KEPT = Kind(
    "kept-local",
    Group.GLANCE,
    plural("{dir}: {n} file is kept on this computer only", "{dir}: {n} files are kept on this computer only"),
)
SAVED = Kind(
    "work-saved", Group.FINE, plural("{dir}: {n} of its files is pushed", "{dir}: {n} of its files are pushed")
)
SAVED_OTHERS = Kind(
    "saved-others",
    Group.FINE,
    plural("{dir} has {n} other branch of saved work", "{dir} has {n} other branches of saved work"),
)
DROPPED = Kind("stash-dropped", Group.GLANCE, msg("{dir}: it dropped a stash, which git can still give back"))


def kept_findings(work: SessionWork) -> Iterator[Finding]:
    paths = sorted({version.path for version in work.kept})
    if paths:
        details = first_few([verbatim(path) for path in paths if path], LISTED)
        yield KEPT.found(
            work.status.dir, git_step(work.status, "status"), n=len(paths), details=details, dir=work.status.dir
        )


def saved_findings(work: SessionWork, facts: SessionFacts) -> Iterator[Finding]:
    session = facts.readable_session
    folder = work.status.dir
    branches = {ref.branch for ref in work.index.unpushed.saves}
    own = {branch for branch in branches if session and is_branch_of(branch, save_branch(session))}
    settled = (
        work.left.keys() - {version.path for version in (*work.claimed, *work.doubted, *work.kept)} - work.handoffs
    )
    if settled:
        text = plural("{dir}: {n} of its files is saved", "{dir}: {n} of its files are saved")
        save_id = min(own).removeprefix(BRANCH_PREFIX) if own else None
        step = NextStep(("closeout", "saved", "--cwd", str(folder)), SavedPage(save=save_id))
        yield SAVED.found(folder, step, n=len(settled), text=None if work.status.git.has_remotes else text, dir=folder)
    if branches - own:
        step = NextStep(("closeout", "saved", "--cwd", str(folder)), SavedPage())
        yield SAVED_OTHERS.found(folder, step, n=len(branches - own), dir=folder)


def dropped_stash_findings(work: SessionWork) -> Iterator[Finding]:
    """A stash that was popped is not named, since its files are back or have been edited since."""
    unpushed = work.index.unpushed
    ids = set[str]()
    for actor in work.ownership.actors:
        recorded = actor.record.work.get(unpushed.common)
        ids.update(actor.activity.dropped_stashes, recorded.dropped_stashes if recorded else ())
    ids -= {stash.id for stash in unpushed.stashes}
    present = blob_sizes(unpushed.git, ids) if ids else {}
    for stash in read_stashes(unpushed.git, "--no-walk", *present) if present else ():
        pushed = unpushed.pushed(stash.made_at)
        lost = [
            verbatim(path)
            for path, _, blob in stash.deltas
            if not pushed.has(path, blob) and all(version.blob != blob for version in unpushed.versions.get(path, ()))
        ]
        if lost:
            step = git_step(work.status, "stash", "apply", stash.id)
            yield DROPPED.found(stash.id, step, details=first_few(lost, LISTED), dir=work.status.dir)
