"""The check before quit, the quit itself, and the actions of that check's findings."""

from tray_app.dsh.hosts import Host
from tray_app.engine.steps import Batch
from tray_app.features import app_report, end_day, hosts, quit, sessions, work
from tray_app.model.actions import AnyAction
from tray_app.model.findings import Kind
from tray_app.model.options import SaveChoices
from tray_app.model.problems import Refused
from tray_app.model.reports import AppReport, Report
from tray_app.model.text import msg
from tray_app.service.base import Requests


class QuitRequests(Requests):
    def check_app(self) -> AppReport:
        return self._saving_index(app_report.check_app(self._dsh.fresh()))

    def check_and_quit(self, when_idle: bool = False) -> tuple[AppReport, AnyAction]:
        """Runs the check before quit. Returns its report and the action that quits DSH, which has not run yet."""

        def check_again() -> tuple[Report, list[Host]]:
            dsh = self._dsh.fresh()
            return app_report.check_app(dsh), dsh.hosts

        report = self.check_app()
        request = quit.QuitRequest(check_again, report, also_stop=True)
        if when_idle:
            return report, quit.QuitWhenIdle(request, self._dsh)
        return report, quit.QuitDsh(request)

    def end_day(self, choices: SaveChoices, when_idle: bool) -> AnyAction:
        return end_day.EndDay(self._dsh, choices, when_idle)

    def wait_until_idle(self) -> AnyAction:
        return hosts.WaitUntilIdle(self._dsh)

    def fix_findings(self, kind_id: str) -> AnyAction:
        """Returns one action that runs the actions of all findings of this kind in the app report."""
        if not any(kind.id == kind_id for kind in self.kinds()):
            raise Refused(msg("no finding has the id {id}", id=kind_id))
        findings = [finding for finding in self.check_app().findings if finding.id == kind_id]
        actions = tuple(finding.action for finding in findings if finding.action)
        if findings and not actions:
            raise Refused(msg("{id} cannot be fixed in one step; the report gives its next step", id=kind_id))
        return Batch(actions, in_parallel=all(action.is_bulk for action in actions), are_named=False)

    def kinds(self) -> list[Kind]:
        """Returns every kind of finding that the app check or the session check can report."""
        from tray_app.engine.monitor import REFRESH_UNCHECKED  # Otherwise only the tray needs this module.

        app_kinds = [kind for check in app_report.CHECKS for kind in check.kinds]
        session_kinds = [kind for check in sessions.CHECKS for kind in check.kinds]
        kinds = [
            *app_kinds,
            REFRESH_UNCHECKED,
            work.UNSAVED,
            work.UNSAVED_UNCHECKED,
            work.WORKSPACE_GONE,
            *session_kinds,
        ]
        return list({kind.id: kind for kind in kinds}.values())
