"""Saves each place where a session has worked, pushes its files if that is wanted, and settles the rest."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.steps import NOTHING_TO_DO, Composite, step
from tray_app.features import attribution
from tray_app.features.attribution import SessionWork
from tray_app.features.saving.choices import Choices
from tray_app.features.saving.deciding import Decide, dismiss_lost_command, disown_places, keep_places
from tray_app.features.saving.push import PushPlan, remember_ticks
from tray_app.features.saving.pushes import not_pushed, session_pushes
from tray_app.features.saving.save_folder import FOLDERS_STAY, SaveDetails, not_read, save_steps
from tray_app.features.saving.secret_detector import has_secret_name
from tray_app.features.saving.workspaces import Workspaces, find_workspaces
from tray_app.git.discovery import repository_around
from tray_app.model.actions import Consent, Plan, Progress, Result, under
from tray_app.model.options import SaveChoices, SessionOptions, typed_path
from tray_app.model.problems import Refused
from tray_app.model.text import Message, first_few, msg, verbatim
from tray_app.system.files import canonical, within


def _workspaces(facts: SessionFacts) -> Workspaces:
    """Returns the session's workspaces. With --repo, only the named ones and those inside them are saved."""
    is_only_folders = facts.has_no_sessions_yet and facts.options.repos
    logs = [] if is_only_folders else attribution.disk(facts.dsh).families().of(facts.session.log)[0]
    typed = facts.options.repos or ([] if facts.options.cwd_from_session else [str(facts.cwd)])
    folders = [Path(os.path.realpath(typed_path(text, facts.cwd))) for text in typed]
    to_search = map(str, folders) if facts.options.repos else ()
    workspaces = find_workspaces(logs, facts.dsh, even_if_unwritten=True, more_folders=to_search)
    named = []
    for folder in folders:
        if not folder.is_dir():
            raise Refused(msg("the folder {path} does not exist", path=folder))
        workspace = workspaces.at(repository_around(folder) or folder)
        if not (facts.is_guessed and facts.options.repos):  # The newest session may be of another workspace.
            workspace.logs.setdefault(facts.session.log.id, facts.session.log)
        named.append(canonical(workspace.folder))
    if facts.options.repos:
        found = workspaces.found.items()
        return Workspaces({place: it for place, it in found if any(within(place, folder) for folder in named)})
    return workspaces


def _deciding_steps(work: SessionWork, facts: SessionFacts, choices: Choices) -> Iterator[Plan]:
    folder = work.status.dir
    at_risk = {work.place(version.path): version.path for version in (*work.claimed, *work.doubted)}
    if work.status.unfinished_operation:
        at_risk[work.place("")] = ""
    is_pushing = choices.pushes is not False
    kept = [
        place
        for place, path in at_risk.items()
        if choices.keep_local.covers(place) or (is_pushing and has_secret_name(path))
    ]

    def names(places: Sequence[str]) -> tuple[Message, ...]:
        return first_few([verbatim(at_risk[place] or folder) for place in places], 3)

    if kept:
        yield step(keep_places(facts, folder, *kept, names=names(kept)))
    if len(kept) < len(at_risk):
        yield replace(step(keep_places(facts, folder, *at_risk), selected=False), id=f"keep all {folder}")
    doubted = sorted({work.place(version.path) for version in work.doubted})
    disowned = list(filter(choices.not_mine.covers, doubted))
    if doubted:
        places = disowned or doubted
        yield step(disown_places(facts, folder, *places, names=names(places)), selected=bool(disowned))


def _scratch_steps(facts: SessionFacts, choices: Choices) -> Iterator[Plan]:
    for folder in filter(None, attribution.scratch_folders(facts).values()):
        if attribution.find_scratch_work(facts, folder).total:
            is_all_kept = choices.keep_local.covers(canonical(folder))
            files = [] if is_all_kept else choices.keep_local.files_in(canonical(folder))
            yield step(keep_places(facts, folder, *files), selected=is_all_kept or bool(files))


def _refuse_mistyped_paths(works: Sequence[SessionWork], facts: SessionFacts, choices: Choices) -> None:
    """A mistyped path must stop the push, or the file that was meant to be left out would be sent."""
    doubted = [work.place(version.path) for work in works for version in work.doubted]
    places = list(doubted)
    for work in works:
        generated = (path for paths in work.status.generated.values() for path in paths)
        places += map(work.place, ("", *work.left, *generated))
    for folder in map(canonical, filter(None, attribution.scratch_folders(facts).values())):
        places += [folder, *choices.keep_local.files_in(folder)]
    for named in (choices.include, choices.exclude, choices.keep_local):
        for path in named.covering_none_of([*places, *(work.place(it.path) for work in works for it in work.kept)]):
            raise Refused(msg("{path} holds no unsaved work of this session", path=path))
    lost = [canonical(facts.cwd)] if attribution.has_lost_command(facts) else []
    for path in choices.not_mine.covering_none_of([*doubted, *lost]):
        raise Refused(msg("{path} holds no work that is in doubt", path=path))


def _without_pushed_files(plan: Plan) -> Plan:
    """A decision is only about the files that the plan does not push."""
    pushes = (push for push in plan.selected_steps if isinstance(push, PushPlan))
    pushed = {offer.place for push in pushes for offer in push.ticked}
    steps = []
    for item in plan.steps:
        if isinstance(item.action, Decide):
            places = tuple(place for place in item.action.places if place not in pushed)
            item = replace(item, action=replace(item.action, places=places), selected=item.selected and bool(places))
        steps.append(item)
    return replace(plan, steps=tuple(steps))


class SaveWork(Composite[Plan], frozen=True):
    dsh: DshFacts
    options: SessionOptions
    choices: SaveChoices = SaveChoices()
    checks_itself = True

    @property
    def label(self) -> Message:
        return msg("Save…")

    @property
    def key(self) -> str:
        return f"session {self.options.session}"

    def _settling_steps(self, facts: SessionFacts, workspaces: Workspaces) -> Iterator[Plan]:
        """Yields the steps that depend on whose the work is, and adds to `workspaces` where that work has gone."""
        attributed = attribution.attribute_work(facts)
        in_workspace = within(canonical(Path.cwd()), canonical(facts.root))
        choices = Choices(self.choices, Path.cwd() if in_workspace else facts.cwd)
        works = [
            work for work in attributed.session_works if not self.options.repos or work.tree.place in workspaces.found
        ]
        _refuse_mistyped_paths(works, facts, choices)
        for work in works:
            if work.claimed or work.doubted:
                workspaces.at(work.status.dir).logs.setdefault(facts.session.log.id, facts.session.log)
        pushes = list(session_pushes(works, facts, choices))
        if choices.pushes:
            pushes += (not_read(cause, cause) for cause in attributed.unchecked())
            if not any(work.status.git.has_remotes for work in works) and not attributed.unreadable:
                pushes.append(not_pushed(facts.cwd, msg("it has no remote")))
        yield from under(msg("Push"), pushes)
        steps = [item for work in works for item in _deciding_steps(work, facts, choices)]
        steps += _scratch_steps(facts, choices)
        if attribution.has_lost_command(facts):
            steps.append(step(dismiss_lost_command(facts), selected=choices.not_mine.covers(canonical(facts.cwd))))
        yield from under(msg("Then"), steps)

    def plan(self) -> Plan:
        facts = SessionFacts(self.options, self.dsh.fresh())
        workspaces = _workspaces(facts)
        later = [] if self.choices == SaveChoices(pushes=False) else list(self._settling_steps(facts, workspaces))
        steps = (*under(msg("Save on this computer"), save_steps(workspaces, facts.dsh)), *later)
        session = facts.readable_session
        return Plan(
            title=msg("Save the work of {session}", session=session.name) if session else msg("Save on this computer"),
            lines=(FOLDERS_STAY if steps else NOTHING_TO_DO.detail,),
            consent=Consent.ASK if any(not item.is_note for item in steps) else Consent.NONE,
            verb=msg("&Save"),
            steps=steps,
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        remember_ticks(plan)
        result = super().run(_without_pushed_files(plan), progress)
        return replace(result, details=SaveDetails.of(result.parts))
