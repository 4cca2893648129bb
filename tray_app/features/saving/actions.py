"""Saves a session's work in every repository where it has some, and settles the work that is not saved."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.steps import Composite, NoOp, step
from tray_app.features import attribution
from tray_app.features.attribution import SessionWork
from tray_app.features.saving.choices import Choices
from tray_app.features.saving.deciding import dismiss_lost_command, keep_places
from tray_app.features.saving.repository_save import Saved, SaveRepository
from tray_app.model.actions import Consent, Outcome, Plan, Progress, Result, Target
from tray_app.model.details import Details
from tray_app.model.options import SaveChoices, SessionOptions
from tray_app.model.text import Message, msg
from tray_app.system.files import canonical


class SaveDetails(Details, frozen=True):
    saved: list[Saved]


def _unsaveable_steps(facts: SessionFacts, work: SessionWork, refusal: Plan | None, choices: Choices) -> Iterator[Plan]:
    """Offers to keep a whole repository as it is, since it cannot be saved now."""
    unpushed_work = work.unpushed_work
    is_kept = choices.keep_local.covers(unpushed_work.whole_place)
    if refusal and not is_kept:
        yield refusal
    yield step(keep_places(facts, unpushed_work.repository.dir, unpushed_work.whole_place), selected=is_kept)


def _repository_steps(facts: SessionFacts, works: list[SessionWork], choices: Choices) -> Iterator[Plan]:
    worktrees = Counter[str]()
    # A worktree with certain work comes first, so that it gets the branch name without a suffix.
    for work in sorted(works, key=lambda work: not work.claimed):
        if not (work.claimed or work.doubted):
            if work.unpushed_work.repository.unfinished_operation:
                yield from _unsaveable_steps(facts, work, None, choices)
            continue
        worktrees[work.unpushed_work.common] += 1
        number = worktrees[work.unpushed_work.common]
        branch = attribution.save_branch(facts.session)
        if number > 1:  # Worktrees share their branches.
            branch = f"{branch}-{number}"
        planned = step(SaveRepository(facts, work, branch, choices))
        if planned.is_note:
            yield from _unsaveable_steps(facts, work, planned, choices)
        else:
            yield planned


def _scratch_steps(facts: SessionFacts, choices: Choices) -> Iterator[Plan]:
    for folder in filter(None, attribution.scratch_folders(facts).values()):
        if attribution.find_scratch_work(facts, folder).total:
            is_all_kept = choices.keep_local.covers(canonical(folder))
            files = [] if is_all_kept else choices.keep_local.inside(canonical(folder))
            yield step(keep_places(facts, folder, *files), selected=is_all_kept or bool(files))


def _note_kept_files(works: list[SessionWork], choices: Choices) -> None:
    """Lets `--keep-local` and `--exclude` name a file that is kept already."""
    for work in works:
        for path in {path for paths in work.kept.values() for path in paths}:
            choices.keep_local.covers(work.unpushed_work.place(path))
            choices.exclude.covers(work.unpushed_work.place(path))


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

    def plan(self) -> Plan:
        facts = SessionFacts(self.options, self.dsh.fresh())
        session = facts.session
        choices = Choices(self.choices, facts)
        attributed = attribution.attribute_work(facts)
        steps = []
        for subject, cause in attributed.unchecked():
            unread = Result(Outcome.FAILED, cause, Target(subject, msg("Not checked")))
            steps.append(step(NoOp(f"unchecked {subject}", unread)))
        steps += _repository_steps(facts, attributed.session_works, choices)
        steps += _scratch_steps(facts, choices)
        if attribution.has_lost_command(facts):
            steps.append(step(dismiss_lost_command(facts), selected=choices.not_mine.covers(canonical(facts.cwd))))
        _note_kept_files(attributed.session_works, choices)
        choices.refuse_unmatched()
        has_choice = any(not item.is_note for item in steps)
        return Plan(
            title=msg("Save the work of {session}", session=session.name),
            lines=(msg("HEAD, the index and the working tree stay as they are."),),
            consent=Consent.ASK if has_choice else Consent.NONE,
            verb=msg("&Save"),
            steps=tuple(steps),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        result = super().run(plan, progress)
        saved = [part.details for part in result.parts if isinstance(part.details, Saved)]
        return replace(result, details=SaveDetails(saved))
