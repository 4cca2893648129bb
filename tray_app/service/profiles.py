"""Checking whether DSH will start again, and restoring a profile that will not start."""

from pathlib import Path

from msgspec.structs import replace

from tray_app.engine.checks import run_all
from tray_app.engine.jobs import attempt
from tray_app.features import sessions, startup
from tray_app.model.actions import AnyAction
from tray_app.model.reports import ProfileReport
from tray_app.model.views import SavedStates, StartupView
from tray_app.service.base import Requests


class ProfileRequests(Requests):
    def check_profile(self, save_if_started: bool = False) -> ProfileReport:
        dsh = self._dsh.fresh()
        if save_if_started:
            attempt(lambda: startup.save_started_states(dsh), None)
        return startup.check_profile(dsh)

    def check_profile_and_sessions(self) -> ProfileReport:
        dsh = self._dsh.fresh()
        report = startup.check_profile(dsh)
        return replace(report, findings=(*report.findings, *run_all([sessions.REOPENING_CHECK], dsh)))

    def try_release(self, program: Path, profile: Path | None) -> AnyAction:
        return sessions.TryRelease(self._dsh, program, profile)

    def startup(self, profile: Path | None) -> StartupView:
        return startup.view_startup(self._dsh.fresh(profile))

    def saved_states(self) -> SavedStates:
        return startup.saved_states(self._dsh.fresh())

    def rehearse(self) -> AnyAction:
        return startup.Rehearse(self._dsh)

    def ask_agent_to_fix(self, session: str | None = None) -> AnyAction:
        return startup.AskAgentToFix(self._dsh, startup.CHECK.run, None, session)

    def restore(self, to: str | None, undo: bool) -> AnyAction:
        return startup.Restore(self._dsh, to, undo)
