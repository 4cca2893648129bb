"""Closeout itself: its settings, the parts that it installs, and what a bug report needs."""

from pathlib import Path

from tray_app.engine import settings
from tray_app.features import app_report, diagnosis, setup, trials
from tray_app.model.actions import AnyAction
from tray_app.model.problems import Refused
from tray_app.model.settings import Settings
from tray_app.model.text import Message, msg
from tray_app.model.views import AutostartStatus, Part, PartStatus, Setup
from tray_app.service.base import Requests
from tray_app.system import folders


class SetupRequests(Requests):
    def settings(self) -> Settings:
        return settings.load_or_defaults()

    def status_of(self, part: Part) -> tuple[PartStatus | AutostartStatus, Message]:
        status, _, text = setup.status(part, self._dsh.fresh().active_home)
        return status, text

    def set_up(self, part: Part, is_wanted: bool) -> AnyAction:
        """Returns the action that installs the part if it is wanted, and removes it otherwise."""
        return setup.SetUp(part, self._dsh.fresh().active_home, is_wanted)

    def setup(self) -> Setup:
        return setup.current_setup(self._dsh.fresh())

    def save_setup(self, before: Setup, after: Setup) -> AnyAction:
        return setup.SaveSetup(before, after)

    def uninstall(self, purge: bool) -> AnyAction:
        discard_trials = trials.DiscardAllTrials(self._dsh) if purge else None
        return setup.Uninstall(self._dsh, discard_trials)

    def diagnose(self) -> dict[str, object]:
        return diagnosis.diagnose(self._dsh.fresh(), app_report.CHECKS)

    def error_log(self) -> Path:
        if not folders.log_file().exists():
            raise Refused(msg("No error has been logged."))
        return folders.log_file()
