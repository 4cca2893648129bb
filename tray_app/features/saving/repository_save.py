"""Saves a session's work in one repository, as one step of `SaveWork`."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.session_facts import SessionFacts
from tray_app.features.attribution import SessionWork, decide, decisions_file, decisions_of
from tray_app.features.saving import push_choices, saved_in, side_branch
from tray_app.features.saving.ancestry import Ancestry, read_ancestry
from tray_app.features.saving.choices import Choices
from tray_app.features.saving.deciding import with_saved_copies
from tray_app.features.saving.file_steps import FileOffer, file_step, is_kept_if_left_out
from tray_app.features.saving.files import FileReader
from tray_app.features.saving.risks import find_risks
from tray_app.features.saving.side_branch import Save
from tray_app.git import programs_run
from tray_app.git.content import count_changed_lines
from tray_app.git.folders import ref_files
from tray_app.git.programs_run import program_lines
from tray_app.git.repository import files_of
from tray_app.git.saves import SaveMessage
from tray_app.model.actions import Action, Appearance, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.details import Details
from tray_app.model.problems import Problem, cause_of
from tray_app.model.text import Message, first_few, msg, plural, printable, verbatim

_PUSH = "push"
_KEEP = "keep"
_NOT_MINE = "not-mine"


class Saved(Details, frozen=True):
    repo: Path
    branch: str
    commit: str
    files: list[str]
    pushed: bool


class SaveResult(Result, frozen=True):
    """A result that also tells End the day which files were not saved."""

    session: str = ""
    kept: tuple[Path, ...] = ()
    left_out: tuple[Path, ...] = ()


class SavePlan(Plan, frozen=True, kw_only=True):
    folder: Path
    branch: str
    ancestry: Ancestry
    offers: dict[str, FileOffer]  # by the id of the file's step

    @property
    def save(self) -> Save | None:
        """The save that will be made, given the steps that are selected."""
        selection = {}
        for step in self.selected_steps:
            offer = self.offers.get(step.id)
            if offer:
                selection[offer.work.path] = offer.contents(step)
        return side_branch.plan_save(self.folder, self.branch, self.ancestry, selection) if selection else None

    @property
    def left_out(self) -> list[FileOffer]:
        """The files of which nothing, or not everything, is selected."""
        steps = (step for step in self.steps if step.id in self.offers and not self.offers[step.id].work.is_withdrawn)
        return [self.offers[step.id] for step in steps if not all(part.selected for part in (step, *step.steps))]

    def has_same_effect(self, current: "SavePlan") -> bool:
        current = current.with_selection_of(self)
        return self.save == current.save and self.left_out == current.left_out and super().has_same_effect(current)


class SaveRepository(Action[SavePlan], frozen=True):
    facts: SessionFacts
    session_work: SessionWork
    branch: str
    choices: Choices

    @property
    def _folder(self) -> Path:
        return self.session_work.unpushed_work.repository.dir

    @property
    def key(self) -> str:
        return f"save {self._folder}"

    @property
    def target(self) -> Target:
        return Target(str(self._folder), verbatim(self._folder))

    def _offers(self, ancestry: Ancestry) -> tuple[list[FileOffer], tuple[str, ...]]:
        """Returns the files to offer, and the names of the filters that git would run on them."""
        unpushed_work = self.session_work.unpushed_work
        git = unpushed_work.repository.git
        reader = FileReader(self.session_work, files_of(git, ancestry.base), files_of(git, ancestry.pushed_tip))
        works = reader.read()
        filters = programs_run.filters(git, (work.path for work in works))
        offers = []
        for work in works:
            base = reader.base_version(work.path)
            is_in_lfs = filters.get(work.path) == "lfs"
            full_risks = find_risks(work.path, work.full, base, is_in_lfs, unpushed_work)
            sure_risks = full_risks
            if work.sure != work.full:
                sure_risks = find_risks(work.path, work.sure, base, is_in_lfs, unpushed_work)
            place = unpushed_work.place(work.path)
            was_kept = bool(ancestry.remote) and place in decisions_of(self.facts).kept
            saved = (work.sure or work.full)[-1]
            text = unpushed_work.history.version(work.path, saved.blob).text if saved.text is None else saved.text
            line_counts = count_changed_lines(base.text, text)
            offers.append(FileOffer(work, place, sure_risks, full_risks, was_kept, line_counts))
        return offers, tuple(sorted(set(filters.values())))

    def _push_step(self, remote: str | None) -> Plan:
        if remote is None:
            return Plan(id=_PUSH, title=msg("Push that branch"), lines=(msg("This repository has no remote."),))
        unpushed_work = self.session_work.unpushed_work
        git = unpushed_work.repository.git
        hooks = programs_run.hooks(git, programs_run.PUSH_HOOKS)
        paths = ref_files(Path(unpushed_work.common), f"refs/remotes/{remote}/{self.branch}")
        lines = [*map(verbatim, git.remotes[remote]), *program_lines(hooks)]
        if git.pushes_elsewhere(remote):
            lines.append(msg("This is not where it fetches from. All the history that is missing there is sent too."))
        is_wanted = self.choices.pushes
        if is_wanted is None:
            is_wanted = push_choices.was_pushed(self._folder, list(git.remotes[remote]))
        return Plan(
            id=_PUSH,
            title=msg("Push that branch to {remote}", remote=remote),
            appearance=Appearance(
                title=msg("Push to {remote} · {name}", remote=remote, name=self._folder.name),
                shared_as=f"push {self._folder}",
            ),
            lines=tuple(lines),
            touches=Touches(paths, remotes=(remote,), programs=hooks),
            selected=is_wanted and not git.pushes_elsewhere(remote),
        )

    def _steps(self, offers: list[FileOffer], remote: str | None) -> Iterator[Plan]:
        """Yields the steps. The push comes first, so that a long list of files does not hide it."""
        keeps_all = self.choices.keep_local.covers(self.session_work.unpushed_work.whole_place)
        if remote or (self.choices.pushes and self.choices.needs_remote and not keeps_all):
            yield self._push_step(remote)
        for offer in offers:
            yield file_step(offer, self.choices, has_remote=bool(remote))
        title = msg("Keep the unticked files on this computer only")
        if remote is None:
            title = msg("Keep this work on this computer only, since there is no remote")
        yield Plan(id=_KEEP, title=title, selected=keeps_all, appearance=Appearance(is_for_the_rest=bool(remote)))
        if any(offer.work.is_in_doubt for offer in offers):
            title = msg("The unticked files that may be someone else's are not this session's work")
            yield Plan(id=_NOT_MINE, title=title, selected=False)

    def _lines(self, ancestry: Ancestry, offers: list[FileOffer]) -> Iterator[Message]:
        if any(offer.work.is_inferred for offer in offers):
            yield msg("Not all of this was recorded, so a file may also hold someone else's edits.")
        own_commits = sum(not ancestry.unsent[commit_id].is_a_save for commit_id in ancestry.candidates)
        if own_commits:
            yield plural(
                "{n} unpushed commit is saved with it, if all that it changes is selected.",
                "{n} unpushed commits are saved with it, where all that they change is selected.",
                own_commits,
            )
        if ancestry.tip and ancestry.is_tip_at_risk and ancestry.remote:
            spare = side_branch.spare_branch(self.branch, ancestry.tip)
            yield msg(
                "If you untick a file of the earlier save, that save is kept on the branch {branch}.", branch=spare
            )

    def plan(self) -> SavePlan:
        unpushed_work = self.session_work.unpushed_work
        ancestry = read_ancestry(self.session_work, self.branch)
        offers, filters = self._offers(ancestry)
        hooks = programs_run.hooks(unpushed_work.repository.git, programs_run.SAVE_HOOKS)
        branches = [self.branch, side_branch.spare_branch(self.branch, ancestry.tip)] if ancestry.tip else [self.branch]
        common = Path(unpushed_work.common)
        refs = ref_files(common, *(f"refs/heads/{branch}" for branch in branches))
        return SavePlan(
            title=msg("Save the work in {dir} on the branch {branch}", dir=self._folder, branch=self.branch),
            lines=(*self._lines(ancestry, offers), *program_lines(hooks, filters)),
            touches=Touches(paths=(common / "objects", common / "lfs", *refs), programs=(*hooks, *filters)),
            steps=tuple(self._steps(offers, ancestry.remote)),
            appearance=Appearance(
                title=plural("{name} · {n} file", "{name} · {n} files", len(offers), name=self._folder.name),
                note=msg("to the branch {branch}", branch=self.branch),
            ),
            folder=self._folder,
            branch=self.branch,
            ancestry=ancestry,
            offers={offer.step_id: offer for offer in offers},
        )

    def _decide(self, plan: SavePlan, result: Result) -> SaveResult:
        """Stores what the user has decided about the files that are left out, and adds that to the result."""
        kept = []
        disowned = []
        at_risk = []
        for offer in plan.left_out:
            if offer.work.is_in_doubt and (plan.is_selected(_NOT_MINE) or self.choices.not_mine.covers(offer.place)):
                disowned.append(offer)
            elif plan.is_selected(_KEEP) or is_kept_if_left_out(offer, self.choices):
                kept.append(offer)
            else:
                at_risk.append(offer)
        if plan.ancestry.remote is None:
            is_all = plan.is_selected(_KEEP)
            kept += [offer for offer in plan.offers.values() if is_all or self.choices.keep_local.covers(offer.place)]
        kept_places = [offer.place for offer in kept]
        if plan.is_selected(_KEEP) and not (plan.offers and plan.ancestry.remote):
            kept_places.append(self.session_work.unpushed_work.whole_place)
        kept_places = with_saved_copies(kept_places, self._folder, self.branch)
        if kept_places or disowned:
            decide(decisions_file(self.facts), self.facts.now, kept_places, [offer.place for offer in disowned])
        outcomes = (
            (msg("Kept on this computer only: {files}"), kept),
            (msg("Not this session's: {files}"), disowned),
            (
                msg("Left out, and still not saved: {files}. Save them later, or keep them on this computer only."),
                at_risk,
            ),
        )
        return SaveResult(
            result.outcome,
            result.detail,
            lines=tuple(text.filled(files=_names(offers)) for text, offers in outcomes if offers),
            details=result.details,
            session=self.facts.session.id,
            kept=tuple(self._folder / offer.work.path for offer in kept),
            left_out=tuple(self._folder / offer.work.path for offer in at_risk),
        )

    def _save(self, save: Save, pushes: bool, progress: Progress) -> Result:
        session = self.facts.session
        message = SaveMessage(printable(session.summary.title or session.log.short_id), printable(session.id))
        saved_in.remember(save.dir)
        tip = side_branch.commit(save, message, progress.cancel)
        saved = Saved(repo=save.dir, branch=save.branch, commit=tip, files=save.paths, pushed=False)
        git = self.session_work.unpushed_work.repository.git
        if not pushes and self.choices.pushes and save.remote and git.pushes_elsewhere(save.remote):
            cause = msg("the push could send more than the selected files; select that step yourself")
            text = msg("saved on {branch}, but not pushed: {cause}", branch=save.branch, cause=cause)
            return Result(Outcome.FAILED, text, details=saved)
        if not pushes:
            return done(msg("saved on {branch}, and not pushed", branch=save.branch), details=saved)
        progress.say(msg("Pushing {branch}…", branch=save.branch))
        try:
            side_branch.push(save, tip, progress.cancel)
        except Problem as error:
            text = msg("saved on {branch}, but not pushed: {cause}", branch=save.branch, cause=error.cause)
            return Result(Outcome.FAILED, text, details=saved)
        text = msg("saved on {branch}, and pushed to {remote}", branch=save.branch, remote=save.remote)
        return done(text, details=replace(saved, pushed=True))

    def run(self, plan: SavePlan, progress: Progress) -> Result:
        save = plan.save
        remote = plan.ancestry.remote
        if self.choices.pushes is None and remote:
            addresses = list(self.session_work.unpushed_work.repository.git.remotes[remote])
            push_choices.remember(self._folder, addresses, plan.is_selected(_PUSH))
        result = self._save(save, plan.is_selected(_PUSH), progress) if save else done(msg("no file was selected"))
        try:
            return self._decide(plan, result)
        except OSError as error:  # DSH's sandbox lets the agent save, but not write into Closeout's folder.
            line = msg(
                "Your choice about the files that were left out could not be stored: {cause}", cause=cause_of(error)
            )
            return replace(result, outcome=Outcome.FAILED, lines=(line,))


def _names(offers: list[FileOffer]) -> tuple[Message, ...]:
    paths = dict.fromkeys(offer.work.path for offer in offers)
    return tuple(first_few([verbatim(path) for path in paths], 12))
