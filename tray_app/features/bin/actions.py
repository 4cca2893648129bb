"""The actions that list the bin, move things into it, restore them and empty it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.logs import LogFile
from tray_app.dsh.session_lock import refuse_if_loaded, unloaded
from tray_app.dsh.sessions import short_name
from tray_app.engine.steps import Composite, NoOp, plan_of, preparation, step
from tray_app.features.bin.entries import BinEntry, Reason
from tray_app.features.bin.store import Bin, Slot, SlotState
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.problems import Refused, cause_of
from tray_app.model.text import Message, msg, plural, verbatim
from tray_app.model.views import BinListing, BinRow
from tray_app.system.files import canonical, write_atomically
from tray_app.system.processes import GONE

_HOLDS_SOMETHING = (SlotState.WHOLE, SlotState.ARRIVING, SlotState.LEAVING)


def _slots(dsh: DshFacts, problems: list[Message]) -> list[Slot]:
    """Returns the entries of all the trusted bins, newest first. What cannot be read is noted in `problems`."""
    slots: list[Slot] = []
    for sessions in dsh.trusted_session_folders:  # In any other home, an agent may have made up the entries.
        for source in {Bin.beside(sessions), Bin.in_home(sessions)}:
            try:
                slots += source.read(problems)
            except OSError as error:
                problems.append(cause_of(error))
    return sorted(slots, key=lambda slot: slot.folder.name, reverse=True)


def list_bin(dsh: DshFacts) -> BinListing:
    problems: list[Message] = []
    rows = []
    for slot in _slots(dsh, problems):
        entry = slot.entry
        if slot.state in _HOLDS_SOMETHING:
            row = BinRow(
                id=entry.id,
                title=entry.title,
                cwd=entry.cwd,
                reason=entry.reason,
                at=int(entry.at),
                path=slot.folder,
                interrupted=slot.state is not SlotState.WHOLE,
            )
            rows.append(row)
    return BinListing(rows, problems)


class MoveToBin(Action[Plan], frozen=True):
    """Moves a file or folder from DSH's home to the bin. Sessions have an action of their own."""

    home: Path
    path: Path
    reason: Reason

    @property
    def key(self) -> str:
        return f"move {self.path}"

    @property
    def target(self) -> Target:
        return Target(str(self.path), verbatim(self.path))

    @property
    def _bin(self) -> Bin:
        sessions = self.home / "sessions"
        return Bin.for_sessions(sessions) if self.path.parent.is_relative_to(sessions) else Bin.in_home(sessions)

    def plan(self) -> Plan:
        return Plan(
            title=msg("Move {path} to the bin", path=self.path),
            touches=Touches(paths=(self.path, self._bin.folder)),
            verb=msg("&Move"),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        if not os.path.lexists(self.path):
            return GONE
        self._bin.put(BinEntry(id=self.path.name, reason=self.reason, items=(self._bin.item_for(self.path),)))
        return done(msg("moved to the bin"))


class _OnSlot(Action[Plan], frozen=True):
    """The base of the actions on one entry of the bin."""

    slot: Slot

    @property
    def key(self) -> str:
        return f"bin {self.slot.folder.name}"

    @property
    def target(self) -> Target:
        entry = self.slot.entry
        if entry.title is None:
            return Target(entry.id, verbatim(entry.id))
        return Target(entry.id, msg("{name} · {id}", name=entry.title, id=entry.id.removeprefix("session-")[:8]))

    @property
    def _both_places(self) -> Touches:
        return Touches(paths=(self.slot.folder, *(place for _, place in self.slot.pairs())))


class RecoverSlot(_OnSlot, frozen=True):
    """Finishes a change to an entry that was interrupted."""

    @property
    def key(self) -> str:
        return f"recover {self.slot.folder.name}"

    def plan(self) -> Plan:
        titles = {
            SlotState.ARRIVING: msg("Finish moving {name} to the bin, which was interrupted"),
            SlotState.LEAVING: msg("Restore the rest of {name}, whose move was interrupted"),
            SlotState.EMPTY: msg("Remove the empty entry for {name} from the bin"),
            SlotState.DESTROYING: msg("Finish deleting {name}, which was interrupted"),
        }
        title = titles[self.slot.state].filled(name=self.target.name)
        if self.slot.state is SlotState.EMPTY:
            return Plan(title=title, touches=Touches(paths=(self.slot.folder,)), consent=Consent.NONE)
        return Plan(title=title, touches=self._both_places)

    def run(self, plan: Plan, progress: Progress) -> Result:
        self.slot.bin.recover(self.slot)
        return done(msg("Done."))


def _recovery_of(slots: Iterable[Slot]) -> list[Plan]:
    """Returns a step to recover each interrupted entry. If such a step fails, the rest of the action still runs."""
    return [preparation(RecoverSlot(slot), is_required=False) for slot in slots if slot.state is not SlotState.WHOLE]


def recovery_steps(dsh: DshFacts) -> list[Plan]:
    return _recovery_of(_slots(dsh, []))


class RestoreSlot(_OnSlot, frozen=True):
    def plan(self) -> Plan:
        self.slot.bin.refuse_conflicts(self.slot)
        title = msg("Restore {name}", name=self.target.name)
        return Plan(title=title, touches=self._both_places, verb=msg("&Restore"))

    def run(self, plan: Plan, progress: Progress) -> Result:
        self.slot.bin.restore(self.slot)
        return done(msg("restored"))


class SwapLog(_OnSlot, frozen=True):
    """Undoes a repair. The log as it is now goes to the bin, so this can be undone too."""

    dsh: DshFacts

    @property
    def _place(self) -> Path:
        return self.slot.bin.place_of(self.slot.entry.items[0])

    def _present_log(self, dsh: DshFacts) -> LogFile:
        for log in dsh.listing.logs:
            if log.id == self.slot.entry.id and canonical(log.path) == canonical(self._place):
                return log
        raise Refused(
            msg("the log that it would replace is no longer there; it is kept as {path}", path=self.slot.kept(0))
        )

    def plan(self) -> Plan:
        dsh = self.dsh.fresh()
        refuse_if_loaded([self._present_log(dsh)], dsh)
        is_original = self.slot.entry.reason == "repaired"
        title = msg("Undo the repair of {name}") if is_original else msg("Restore the repaired log of {name}")
        return Plan(
            title=title.filled(name=self.target.name),
            lines=(msg("The current log goes to the bin, with any turns that were added since."),),
            touches=Touches(paths=(self.slot.bin.folder, self._place)),
            verb=msg("&Restore"),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        source = self.slot.bin
        entry = self.slot.entry
        with source.locked():
            dsh = self.dsh.fresh()
            with unloaded([self._present_log(dsh)], dsh):
                wanted = self.slot.kept(0).read_bytes()
                present = self._place.read_bytes()
                if present != wanted:
                    reason: Reason = "replaced" if entry.reason == "repaired" else "repaired"
                    source.keep_copy(
                        BinEntry(id=entry.id, reason=reason, items=entry.items, title=entry.title), present
                    )
                    write_atomically(self._place, wanted)
                source.destroy(self.slot)
        return done(
            msg("its repair was undone") if entry.reason == "repaired" else msg("its repaired log was restored")
        )


class _SlotFinder:
    """Finds an entry by the name of its folder, by its id, or by a unique part of its id."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self._by_folder = {slot.folder.name: slot for slot in slots}
        self._by_id = defaultdict[str, list[Slot]](list)
        for slot in slots:
            self._by_id[slot.entry.id].append(slot)

    def find(self, name: str) -> Slot:
        if name in self._by_folder:
            return self._by_folder[name]
        ids: tuple[str, ...] = (name,)
        if name not in self._by_id:
            ids = tuple(entry_id for entry_id in self._by_id if name.lower() in entry_id.lower())
        if not ids:
            raise Refused(msg("it is not in the bin"))
        if len(ids) > 1:
            raise Refused(msg("{wanted} matches several sessions, such as {ids}", wanted=name, ids=ids[:4]))
        # A deleted session is restored before any other version of its log.
        return min(self._by_id[ids[0]], key=lambda slot: slot.entry.is_copy)


class RestoreFromBin(Composite[Plan], frozen=True):
    dsh: DshFacts
    names: tuple[str, ...]

    def plan(self) -> Plan:
        slots = _slots(self.dsh.fresh(), [])
        finder = _SlotFinder([slot for slot in slots if slot.state in _HOLDS_SOMETHING])
        steps = []
        restored_folders = set()
        for name in self.names:
            try:
                slot = finder.find(name)
            except Refused as error:
                refusal = Result(Outcome.REFUSED, error.cause, Target(name, short_name(name)))
                steps.append(step(NoOp(name, refusal)))
                continue
            restored_folders.add(slot.folder)
            steps.append(step(SwapLog(slot, self.dsh) if slot.entry.is_copy else RestoreSlot(slot)))
        other_slots = [slot for slot in slots if slot.folder not in restored_folders]
        return plan_of([*_recovery_of(other_slots), *steps])


class DestroySlot(_OnSlot, frozen=True):
    def plan(self) -> Plan:
        title = msg("Delete {name} permanently", name=self.target.name)
        if self.slot.entry.is_copy:
            title = msg("Delete the other version of the log of {name} permanently", name=self.target.name)
        return Plan(title=title, touches=Touches(paths=(self.slot.folder,)))

    def run(self, plan: Plan, progress: Progress) -> Result:
        self.slot.bin.destroy(self.slot)
        return done(msg("deleted permanently"))


class EmptyBin(Composite[Plan], frozen=True):
    dsh: DshFacts

    def plan(self) -> Plan:
        problems: list[Message] = []
        slots = _slots(self.dsh.fresh(), problems)
        destroy_steps = [
            step(DestroySlot(slot)) for slot in slots if slot.state in (SlotState.WHOLE, SlotState.ARRIVING)
        ]
        return Plan(
            title=plural(
                "Delete the {n} item in the bin permanently",
                "Delete the {n} items in the bin permanently",
                len(destroy_steps),
            ),
            lines=(msg("This cannot be undone."), *problems),
            consent=Consent.NONE,
            verb=msg("&Delete permanently"),
            steps=(*_recovery_of(slots), *destroy_steps),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        result = super().run(plan, progress)
        for problem in list_bin(self.dsh.fresh()).skipped:
            progress.alert(problem)
        return result
