"""Windows' two spellings of a path. Unless a policy is set, only the long one works beyond 260 characters."""

import ntpath
import os
import sys

_LONG = "\\\\?\\"
_LONG_SHARE = "\\\\?\\UNC\\"
SHORT_ENOUGH = 200  # leaves room for the names of Closeout's own files beside it


def long_spelling(path: str) -> str:
    if path.startswith((_LONG, "\\\\.\\")):
        return path
    path = ntpath.abspath(path)
    return _LONG_SHARE + path[2:] if path.startswith("\\\\") else _LONG + path


def short_spelling(path: str) -> str:
    return "\\\\" + path.removeprefix(_LONG_SHARE) if path.startswith(_LONG_SHARE) else path.removeprefix(_LONG)


def for_system_call(path: os.PathLike[str] | str) -> str:
    """Returns the spelling to pass to system calls. On Windows, a long path gets the long spelling."""
    text = os.fspath(path)
    return long_spelling(text) if sys.platform == "win32" and len(text) > SHORT_ENOUGH else text


def without_long_prefix(path: os.PathLike[str] | str) -> str:
    """Returns the spelling to show and to compare, which never has Windows' prefix for long paths."""
    return short_spelling(os.fspath(path)) if sys.platform == "win32" else os.fspath(path)
