"""Moves a stale lock or a stray file out of DSH's way."""

import os
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.profile.holders import HeldByHosts
from tray_app.features.bin import MoveToBin
from tray_app.model.actions import Action, Plan, Progress, Result, Target, Touches, done
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg, verbatim
from tray_app.system.files import move, within
from tray_app.system.processes import GONE


class MoveStray(Action[Plan], frozen=True):
    """Moves a file to `belongs_at`, or to the bin if it belongs nowhere."""

    dsh: DshFacts
    home: Path
    path: Path
    belongs_at: Path | None = None

    @property
    def label(self) -> Message:
        return msg("Remove the lock…") if "lock" in self.path.name else msg("Move it…")

    @property
    def key(self) -> str:
        return f"move {self.path}"

    @property
    def target(self) -> Target:
        return Target(str(self.path), verbatim(self.path))

    @property
    def _to_bin(self) -> MoveToBin:
        return MoveToBin(self.home, self.path, "stray")

    def plan(self) -> Plan:
        if self.belongs_at is None:
            return replace(self._to_bin.plan(), lines=(msg("You can restore it from the bin."),))
        return Plan(
            title=msg("Move {path} to {place}", path=self.path, place=self.belongs_at),
            touches=Touches(paths=(self.path, self.belongs_at)),
            verb=msg("&Move"),
        )

    def _is_in_use(self, dsh: DshFacts) -> bool:
        """Whether the path is a running host's lock, or holds a log that a host has loaded."""
        logs = dsh.listing.logs
        if HeldByHosts.by(dsh.hosts, self.home).is_their_lock(self.path):
            return True
        return any(within(log.path, str(self.path)) and dsh.host_that_holds(log) for log in logs)

    def run(self, plan: Plan, progress: Progress) -> Result:
        dsh = self.dsh.fresh()
        if not os.path.lexists(self.path):
            return GONE
        if self._is_in_use(dsh):
            raise Refused(msg("a running DSH is using it"))
        if self.belongs_at is None:
            return self._to_bin.run(plan, progress)
        move(self.path, self.belongs_at)
        return done(msg("It was moved."))
