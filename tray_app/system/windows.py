"""The calls to the Windows API that Closeout needs."""

import sys

assert sys.platform == "win32"

import _winapi
import contextlib
import ctypes
import msvcrt
import os
import time
from collections.abc import Iterator
from ctypes import wintypes
from pathlib import Path
from typing import BinaryIO

_SHARE_ALL = 7  # read, write and delete
_BACKUP_SEMANTICS = 0x02000000  # lets a folder be opened, so that it can be told from a denial
_NO_FOLLOW = 0x00200000
_TICKS_BEFORE_1970 = 116_444_736_000_000_000
_QUERY_LIMITED_INFORMATION = 0x1000
_TOKEN_QUERY = 8
_FILE_NOT_FOUND = 2
_PIPE_BUSY = 231
_BROKEN_PIPE = 109
_NOT_CONNECTED = 233


def open_shared(path: Path) -> BinaryIO:
    """Opens a file for reading. Python's open() would keep the file's owner from renaming or deleting it."""
    try:
        handle = _winapi.CreateFile(
            str(path), _winapi.GENERIC_READ, _SHARE_ALL, 0, _winapi.OPEN_EXISTING, _BACKUP_SEMANTICS, 0
        )
    except OSError as error:
        error.filename = str(path)
        raise
    descriptor = msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)
    try:
        return open(descriptor, "rb", buffering=0)
    except OSError as error:
        os.close(descriptor)
        error.filename = str(path)
        raise


def change_time(path: str) -> int:
    """Returns when a file's content or name last changed, in nanoseconds since 1970, or 0 if that is not known."""
    try:
        handle = _winapi.CreateFile(path, 0, _SHARE_ALL, 0, _winapi.OPEN_EXISTING, _BACKUP_SEMANTICS | _NO_FOLLOW, 0)
    except OSError:
        return 0
    basic_info = (ctypes.c_int64 * 5)()  # four times, of which this is the last, and the attributes
    read = ctypes.windll.kernel32.GetFileInformationByHandleEx
    is_read = read(wintypes.HANDLE(handle), 0, basic_info, ctypes.sizeof(basic_info))
    _winapi.CloseHandle(handle)
    return max(0, (int(basic_info[3]) - _TICKS_BEFORE_1970) * 100) if is_read else 0


class Pipe:
    """The client's end of a named pipe, with the few methods of a socket that Closeout uses."""

    def __init__(self, name: str, timeout: float) -> None:
        self._timeout: float | None = timeout
        self._closed = False
        started = time.monotonic()
        while True:
            try:
                access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
                self._handle = _winapi.CreateFile(
                    name, access, 0, 0, _winapi.OPEN_EXISTING, _winapi.FILE_FLAG_OVERLAPPED, 0
                )
                return
            except OSError as error:
                # Servers leave short gaps between one pipe instance and the next.
                patience = {_PIPE_BUSY: min(timeout, 5), _FILE_NOT_FOUND: 0.2}.get(error.winerror, 0)
                if time.monotonic() - started >= patience:
                    raise
                time.sleep(0.02)

    def settimeout(self, timeout: float | None) -> None:
        self._timeout = timeout

    def _finish(self, operation: "_winapi.Overlapped") -> int:
        """Waits for a read or a write, and returns the number of bytes transferred. Raises TimeoutError."""
        wait = _winapi.INFINITE if self._timeout is None else int(self._timeout * 1000)
        if _winapi.WaitForSingleObject(operation.event, wait) == _winapi.WAIT_TIMEOUT:
            operation.cancel()
            if not operation.GetOverlappedResult(True)[0]:
                raise TimeoutError
        return operation.GetOverlappedResult(True)[0]

    def sendall(self, data: bytes) -> None:
        while data:
            operation = _winapi.WriteFile(self._handle, data, overlapped=True)[0]
            written = self._finish(operation)
            data = data[written:]

    def recv(self, size: int) -> bytes:
        try:
            operation = _winapi.ReadFile(self._handle, size, overlapped=True)[0]
            self._finish(operation)
        except OSError as error:
            if error.winerror in (_BROKEN_PIPE, _NOT_CONNECTED):
                return b""
            raise
        return operation.getbuffer() or b""

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            _winapi.CloseHandle(self._handle)


def owners_of_visible_windows() -> set[int]:
    user32 = ctypes.WinDLL("user32")
    owners = set()

    def visit(window: int, _: int) -> bool:
        if user32.IsWindowVisible(wintypes.HWND(window)):
            pid = wintypes.DWORD()
            user32.GetWindowThreadProcessId(wintypes.HWND(window), ctypes.byref(pid))
            owners.add(pid.value)
        return True

    user32.EnumWindows(ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.HWND, wintypes.LPARAM)(visit), 0)
    return owners


@contextlib.contextmanager
def named_semaphore(name: str) -> Iterator[bool]:
    """Holds a semaphore with one slot, if it is free. Yields whether it was."""
    kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    kernel32.CreateSemaphoreW.restype = wintypes.HANDLE
    handle = kernel32.CreateSemaphoreW(None, 1, 1, name)
    if not handle:
        raise ctypes.WinError(ctypes.get_last_error())
    is_taken = _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_OBJECT_0
    try:
        yield is_taken
    finally:
        if is_taken:
            kernel32.ReleaseSemaphore(wintypes.HANDLE(handle), 1, None)
        _winapi.CloseHandle(handle)


def has_restricted_token(pid: int) -> bool:
    """Whether the process has a restricted token. DSH's sandbox gives one to a command and its children."""
    advapi32 = ctypes.WinDLL("advapi32", use_last_error=True)
    process = _winapi.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid)
    token = wintypes.HANDLE()
    try:
        if not advapi32.OpenProcessToken(wintypes.HANDLE(process), _TOKEN_QUERY, ctypes.byref(token)):
            raise ctypes.WinError(ctypes.get_last_error())
        return bool(advapi32.IsTokenRestricted(token))
    finally:
        _winapi.CloseHandle(process)
        if token.value:
            _winapi.CloseHandle(token.value)
