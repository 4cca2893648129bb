"""The keyboard of a Windows console. Run it as a program, since it takes over its process's console.

console.py ctrl-c PID            presses Ctrl+C in that process's console
console.py type TEXT COMMAND…    runs the command with this console as its input, where TEXT has been typed
"""

import ctypes
import signal
import struct
import subprocess
import sys

kernel32 = ctypes.windll.kernel32


def press_ctrl_c(pid):
    kernel32.FreeConsole()
    assert kernel32.AttachConsole(int(pid))
    kernel32.SetConsoleCtrlHandler(None, True)
    assert kernel32.GenerateConsoleCtrlEvent(signal.CTRL_C_EVENT, 0)


def run_typing(text, *command):
    import msvcrt

    # An INPUT_RECORD of a key that is down: one repeat, its virtual key, no scan code, its character, no modifier.
    keys = [struct.pack("<H2xiHHHHI", 1, 1, 1, 13 * (char == "\r"), 0, ord(char), 0) for char in f"{text}\r"]
    with open("CONIN$", "r+b", buffering=0) as keyboard:
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(keyboard.fileno()))
        assert kernel32.WriteConsoleInputW(handle, b"".join(keys), len(keys), ctypes.byref(ctypes.c_ulong()))
        return subprocess.run(command, stdin=keyboard, stdout=sys.stdout).returncode


if __name__ == "__main__":
    sys.exit({"ctrl-c": press_ctrl_c, "type": run_typing}[sys.argv[1]](*sys.argv[2:]))
