"""What runs: DSH itself, its jobs, its Agent Windows and the processes that it has left."""

from collections.abc import Sequence

from tray_app.dsh.session_facts import full_id
from tray_app.engine.steps import Batch
from tray_app.features import agent_windows, hosts, leftovers
from tray_app.model.actions import AnyAction
from tray_app.model.details import JobDetails, LeftoverDetails, WindowDetails
from tray_app.model.findings import Group, Topic
from tray_app.model.views import Listed
from tray_app.service.base import Requests


class RunningRequests(Requests):
    def start_dsh(self, is_safe_mode: bool = False) -> AnyAction:
        return hosts.StartInSafeMode(self._dsh) if is_safe_mode else hosts.StartDsh(self._dsh)

    def start_and_resume(self, sessions: tuple[str, ...] | None = None) -> AnyAction:
        return hosts.StartAndResume(self._dsh, sessions)

    def open_dsh(self, session: str | None = None) -> AnyAction:
        return hosts.OpenDsh(self._dsh, session=session)

    def restart(self, resumes: bool = False, when_idle: bool = False, force: bool = False) -> AnyAction:
        profile = self._dsh.options.profile.profile
        return hosts.Restart(self._dsh, profile, resumes=resumes, when_idle=when_idle, force=force)

    def resume(self, names: Sequence[str]) -> AnyAction:
        dsh = self._dsh.fresh()
        return Batch(tuple(hosts.ResumeSession(self._dsh, full_id(dsh, name)) for name in names))

    def jobs(self) -> Listed[JobDetails]:
        dsh = self._dsh.fresh()
        findings = hosts.MEMORY_CHECK.run(dsh)
        about_jobs = tuple(
            finding for finding in findings if finding.kind.topic is Topic.JOBS or finding.group is Group.SKIPPED
        )
        return Listed(about_jobs, hosts.job_details(dsh))

    def stop_jobs(self, ids: Sequence[str]) -> AnyAction:
        return hosts.stop_jobs(self._dsh.fresh(), ids)

    def agent_windows(self) -> Listed[WindowDetails]:
        dsh = self._dsh.fresh()
        return Listed(tuple(agent_windows.CHECK.run(dsh)), agent_windows.details(dsh))

    def stop_windows(self, names: Sequence[str], orphans: bool) -> AnyAction:
        return agent_windows.stop_windows(self._dsh.fresh(), names, orphans)

    def leftovers(self) -> Listed[LeftoverDetails]:
        dsh = self._dsh.fresh()
        return Listed(
            (*leftovers.CHECK.run(dsh), *leftovers.MANAGERS_CHECK.run(dsh), *leftovers.UNREAD_LOGS_CHECK.run(dsh)),
            leftovers.details(dsh),
        )

    def stop_leftovers(self, pids: Sequence[int], everything: bool) -> AnyAction:
        return leftovers.stop_leftovers(self._dsh.fresh(), pids, everything)

    def mark_meant_to_stay(self, pids: Sequence[int], is_wanted: bool) -> AnyAction:
        """Returns the action that marks these leftover processes as meant to stay, or removes that mark."""
        return leftovers.mark_meant_to_stay(self._dsh.fresh(), pids, is_wanted)
