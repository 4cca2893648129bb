"""The actions that find, try, keep and discard a plugin."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import UNSET, UnsetType, field
from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.profile.targets import TRIAL_PREFIX
from tray_app.engine.jobs import attempt
from tray_app.engine.steps import Batch, Composite, step
from tray_app.features import hosts, startup
from tray_app.features.bin import MoveToBin
from tray_app.features.trials import catalogue, consent, lifecycle, rules, traces, workbench
from tray_app.features.trials.records import Plugin, Trial, TrialRequest, on_record, read_trials
from tray_app.features.trials.recovery import RecoverTrials, interrupted, unused
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, Touches, done
from tray_app.model.details import Details
from tray_app.model.problems import Refused
from tray_app.model.shell import command_line, with_variable
from tray_app.model.text import Message, msg, verbatim
from tray_app.model.views import RequestDetails, Suggestions, TrialEntry, TrialsDetails
from tray_app.system import sandbox


def _recovery_steps(dsh: DshFacts) -> tuple[Plan, ...]:
    """Returns a step that tells the user that trials will be recovered first, if any need it.

    Every change to a trial begins with that recovery, under the same lock. So the step only shows it, and has no
    action.
    """
    if not (interrupted(dsh) or unused(dsh)):
        return ()
    return (replace(step(RecoverTrials(dsh), is_required=True), action=None, consent=Consent.NONE),)


def _full_id(session: str | None, dsh: DshFacts) -> str | None:
    """Expands a part of a session's id to the whole id, if exactly one session matches."""
    matches = [log.id for log in dsh.listing.logs if session and session in log.id]
    return matches[0] if len(matches) == 1 else session


def find_plugins(words: str, dsh: DshFacts) -> Suggestions:
    return catalogue.find(words, attempt(lambda: lifecycle.base_target(dsh).dir, dsh.home))


class PluginResult(Details, frozen=True):
    requested: str | UnsetType = UNSET
    command: str | UnsetType = UNSET
    kept: str | UnsetType = UNSET
    discarded: str | UnsetType = UNSET
    warnings: tuple[Message, ...] | UnsetType = UNSET
    left: tuple[Path, ...] | UnsetType = UNSET
    deleted: bool | UnsetType = UNSET


class RequestTrial(Action[Plan], frozen=True):
    """Leaves a request for the user to confirm a trial. Nothing more can be done without a person."""

    dsh: DshFacts
    spec: str
    session: str | None

    def plan(self) -> Plan:
        for target in attempt(lambda: startup.targets(self.dsh.fresh())[-1:], []):
            workbench.refuse_for_desktop_app(target)
        title = msg("A trial of {spec} was requested, and needs your consent", spec=catalogue.normalised(self.spec))
        return Plan(title=title, consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        spec = catalogue.normalised(self.spec)
        command = command_line(("closeout", "plugin", "try", spec))
        if sandbox.is_sandboxed():
            why = msg(
                "DSH's sandbox does not allow a request unless the tray is running. The user can run in a "
                "terminal: {command}"
            )
            raise Refused(why.filled(command=command))
        dsh = self.dsh.fresh()
        consent.leave_request(dsh.active_home, spec, _full_id(self.session, dsh), dsh.options.profile.profile)
        text = msg(
            "Nothing was installed. The user can confirm this in the tray, or run in a terminal: {command}",
            command=command,
        )
        return done(text, details=PluginResult(requested=spec))


class TryPlan(Plan, frozen=True, kw_only=True):
    plugin: Plugin
    session: str | None
    trial_id: str

    def has_same_effect(self, current: "TryPlan") -> bool:
        return self.plugin == current.plugin


class TryPlugin(Action[TryPlan], frozen=True):
    """Installs a plugin in a trial profile.

    The trial belongs to the named session, or else to the one that asked for it, if any.
    """

    dsh: DshFacts
    spec: str
    session: str | None = None
    new_trial_id: str = field(default_factory=lambda: os.urandom(4).hex())

    def _requests(self, dsh: DshFacts) -> list[TrialRequest]:
        return [request for request in on_record(dsh).requests if request.spec == catalogue.normalised(self.spec)]

    def _owner(self, dsh: DshFacts) -> str | None:
        session_id = _full_id(self.session, dsh)
        if not session_id:
            requests = self._requests(dsh)
            session_id = requests[0].session if requests else None
        return session_id

    def plan(self) -> TryPlan:
        dsh = self.dsh.fresh()
        base = lifecycle.base_target(dsh)
        workbench.refuse_for_desktop_app(base)
        session = self._owner(dsh)
        plugin = catalogue.resolve(self.spec, base.dir)
        existing = lifecycle.trial_for(base, session, on_record(dsh).trials)
        trial_id = existing.id if existing else self.new_trial_id
        profile = base.dir.with_name(TRIAL_PREFIX + trial_id)
        warning = msg(
            "{name} {version} will run with all your rights; a trial is not a sandbox.",
            name=plugin.name,
            version=plugin.version,
        )
        return TryPlan(
            title=msg("Try this plugin"),
            touches=Touches(paths=(profile, profile.with_name(f"{profile.name}-work")), programs=("dsh", "pnpm")),
            steps=_recovery_steps(dsh),
            session=session,
            trial_id=trial_id,
            lines=(warning, verbatim(plugin.spec)),
            consent=Consent.NONE if consent.is_allowed(plugin, dsh.settings) else Consent.TYPED,
            verb=msg("&Try it"),
            word=plugin.name,
            plugin=plugin,
        )

    def run(self, plan: TryPlan, progress: Progress) -> Result:
        dsh = self.dsh.fresh()
        trial = lifecycle.start_trial(plan.plugin, plan.session, plan.trial_id, dsh, progress)
        for request in self._requests(dsh):
            request.record.unlink(missing_ok=True)
        target = lifecycle.target_for(dsh, trial.dir)
        program = target.dsh or ("dsh",)
        arguments = [*program, "--profile", trial.profile]
        for patch in target.patches:
            arguments += ["--patch", str(patch)]
        command = with_variable("DSH_HOME", trial.home, tuple(arguments))
        switch_command = command_line(("closeout", "restart" if dsh.hosts else "start", "--profile", trial.profile))
        return done(
            msg(
                "The trial is ready. To use it, start DSH with it on the Plugins page, or run: {command}",
                command=switch_command,
            ),
            details=PluginResult(command=command),
        )


class TrialPlan(Plan, frozen=True, kw_only=True):
    trial: Trial | None  # None where there is only a request
    warnings: tuple[Message, ...] = ()


def _locate(name: str, session: str | None, trial_id: str | None, dsh: DshFacts) -> tuple[Trial, Plugin]:
    trials = [trial for trial in on_record(dsh).trials if trial_id in (None, trial.id)]
    return lifecycle.locate(name, _full_id(session, dsh), trials)


class KeepPlugin(Action[TrialPlan], frozen=True):
    """Moves a plugin from its trial into the user's own profile."""

    dsh: DshFacts
    name: str
    session: str | None = None
    trial_id: str | None = None

    def plan(self) -> TrialPlan:
        dsh = self.dsh.fresh()
        trial, _ = _locate(self.name, self.session, self.trial_id, dsh)
        text = msg("DSH (PID {pid}) is running on profile {name}, and may load the plugin at once.", name=trial.base)
        warnings = tuple(text.filled(pid=host.pid) for host in lifecycle.hosts_on(trial.base_dir, dsh))
        return TrialPlan(
            title=msg("Keep {name}", name=self.name),
            lines=(*warnings, msg("The current state is saved first, so you can undo this.")),
            touches=Touches(paths=(trial.base_dir, trial.dir, trial.work_dir), programs=("dsh", "pnpm")),
            steps=_recovery_steps(dsh),
            consent=Consent.ASK if warnings else Consent.NONE,
            verb=msg("&Keep"),
            trial=trial,
            warnings=warnings,
        )

    def run(self, plan: TrialPlan, progress: Progress) -> Result:
        assert plan.trial
        _, plugin = lifecycle.locate(self.name, None, [plan.trial])
        lifecycle.keep(plan.trial, self.name, self.dsh, progress, despite_hosts=bool(plan.warnings))
        text = msg(
            "{name} {version} is now in profile {profile}.",
            name=self.name,
            version=plugin.version,
            profile=plan.trial.base,
        )
        return done(text, details=PluginResult(kept=self.name))


class BinTrialData(Composite[Plan], frozen=True):
    """Moves to the bin the files that appeared in DSH's home during a trial."""

    home: Path
    paths: tuple[Path, ...]

    def plan(self) -> Plan:
        return Plan(
            title=msg("Move these to the bin"),
            lines=(msg("These appeared in DSH's home during the trial. They may be the plugin's, or your own."),),
            verb=msg("&Move"),
            steps=tuple(step(MoveToBin(self.home, path, "trial")) for path in self.paths),
        )


class DiscardAllTrials(Action[Plan], frozen=True):
    """Discards every trial, in every home."""

    dsh: DshFacts

    def plan(self) -> Plan:
        paths: list[Path] = []
        for trial in read_trials([]).trials:
            paths += [trial.dir, trial.work_dir]
        return Plan(title=msg("Discard every trial"), touches=Touches(paths=tuple(paths)), consent=Consent.NAMED)

    def run(self, plan: Plan, progress: Progress) -> Result:
        lifecycle.discard_all(self.dsh.fresh())
        return done(msg("No plugin is on trial."))


class DiscardPlugin(Action[TrialPlan], frozen=True):
    """Removes a plugin from its trial, and withdraws the requests to try it."""

    dsh: DshFacts
    name: str
    session: str | None = None
    trial_id: str | None = None
    only_request: bool = False
    follows_a_restart: bool = False  # A restart comes first, and takes DSH off the trial.

    def plan(self) -> TrialPlan:
        dsh = self.dsh.fresh()
        records = on_record(dsh)
        title = msg("Discard {name}", name=self.name)
        is_tried = any(plugin.name == self.name for trial in records.trials for plugin in trial.plugins)
        if self.only_request or (not is_tried and any(request.spec == self.name for request in records.requests)):
            return TrialPlan(title=title, consent=Consent.NONE, trial=None)
        if not is_tried and interrupted(dsh):  # An earlier discard of it was interrupted.
            return TrialPlan(title=title, consent=Consent.NONE, steps=_recovery_steps(dsh), trial=None)
        trial, plugin = _locate(self.name, self.session, self.trial_id, dsh)
        if not self.follows_a_restart:
            lifecycle.refuse_if_in_use(trial, dsh)
        warnings = tuple(traces.warnings(trial, plugin, dsh))
        left = tuple(traces.left_in_home(trial))
        offer = msg(
            "These appeared in DSH's home. They only go to the bin if you confirm again, or with --delete-data: {paths}"
        )
        lines = (*warnings, offer.filled(paths=left)) if left else warnings
        return TrialPlan(
            title=title,
            lines=lines,
            touches=Touches(paths=(trial.dir, trial.work_dir), programs=("dsh", "pnpm")),
            consent=Consent.ASK if warnings else Consent.NAMED,
            verb=msg("&Discard"),
            steps=_recovery_steps(dsh),
            trial=trial,
            warnings=warnings,
        )

    def run(self, plan: TrialPlan, progress: Progress) -> Result:
        text = msg("{name} was discarded.", name=self.name)
        for request in on_record(self.dsh.fresh()).requests:
            if request.spec == self.name:
                request.record.unlink(missing_ok=True)
        if plan.trial is None:
            if plan.steps:
                lifecycle.recover(self.dsh)
            return done(text, details=PluginResult(discarded=self.name))
        lifecycle.discard(plan.trial, self.name, self.dsh, progress)
        left = tuple(traces.left_in_home(plan.trial))
        details = PluginResult(discarded=self.name, warnings=plan.warnings, left=left, deleted=False)
        return done(text, follow_up=BinTrialData(Path(plan.trial.home), left) if left else None, details=details)


def summary(dsh: DshFacts) -> TrialsDetails:
    records = on_record(dsh)
    requests = [RequestDetails(request.spec, request.session) for request in records.requests]
    return TrialsDetails(rules.details(dsh), requests, records.problems)


def _owner_name(session: str | None, dsh: DshFacts) -> Message | None:
    return dsh.session_name(session) if session else None


def _request_entry(request: TrialRequest, dsh: DshFacts) -> TrialEntry:
    return TrialEntry(
        name=request.spec,
        version="",
        state=msg("needs your consent"),
        session=_owner_name(request.session, dsh),
        discard=DiscardPlugin(dsh, request.spec, only_request=True),
        review=TryPlugin(dsh.fresh(request.profile), request.spec, request.session),
    )


def _idle_entry(trial: Trial, plugin: Plugin, dsh: DshFacts) -> TrialEntry:
    """Returns the entry for a plugin whose trial DSH is not running on."""
    start = hosts.Restart(dsh, trial.profile, resumes=True) if dsh.hosts else hosts.StartDsh(dsh, trial.profile)
    return TrialEntry(
        name=plugin.name,
        version=plugin.version,
        state=msg("ready to try"),
        session=_owner_name(trial.session, dsh),
        discard=DiscardPlugin(dsh, plugin.name, trial_id=trial.id),
        start=start,
        keep=KeepPlugin(dsh, plugin.name, trial_id=trial.id),
    )


def _running_entry(trial: Trial, plugin: Plugin, dsh: DshFacts) -> TrialEntry:
    """Returns the entry for a plugin whose trial DSH is running on. Both choices restart DSH on the user's profile."""
    restart = hosts.Restart(dsh, trial.base, resumes=True)
    discard = DiscardPlugin(dsh, plugin.name, trial_id=trial.id, follows_a_restart=True)
    keep = KeepPlugin(dsh, plugin.name, trial_id=trial.id)
    return TrialEntry(
        name=plugin.name,
        version=plugin.version,
        state=msg("in use; keep it or discard it when you are done"),
        session=_owner_name(trial.session, dsh),
        discard=Batch((restart, discard), msg("Restart DSH and discard {name}", name=plugin.name), is_chain=True),
        keep=Batch((keep, restart), msg("Keep {name} and restart DSH", name=plugin.name), is_chain=True),
    )


def trial_entries(dsh: DshFacts) -> Iterator[TrialEntry]:
    """Yields an entry for each request and each plugin on trial, with the actions that the user can take."""
    for request in on_record(dsh).requests:
        yield _request_entry(request, dsh)
    for trial in on_record(dsh).trials:
        is_running = bool(lifecycle.hosts_on(trial.dir, dsh))
        for plugin in trial.plugins:
            yield _running_entry(trial, plugin, dsh) if is_running else _idle_entry(trial, plugin, dsh)
