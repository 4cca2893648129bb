"""The actions that save a session's work, in every repository where it has some."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.dsh.sessions import Session
from tray_app.engine.steps import Composite, NoOp, step
from tray_app.features.attribution import SessionWork, attribute_work
from tray_app.features.saving import side_branch
from tray_app.features.saving.side_branch import Save
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.details import Details
from tray_app.model.options import SessionOptions
from tray_app.model.problems import Problem
from tray_app.model.text import Message, first_few, msg, plural, printable, verbatim

_LISTED = 200
_PUSH = "push"
_DOUBT = "doubt"


class Saved(Details, frozen=True):
    repo: Path
    branch: str
    commit: str
    files: list[str]
    pushed: bool


class SaveDetails(Details, frozen=True):
    saved: list[Saved]


def _plan_lines(save: Save) -> Iterator[Message]:
    if save.secrets:
        yield msg("Look first: these seem to hold a secret: {files}", files=save.secrets)
    if save.unscanned:
        yield msg("Too large to be searched for secrets: {files}", files=save.unscanned)
    if save.commits:
        yield plural("{n} unpushed commit", "{n} unpushed commits", len(save.commits))
    if save.maybe_shared:
        yield msg("Not all of this was recorded, so a file may also hold someone else's edits.")
    shared = msg("{path} (also holds someone else's edits)")
    paths = [shared.filled(path=path) if path in save.shared else verbatim(path) for path in save.paths]
    yield from first_few(paths, _LISTED)


def _unlisted_secrets(save: Save) -> tuple[str, ...]:
    """Returns the files that seem to hold a secret only in an earlier commit.

    The user may think that deleting the file has removed the secret.
    """
    return tuple(path for path in save.also_pushed_secrets if path not in save.secrets)


def _branch_name(session: Session, worktree_number: int) -> str:
    """Returns the name of the branch to save on.

    Worktrees share their branches, so each one after the first gets a suffix.
    """
    short_id = re.sub(r"[^\w-]", "-", session.log.short_id, flags=re.ASCII)
    return f"closeout/{short_id}" if worktree_number == 1 else f"closeout/{short_id}-{worktree_number}"


class SavePlan(Plan, frozen=True, kw_only=True):
    certain: Save | None  # only the work that is surely the session's
    with_doubt: Save | None  # that work and the files in doubt

    @property
    def chosen(self) -> Save | None:
        """The save that will be made, given the steps that are selected."""
        return self.with_doubt if self.certain is None or self.is_selected(_DOUBT) else self.certain

    def has_same_effect(self, current: "SavePlan") -> bool:
        return self.chosen == current.with_selection_of(self).chosen


class SaveRepository(Action[SavePlan], frozen=True):
    """Saves the work in one repository, as one step of `SaveWork`.

    Pushing and adding the files in doubt are optional steps below it.
    """

    session_work: SessionWork
    branch: str
    session_title: str
    pushes: bool
    includes_doubt: bool

    @property
    def key(self) -> str:
        return f"save {self.session_work.unpushed_work.repository.dir}"

    @property
    def target(self) -> Target:
        folder = self.session_work.unpushed_work.repository.dir
        return Target(str(folder), verbatim(folder))

    def _ref_files(self, ref: str) -> tuple[Path, ...]:
        """Returns the places that git may write to when it updates this ref."""
        common = Path(self.session_work.unpushed_work.common)
        return common / ref, common / "logs" / ref, common / "reftable"

    def _doubt_step(self, certain: Save, with_doubt: Save) -> Plan:
        unpushed_work = self.session_work.unpushed_work
        paths = dict.fromkeys(path for item in self.session_work.doubted for path in unpushed_work.paths_of(item))
        lines = list(first_few([verbatim(path) for path in paths], _LISTED))
        secrets = tuple(path for path in with_doubt.secrets if path not in certain.secrets)
        if secrets:
            lines.insert(0, msg("Look first: these seem to hold a secret: {files}", files=secrets))
        title = msg("Also save the files in doubt")
        return Plan(id=_DOUBT, title=title, lines=tuple(lines), selected=self.includes_doubt)

    def _push_step(self, save: Save) -> Plan:
        if save.remote is None:
            return Plan(id=_PUSH, title=msg("Push that branch"), lines=(msg("This repository has no remote."),))
        lines = [verbatim(url) for url in save.remote_urls]
        others = [verbatim(path) for path in sorted(set(save.also_pushed) - set(save.paths))]
        if others:
            lines += [
                msg("Earlier commits are pushed with it. They change these files too:"),
                *first_few(others, _LISTED),
            ]
        if _unlisted_secrets(save):
            lines.append(
                msg("Look first: an earlier commit seems to hold a secret: {files}", files=_unlisted_secrets(save))
            )
        return Plan(
            id=_PUSH,
            title=msg("Push that branch to {remote}", remote=save.remote),
            lines=tuple(lines),
            touches=Touches(self._ref_files(f"refs/remotes/{save.remote}/{save.branch}"), remotes=(save.remote,)),
            selected=self.pushes and not _unlisted_secrets(save),
        )

    def plan(self) -> SavePlan:
        certain = None
        if self.session_work.claimed:
            certain = side_branch.plan_save(self.session_work, self.branch, with_doubt=False)
        with_doubt = None
        if self.session_work.doubted:
            with_doubt = side_branch.plan_save(self.session_work, self.branch, with_doubt=True)
        shown = certain or with_doubt
        assert shown
        title = msg("Save the work in {dir} on the branch {branch}")
        if certain is None:
            title = msg("Save the files in doubt in {dir} on the branch {branch}")
        steps = [self._doubt_step(certain, with_doubt)] if certain and with_doubt else []
        if shown.remote or self.pushes:
            steps.append(self._push_step(shown))
        common = Path(self.session_work.unpushed_work.common)
        return SavePlan(
            title=title.filled(dir=shown.dir, branch=self.branch),
            lines=tuple(_plan_lines(shown)),
            touches=Touches(paths=(common / "objects", common / "lfs", *self._ref_files(f"refs/heads/{self.branch}"))),
            steps=tuple(steps),
            certain=certain,
            with_doubt=with_doubt,
        )

    def run(self, plan: SavePlan, progress: Progress) -> Result:
        save = plan.chosen
        assert save
        tip = side_branch.commit(save, self.session_title, progress.cancel)
        saved = Saved(repo=save.dir, branch=save.branch, commit=tip, files=save.paths, pushed=False)
        if self.pushes and _unlisted_secrets(save) and not plan.is_selected(_PUSH):
            cause = msg("an earlier commit seems to hold a secret; select that step yourself to push it")
            text = msg("saved on {branch}, but not pushed: {cause}", branch=save.branch, cause=cause)
            return Result(Outcome.FAILED, text, details=saved)
        if not plan.is_selected(_PUSH):
            return done(msg("saved on {branch}, and not pushed", branch=save.branch), details=saved)
        progress.say(msg("Pushing {branch}…", branch=save.branch))
        try:
            side_branch.push(save, tip, progress.cancel)
        except Problem as error:
            text = msg("saved on {branch}, but not pushed: {cause}", branch=save.branch, cause=error.cause)
            return Result(Outcome.FAILED, text, details=saved)
        text = msg("saved on {branch}, and pushed to {remote}", branch=save.branch, remote=save.remote)
        return done(text, details=replace(saved, pushed=True))


class SaveWork(Composite[Plan], frozen=True):
    """Saves a session's work in every repository.

    `pushes` and `with_doubt` say whether the steps to push and to save the files in doubt are selected at first.
    """

    dsh: DshFacts
    options: SessionOptions
    pushes: bool = False
    with_doubt: bool = False

    @property
    def label(self) -> Message:
        return msg("Save…")

    @property
    def key(self) -> str:
        return f"session {self.options.session}"

    def _steps(self, session: Session, session_works: list[SessionWork]) -> Iterator[Plan]:
        title = printable(session.summary.title or session.log.short_id)
        worktrees = Counter[str]()
        with_work = (session_work for session_work in session_works if session_work.claimed or session_work.doubted)
        # A worktree with certain work comes first, so that it gets the branch name without a suffix.
        for session_work in sorted(with_work, key=lambda session_work: not session_work.claimed):
            worktrees[session_work.unpushed_work.common] += 1
            branch = _branch_name(session, worktrees[session_work.unpushed_work.common])
            saving = SaveRepository(
                session_work=session_work,
                branch=branch,
                session_title=title,
                pushes=self.pushes,
                includes_doubt=self.with_doubt,
            )
            planned = step(saving)
            yield replace(planned, selected=bool(session_work.claimed) or self.with_doubt)

    def plan(self) -> Plan:
        facts = SessionFacts(self.options, self.dsh.fresh())
        session = facts.session
        attribution = attribute_work(facts)
        steps = []
        for subject, cause in attribution.unchecked():
            unread = Result(Outcome.FAILED, cause, Target(subject, msg("Not checked")))
            steps.append(step(NoOp(f"unchecked {subject}", unread)))
        steps += self._steps(session, attribution.session_works)
        has_choice = any(not item.is_note for item in steps)
        return Plan(
            title=msg("Save the work of {session}", session=session.name),
            lines=(
                msg("HEAD, the index and the working tree stay as they are."),
                msg("Git uses the repository's own settings, so its filters and hooks may run."),
            ),
            consent=Consent.ASK if has_choice else Consent.NONE,
            verb=msg("&Save"),
            steps=tuple(steps),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        result = super().run(plan, progress)
        saved = [part.details for part in result.parts if isinstance(part.details, Saved)]
        return replace(result, details=SaveDetails(saved))
