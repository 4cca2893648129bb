"""The actions that have DSH's agent or its package manager fix a profile."""

from collections.abc import Callable
from pathlib import Path

from tray_app.dsh import companion
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.profile import faults
from tray_app.dsh.profile.plugin_command import run_plugin_command
from tray_app.dsh.session_facts import named_log
from tray_app.features.startup.facts import worst_profile
from tray_app.model.actions import Action, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.details import Details
from tray_app.model.findings import Finding, Weight
from tray_app.model.problems import Refused
from tray_app.model.shell import command_line
from tray_app.model.text import Message, msg, tr
from tray_app.system.files import canonical


class AskPlan(Plan, frozen=True, kw_only=True):
    prompt: str
    home: Path


class FixRequestDetails(Details, frozen=True):
    asked: bool
    prompt: str


class AskAgentToFix(Action[AskPlan], frozen=True):
    """Asks DSH's agent to fix the profile.

    It asks in the named session, or else in a new one whose workspace lets the agent write to the profile.
    """

    dsh: DshFacts
    check: Callable[[DshFacts], list[Finding]]
    profile: Path | None = None
    session: str | None = None

    @property
    def label(self) -> Message:
        return msg("Ask the &agent to fix it…")

    @property
    def target(self) -> Target:
        return Target("profile", msg("The profile"))

    def plan(self) -> AskPlan:
        dsh = self.dsh.fresh(self.profile)
        findings = [finding for finding in self.check(dsh) if finding.weight is Weight.NEEDS_YOU]
        if not findings:
            raise Refused(msg("nothing was found to fix"))
        target = worst_profile(dsh).target
        task = tr(
            "DSH would not start properly again with the profile in {dir}. Fix it with the smallest change, "
            "and do not restart DSH. Then run `closeout profile check`. Closeout found:",
            dir=str(target.dir),
        )
        prompt_lines = [task]
        for finding in findings:
            prompt_lines += [f"- {line}" for line in (finding.text, *finding.details)]
        lines = (msg("This uses one model turn."), *(finding.text for finding in findings))
        return AskPlan(
            title=msg("Ask DSH's agent to fix the profile"),
            touches=Touches(resources=(f"session {self.session or 'new'}",)),
            lines=lines,
            verb=msg("&Ask"),
            prompt="\n".join(prompt_lines),
            home=target.home,
        )

    def run(self, plan: AskPlan, progress: Progress) -> Result:
        dsh = self.dsh.fresh()
        log = named_log(dsh, self.session) if self.session else None
        if log:
            hosts = dsh.hosts_for(log)
        else:
            hosts = [host for host in dsh.hosts if canonical(host.home) == canonical(plan.home)]
        try:
            companion.prompt(hosts, plan.prompt, log.id if log else None, plan.home)
        except companion.CompanionUnavailable as error:
            text = msg("No agent could be asked ({cause}). Paste this prompt into DSH.", cause=error.cause)
            return Result(
                Outcome.DONE, text, details=FixRequestDetails(asked=False, prompt=plan.prompt), to_paste=plan.prompt
            )
        return done(
            msg("the agent was asked; follow it on DSH's page"),
            details=FixRequestDetails(asked=True, prompt=plan.prompt),
        )


class RunPluginCommand(Action[Plan], frozen=True):
    """Installs or removes packages with DSH's plugin command, after saving the profile's state."""

    profile: faults.StartTarget
    arguments: tuple[str, ...]

    @property
    def label(self) -> Message:
        return msg("Remove…") if self.arguments[0] == "remove" else msg("Install…")

    def plan(self) -> Plan:
        if not self.profile.dsh:
            raise Refused(msg("no dsh was found to run it; the finding has the command"))
        command = command_line(self.profile.plugin_command(*self.arguments))
        return Plan(
            title=msg("Change the profile {name}", name=self.profile.dir.name),
            lines=(
                msg("Run: {command}", command=command),
                msg("The current state is saved first, so you can undo this."),
            ),
            touches=Touches(paths=(self.profile.dir,), programs=(self.profile.dsh[-1], "pnpm")),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        from tray_app.features.startup import snapshots

        snapshots.save_snapshot(self.profile, "undo")
        progress.say(msg("Installing the packages…"))
        run_plugin_command(self.profile, progress.cancel, *self.arguments)
        return done(msg("Done."))
