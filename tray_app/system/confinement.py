"""Whether another process runs in a sandbox that this one is not in."""

import os
import sys
from pathlib import Path


def _linux_confinement(process: str) -> tuple[bool, list[str]]:
    """Returns whether a process has the "no new privileges" flag, and its namespaces.

    Landlock and seccomp require that flag. Bubblewrap gives a process namespaces of its own.
    """
    namespaces = [os.readlink(f"/proc/{process}/ns/{kind}") for kind in ("mnt", "pid", "user")]
    return b"NoNewPrivs:\t1" in Path(f"/proc/{process}/status").read_bytes(), namespaces


def _is_confined(pid: int) -> bool:
    if sys.platform == "win32":
        from tray_app.system import windows

        return windows.has_restricted_token(pid)
    if sys.platform == "darwin":
        import ctypes

        return bool(ctypes.CDLL(None).sandbox_check(pid, None, 0))
    is_restricted, namespaces = _linux_confinement(str(pid))
    are_we_restricted, our_namespaces = _linux_confinement("self")
    return namespaces != our_namespaces or (is_restricted and not are_we_restricted)


def is_confined(pid: int) -> bool:
    """Whether the process runs in a sandbox. If that cannot be read, the answer is yes."""
    try:
        return _is_confined(pid)
    except OSError:
        return True
