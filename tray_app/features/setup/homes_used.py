"""The DSH homes that Closeout put something into, so that uninstalling finds them all."""

import contextlib
from pathlib import Path

from tray_app.engine import stored
from tray_app.system import folders


class _Homes(stored.Versioned, frozen=True):
    homes: tuple[str, ...] = ()


def _path() -> Path:
    return folders.data() / "homes.json"


def recall() -> list[Path]:
    record = stored.load_or_none(_path(), _Homes) or _Homes()
    return [Path(home) for home in record.homes]


def remember(home: Path) -> None:
    known = recall()
    if home not in known:
        with contextlib.suppress(OSError):
            stored.save(_path(), _Homes(tuple(map(str, [*known, home]))))
