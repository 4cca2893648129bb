"""What the user can do with a plugin: find it, try it, keep it, discard it."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import UNSET, UnsetType

from tray_app.dsh import sandbox
from tray_app.dsh.facts import DshFacts
from tray_app.engine.jobs import attempt
from tray_app.engine.runner import InTurn
from tray_app.features import hosts
from tray_app.features.trials import catalogue, consent, lifecycle, rules, traces
from tray_app.features.trials.records import Plugin, Trial, on_record
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, done
from tray_app.model.details import Details
from tray_app.model.problems import Refused
from tray_app.model.shell import command_line, with_variable
from tray_app.model.text import Message, msg, verbatim
from tray_app.model.views import RequestDetails, Suggestions, TrialEntry, TrialsDetails
from tray_app.system.files import remove_tree


def recovered(dsh: DshFacts) -> DshFacts:
    """Fresh facts, once whatever a killed run left half done has been finished or undone."""
    if not sandbox.is_shut_in():
        lifecycle.recover(dsh)
    return dsh.fresh()


def _full_id(session: str | None, dsh: DshFacts) -> str | None:
    matches = [log.id for log in dsh.listing.logs if session and session in log.id]
    return matches[0] if len(matches) == 1 else session


def find(words: str, dsh: DshFacts) -> Suggestions:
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
    """All that can be done without a person."""

    dsh: DshFacts
    spec: str
    session: str | None

    def plan(self) -> Plan:
        title = msg("A trial of {spec} was asked for, and needs your consent", spec=catalogue.normalised(self.spec))
        return Plan(title=title, consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        spec = catalogue.normalised(self.spec)
        command = command_line(("closeout", "plugin", "try", spec))
        if sandbox.is_shut_in():
            why = msg(
                "DSH's sandbox lets no request be left without the tray. The user can run in a terminal: {command}"
            )
            raise Refused(why.filled(command=command))
        dsh = recovered(self.dsh)
        consent.leave_request(dsh.active_home, spec, _full_id(self.session, dsh), dsh.options.profile.profile)
        text = msg(
            "Nothing was installed. The user can confirm this in the tray, or run in a terminal: {command}",
            command=command,
        )
        return done(text, details=PluginResult(requested=spec))


class TryPlan(Plan, frozen=True, kw_only=True):
    plugin: Plugin


class TryPlugin(Action[TryPlan], frozen=True):
    """The trial belongs to the named session, else to the one that asked for it, else perhaps to the newest."""

    dsh: DshFacts
    spec: str
    session: str | None = None
    or_newest: bool = False

    def plan(self) -> TryPlan:
        dsh = recovered(self.dsh)
        plugin = catalogue.resolve(self.spec, lifecycle.base_target(dsh).dir)
        warning = msg(
            "{name} {version} will run with all your rights; a trial is not a sandbox.",
            name=plugin.name,
            version=plugin.version,
        )
        return TryPlan(
            title=msg("Try this plugin?"),
            lines=(warning, verbatim(plugin.spec)),
            consent=Consent.NONE if consent.is_allowed(plugin, dsh.settings) else Consent.TYPED,
            verb=msg("&Try it"),
            word=plugin.name,
            plugin=plugin,
        )

    def run(self, plan: TryPlan, progress: Progress) -> Result:
        dsh, spec = self.dsh.fresh(), catalogue.normalised(self.spec)
        requests = [request for request in on_record(dsh).requests if request.spec == spec]
        session = _full_id(self.session, dsh) or next((request.session for request in requests), None)
        if not session and self.or_newest:
            session = next((found.id for found in dsh.sessions.sessions if not found.header.is_child), None)
        trial = lifecycle.start_trial(plan.plugin, session, dsh, progress)
        for request in requests:
            request.record.unlink(missing_ok=True)
        target = lifecycle.target_for(dsh, trial.dir)
        patches = (word for patch in target.patches for word in ("--patch", str(patch)))
        command = with_variable(
            "DSH_HOME", trial.home, (*(target.dsh or ("dsh",)), "--profile", trial.profile, *patches)
        )
        step = command_line(("closeout", "restart" if dsh.hosts else "start", "--profile", trial.profile))
        return done(
            msg("The trial is ready. To go into it: {command}", command=step), details=PluginResult(command=command)
        )


class TrialPlan(Plan, frozen=True, kw_only=True):
    trial: Trial | None  # None where there is only a request
    warnings: tuple[Message, ...] = ()


def _locate(name: str, session: str | None, trial_id: str | None, dsh: DshFacts) -> tuple[Trial, Plugin]:
    trials = [trial for trial in on_record(dsh).trials if trial_id in (None, trial.id)]
    return lifecycle.locate(name, _full_id(session, dsh), trials)


class KeepPlugin(Action[TrialPlan], frozen=True):
    dsh: DshFacts
    name: str
    session: str | None = None
    trial_id: str | None = None

    def plan(self) -> TrialPlan:
        trial, _ = _locate(self.name, self.session, self.trial_id, dsh := recovered(self.dsh))
        text = msg("DSH (PID {pid}) is running on profile {name}, and may load the plugin at once.", name=trial.base)
        warnings = tuple(text.filled(pid=host.pid) for host in lifecycle.hosts_on(trial.dir.with_name(trial.base), dsh))
        return TrialPlan(
            title=msg("Keep {name}? The present state is saved first.", name=self.name),
            lines=warnings,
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


class DeleteTraces(Action[Plan], frozen=True):
    paths: tuple[Path, ...]

    def plan(self) -> Plan:
        text = msg("These appeared in DSH's home during the trial, and may be the plugin's: {paths}", paths=self.paths)
        return Plan(title=msg("Delete them?"), lines=(text,), verb=msg("&Delete"))

    def run(self, plan: Plan, progress: Progress) -> Result:
        for path in self.paths:
            remove_tree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        return done(msg("Done."), details=PluginResult(deleted=True))


class DiscardPlugin(Action[TrialPlan], frozen=True):
    """Also withdraws the requests for it."""

    dsh: DshFacts
    name: str
    session: str | None = None
    trial_id: str | None = None
    only_request: bool = False

    def plan(self) -> TrialPlan:
        found, title = on_record(dsh := recovered(self.dsh)), msg("Discard {name}?", name=self.name)
        is_tried = any(plugin.name == self.name for trial in found.trials for plugin in trial.plugins)
        if self.only_request or (not is_tried and any(request.spec == self.name for request in found.requests)):
            return TrialPlan(title=title, consent=Consent.NONE, trial=None)
        trial, plugin = _locate(self.name, self.session, self.trial_id, dsh)
        warnings = tuple(traces.warnings(trial, plugin, dsh))
        asks = Consent.ASK if warnings else Consent.NAMED
        return TrialPlan(
            title=title, lines=warnings, consent=asks, verb=msg("&Discard"), trial=trial, warnings=warnings
        )

    def run(self, plan: TrialPlan, progress: Progress) -> Result:
        text = msg("{name} was discarded.", name=self.name)
        for request in (request for request in on_record(self.dsh.fresh()).requests if request.spec == self.name):
            request.record.unlink(missing_ok=True)
        if plan.trial is None:
            return done(text, details=PluginResult(discarded=self.name))
        lifecycle.discard(plan.trial, self.name, self.dsh, progress)
        left = tuple(traces.left_in_home(plan.trial))
        details = PluginResult(discarded=self.name, warnings=plan.warnings, left=left, deleted=False)
        return done(text, follow_up=DeleteTraces(left) if left else None, details=details)


def summary(dsh: DshFacts) -> TrialsDetails:
    found = on_record(dsh)
    return TrialsDetails(
        rules.details(dsh), [RequestDetails(r.spec, r.session) for r in found.requests], found.problems
    )


def trial_entries(dsh: DshFacts) -> Iterator[TrialEntry]:
    def owner(session: str | None) -> Message:
        return dsh.session_name(session) if session else verbatim("-")

    for request in on_record(dsh).requests:
        review = TryPlugin(dsh.fresh(request.profile), request.spec, request.session)
        withdraw = DiscardPlugin(dsh, request.spec, only_request=True)
        yield TrialEntry(request.spec, "", msg("needs your consent"), owner(request.session), withdraw, review)
    for trial in on_record(dsh).trials:
        is_in_it, back = bool(lifecycle.hosts_on(trial.dir, dsh)), hosts.Restart(dsh, trial.base, resumes=True)
        into = hosts.Restart(dsh, trial.profile, resumes=True) if dsh.hosts else hosts.StartDsh(dsh, trial.profile)
        for plugin in trial.plugins:
            keep, discard = (action(dsh, plugin.name, trial_id=trial.id) for action in (KeepPlugin, DiscardPlugin))
            yield TrialEntry(
                plugin.name,
                plugin.version,
                msg("running; keep or discard?") if is_in_it else msg("keep or discard?"),
                owner(trial.session),
                InTurn((back, discard)) if is_in_it else discard,
                start=None if is_in_it else into,
                keep=InTurn((keep, back)) if is_in_it else keep,
            )
