"""What the tray and the command can both ask or do."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.dsh.session_facts import SessionFacts, full_id
from tray_app.engine import settings
from tray_app.engine.jobs import attempt
from tray_app.engine.steps import Batch, carry_out
from tray_app.model.actions import AnyAction, Plan, Progress, Result
from tray_app.model.details import JobDetails, LeftoverDetails, WindowDetails
from tray_app.model.findings import Finding, Group, Kind, Topic
from tray_app.model.options import DocumentOptions, Options, SessionOptions
from tray_app.model.problems import Refused
from tray_app.model.reports import AppReport, ProfileReport, Report
from tray_app.model.settings import Settings
from tray_app.model.text import Message, msg
from tray_app.model.views import (
    AutostartStatus,
    BinListing,
    Judgement,
    Listed,
    Part,
    PartStatus,
    SavedStates,
    SessionList,
    SessionOffers,
    SessionView,
    Setup,
    StartupView,
    Suggestions,
    TrialEntry,
    TrialsDetails,
)
from tray_app.system import folders

T = TypeVar("T")


class Service:
    def __init__(self, options: Options | None = None) -> None:
        self._dsh = DshFacts(options)

    def _saving_index(self, answer: T) -> T:
        self._dsh.readers.store.save()
        return answer

    def run(self, action: AnyAction, plan: Plan, progress: Progress, *, is_fresh: bool = False) -> Result:
        """A failure is a result too. A plan that is not fresh is made again first, to see whether it has changed."""
        return carry_out(action, plan, progress, is_fresh=is_fresh)

    # Before a quit

    def check_app(self) -> AppReport:
        from tray_app.features.quit.report import check_app

        return self._saving_index(check_app(self._dsh.fresh()))

    def check_and_quit(self, when_idle: bool = False, may_kill: bool = False) -> tuple[AppReport, AnyAction]:
        from tray_app.features.quit.actions import QuitDsh, QuitRequest, QuitWhenIdle
        from tray_app.features.quit.report import check_app

        def look() -> tuple[Report, list[Host]]:
            dsh = self._dsh.fresh()
            return check_app(dsh), dsh.hosts

        report = self.check_app()
        request = QuitRequest(look, report, also_stop=True, may_kill=may_kill)
        return report, QuitWhenIdle(request, self._dsh) if when_idle else QuitDsh(request)

    def start_dsh(self) -> AnyAction:
        from tray_app.features.hosts import StartDsh

        return StartDsh(self._dsh)

    def open_dsh(self) -> AnyAction:
        from tray_app.features.hosts import OpenDsh

        return OpenDsh(self._dsh)

    def restart(self, resumes: bool = False, when_idle: bool = False, force: bool = False) -> AnyAction:
        from tray_app.features.hosts import Restart

        return Restart(self._dsh, self._dsh.options.profile.profile, resumes, when_idle, force)

    def resume(self, names: Sequence[str]) -> AnyAction:
        from tray_app.features.hosts import CarryOn

        dsh = self._dsh.fresh()
        return Batch(tuple(CarryOn(self._dsh, full_id(dsh, name)) for name in names))

    def jobs(self) -> Listed[JobDetails]:
        from tray_app.features.hosts import jobs, memory_rules

        findings = memory_rules.CHECK.run(dsh := self._dsh.fresh())
        return Listed(
            tuple(it for it in findings if it.kind.topic is Topic.JOBS or it.group is Group.SKIPPED), jobs.details(dsh)
        )

    def stop_jobs(self, ids: Sequence[str]) -> AnyAction:
        from tray_app.features.hosts import jobs

        return jobs.stop_jobs(self._dsh.fresh(), ids)

    def let_stay(self, pids: Sequence[int], is_wanted: bool) -> AnyAction:
        from tray_app.features.leftovers.stop import let_stay

        return let_stay(self._dsh.fresh(), pids, is_wanted)

    def settle(self, kind_id: str) -> AnyAction:
        """The actions of the app report's findings of one kind."""
        if not any(kind.id == kind_id for kind in self.kinds()):
            raise Refused(msg("{id} is no finding's id", id=kind_id))
        found = [finding for finding in self.check_app().findings if finding.id == kind_id]
        if found and not any(finding.action for finding in found):
            raise Refused(msg("no single action settles {id}; the report gives its next step", id=kind_id))
        # An id names no single target, so what needs naming needs a yes.
        actions = tuple(finding.action for finding in found if finding.action)
        return Batch(actions, in_parallel=all(action.is_bulk for action in actions), are_named=False)

    def kinds(self) -> list[Kind]:
        from tray_app.engine.monitor import REFRESH_UNCHECKED
        from tray_app.features import work
        from tray_app.features.quit import report as app
        from tray_app.features.sessions import report as session

        declared = [*(kind for check in app.CHECKS for kind in check.kinds), REFRESH_UNCHECKED]
        declared += (work.unsaved.UNSAVED, work.unsaved.UNCHECKED)
        return list(dict.fromkeys(declared + [kind for check in session.CHECKS for kind in check.kinds]))

    def agent_windows(self) -> Listed[WindowDetails]:
        from tray_app.features import agent_windows

        return Listed(tuple(agent_windows.CHECK.run(dsh := self._dsh.fresh())), agent_windows.details(dsh))

    def stop_windows(self, names: Sequence[str], orphans: bool) -> AnyAction:
        from tray_app.features.agent_windows.stop import stop_windows

        return stop_windows(self._dsh.fresh(), names, orphans)

    def leftovers(self) -> Listed[LeftoverDetails]:
        from tray_app.features import leftovers

        return Listed(tuple(leftovers.CHECK.run(dsh := self._dsh.fresh())), leftovers.details(dsh))

    def stop_leftovers(self, pids: Sequence[int], everything: bool) -> AnyAction:
        from tray_app.features.leftovers.stop import stop_leftovers

        return stop_leftovers(self._dsh.fresh(), pids, everything)

    # Sessions

    def check_session(self, options: SessionOptions, document: DocumentOptions) -> SessionView:
        from tray_app.features.sessions.report import view_session

        return self._saving_index(view_session(SessionFacts(options, self._dsh.fresh()), document))

    def session_with_offers(
        self, options: SessionOptions, document: DocumentOptions
    ) -> tuple[SessionView, SessionOffers]:
        from tray_app.features.sessions.offers import offers
        from tray_app.features.sessions.report import view_session

        view = view_session(facts := SessionFacts(options, self._dsh.fresh()), document)
        return view, offers(facts, view)

    def session_rows(self) -> SessionList:
        """Without their verdicts, which `judge_sessions` gives."""
        from tray_app.features.sessions.listing import list_unjudged

        return list_unjudged(self._dsh.fresh())

    def judge_sessions(self, ids: Iterable[str]) -> Iterator[Judgement]:
        from tray_app.features.sessions.listing import judge_each

        return judge_each(ids, self._dsh.fresh())

    def serve_verdicts(self) -> None:
        from tray_app.features.sessions.verdict_helper import serve

        serve(self._dsh.fresh())

    def save_work(self, options: SessionOptions, pushes: bool = False, with_doubt: bool = False) -> AnyAction:
        from tray_app.features import work

        return work.save_work(self._dsh, options, pushes, with_doubt)

    def list_sessions(self) -> SessionList:
        from tray_app.features.sessions import listing

        return self._saving_index(listing.list_sessions(self._dsh.fresh()))

    def repair_sessions(self, names: Sequence[str]) -> AnyAction:
        from tray_app.features.sessions.repair import RepairSession

        dsh = self._dsh.fresh()
        return Batch(tuple(RepairSession(self._dsh, full_id(dsh, name)) for name in names))

    def delete_sessions(
        self, names: Sequence[str], older_than_days: float | None = None, force: bool = False
    ) -> AnyAction:
        from tray_app.features.sessions.deleting import DeleteSessions

        return DeleteSessions(self._dsh, tuple(names), older_than_days, force)

    def restore_sessions(self, names: Sequence[str]) -> AnyAction:
        from tray_app.features.bin import RestoreFromBin

        return RestoreFromBin(self._dsh, tuple(names))

    def bin(self) -> BinListing:
        from tray_app.features.bin import list_bin

        return list_bin(self._dsh.fresh())

    def empty_bin(self) -> AnyAction:
        from tray_app.features.bin import EmptyBin

        return EmptyBin(self._dsh)

    def run_gates(self, root: Path, is_wanted: bool) -> AnyAction:
        from tray_app.features.gates.consent import RunGates

        return RunGates(root, is_wanted)

    # The next start

    def check_profile(self, save_if_started: bool = False) -> ProfileReport:
        from tray_app.features.startup.background import save_started_states
        from tray_app.features.startup.rules import check_profile

        dsh = self._dsh.fresh()
        if save_if_started:
            attempt(lambda: save_started_states(dsh), None)
        return check_profile(dsh)

    def startup(self, profile: Path | None) -> StartupView:
        from tray_app.features.startup.actions import view_startup

        return view_startup(self._dsh.fresh(profile))

    def saved_states(self) -> SavedStates:
        from tray_app.features.startup.actions import saved_states

        return saved_states(self._dsh.fresh())

    def rehearse(self) -> AnyAction:
        from tray_app.features.startup.actions import Rehearse

        return Rehearse(self._dsh)

    def ask_agent_to_mend(self, session: str | None = None) -> AnyAction:
        from tray_app.features import startup
        from tray_app.features.startup.mending import AskAgentToMend

        return AskAgentToMend(self._dsh, startup.CHECK.run, None, session)

    def restore(self, to: str | None, undo: bool, switch_off: str | None) -> AnyAction:
        from tray_app.features.startup.actions import Restore

        return Restore(self._dsh, to, undo, switch_off)

    # Plugins

    def find_plugins(self, words: str) -> Suggestions:
        from tray_app.features.trials import actions

        return actions.find(words, self._dsh.fresh())

    def trials(self) -> tuple[list[Finding], TrialsDetails]:
        from tray_app.features.trials import APP_CHECK, actions

        dsh = self._dsh.fresh()
        return APP_CHECK.run(dsh), actions.summary(dsh)

    def trial_entries(self) -> list[TrialEntry]:
        from tray_app.features.trials import actions

        return list(actions.trial_entries(self._dsh.fresh()))

    def is_called_by_an_agent(self) -> bool:
        from tray_app.features.trials import consent

        return consent.is_called_by_an_agent()

    def try_plugin(self, spec: str, session: str | None, has_terminal: bool) -> AnyAction:
        from tray_app.features.trials.actions import RequestTrial, TryPlugin

        is_a_person = has_terminal and not self.is_called_by_an_agent()
        return (TryPlugin if is_a_person else RequestTrial)(self._dsh, spec, session)

    def keep_plugin(self, name: str, session: str | None) -> AnyAction:
        from tray_app.features.trials.actions import KeepPlugin

        if self.is_called_by_an_agent():
            raise Refused(msg("only the user can keep a plugin, in the tray or in their own terminal"))
        return KeepPlugin(self._dsh, name, session)

    def discard_plugin(self, name: str, session: str | None) -> AnyAction:
        from tray_app.features.trials.actions import DiscardPlugin

        return DiscardPlugin(self._dsh, name, session)

    # Closeout itself

    def settings(self) -> Settings:
        return settings.load()

    def status_of(self, part: Part) -> tuple[PartStatus | AutostartStatus, Message]:
        from tray_app.features.setup.parts import status

        found, _, text = status(part, self._dsh.fresh().active_home)
        return found, text

    def set_up(self, part: Part, is_wanted: bool) -> AnyAction:
        from tray_app.features.setup.parts import SetUp

        return SetUp(part, self._dsh.fresh().active_home, is_wanted)

    def setup(self) -> Setup:
        from tray_app.features.setup.saving import current_setup

        return current_setup(self._dsh.fresh())

    def save_setup(self, before: Setup, after: Setup) -> AnyAction:
        from tray_app.features.setup.saving import SaveSetup

        return SaveSetup(before, after)

    def uninstall(self, purge: bool) -> AnyAction:
        from tray_app.features import trials
        from tray_app.features.setup.uninstall import Uninstall

        return Uninstall(self._dsh, trials.discard_all(self._dsh) if purge else None)

    def diagnose(self) -> dict[str, object]:
        from tray_app.features.diagnosis import diagnose
        from tray_app.features.quit.report import CHECKS

        return diagnose(self._dsh.fresh(), CHECKS)

    def error_log(self) -> Path:
        if not folders.log_file().exists():
            raise Refused(msg("No error has been logged."))
        return folders.log_file()
