"""The calls to the Windows API that Closeout needs."""

import sys

assert sys.platform == "win32"

import _winapi
import contextlib
import ctypes
import msvcrt
import os
import signal
import time
import winreg
from collections.abc import Iterator
from ctypes import wintypes
from pathlib import Path
from typing import BinaryIO

_DELETE = 0x10000
_SHARE_ALL = 7  # read, write and delete
_BACKUP_SEMANTICS = 0x02000000  # lets a folder be opened, so that it can be told from a denial
_NO_FOLLOW = 0x00200000
_TICKS_BEFORE_1970 = 116_444_736_000_000_000
_QUERY_INFORMATION = 0x400
_QUERY_LIMITED_INFORMATION = 0x1000
_TOKEN_QUERY = 8
_FILE_NOT_FOUND = 2
_PIPE_BUSY = 231
_BROKEN_PIPE = 109
_NOT_CONNECTED = 233
_AFTER_CTRL_C = 8  # seconds
_WM_CLOSE = 0x10
_CONSOLE_WINDOWS = ("ConsoleWindowClass", "PseudoConsoleWindow", "ConsoleClass")
_IGNORE_EVENT = ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.DWORD)(lambda _: True)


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


def can_be_deleted(path: str) -> bool:
    """Most programs that have a file open forbid that, and with it that the file is replaced."""
    try:
        _winapi.CloseHandle(_winapi.CreateFile(path, _DELETE, _SHARE_ALL, 0, _winapi.OPEN_EXISTING, 0, 0))
    except PermissionError:
        return False
    return True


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


def _visible_windows() -> dict[int, int]:
    """Returns the PID that owns each window."""
    user32 = ctypes.WinDLL("user32")
    owners = {}

    def visit(window: int, _: int) -> bool:
        if user32.IsWindowVisible(wintypes.HWND(window)):
            pid = wintypes.DWORD()
            user32.GetWindowThreadProcessId(wintypes.HWND(window), ctypes.byref(pid))
            owners[window] = pid.value
        return True

    user32.EnumWindows(ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.HWND, wintypes.LPARAM)(visit), 0)
    return owners


def owners_of_visible_windows() -> set[int]:
    return set(_visible_windows().values())


def close_windows(pids: set[int]) -> bool:
    """Does what a click on × does. A console's window is left alone, since other programs may share it."""
    user32 = ctypes.WinDLL("user32")
    is_asked = False
    for window in (wintypes.HWND(window) for window, pid in _visible_windows().items() if pid in pids):
        class_name = ctypes.create_unicode_buffer(256)
        user32.GetClassNameW(window, class_name, len(class_name))
        if not class_name.value.endswith(_CONSOLE_WINDOWS):
            is_asked |= bool(user32.PostMessageW(window, _WM_CLOSE, 0, 0))
    return is_asked


def _others_in_console() -> set[int]:
    pids = (wintypes.DWORD * 1024)()
    count = ctypes.windll.kernel32.GetConsoleProcessList(pids, len(pids))
    return set(pids[:count]) - {os.getpid()}


def _interrupt_console(members: set[int]) -> None:
    """Programs tidy up on Ctrl+C. Those in a process group of their own only hear Ctrl+Break."""
    kernel32 = ctypes.windll.kernel32
    kernel32.SetConsoleCtrlHandler(_IGNORE_EVENT, True)  # Attaching has reset the handlers.
    kernel32.GenerateConsoleCtrlEvent(signal.CTRL_C_EVENT, 0)
    deadline = time.monotonic() + _AFTER_CTRL_C
    while _others_in_console() and time.monotonic() < deadline:
        time.sleep(0.05)
    if set() < _others_in_console() <= members:
        kernel32.GenerateConsoleCtrlEvent(signal.CTRL_BREAK_EVENT, 0)


def interrupt(pids: set[int]) -> bool:
    """Interrupts each console that only these processes use. The caller loses its own console."""
    kernel32 = ctypes.windll.kernel32
    for pid in pids:  # While a handle is open, Windows gives the PID to no other process.
        kernel32.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid)
    asked: set[int] = set()
    for pid in pids:
        kernel32.FreeConsole()
        members = _others_in_console() if pid not in asked and kernel32.AttachConsole(pid) else set()
        if pid in members and members <= pids:
            _interrupt_console(members)
            asked |= members
    return bool(asked)


def is_in_job(pid: int) -> bool:
    try:
        process = _winapi.OpenProcess(_QUERY_INFORMATION, False, pid)
    except OSError:
        return False
    answer = wintypes.BOOL()
    ctypes.windll.kernel32.IsProcessInJob(wintypes.HANDLE(process), None, ctypes.byref(answer))
    _winapi.CloseHandle(process)
    return bool(answer)


def has_policy(key: str, name: str) -> bool:
    for hive in (winreg.HKEY_LOCAL_MACHINE, winreg.HKEY_CURRENT_USER):
        with contextlib.suppress(OSError), winreg.OpenKey(hive, rf"Software\Policies\{key}") as policies:
            return bool(winreg.QueryValueEx(policies, name))
    return False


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
