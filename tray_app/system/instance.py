"""One tray for each user: a lock that dies with its process, and a local socket for later launches."""

import contextlib
import os
import sys
import threading
import time
import zlib
from collections.abc import Callable
from multiprocessing.connection import Client, Listener

from filelock import FileLock, Timeout

from tray_app import folders


def _lock() -> FileLock:
    folders.data().mkdir(parents=True, exist_ok=True, mode=0o700)
    return FileLock(folders.data() / "tray.lock", thread_local=False)


def _address() -> str:
    name = f"closeout-{zlib.crc32(os.fsencode(folders.data())):08x}"
    if sys.platform == "win32":
        return rf"\\.\pipe\{name}"
    path = str(folders.data() / "tray.sock")
    return path if len(os.fsencode(path)) < 100 else f"/tmp/{name}-{os.getuid()}.sock"  # the limit of an address


class Claim:
    def __init__(self, lock: FileLock) -> None:
        self._lock = lock

    def listen(self, on_request: Callable[[str], None]) -> None:
        def serve(listener: Listener) -> None:
            while True:
                with contextlib.suppress(OSError, EOFError), listener.accept() as client:
                    if client.poll(1):
                        on_request(client.recv_bytes(16).decode(errors="replace"))

        with contextlib.suppress(OSError):  # the tray is still of use without it
            self._remove_socket()
            threading.Thread(target=serve, args=(Listener(_address()),), daemon=True).start()

    def _remove_socket(self) -> None:
        if sys.platform != "win32":
            with contextlib.suppress(FileNotFoundError):
                os.unlink(_address())

    def release(self) -> None:
        self._remove_socket()
        self._lock.release()


def claim() -> Claim | None:
    """None if another tray runs."""
    try:
        (lock := _lock()).acquire(timeout=0)
    except Timeout:
        return None
    return Claim(lock)


def tell(request: str, patience: float = 5) -> bool:
    """The other tray may still be starting."""
    if sys.platform == "win32":
        import ctypes

        ctypes.WinDLL("user32").AllowSetForegroundWindow(-1)  # or its window would only flash in the taskbar
    deadline = time.monotonic() + patience
    while True:
        with contextlib.suppress(OSError), Client(_address()) as client:
            client.send_bytes(request.encode())
            return True
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)


def quit_running_tray() -> bool:
    if not (folders.data() / "tray.lock").exists():
        return True
    if (free := claim()) is not None:
        free.release()
        return True
    tell("quit")
    with contextlib.suppress(Timeout), _lock().acquire(timeout=10):
        return True
    return False
