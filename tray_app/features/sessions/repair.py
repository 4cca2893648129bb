"""The action that repairs a log that DSH refuses to open."""

import contextlib
import os
import subprocess
from pathlib import Path

from msgspec import Struct

from tray_app.dsh import throw_away
from tray_app.dsh.desktop_app import start_dsh
from tray_app.dsh.digests import describe_damage
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.frames import Damaged
from tray_app.dsh.logs import LogFile
from tray_app.dsh.reopening import dsh_for_log
from tray_app.dsh.session_action import SessionAction
from tray_app.dsh.session_facts import named_log
from tray_app.dsh.session_lock import refuse_if_loaded, unloaded
from tray_app.dsh.sessions import Session
from tray_app.dsh.soundness import Flaw
from tray_app.features.bin import Bin, BinEntry, RestoreFromBin
from tray_app.features.sessions.readiness import Readiness, has_folder, missing_folder_cause, offered_presets, readiness
from tray_app.model.actions import Outcome, Plan, Progress, Result, Touches
from tray_app.model.paths import for_system_call, without_long_prefix
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg, verbatim
from tray_app.system import programs
from tray_app.system.files import read_bytes, write_atomically

_MAX_SIZE = 256 << 20
_LIMIT = 120  # seconds for DSH to try the repaired copy


class _Version(Struct, frozen=True):
    content: bytes
    changes: tuple[Message, ...]


class RepairPlan(Plan, frozen=True, kw_only=True):
    log: LogFile
    session: str
    name: str | None
    original: bytes
    versions: tuple[_Version, ...]  # The one that loses least comes first.
    command: tuple[str, ...]  # the DSH that tries the repaired copy
    lacks_something: bool  # Its preset or a picture is gone, so it needs the repair even if DSH can read the log.


def _dsh_reopens(content: bytes, plan: RepairPlan, progress: Progress) -> bool:
    """Starts DSH in a temporary home, and returns whether it opens a log with this content there."""
    with throw_away.throw_away_folder() as root, throw_away.dead_port() as dead_port:
        copy = Path(for_system_call(root.joinpath("home", "sessions", *Path(plan.log.path).parts[-3:])))
        copy.parent.mkdir(parents=True)
        copy.write_bytes(content)
        arguments = [*plan.command, "--profile", "sdk", "--patch", str(throw_away.with_probe(root, "reopen.mjs"))]
        environment = throw_away.environment(root, dead_port) | {"CLOSEOUT_SESSION": plan.session}
        read_end, write_end = os.pipe()  # DSH keeps running only while its input is open.
        with open(write_end, "wb"), open(read_end, "rb") as child_input:
            child = start_dsh(
                arguments, environment, cwd=root, stdin=child_input, stdout=subprocess.PIPE, stderr=subprocess.PIPE
            )
            error_output = programs.finish(child, "dsh", _LIMIT, progress.cancel).errors
    if "closeout-probe" not in error_output:
        raise Refused(msg("DSH could not be started to try the repaired copy"))
    return "closeout-probe reopens" in error_output


def _require_repairable(session: Session, found: Readiness, dsh: DshFacts) -> None:
    """Raises Refused if the session needs no repair, or Closeout does not know enough to make one."""
    if session.is_newer_format or Flaw.NEWER_FORMAT in found.flaws:
        raise Refused(msg("it cannot be repaired: {cause}", cause=msg("a newer DSH wrote it")))
    if found.causes:
        return
    if has_folder(session, dsh) is False:
        text = msg("{cause}. DSH can only continue it if you create that folder again")
        raise Refused(text.filled(cause=missing_folder_cause(session)))
    if found.is_in_doubt:
        raise Refused(msg("Closeout cannot tell whether this DSH would refuse it, so it was not changed"))
    raise Refused(msg("Closeout found nothing to repair, so it was not changed"))


def _replacement_preset(session: Session, dsh: DshFacts) -> str:
    """Returns the preset that new sessions get, or else any that exists."""
    for presets in offered_presets(session, dsh):
        for preset in (presets.default, "standard", *sorted(presets.ids)):
            if preset and presets.has(preset):
                return preset
    raise Refused(msg("it cannot be repaired: {cause}", cause=msg("the profile has no preset")))


class RepairSession(SessionAction[RepairPlan], frozen=True):
    """Replaces a log with a repaired copy, once DSH has opened that copy. The original goes to the bin."""

    may_be_loaded: bool = False  # This is set for a plan that is shown now and runs once DSH has quit.

    @property
    def label(self) -> Message:
        return msg("Repair…")

    def plan(self) -> RepairPlan:
        from tray_app.features.sessions.log_rewrite import LogRewrite

        dsh = self.dsh.fresh()
        log = named_log(dsh, self.session)
        if not self.may_be_loaded:
            refuse_if_loaded([log], dsh)
        readable = dsh.readers.store.read([log]).sessions
        session = readable[0] if readable else None
        command, release = dsh_for_log(session.summary if session else None, dsh)
        found = readiness(session, dsh) if session else None
        if session and found:
            _require_repairable(session, found, dsh)
        causes = found.causes if found else (msg("it is damaged"),)
        if release is None:
            raise Refused(msg("there is no dsh here to try the repair with; --dsh names one"))
        original = read_bytes(Path(log.path), _MAX_SIZE) or b""
        is_compressed = log.path.endswith(".zstd")
        try:
            rewrites = [LogRewrite(original, is_compressed, release)]
        except Damaged as error:
            raise Refused(msg("it cannot be repaired: {cause}", cause=describe_damage(error.kind))) from None
        if rewrites[0].is_forked:
            with contextlib.suppress(Refused):
                rewrites.append(LogRewrite(original, is_compressed, release, keeps_lesser=True))
        for rewrite in rewrites:
            if session and found and found.missing_preset:
                rewrite.select_preset(_replacement_preset(session, dsh))
            if found:
                rewrite.leave_out_pictures(found.lost_pictures)
        lines = rewrites[0].changes or [msg("The log is written again with the same events, and then tried in DSH.")]
        for other in rewrites[1:]:
            lines = [*lines, msg("If DSH refuses that, the other writer's version is tried:"), *other.changes]
        name = session.name if session else verbatim(log.short_id)
        return RepairPlan(
            title=msg("Repair {session}", session=name),
            lines=(
                msg("DSH refuses {session}: {causes}.", session=name, causes=causes),
                *lines,
                msg("The original goes to the bin. Restoring it from there undoes the repair."),
            ),
            touches=Touches(
                paths=(Path(without_long_prefix(log.path)), Bin.for_log(log, dsh).folder), programs=(command[-1],)
            ),
            command=command,
            lacks_something=bool(found and (found.missing_preset or found.lost_pictures)),
            verb=msg("&Repair"),
            log=log,
            session=log.id,
            name=session.summary.title if session else None,
            original=original,
            versions=tuple(_Version(rewrite.content(), tuple(rewrite.changes)) for rewrite in rewrites),
        )

    def run(self, plan: RepairPlan, progress: Progress) -> Result:
        progress.say(msg("Trying a copy of the session in DSH…"))
        if not plan.lacks_something and _dsh_reopens(plan.original, plan, progress):
            raise Refused(msg("DSH opens it as it is, so it was not changed"))
        progress.say(msg("Trying the repaired copy in DSH…"))
        repaired = next((it for it in plan.versions if _dsh_reopens(it.content, plan, progress)), None)
        if repaired is None:
            raise Refused(msg("it cannot be repaired: {cause}", cause=msg("DSH refused the repaired copy too")))
        path = Path(plan.log.path)
        destination = Bin.for_log(plan.log, self.dsh.fresh())
        entry = BinEntry(id=plan.session, reason="repaired", items=(destination.item_for(path),), title=plan.name)
        with destination.locked(), unloaded([plan.log], self.dsh.fresh()):
            slot = destination.keep_copy(entry, plan.original)
            write_atomically(path, repaired.content)
        text = msg("It is repaired. The original is {path}", path=slot.kept(0))
        return Result(Outcome.DONE, text, lines=repaired.changes, undo=RestoreFromBin(self.dsh, (slot.folder.name,)))
