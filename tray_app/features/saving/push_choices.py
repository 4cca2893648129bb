"""Remembers for each repository whether the user last chose to push a save from the tray."""

import contextlib
from pathlib import Path

from tray_app.engine import stored
from tray_app.system import folders


class _Choices(stored.Versioned, frozen=True):
    pushed_to: dict[str, list[str]] = {}  # by repository, the addresses that the user agreed to push to


def _file() -> Path:
    return folders.data() / "pushes.json"


def _load() -> _Choices:
    return stored.load_or_none(_file(), _Choices) or _Choices()


def was_pushed(repository: Path, addresses: list[str]) -> bool:
    """A choice does not carry over to a remote whose address has changed since."""
    return _load().pushed_to.get(str(repository)) == addresses


def remember(repository: Path, addresses: list[str], is_pushed: bool) -> None:
    choices = {other: known for other, known in _load().pushed_to.items() if other != str(repository)}
    if is_pushed:
        choices[str(repository)] = addresses
    with contextlib.suppress(OSError):
        stored.save(_file(), _Choices(choices))
