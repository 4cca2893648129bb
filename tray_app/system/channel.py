"""One JSON object per line, over a Unix socket or a Windows named pipe."""

import socket
import sys
import time
from typing import Any, Protocol, Self

import msgspec

MAX_LINE = 4 << 20


class _Stream(Protocol):
    def settimeout(self, timeout: float | None, /) -> None: ...
    def sendall(self, data: bytes, /) -> None: ...
    def recv(self, size: int, /) -> bytes: ...
    def close(self) -> None: ...


class Absent(OSError):
    """Nobody listens at the address."""


def _connect(address: str, timeout: float) -> _Stream:
    if sys.platform == "win32":
        from tray_app.system.windows import Pipe

        if not address.startswith("\\\\.\\pipe\\"):  # Anything else would be a file or another machine.
            raise OSError("not a local pipe")
        return Pipe(address, timeout)
    stream = socket.socket(socket.AF_UNIX)
    try:
        stream.settimeout(timeout)
        stream.connect(address)
    except OSError:
        stream.close()
        raise
    return stream


class Channel:
    """A client's connection. Every failure, including a garbled line, raises an OSError."""

    def __init__(self, address: str, timeout: float) -> None:
        try:
            self._stream = _connect(address, timeout)
        except (FileNotFoundError, ConnectionRefusedError):
            raise Absent from None
        self._buffer = b""

    def send(self, message: object) -> None:
        self.send_bytes(msgspec.json.encode(message) + b"\n")

    def send_bytes(self, data: bytes) -> None:
        self._stream.sendall(data)

    def _read_more(self) -> None:
        if len(self._buffer) > MAX_LINE:
            raise OSError("the answer is too long")
        piece = self._stream.recv(1 << 16)
        if not piece:
            raise ConnectionError("the connection was closed")
        self._buffer += piece

    def receive_bytes(self, count: int) -> bytes:
        while len(self._buffer) < count:
            self._read_more()
        data, self._buffer = self._buffer[:count], self._buffer[count:]
        return data

    def receive(self, timeout: float | None) -> dict[str, Any]:
        deadline = None if timeout is None else time.monotonic() + timeout
        while b"\n" not in self._buffer:
            if deadline and time.monotonic() > deadline:
                raise TimeoutError
            time_left = None if deadline is None else max(0.001, deadline - time.monotonic())
            self._stream.settimeout(time_left)
            self._read_more()
        line, self._buffer = self._buffer.split(b"\n", 1)
        try:
            return msgspec.json.decode(line, type=dict[str, Any])
        except (ValueError, RecursionError):
            raise OSError("the answer is not a JSON object") from None

    def close(self) -> None:
        self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
