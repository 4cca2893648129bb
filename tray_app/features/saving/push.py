"""Pushes the ticked files of one working tree, whole, to a branch of Closeout's own. A push is never forced."""

import contextlib
import itertools
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.features import attribution
from tray_app.features.attribution import SessionWork
from tray_app.features.saving import push_steps
from tray_app.features.saving.choices import Choices
from tray_app.features.saving.offers import Offer, Offers, Source
from tray_app.features.saving.push_choices import PushedBranch, changing_choices, choices_for
from tray_app.features.saving.push_commits import Committer
from tray_app.features.saving.save_folder import Saved
from tray_app.features.saving.secret_detector import has_secret_name
from tray_app.features.store import Store
from tray_app.git.blobs import ABSENT, Blob, Delta, working_blobs
from tray_app.git.programs_run import Program, filters_of, program_lines, programs_for
from tray_app.git.reader import GitReader, repository_named
from tray_app.git.saves import SaveMessage
from tray_app.git.status import read_status
from tray_app.git.writer import GitWriter, SilentRemotes
from tray_app.model.actions import Action, Appearance, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.problems import Problem, Refused
from tray_app.model.text import Message, first_few, msg, plural, verbatim
from tray_app.system import sandbox


def computer_name() -> str:
    return socket.gethostname().partition(".")[0]


def _names(paths: Sequence[str]) -> tuple[Message, ...]:
    return first_few([verbatim(path) for path in dict.fromkeys(paths)], 12)


class PushPlan(Plan, frozen=True, kw_only=True):
    folder: Path
    branch: str
    addresses: tuple[str, ...]
    programs: list[Program]
    offers: Offers
    generated: dict[str, list[str]]  # by the id of their step
    ticked_at_first: frozenset[str] = frozenset()

    @property
    def ticked_ids(self) -> frozenset[str]:
        return frozenset(step.id for step in self.walk())

    @property
    def ticked(self) -> list[Offer]:
        ticked_ids = self.ticked_ids
        return [offer for offer in self.offers.files if offer.step_id in ticked_ids]


def remember_ticks(plan: Plan) -> None:
    """Stores what the user has chosen in the pushes of a plan, also in those that are not ticked."""
    for push in plan.steps:
        if isinstance(push, PushPlan) and isinstance(push.action, Push):
            with contextlib.suppress(OSError, Problem):  # The ticks are then only asked for again.
                push.action.remember(push)


class Push(Action[PushPlan], frozen=True):
    works: Sequence[SessionWork]  # of the sessions in this working tree
    remote: str
    branch: str
    sessions: tuple[str, ...]
    choices: Choices
    silent: SilentRemotes
    later: DshFacts  # Nothing is read from these until the push runs.
    takes_all: bool = False  # It also offers the files that no session has changed.

    @property
    def folder(self) -> Path:
        return self.works[0].status.dir

    @property
    def key(self) -> str:
        return f"push {self.folder}"

    @property
    def target(self) -> Target:
        return Target(str(self.folder), verbatim(self.folder.name))

    def _generated(self) -> Iterator[tuple[Plan, list[str]]]:
        work = self.works[0]
        for folder, paths in work.status.generated.items():
            named = [path for path in paths if self.choices.include.covers_from(work.place(path), work.place(folder))]
            yield push_steps.generated_step(folder, len(named or paths), bool(named)), named or paths

    def plan(self) -> PushPlan:
        git = self.works[0].status.git
        addresses = git.remotes[self.remote]
        offers = Offers(self.works, self.remote, self.takes_all)
        remembered = choices_for(self.folder)
        programs = programs_for(git, offers.filters.values(), self.remote, pushes=True)
        generated = list(self._generated())
        steps = (
            *push_steps.program_steps(programs, self.choices, remembered),
            *push_steps.file_steps(offers.files, self.choices, remembered),
            *(step for step, _ in generated),
        )
        names = tuple(program.name for program in programs)
        lines = program_lines(programs)
        if offers.has_guesses:
            lines.append(msg("Not every tool call was recorded, so a ticked file may also hold your own edits."))
        if git.pushes_elsewhere(self.remote):
            lines.append(msg("This is not where it fetches from. All the history that is missing there is sent too."))
        is_wanted = remembered.addresses == list(addresses) if self.choices.pushes is None else self.choices.pushes
        plan = PushPlan(
            title=msg(
                "Push {dir} to {address}, as the branch {branch}",
                dir=self.folder,
                address=addresses,
                branch=self.branch,
            ),
            lines=tuple(lines),
            touches=Touches((Path(self.works[0].index.unpushed.common),), remotes=(self.remote,), programs=names),
            steps=steps,
            selected=is_wanted and not git.pushes_elsewhere(self.remote),
            folder=self.folder,
            branch=self.branch,
            addresses=addresses,
            programs=programs,
            offers=offers,
            generated={step.id: paths for step, paths in generated},
        )
        note = plural(
            "{count} of {n} file · branch {branch}", "{count} of {n} files · branch {branch}", len(offers.files)
        )
        appearance = Appearance(
            title=msg("{name}, to {address}", name=self.folder.name, address=tuple(map(repository_named, addresses))),
            name=verbatim(self.folder.name),
            note=note.filled(count=len(plan.ticked), branch=self.branch),
        )
        return replace(plan, appearance=appearance, ticked_at_first=plan.ticked_ids)

    def remember(self, plan: PushPlan) -> None:
        with changing_choices(self.folder) as remembered:
            if self.choices.pushes is None:
                remembered.addresses = list(plan.addresses) if plan.selected else []
            if not plan.selected:
                return
            own_edits = next((step for step in plan.steps if step.id == push_steps.OWN_EDITS), None)
            if own_edits and self.choices.pushes is None:
                remembered.includes_own_edits = own_edits.selected
            if plan.is_selected(push_steps.NEW_PROGRAMS):
                remembered.programs = sorted({*remembered.programs, *(it.fingerprint for it in plan.programs)})
            work = self.works[0]
            unpushed = {work.place(path) for path in (*plan.offers.changed, *work.index.unpushed.versions)}
            for key in list(remembered.ticks):
                place = key.partition("\n")[0]
                if place.startswith(work.tree.place) and place not in unpushed:
                    del remembered.ticks[key]
            in_group = {step.id: step.selected for step in own_edits.steps} if own_edits else {}
            ticked_ids = plan.ticked_ids
            for offer in plan.offers.files:
                is_ticked = in_group.get(offer.step_id, offer.step_id in ticked_ids)
                was_ticked = offer.step_id in in_group or offer.step_id in plan.ticked_at_first
                named = self.choices.include if is_ticked else self.choices.exclude
                if is_ticked != was_ticked or named.covers(offer.place):
                    remembered.ticks[offer.key] = is_ticked

    def _ticked(self, plan: PushPlan, git: GitReader) -> list[Offer]:
        modes = {path: "" for step_id, paths in plan.generated.items() if plan.is_selected(step_id) for path in paths}
        modes = {path: mode for path, mode in modes.items() if not has_secret_name(path)}
        generated = working_blobs(git, modes, {}).items()
        source = plan.offers.working_tree
        return [
            *plan.ticked,
            *(Offer(source, Delta(path, ABSENT, blob), "", False, None) for path, blob in generated),
        ]

    def _require_as_planned(self, plan: PushPlan, git: GitReader, filters: dict[str, str]) -> None:
        """An agent may have changed the repository's settings since the plan was made."""
        if git.remotes.get(self.remote) != plan.addresses:
            raise Refused(msg("the address of {remote} has changed", remote=self.remote))
        if not set(programs_for(git, filters.values(), self.remote, pushes=True)) <= set(plan.programs):
            raise Refused(msg("git would run a program that the plan did not name"))
        if any(step.id == push_steps.NEW_PROGRAMS and not step.selected for step in plan.steps):
            raise Refused(msg("git would run a program that is new or has changed. Tick it, or add --allow-programs"))

    def _send(self, ticked: list[Offer], message: SaveMessage, committer: Committer) -> tuple[str, bool]:
        """Returns the branch's tip, and whether that is new."""
        git = committer.git
        ref = f"refs/heads/{self.branch}"
        tip = old_tip = self.silent.connect(git, self.remote, committer.reader.remotes[self.remote], ref).get(ref)
        if tip and git.attempt("cat_file", "-e", tip).code:  # Someone else has added to the branch.
            git.fetch(self.remote, self.branch)

        def order(offer: Offer) -> tuple[bool, str, int]:
            return not offer.source.name, offer.source.name, -offer.source.age

        made = []
        source: Source
        for source, offers in itertools.groupby(sorted(ticked, key=order), lambda offer: offer.source):
            tip = committer.commit(source, list(offers), tip, message)
            made.append(tip)
        assert tip
        if tip != old_tip:
            with contextlib.suppress(OSError, Problem), changing_choices(self.folder) as remembered:
                remembered.branches.setdefault(self.branch, PushedBranch(self.works[0].tree.place)).commits += made
            git.push(self.remote, f"{tip}:{ref}")
        # A clone of a single branch does not track the new branch, so git would not note that it is pushed.
        git.run("update_ref", f"refs/remotes/{self.remote}/{self.branch}", tip)
        return tip, tip != old_tip

    def _lines(self, plan: PushPlan, left_out: list[Offer], held_back: list[str]) -> Iterator[Message]:
        if left_out:
            yield msg("Not pushed: {files}", files=_names([offer.delta.path for offer in left_out]))
        if left_out and self.choices.pushes and not self.takes_all:
            yield msg(
                "To push one, add --include PATH. To keep it here, add --keep-local PATH. "
                "If it is in doubt and is your own, add --not-mine PATH."
            )
        if held_back:
            yield msg(
                "Not pushed, because of what has changed in them since the plan was made: {files}",
                files=_names(held_back),
            )
        new = sorted(read_status(self.folder, in_full=False).changes.keys() - self.works[0].status.changes.keys())
        if new:
            yield msg("Not pushed, because the plan did not list them as they are now: {files}", files=_names(new))

    def _is_agents_now(self, path: str, blob: Blob) -> bool:
        index = attribution.disk(self.later).repository(self.folder).result()
        return bool(index.agents_work.is_only_theirs(path, blob))

    def run(self, plan: PushPlan, progress: Progress) -> Result:
        reader = GitReader(self.folder)
        ticked = self._ticked(plan, reader)
        sent = set(ticked)
        left_out = [offer for offer in plan.offers.files if offer not in sent]
        if not ticked:
            return done(msg("nothing was pushed, because no file is ticked"), self._lines(plan, left_out, []))
        progress.say(msg("Pushing {name}…", name=self.folder.name))
        newest = Store.of(self.folder).newest()
        named = tuple(offer.delta.path for offer in left_out if offer.is_agents or offer.delta.old.exists)
        message = SaveMessage("", self.sessions, computer_name(), newest.id if newest else "", "", len(left_out), named)
        with sandbox.temporary_folder("save") as place:
            filters = filters_of(reader, (offer.delta.path for offer in ticked))
            committer = Committer(
                reader, GitWriter(self.folder, progress.cancel, place / "index"), filters, self._is_agents_now
            )
            try:
                self._require_as_planned(plan, reader, filters)
                tip, is_new = self._send(ticked, message, committer)
            except Problem as error:
                return Result(Outcome.FAILED, msg("not pushed: {cause}", cause=error.cause))
        files = sorted({offer.delta.path for offer in ticked} - set(committer.held_back))
        text = plural("{n} file pushed to {branch}", "{n} files pushed to {branch}", len(files), branch=self.branch)
        if not is_new:
            text = msg("already pushed to {branch}", branch=self.branch)
        details = Saved(self.folder, message.save, tip, files, self.branch, pushed=True)
        return done(text, self._lines(plan, left_out, committer.held_back), details=details)
