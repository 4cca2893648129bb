"""The ports and lock files that the running hosts hold, and that they would release on quitting."""

import contextlib
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil
from msgspec import Struct

from tray_app.dsh.hosts import Host
from tray_app.model.problems import Unreadable
from tray_app.system.files import canonical, read_bytes
from tray_app.system.processes import listening_ports

_LOCK_NAME = re.compile(r"(^|[._-])(lock|lck|pid)(file)?($|\.)", re.IGNORECASE)


class HeldByHosts(Struct, frozen=True):
    pids: frozenset[int] = frozenset()
    since: float = math.inf  # seconds since the epoch

    @classmethod
    def by(cls, hosts: Iterable[Host], home: Path) -> "HeldByHosts":
        in_home = [host for host in hosts if canonical(host.home) == canonical(home)]
        return cls(
            pids=frozenset(host.pid for host in in_home),
            since=min((host.started_at / 1000 for host in in_home), default=math.inf),
        )

    def _processes(self) -> Iterator[psutil.Process]:
        for pid in self.pids:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                yield from (process, *process.children(recursive=True))

    def ports(self) -> set[int]:
        return {port for process in self._processes() for port in listening_ports(process)}

    def is_their_lock(self, path: Path) -> bool:
        """Whether this is a lock of the hosts or their children, going by the PID in it.

        A lock without a PID counts as theirs if it was made after they started, unless it is one of DSH's own.
        """
        if not (self.pids and _LOCK_NAME.search(path.name)):
            return False
        with contextlib.suppress(OSError, Unreadable):
            content = None if path.is_dir() else read_bytes(path, 1 << 20)
            numbers = {int(digits) for digits in re.findall(rb"\d{1,18}", content or b"")}
            if any(process.pid in numbers for process in self._processes()):
                return True
            names_a_pid = any(0 < number < 1 << 31 for number in numbers) and len(numbers) == 1
            return not names_a_pid and not path.name.endswith(".yaml.lock") and path.lstat().st_mtime >= self.since
        return False


NOTHING_HELD = HeldByHosts()
