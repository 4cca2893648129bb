"""Plans the pushes of a session or of the day: one for each working tree, each to a branch of its own."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts, judge_in_bulk
from tray_app.engine.steps import NoOp, step
from tray_app.features import attribution
from tray_app.features.attribution import SessionWork
from tray_app.features.saving.choices import Choices
from tray_app.features.saving.push import Push, computer_name
from tray_app.features.saving.push_choices import branches_pushed
from tray_app.features.saving.workspaces import Workspace
from tray_app.git.folders import git_folder, worktrees
from tray_app.git.saves import BRANCH_PREFIX
from tray_app.git.writer import SilentRemotes
from tray_app.model.actions import Outcome, Plan, Result, Target
from tray_app.model.options import SaveChoices, SessionOptions
from tray_app.model.problems import Problem
from tray_app.model.text import Message, msg, verbatim
from tray_app.system.files import canonical, within


def _slug(name: str) -> str:
    return re.sub(r"\W+", "-", name).strip("-") or "work"


def _session_branch(folder: Path, facts: SessionFacts) -> str:
    """Worktrees share their branches. So all but the session's own, or else the main one, add their name."""
    branch = attribution.save_branch(facts.session)
    trees = worktrees(folder)
    cwd = canonical(facts.dsh.moved.new_place(facts.session.header.cwd or ""))
    around_cwd = [tree for tree in trees if within(cwd, canonical(tree))]
    first = max(around_cwd, key=lambda tree: len(tree.parts)) if around_cwd else next(iter(trees), folder)
    own_name = git_folder(folder).name
    return (
        branch
        if canonical(first) == canonical(folder)
        else f"{branch}-{_slug(own_name.removesuffix('.git') or folder.name)}"
    )


def _day_branch(work: SessionWork, taken: dict[str, str]) -> str:
    """Another working tree of the same name must not push over this one's files."""
    branch = f"{BRANCH_PREFIX}{_slug(computer_name())}/{_slug(work.status.dir.name)}"
    place = work.tree.place
    owners = {
        pushed.worktree for name, pushed in branches_pushed() if name == branch and os.path.isdir(pushed.worktree)
    }
    if place in owners or (not owners and taken.setdefault(branch, place) == place):
        return branch
    return f"{branch}-{hashlib.sha256(os.fsencode(place)).hexdigest()[:4]}"


def not_pushed(folder: Path, cause: Message) -> Plan:
    result = Result(Outcome.FAILED, msg("not pushed: {cause}", cause=cause), Target(str(folder), verbatim(folder.name)))
    return step(NoOp(f"not pushed {folder}", result))


def _push_step(push: Push) -> Iterator[Plan]:
    try:
        plan = push.plan()
    except Problem as error:
        yield from [not_pushed(push.folder, error.cause)] if push.choices.pushes else []
        return
    pushed = push.works[0].index.unpushed.pushed()
    is_all_pushed = all(pushed.is_in_a_save(offer.delta.path, offer.delta.new) for offer in plan.offers.files)
    has_files = not is_all_pushed if push.takes_all else bool(plan.offers.files)
    if has_files or any(map(plan.is_selected, plan.generated)):
        yield step(push, plan, selected=plan.selected)
        if push.choices.pushes and not plan.selected:
            yield not_pushed(push.folder, msg("it could send more than these files, so you must tick it yourself"))


def session_pushes(works: Sequence[SessionWork], facts: SessionFacts, choices: Choices) -> Iterator[Plan]:
    silent = SilentRemotes()
    for work in works:
        remote = work.status.git.push_remote(work.status.branch)
        if remote:
            branch = _session_branch(work.status.dir, facts)
            yield from _push_step(Push([work], remote, branch, (facts.session.id,), choices, silent, facts.dsh.fresh()))


def day_pushes(
    workspaces: Sequence[Workspace], dsh: DshFacts, chosen: SaveChoices, silent: SilentRemotes
) -> Iterator[Plan]:
    """Yields a push for each of these working trees that has a remote and something to push."""
    choices = Choices(chosen, Path.cwd())
    taken: dict[str, str] = {}
    cache = attribution.disk(dsh)
    for workspace in workspaces:
        cache.repository(workspace.folder)  # This starts to read it in the background.
    for workspace in workspaces:
        try:
            index = cache.repository(workspace.folder).result()
            status = index.unpushed.statuses[canonical(workspace.folder)]
            remote = status.git.push_remote(status.branch)
            if not (remote and index.unpushed.versions and workspace.logs):
                continue
            works = {}
            for session in workspace.logs:
                options = SessionOptions(workspace.folder, session)
                in_trees = judge_in_bulk(partial(attribution.work_in, folder=workspace.folder), options, dsh)
                works[session] = next(work for work in in_trees if work.status is status)
        except Problem as error:
            yield from [not_pushed(workspace.folder, error.cause)] if chosen.pushes else []
            continue
        sessions = tuple(session for session, work in works.items() if work.left)
        branch = _day_branch(next(iter(works.values())), taken)
        yield from _push_step(
            Push(list(works.values()), remote, branch, sessions, choices, silent, dsh.fresh(), takes_all=True)
        )
