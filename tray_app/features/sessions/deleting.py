"""The actions that move sessions to the bin."""

import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.logs import LogFile
from tray_app.dsh.session_facts import named_log
from tray_app.dsh.session_lock import refuse_if_loaded, unloaded
from tray_app.dsh.sessions import short_name
from tray_app.engine.steps import Composite, NoOp, refused_step, step
from tray_app.features import attribution, recording, saving
from tray_app.features.bin import Bin, BinEntry, RestoreFromBin, recovery_steps
from tray_app.features.sessions.listing import check_logs, describe, top_level_logs
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.details import SessionInfo
from tray_app.model.findings import Group
from tray_app.model.paths import without_long_prefix
from tray_app.model.problems import Problem, Refused
from tray_app.model.reports import SessionReport
from tray_app.model.text import Message, msg, plural, shortened
from tray_app.system.files import read_bytes


def _obstacle(report: SessionReport, also_glances: bool) -> Message | None:
    """Returns the first reason not to delete the session. With `also_glances`, minor findings count too."""
    findings = report.obstacles
    if not findings and also_glances:
        findings = report.group(Group.GLANCE)
    return findings[0].text if findings else None


def _needs_the_logs(contents: "saving.Contents", remembered: list[str]) -> bool:
    """Whether only the logs tell of this folder, or of an unsaved file in it, such as an ignored one."""
    if contents.is_partial or contents.note.folder not in remembered:
        return True
    return contents.lacks_an_ignored_file or not set(contents.new).isdisjoint(contents.note.beyond_git)


def _last_saves(deleted: set[str], dsh: DshFacts, may_stop_the_delete: bool) -> Iterator[Plan]:
    """Saves the workspaces of these sessions before they go."""
    logs = [log for log in dsh.listing.logs if log.id in deleted]
    workspaces = replace(saving.workspaces_to_save(logs, dsh), gone={})
    remembered = saving.remembered_folders(dsh)  # The line above has just added to them.
    for save in saving.save_steps(workspaces, dsh):
        contents = save.contents if isinstance(save, saving.SavePlan) else None  # None if it could not be read
        if contents is None or contents.new or contents.problems:
            is_needed = contents is None or _needs_the_logs(contents, remembered)
            yield replace(save, is_preparation=True, is_required=is_needed and may_stop_the_delete)


class DeletePlan(Plan, frozen=True, kw_only=True):
    family: tuple[LogFile, ...]

    def has_same_effect(self, current: "DeletePlan") -> bool:
        """A session that was written to meanwhile is no longer the one that the user agreed to delete."""
        return current.family == self.family and super().has_same_effect(current)


class DeleteSession(Action[Plan], frozen=True):
    """Moves one session to the bin. It is a step of `DeleteSessions`, which has already checked the session."""

    dsh: DshFacts
    info: SessionInfo
    family: tuple[LogFile, ...]  # its own log first, then its subagents'
    obstacle: Message | None

    @property
    def key(self) -> str:
        return f"session {self.family[0].id}"

    @property
    def target(self) -> Target:
        title = self.info.title
        log = self.family[0]
        if not title:
            return Target(log.id, short_name(log.id))
        return Target(log.id, msg("{name} · {id}", name=msg("“{title}”", title=shortened(title)), id=log.short_id))

    @property
    def _bin(self) -> Bin:
        return Bin.for_log(self.family[0], self.dsh)

    def _paths(self, home: Path) -> list[Path]:
        """Returns the folders of the session and its subagents, followed by DSH's cache file for each."""
        folders = [Path(without_long_prefix(log.path)).parent for log in self.family]
        cache = home / "storages" / "session_projcache" / "sessions"
        return [*folders, *(cache / f"{folder.name}.json" for folder in folders)]

    def plan(self) -> Plan:
        destination = self._bin
        return DeletePlan(
            family=self.family,
            title=msg("Move {name} to the bin", name=self.target.name),
            lines=(self.obstacle,) if self.obstacle else (),
            touches=Touches(paths=(*self._paths(destination.home), destination.folder)),
            can_be_undone=self.obstacle is None,
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        destination = self._bin
        record_files = [recording.record_path(destination.home, log.id) for log in self.family]
        record_files.append(recording.decisions_path(destination.home, self.family[0].id))
        records = {file.name: read_bytes(file) for file in record_files}
        entry = BinEntry(
            id=self.family[0].id,
            reason="deleted",
            items=tuple(map(destination.item_for, self._paths(destination.home))),
            title=self.info.title,
            cwd=self.info.cwd,
            records={name: record for name, record in records.items() if record},
        )
        with destination.locked(), unloaded(self.family, self.dsh):
            destination.put(entry)
            for file in record_files:
                file.unlink(missing_ok=True)
        return done(msg("moved to the bin"))


class DeleteSessions(Composite[Plan], frozen=True):
    """Moves the named sessions to the bin.

    With `older_than_days`, it takes instead all the sessions of that age that have nothing for the user to look at.
    """

    dsh: DshFacts
    names: tuple[str, ...] = ()
    older_than_days: float | None = None
    force: bool = False

    @property
    def label(self) -> Message:
        return msg("Delete…")

    @property
    def key(self) -> str:
        return f"session {' '.join(self.names)}"

    def _old_logs(self, dsh: DshFacts, days: float) -> list[LogFile]:
        """Returns the logs of the sessions that were last active more than `days` ago, oldest first."""
        logs = top_level_logs(dsh)
        before = (time.time() - days * 86400) * 1000
        return [log for log, row in zip(logs, describe(logs, dsh), strict=True) if row.last < before][::-1]

    def _named_logs(self, dsh: DshFacts) -> tuple[list[LogFile], list[Plan]]:
        """Returns the named logs, and a refused step for each name that is not a session that can be deleted."""
        logs = {}
        refusals = []
        for name in dict.fromkeys(self.names):
            try:
                log = named_log(dsh, name)
                header = dsh.readers.store.header(log)
                if header and header.is_child:
                    raise Refused(msg("it belongs to a subagent, and is deleted with its main session"))
                logs[log.id] = log
            except Problem as error:
                refusals.append(step(NoOp.named(name, Result(Outcome.REFUSED, error.cause))))
        return list(logs.values()), refusals

    def _step(self, log: LogFile, report: SessionReport, dsh: DshFacts) -> Plan:
        family, _ = attribution.disk(dsh).families().of(log)
        deleting = DeleteSession(
            dsh=dsh,
            info=report.details.session_info,
            family=tuple(family),
            obstacle=_obstacle(report, also_glances=False),
        )
        try:
            refuse_if_loaded(deleting.family, dsh)
        except Refused as error:
            return refused_step(deleting, error.cause)
        obstacle = _obstacle(report, also_glances=self.older_than_days is not None)
        if obstacle and not self.force:
            return refused_step(deleting, obstacle)
        return step(deleting)

    def plan(self) -> Plan:
        dsh = self.dsh.fresh()
        if self.older_than_days is None:
            logs, refusals = self._named_logs(dsh)
        else:
            logs = self._old_logs(dsh, self.older_than_days)
            refusals = []
        steps = [self._step(log, report, dsh) for log, report in check_logs(logs, dsh)]
        deletes = [item for item in steps if not item.is_note]
        if self.names:
            refusals += [item for item in steps if item.is_note]
        family_ids = {log.id for item in deletes if isinstance(item, DeletePlan) for log in item.family}
        title = plural("Move {n} session to the bin", "Move {n} sessions to the bin", len(deletes))
        return Plan(
            title=deletes[0].title if len(deletes) == 1 else title,
            lines=(msg("Workspaces are not touched. You can restore a session from the bin."),),
            # Where Closeout has picked the sessions, the user sees the list first.
            consent=Consent.NONE if self.names or not deletes else Consent.ASK,
            verb=msg("&Delete"),
            steps=(*recovery_steps(dsh), *_last_saves(family_ids, dsh, not self.force), *refusals, *deletes),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        result = super().run(plan, progress)
        if result.outcome is Outcome.FAILED and not result.parts:
            text = msg("Nothing was deleted, because a workspace could not be saved. {cause}", cause=result.text)
            return Result(Outcome.FAILED, text, lines=result.lines)
        deleted = tuple(str(part.target.id) for part in result.parts if part.target and part.outcome.succeeded)
        return replace(result, undo=RestoreFromBin(self.dsh, deleted)) if deleted else result
