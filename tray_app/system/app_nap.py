"""Keeps macOS from slowing the tray down. App Nap delays a program without a window by seconds, and DSH's companion
only waits for a fraction of one.
"""

import ctypes
from typing import Any

# NSActivityUserInitiatedAllowingIdleSystemSleep: no nap for this program, but the computer may still sleep.
_USER_INITIATED = 0x00EFFFFF


def _objective_c() -> ctypes.CDLL:
    ctypes.CDLL("/System/Library/Frameworks/Foundation.framework/Foundation")
    runtime = ctypes.CDLL("/usr/lib/libobjc.A.dylib")
    runtime.objc_getClass.restype = ctypes.c_void_p
    runtime.sel_registerName.restype = ctypes.c_void_p
    return runtime


def _send(receiver: int, selector: bytes, *arguments: Any) -> int:
    """Calls an Objective-C method. Apple's processors need the exact signature, so it is built from the arguments."""
    runtime = _objective_c()
    signature = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, *map(type, arguments))
    result: int = signature(("objc_msgSend", runtime))(receiver, runtime.sel_registerName(selector), *arguments)
    return result


def _process_info() -> int:
    return _send(_objective_c().objc_getClass(b"NSProcessInfo"), b"processInfo")


def begin_activity() -> int:
    """Opts out of App Nap, and returns the token for `end_activity`."""
    text = ctypes.c_char_p(b"Watching DSH")
    reason = ctypes.c_void_p(_send(_objective_c().objc_getClass(b"NSString"), b"stringWithUTF8String:", text))
    token = _send(_process_info(), b"beginActivityWithOptions:reason:", ctypes.c_uint64(_USER_INITIATED), reason)
    return _send(token, b"retain")


def end_activity(token: int) -> None:
    _send(_process_info(), b"endActivity:", ctypes.c_void_p(token))
    _send(token, b"release")
