"""Deleting sessions to the bin, bringing them back, and emptying it."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh import work_records
from tray_app.dsh.bin import Bin, BinEntry
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.logs import LogFile
from tray_app.dsh.session_facts import named_log
from tray_app.dsh.sessions import short_name
from tray_app.engine.runner import InTurn, failure, summed_up
from tray_app.features import work
from tray_app.features.sessions.listing import check_logs, describe, top_level_logs
from tray_app.features.sessions.unloaded import refuse_if_loaded, unloaded
from tray_app.model.actions import Action, AnyAction, Consent, Outcome, Plan, Progress, Result, Target, done
from tray_app.model.findings import Group
from tray_app.model.problems import Problem, Refused
from tray_app.model.reports import SessionReport
from tray_app.model.text import Message, msg, plural, shortened, verbatim
from tray_app.model.views import BinRow
from tray_app.system.files import read_bytes


def _bins(dsh: DshFacts) -> list[Bin]:
    return list(map(Bin, dsh.session_folders))


def _binned(dsh: DshFacts) -> list[tuple[Bin, Path, BinEntry]]:
    return [(found, place, entry) for found in _bins(dsh) for place, entry in found.entries()]


def bin_rows(dsh: DshFacts) -> list[BinRow]:
    return [BinRow(it.id, it.title, it.cwd, it.reason, int(it.at), place) for _, place, it in _binned(dsh)]


def _obstacle(report: SessionReport, also_glances: bool) -> Message | None:
    found = report.obstacles or (report.group(Group.GLANCE) if also_glances else [])
    return found[0].text if found else None


def _name(report: SessionReport) -> Message:
    info = report.details.session_info
    return msg("“{title}”", title=shortened(info.title)) if info.title else short_name(info.id)


class DeletePlan(Plan, frozen=True, kw_only=True):
    logs: list[LogFile]
    refused: list[Result]


class DeleteSessions(Action[DeletePlan], frozen=True):
    """The named sessions, or else those that are older than that and have nothing to look at."""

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

    def _chosen(self, dsh: DshFacts, refused: list[Result]) -> list[LogFile]:
        logs = top_level_logs(dsh)
        if self.older_than_days is not None:
            before = (time.time() - self.older_than_days * 86400) * 1000
            return [log for log, row in zip(logs, describe(logs, dsh), strict=True) if row.last < before][::-1]
        chosen = {}
        for name in self.names:
            try:
                if (header := dsh.readers.store.header(log := named_log(dsh, name))) and header.is_child:
                    raise Refused(msg("it is a subagent's, and goes with its session"))
                chosen[log.id] = log
            except Problem as error:
                refused.append(Result(Outcome.REFUSED, error.cause, Target(name, verbatim(name))))
        return list(chosen.values())

    def _family(self, log: LogFile, report: SessionReport, dsh: DshFacts) -> list[LogFile]:
        """Raises Refused."""
        refuse_if_loaded(family := work.disk(dsh).families().of(log)[0], dsh)
        if not self.force and (why := _obstacle(report, self.older_than_days is not None)):
            raise Refused(why)
        return family

    def plan(self) -> DeletePlan:
        _binned(self.dsh.fresh())  # which settles what a killed run left
        dsh, logs, lines, refused = self.dsh.fresh(), [], [], list[Result]()
        for log, report in check_logs(self._chosen(dsh, refused), dsh):
            try:
                self._family(log, report, dsh)
                logs.append(log)
                despite = _obstacle(report, False)
                lines.append(msg("{what}: {cause}", what=_name(report), cause=despite) if despite else _name(report))
            except Refused as error:
                refused += [Result(Outcome.REFUSED, error.cause, Target(log.id, _name(report)))] * bool(self.names)
        lines += [msg("Not deleted: {why}", why=result.text) for result in refused]
        return DeletePlan(
            title=plural("Move {n} session to the bin?", "Move {n} sessions to the bin?", len(logs)),
            lines=(*lines, msg("Workspaces are not touched, and the bin gives a session back as it was.")),
            consent=Consent.ASK if logs else Consent.NONE,
            verb=msg("&Delete"),
            logs=logs,
            refused=refused,
        )

    def _delete(self, log: LogFile, report: SessionReport, dsh: DshFacts) -> None:
        family, root = [log, *self._family(log, report, dsh)[1:]], Path(log.path).parents[2]
        folders = [Path(member.path).parent for member in family]
        cached = (root.parent / "storages/session_projcache/sessions" / f"{folder.name}.json" for folder in folders)
        records = ((path := work_records.path(root.parent, member.id), read_bytes(path)) for member in family)
        info, kept = report.details.session_info, {str(path): content for path, content in records if content}
        with unloaded(family, dsh):
            Bin(root).put(
                BinEntry(log.id, "deleted", tuple(map(str, [*folders, *cached])), info.title, info.cwd, records=kept)
            )
        for name in kept:
            os.unlink(name)

    def run(self, plan: DeletePlan, progress: Progress) -> Result:
        dsh, results = self.dsh.fresh(), list(plan.refused)
        for result in results:
            progress.tell(result)
        for log, report in check_logs(plan.logs, dsh):
            try:
                progress.stop_if_cancelled()
                self._delete(log, report, dsh)
                result = done(msg("moved to the bin"))
            except (Problem, OSError) as error:
                result = failure(error)
            results.append(result := replace(result, target=Target(log.id, _name(report))))
            progress.tell(result)
        gone = [str(result.target.id) for result in results if result.target and result.outcome.succeeded]
        return replace(summed_up(results), undo=restore_sessions(self.dsh, gone) if gone else None)


class RestorePlan(Plan, frozen=True, kw_only=True):
    found: tuple[Bin, Path, BinEntry]


class RestoreSession(Action[RestorePlan], frozen=True):
    dsh: DshFacts
    name: str

    @property
    def target(self) -> Target:
        return Target(self.name, short_name(self.name))

    def plan(self) -> RestorePlan:
        binned = _binned(self.dsh.fresh())
        matches = [it for it in binned if it[2].id == self.name] or [
            it for it in binned if self.name.lower() in it[2].id.lower()
        ]
        if len(ids := tuple(dict.fromkeys(entry.id for *_, entry in matches))) > 1:
            raise Refused(msg("{wanted} matches several sessions, such as {ids}", wanted=self.name, ids=ids[:4]))
        if not matches:
            raise Refused(msg("it is not in the bin"))
        found = min(matches, key=lambda match: match[2].reason == "repaired")
        return RestorePlan(
            title=msg("Put {name} back?", name=found[2].title or found[2].id), verb=msg("&Restore"), found=found
        )

    def run(self, plan: RestorePlan, progress: Progress) -> Result:
        source, place, entry = plan.found
        source.restore(place, entry)
        return Result(Outcome.DONE, msg("it is back"), Target(entry.id, verbatim(entry.title or entry.id)))


def restore_sessions(dsh: DshFacts, names: Sequence[str]) -> AnyAction:
    return InTurn(tuple(RestoreSession(dsh, name) for name in dict.fromkeys(names)))


class EmptyPlan(Plan, frozen=True, kw_only=True):
    places: list[tuple[Bin, Path, BinEntry]]


class EmptyBin(Action[EmptyPlan], frozen=True):
    dsh: DshFacts

    def plan(self) -> EmptyPlan:
        binned = _binned(self.dsh.fresh())
        return EmptyPlan(
            title=plural(
                "Destroy the {n} item in the bin? This cannot be undone.",
                "Destroy the {n} items in the bin? This cannot be undone.",
                len(binned),
            ),
            lines=tuple(verbatim(entry.title or entry.id) for *_, entry in binned),
            consent=Consent.ASK if binned else Consent.NONE,
            verb=msg("&Destroy"),
            places=binned,
        )

    def run(self, plan: EmptyPlan, progress: Progress) -> Result:
        results = []
        for source, place, entry in plan.places:
            source.empty([place])
            results.append(Result(Outcome.DONE, msg("destroyed"), Target(entry.id, verbatim(entry.title or entry.id))))
            progress.tell(results[-1])
        return summed_up(results)
