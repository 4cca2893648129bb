"""One tray for each user: a lock that dies with its process, and a local socket for later launches."""

import contextlib
import os
import socket
import sys
import time
import zlib
from collections.abc import Callable, Iterator

from tray_app.system import folders
from tray_app.system.channel import Channel
from tray_app.system.lock import Busy, locked


def _address() -> str:
    name = f"closeout-{zlib.crc32(os.fsencode(folders.data())):08x}"
    if sys.platform == "win32":
        return rf"\\.\pipe\{name}"
    path = str(folders.data() / "tray.sock")
    if len(os.fsencode(path)) < 100:  # A socket's address cannot be much longer.
        return path
    return f"/tmp/{name}-{os.getuid()}.sock"


def _remove_socket() -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.unlink(_address())


def _requests() -> Iterator[bytes]:
    if sys.platform == "win32":
        from multiprocessing.connection import Listener

        with Listener(_address()) as pipe:
            while True:
                with contextlib.suppress(OSError, EOFError), pipe.accept() as client:
                    yield client.recv_bytes(64) if client.poll(1) else b""
    else:
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(_address())
            os.chmod(_address(), 0o600)
            server.listen()
            while True:
                with contextlib.suppress(OSError), server.accept()[0] as client:
                    client.settimeout(1)
                    yield client.recv(64)


def serve(on_request: Callable[[str], None]) -> None:
    """Passes each request from a later launch to `on_request`. It never returns."""
    _remove_socket()
    for request in _requests():
        on_request(request.decode(errors="replace").strip('"\n'))


@contextlib.contextmanager
def sole_tray(patience: float = 0) -> Iterator[None]:
    """Holds the lock that only one tray can have. Raises Busy if another tray runs."""
    with locked(folders.data() / "tray.lock", patience):
        yield
        _remove_socket()


def tell(request: str, patience: float = 5) -> bool:
    """Sends a request to the running tray, and returns whether it arrived. It retries, as that tray may be starting."""
    if sys.platform == "win32":
        import ctypes

        ctypes.WinDLL("user32").AllowSetForegroundWindow(-1)  # Otherwise its window only flashes in the taskbar.
    deadline = time.monotonic() + patience
    while True:
        with contextlib.suppress(OSError), Channel(_address(), 1) as channel:
            channel.send(request)
            with contextlib.suppress(OSError):  # Closing a pipe too early loses what was not read yet.
                channel.receive(1)
            return True
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)


def is_tray_running() -> bool:
    if not (folders.data() / "tray.lock").exists():
        return False
    with contextlib.suppress(Busy), sole_tray():
        return False
    return True


def quit_running_tray() -> bool:
    """Asks the running tray to quit, and returns whether no tray runs afterwards."""
    if not is_tray_running():
        return True
    tell("quit")
    with contextlib.suppress(Busy), sole_tray(patience=10):
        return True
    return False
