"""Calls functions in a helper process, for work that would stall the tray's UI or stay in its memory.

A `ProcessPoolExecutor` would not do: each of its workers imports the tray's main module again, and with it Qt.
"""

import contextlib
import gc
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

from tray_app.model.problems import Unreadable

T = TypeVar("T")
FLAG = "--helper"  # With this flag the frozen command runs `serve`, since it has no `python -m`.


class HelperFailed(Exception):
    """The helper process gave no answer. The caller then does the work itself, and so gets any real error."""


def _command() -> list[str]:
    if getattr(sys, "frozen", False):
        return [str(Path(sys.executable).with_stem("closeout")), FLAG]
    return [sys.executable, "-P", "-m", "tray_app.engine.helper"]


class Helper:
    """A helper process, for use in a `with` block. It runs at a low priority, and ends with the block."""

    def __init__(self, **start_options: int) -> None:
        self._start_options = start_options

    def __enter__(self) -> Self:
        from tray_app.system import programs

        try:
            self._child = programs.start_helper(_command(), **self._start_options)
        except Unreadable as error:
            raise HelperFailed from error
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError), self._child:
            self._child.kill()

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Calls a function in the helper. It must be defined at the top level of a module. Raises HelperFailed."""
        assert self._child.stdin
        assert self._child.stdout
        try:
            pickle.dump((function, arguments), self._child.stdin)
            self._child.stdin.flush()
            results: list[T] = pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.PickleError) as error:
            raise HelperFailed from error
        if not results:
            raise HelperFailed
        return results[0]


def serve() -> None:
    """Answers calls inside the helper process. A call that cannot read a file gets an empty list as its answer."""
    gc.disable()  # A helper is short-lived, and collecting cycles would only slow it down.
    with contextlib.suppress(EOFError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            results = []
            with contextlib.suppress(OSError, Unreadable):
                results.append(function(*arguments))
            pickle.dump(results, sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
