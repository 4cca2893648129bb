"""Saves a session's work in every repository where it has some, and settles the work that is not saved."""

from collections.abc import Iterator

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.steps import NOTHING_TO_DO, Composite, NoOp, step
from tray_app.features import attribution
from tray_app.features.attribution import SessionWork
from tray_app.features.saving.choices import Choices
from tray_app.features.saving.deciding import dismiss_lost_command, keep_places, with_saved_copies
from tray_app.features.saving.repository_save import Saved, SaveRepository
from tray_app.git.folders import worktrees
from tray_app.model.actions import Appearance, Consent, Outcome, Plan, Progress, Result, Target
from tray_app.model.details import Details
from tray_app.model.options import SaveChoices, SessionOptions
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg
from tray_app.system.files import canonical, within

CHECKOUT_STAYS = msg("Work is saved on a branch of its own. Your checkout does not change.")


class SaveDetails(Details, frozen=True):
    saved: list[Saved]


def _unsaveable_steps(facts: SessionFacts, work: SessionWork, refusal: Plan | None, choices: Choices) -> Iterator[Plan]:
    """Offers to keep a whole repository as it is, since it cannot be saved now."""
    unpushed_work = work.unpushed_work
    is_kept = choices.keep_local.covers(unpushed_work.whole_place)
    if refusal and not is_kept:
        yield refusal
    folder = unpushed_work.repository.dir
    places = with_saved_copies([unpushed_work.whole_place], folder, attribution.save_branch(facts.session))
    yield step(keep_places(facts, folder, *places), selected=is_kept)


def _branch_for(work: SessionWork, facts: SessionFacts) -> str:
    """Worktrees share their branches. So all but the session's own, or else the main one, add their name."""
    branch = attribution.save_branch(facts.session)
    folder = work.unpushed_work.repository.dir
    trees = worktrees(folder)
    cwd = canonical(facts.dsh.moved.new_place(facts.session.header.cwd or ""))
    around_cwd = [tree for tree in trees if within(cwd, canonical(tree))]
    first = max(around_cwd, key=lambda tree: len(tree.parts)) if around_cwd else next(iter(trees), folder)
    if canonical(first) == canonical(folder):
        return branch
    return attribution.worktree_branch(branch, folder)


def _is_named(work: SessionWork, facts: SessionFacts) -> bool:
    """Whether the repository is one of those given with --repo, or lies in one. Without that option, all are."""
    named = attribution.attribute_work(facts).main_folders
    return not facts.options.repos or any(within(work.unpushed_work.folder, canonical(folder)) for folder in named)


def _repository_steps(facts: SessionFacts, works: list[SessionWork], choices: Choices) -> Iterator[Plan]:
    for work in works:
        if not (work.claimed or work.doubted):
            if work.unpushed_work.repository.unfinished_operation:
                yield from _unsaveable_steps(facts, work, None, choices)
            continue
        planned = step(SaveRepository(facts, work, _branch_for(work, facts), choices))
        if planned.is_note:
            yield from _unsaveable_steps(facts, work, planned, choices)
        else:
            yield replace(planned, selected=_is_named(work, facts))


def _scratch_steps(facts: SessionFacts, choices: Choices) -> Iterator[Plan]:
    for folder in filter(None, attribution.scratch_folders(facts).values()):
        if attribution.find_scratch_work(facts, folder).total:
            is_all_kept = choices.keep_local.covers(canonical(folder))
            files = [] if is_all_kept else choices.keep_local.files_in(canonical(folder))
            yield step(keep_places(facts, folder, *files), selected=is_all_kept or bool(files))


def _places_of_work(works: list[SessionWork]) -> Iterator[str]:
    """Yields the files that are the session's, in doubt or kept already."""
    for work in works:
        unpushed_work = work.unpushed_work
        for item in (*work.claimed, *work.doubted, *work.kept):
            yield from map(unpushed_work.place, unpushed_work.paths_of(item))
        yield from map(unpushed_work.place, work.withdrawn)
        if work.claimed or work.doubted or unpushed_work.repository.unfinished_operation:
            yield unpushed_work.whole_place


def _places_in_doubt(works: list[SessionWork], facts: SessionFacts) -> Iterator[str]:
    for work in works:
        for item in work.doubted:
            yield from map(work.unpushed_work.place, work.unpushed_work.paths_of(item))
    if attribution.has_lost_command(facts):
        yield canonical(facts.cwd)


def _refuse_mistyped_paths(works: list[SessionWork], facts: SessionFacts, choices: Choices) -> None:
    """A mistyped path must stop the save, or the file that was meant to be left out would be pushed."""
    places = list(_places_of_work(works))
    for folder in map(canonical, filter(None, attribution.scratch_folders(facts).values())):
        places += [folder, *choices.keep_local.files_in(folder)]
    for named in (choices.include, choices.exclude, choices.keep_local):
        for path in named.covering_none_of(places):
            raise Refused(msg("{path} holds no unsaved work of this session", path=path))
    for path in choices.not_mine.covering_none_of(list(_places_in_doubt(works, facts))):
        raise Refused(msg("{path} holds no work that is in doubt", path=path))


class SaveWork(Composite[Plan], frozen=True):
    dsh: DshFacts
    options: SessionOptions
    choices: SaveChoices = SaveChoices()

    @property
    def label(self) -> Message:
        return msg("Save…")

    @property
    def key(self) -> str:
        return f"session {self.options.session}"

    def likely_repositories(self) -> Iterator[Plan]:
        """Yields a plan for each repository that the session has written to, and for the one that it works in."""
        facts = SessionFacts(self.options, self.dsh.fresh())
        choices = Choices(self.choices, facts)
        for work in attribution.attribute_work(facts).session_works:
            if work.claimed or work.doubted or within(canonical(facts.cwd), work.unpushed_work.folder):
                yield step(SaveRepository(facts, work, _branch_for(work, facts), choices))

    def plan(self) -> Plan:
        facts = SessionFacts(self.options, self.dsh.fresh())
        session = facts.session
        choices = Choices(self.choices, facts)
        attributed = attribution.attribute_work(facts)
        if self.options.repos:
            for folder in attributed.unreadable.keys() & attributed.main_folders:
                raise Refused(msg("{what}: {cause}", what=folder, cause=attributed.unreadable[folder]))
        _refuse_mistyped_paths(attributed.session_works, facts, choices)
        steps = []
        for subject, cause in attributed.unchecked():
            unread = Result(Outcome.FAILED, cause, Target(subject, msg("Not checked")))
            steps.append(step(NoOp(f"unchecked {subject}", unread)))
        steps += _repository_steps(facts, attributed.session_works, choices)
        steps += _scratch_steps(facts, choices)
        if attribution.has_lost_command(facts):
            steps.append(step(dismiss_lost_command(facts), selected=choices.not_mine.covers(canonical(facts.cwd))))
        has_choice = any(not item.is_note for item in steps)
        return Plan(
            title=msg("Save the work of {session}", session=session.name),
            lines=(CHECKOUT_STAYS if steps else NOTHING_TO_DO.detail,),
            consent=Consent.ASK if has_choice else Consent.NONE,
            verb=msg("&Save"),
            appearance=Appearance(title=session.name),
            steps=tuple(steps),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        result = super().run(plan, progress)
        saved = [part.details for part in result.parts if isinstance(part.details, Saved)]
        return replace(result, details=SaveDetails(saved))
