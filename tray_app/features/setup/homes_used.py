"""The DSH homes that Closeout put something into, so that uninstalling finds them all."""

import contextlib
from pathlib import Path

from tray_app.engine import stored
from tray_app.model.problems import Problem


class _Homes(stored.Document):
    file = stored.OwnFile.HOMES
    homes: set[str] = set()


def recall() -> list[Path]:
    return [Path(home) for home in _Homes.read().homes]


def remember(home: Path) -> None:
    with contextlib.suppress(OSError, Problem), _Homes.changing() as known:
        known.homes.add(str(home))
