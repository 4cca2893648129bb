"""Saving a session's work, in every repository."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.dsh.sessions import Session
from tray_app.engine.runner import failure, summed_up
from tray_app.features.work import side_branch
from tray_app.features.work.holdings import Stake
from tray_app.features.work.side_branch import Save
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, done
from tray_app.model.details import Details
from tray_app.model.findings import Finding, Weight
from tray_app.model.options import SessionOptions
from tray_app.model.problems import Problem, Refused
from tray_app.model.text import Message, first_few, msg, plural, printable, verbatim

_LISTED = 200


class SavePlan(Plan, frozen=True, kw_only=True):
    name: str
    saves: dict[bool, list[Save | Result]]  # without and with the files in doubt


class Saved(Details, frozen=True):
    repo: Path
    branch: str
    commit: str
    files: list[str]
    pushed: bool


class SaveDetails(Details, frozen=True):
    saved: list[Saved]


def _lines(save: Save | Result) -> Iterator[Message]:
    if isinstance(save, Result):
        yield save.text
        return
    yield msg(
        "{dir}, on the branch {branch}; remote: {remote}",
        dir=save.dir,
        branch=save.branch,
        remote=save.remote or msg("none"),
    )
    if save.secrets:
        yield msg("Look first: these seem to hold a secret: {files}", files=save.secrets)
    if save.commits:
        yield plural("  {n} unpushed commit", "  {n} unpushed commits", len(save.commits))
    if save.maybe_shared:
        yield msg("  Not all of this was recorded, so a file may also hold someone else's edits.")
    shared, own = msg("  {path} (also holds someone else's edits)"), msg("  {path}")
    yield from first_few([(shared if path in save.shared else own).filled(path=path) for path in save.paths], _LISTED)


class SaveWork(Action[SavePlan], frozen=True):
    """Where `pushes` and `with_doubt` are None, the plan asks."""

    dsh: DshFacts
    options: SessionOptions
    judge: Callable[[SessionFacts], tuple[list[Stake], list[Finding]]]
    pushes: bool | None = None
    with_doubt: bool | None = None

    @property
    def label(self) -> Message:
        return msg("Save…")

    @property
    def key(self) -> str:
        return f"session {self.options.session}"

    def _saves(self, ways: Iterable[bool]) -> tuple[Session, dict[bool, list[Save | Result]], list[str]]:
        facts = SessionFacts(self.options, self.dsh.fresh())
        short = re.sub(r"[^\w-]", "-", facts.session.log.short_id, flags=re.ASCII)
        (stakes, findings), found = self.judge(facts), dict[bool, list[Save | Result]]()
        unread = [
            Result(Outcome.FAILED, it.text, Target(it.subject, msg("Not checked")))
            for it in findings
            if it.weight is Weight.FAULT
        ]
        for with_doubt in ways:
            found[with_doubt], branches = list(unread), Counter[str]()
            for stake in (stake for stake in stakes if stake.own or (with_doubt and stake.doubted)):
                branches[common := stake.holdings.common] += 1  # worktrees share their branches
                branch, folder = (
                    f"closeout/{short}{f'-{branches[common]}' * (branches[common] > 1)}",
                    stake.holdings.repository.dir,
                )
                try:
                    found[with_doubt].append(side_branch.plan_save(stake, branch, with_doubt))
                except Problem as error:
                    found[with_doubt].append(
                        Result(Outcome.REFUSED, error.cause, Target(str(folder), verbatim(folder)))
                    )
        doubted = (path for stake in stakes for it in stake.doubted[:_LISTED] for path in stake.holdings.paths_of(it))
        return facts.session, found, list(dict.fromkeys(doubted))

    def plan(self) -> SavePlan:
        session, saves, doubted = self._saves([False, True] if self.with_doubt is None else [self.with_doubt])
        lines = [line for save in saves[bool(self.with_doubt)] for line in _lines(save)]
        if doubted and not self.with_doubt:
            lines.append(msg("In doubt, and left out: {files}", files=first_few(list(map(verbatim, doubted)), 20)))
            warned = (
                path
                for save in saves.get(True, ())
                if isinstance(save, Save)
                for path in save.secrets
                if path in doubted
            )
            lines += (msg("Look first: these seem to hold a secret: {files}", files=path) for path in warned)
        has_work = any(isinstance(save, Save) for found in saves.values() for save in found)
        title = msg("Save and push the work of {session}?") if self.pushes else msg("Save the work of {session}?")
        return SavePlan(
            title=title.filled(session=session.name),
            lines=(*lines, msg("HEAD, the index and the working tree stay as they are.")),
            consent=Consent.ASK if has_work else Consent.NONE,
            option=msg("Also save the files in doubt") if doubted and self.with_doubt is None else None,
            has_option=bool(self.with_doubt),
            choices=(msg("Save and &push"), msg("&Save only")) if self.pushes is None else (),
            name=printable(session.summary.title or session.log.short_id),
            saves=saves,
        )

    def run(self, plan: SavePlan, progress: Progress) -> Result:
        pushes, results, saved = plan.choice == 0 if self.pushes is None else self.pushes, [], []
        now = self._saves([plan.has_option])[1][plan.has_option]

        def carry_out(save: Save) -> Result:
            if save not in now:
                raise Refused(msg("{path} changed meanwhile; try again", path=save.dir))
            tip = side_branch.commit(save, plan.name, progress.cancel)
            saved.append(Saved(save.dir, save.branch, tip, save.paths, False))
            if not pushes:
                return done(msg("saved on {branch}, and not pushed", branch=save.branch))
            progress.say(msg("Pushing {branch}…", branch=save.branch))
            try:
                side_branch.push(save, tip, progress.cancel)
            except Problem as error:
                return Result(
                    Outcome.FAILED,
                    msg("saved on {branch}, but not pushed: {cause}", branch=save.branch, cause=error.cause),
                )
            saved[-1] = replace(saved[-1], pushed=True)
            return done(msg("saved on {branch}, and pushed to {remote}", branch=save.branch, remote=save.remote))

        for save in plan.saves[plan.has_option]:
            try:
                result = carry_out(save) if isinstance(save, Save) else save
            except (Problem, OSError) as error:
                result = failure(error)
            results.append(
                replace(result, target=Target(str(save.dir), verbatim(save.dir))) if isinstance(save, Save) else result
            )
            progress.tell(results[-1])
        return replace(summed_up(results), details=SaveDetails(saved))
