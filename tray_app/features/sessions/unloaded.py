"""A session that a host has loaded is never changed."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.logs import LogFile
from tray_app.dsh.session_facts import named_log
from tray_app.model.actions import Action, AnyAction, Plan, Progress, Result
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg
from tray_app.system.lock import Busy, locked
from tray_app.system.processes import is_gone


class Loaded(Refused):
    def __init__(self, pid: int) -> None:
        super().__init__(msg("DSH (PID {pid}) has it loaded; quit DSH first", pid=pid))


def refuse_if_loaded(logs: Sequence[LogFile], dsh: DshFacts) -> None:
    if any(record.hidden for record in dsh.processes.values()):
        raise Refused(msg("a process that may be DSH cannot be looked into"))
    for host in filter(None, map(dsh.holder_of, logs)) if dsh.hosts else ():
        raise Loaded(host.pid)


@contextlib.contextmanager
def unloaded(logs: Sequence[LogFile], dsh: DshFacts) -> Iterator[None]:
    """Checks at the last moment, and keeps hosts out meanwhile where DSH has a lock for that."""
    refuse_if_loaded(logs, DshFacts(dsh.options, dsh.readers))
    with contextlib.ExitStack() as stack:
        for log in logs:
            if log.has_lock_file and sys.platform != "win32":
                try:
                    stack.enter_context(locked(Path(log.path).with_name("session.lock")))
                except Busy:
                    raise Refused(msg("a running DSH is using it")) from None
            status = os.stat(log.path)
            if (status.st_size, status.st_mtime_ns) != log.stamp[:2]:
                raise Refused(msg("{path} changed meanwhile; try again", path=Path(log.path)))
        yield


class OnceDshHasQuit(Action[Plan], frozen=True):
    """Waits until no host has the session, then plans and checks anew."""

    dsh: DshFacts
    session: str
    action: AnyAction
    question: Message

    @property
    def label(self) -> Message:
        return self.action.label

    @property
    def key(self) -> str:
        return self.action.key

    def plan(self) -> Plan:
        wait = msg("DSH has it loaded. Closeout waits until DSH has quit, and checks again then.")
        return Plan(title=self.question, lines=(wait,), verb=msg("&Once DSH has quit"))

    def run(self, plan: Plan, progress: Progress) -> Result:
        progress.say(msg("Waiting for DSH to quit…"))
        while host := (dsh := self.dsh.fresh()).holder_of(named_log(dsh, self.session)):
            while not is_gone(host.pid, host.started_at):
                progress.cancel.wait(0.2)
                progress.stop_if_cancelled()
        return self.action.run(self.action.plan(), progress)
