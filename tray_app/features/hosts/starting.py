"""Starting DSH as it last ran, or in safe mode."""

from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.crashes import crashed_apps
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.dsh.last_runs import Run, last_runs, safe_profile
from tray_app.dsh.launches import DESKTOP_PROFILE
from tray_app.dsh.profile.faults import StartTarget
from tray_app.dsh.profile.targets import TRIAL_PREFIX, desktop_dsh, next_command
from tray_app.engine.jobs import attempt
from tray_app.features import startup
from tray_app.features.hosts.app_control import quit_crashed_apps, quit_note
from tray_app.features.hosts.launching import EndedAtOnce, launch, launch_app, only_start, port_of, start_folder
from tray_app.features.hosts.opening import OpenDsh
from tray_app.model.actions import Action, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.options import SafeMode, typed_path
from tray_app.model.problems import Refused
from tray_app.model.shell import command_line
from tray_app.model.state import START_KEY
from tray_app.model.text import Message, msg
from tray_app.system import programs
from tray_app.system.files import canonical, remove_tree

_REMOVES_COPY = msg("The copy of the profile that was made for safe mode will be removed.")
_WITHOUT_A_PAGE = ("sdk", "sdk-minimal", "acp", "headless")


def _target_of(run: Run) -> StartTarget:
    return StartTarget(Path(run.home), run.dir, start_folder(run.cwd), tuple(map(Path, run.patches)), run.command)


class StartPlan(Plan, frozen=True, kw_only=True):
    run: Run
    modes: tuple[SafeMode, ...] = ()


class StartDsh(Action[StartPlan], frozen=True):
    """Starts DSH as it last ran. If `profile` is given, it starts on that profile with the same flags."""

    dsh: DshFacts
    profile: str = ""

    @property
    def label(self) -> Message:
        return msg("&Start DSH")

    @property
    def key(self) -> str:
        return START_KEY

    @property
    def target(self) -> Target:
        return Target("dsh", msg("DSH"))

    def _choose_run(self, dsh: DshFacts) -> Run:
        """Decides how to start DSH: as in its last run with a page, or by default, with the user's choices applied."""
        choice = dsh.options.profile
        wanted = Path(self.profile or choice.profile).name or (DESKTOP_PROFILE if dsh.app_windows else "")
        runs = [run for run in last_runs(dsh) if run.profile not in _WITHOUT_A_PAGE]
        if wanted == DESKTOP_PROFILE:
            runs = [run for run in runs if run.is_desktop_app]
        run = runs[-1] if runs else None
        if run is None:
            patches = tuple(str(typed_path(patch)) for patch in dsh.settings.rehearsal_patches)
            app_command, _ = desktop_dsh(dsh)
            run = Run(
                home=str(dsh.home),
                profile=DESKTOP_PROFILE if app_command else "web",
                command=app_command or next_command(dsh),
                patches=patches,
                flags=(),
                cwd=None,
                started_at=0,
            )
        if choice.dsh:
            run = replace(run, command=next_command(dsh))
        if not run.command:
            raise Refused(msg("no dsh was found to start; name one with --dsh or in the settings"))
        is_gone_trial = run.profile.startswith(TRIAL_PREFIX) and not run.dir.exists()
        profile = wanted or ("web" if is_gone_trial else run.profile)
        if run.is_desktop_app:  # The app runs in its profile's folder, which is no place for another start.
            run = replace(run, cwd=None)
        return replace(run, profile=profile, patches=tuple(map(str, choice.patches)) or run.patches)

    def _refuse_if_running(self, run: Run) -> None:
        for host in self.dsh.fresh().all_hosts:
            is_rival = host.launch.profile not in _WITHOUT_A_PAGE and not (
                run.is_desktop_app and self.profile and not host.window
            )
            if canonical(host.home) == canonical(run.home) and is_rival:
                raise Refused(msg("it is already running (PID {pid})", pid=host.pid))

    def plan(self) -> StartPlan:
        dsh = self.dsh.fresh()
        run = self._choose_run(dsh)
        self._refuse_if_running(run)
        folder = start_folder(run.cwd)
        lines = [msg("{command} in {folder}", command=command_line(run.words), folder=folder)]
        if run.is_desktop_app:
            lines = [quit_note()] if crashed_apps(dsh) else []
        copies = tuple(filter(Path.exists, [safe_profile(run.dir)]))
        if copies:
            lines.append(_REMOVES_COPY)
        return StartPlan(
            title=msg("Start the desktop app") if run.is_desktop_app else msg("Start DSH"),
            lines=(*lines, msg("If the start fails, Closeout looks for the cause with a test start.")),
            touches=Touches(paths=copies, programs=(run.command[-1], "browser")),
            verb=self.label,
            run=replace(run, cwd=str(folder)),
        )

    def _launch(self, run: Run, progress: Progress) -> Host:
        if run.is_desktop_app:
            quit_crashed_apps(self.dsh, progress)
            return launch_app(self.dsh, run.command, Path(run.home), progress)
        environment = programs.login_environment() | {"DSH_HOME": run.home}
        host = launch(self.dsh, run.words, progress, cwd=run.cwd, env=environment)
        if "--no-open" in run.flags:  # Without that flag, DSH has opened its page itself.
            opening = OpenDsh(self.dsh, host.pid)
            attempt(lambda: opening.run(opening.plan(), progress), None)
        return host

    def run(self, plan: StartPlan, progress: Progress) -> Result:
        run = plan.run
        try:
            with only_start():
                self._refuse_if_running(run)
                host = self._launch(run, progress)
        except EndedAtOnce:
            return Result(Outcome.FAILED, startup.explain_failed_start(_target_of(run), progress))
        for copy in plan.touches.paths:
            remove_tree(copy)
        return done(msg("it is running on profile {name}, at port {port}", name=run.profile, port=port_of(host)))


class StartInSafeMode(StartDsh, frozen=True):
    """Starts DSH on a copy of the profile without the plugins that stop it."""

    @property
    def label(self) -> Message:
        return msg("Start in sa&fe mode")

    def plan(self) -> StartPlan:
        plan = super().plan()
        target = _target_of(plan.run)
        first, *others = startup.safe_modes(self.dsh.fresh(target.dir), target)
        lines = [msg("DSH starts on a copy of profile {name}, {how}.", name=target.dir.name, how=first.text)]
        if others:
            lines.append(
                msg("If a test start of that fails, more is left out: in the end it starts {how}.", how=others[-1].text)
            )
        lines.append(
            msg("Your sessions are the same. Your profile is not changed, and changes to the copy are not kept.")
        )
        if plan.run.is_desktop_app:
            lines.append(msg("DSH opens in your browser, and not in the desktop app."))
        touches = replace(plan.touches, paths=(safe_profile(target.dir),))
        return replace(
            plan, title=msg("Start DSH in safe mode"), lines=tuple(lines), touches=touches, modes=(first, *others)
        )

    def run(self, plan: StartPlan, progress: Progress) -> Result:
        with only_start():
            self._refuse_if_running(plan.run)
            copy, mode = startup.prepare_safe_mode(_target_of(plan.run), list(plan.modes), progress)
            host = self._launch(
                replace(plan.run, profile=copy.dir.name, patches=tuple(map(str, copy.patches))), progress
            )
        return done(msg("it is running in safe mode, {how}, at port {port}", how=mode.text, port=port_of(host)))
