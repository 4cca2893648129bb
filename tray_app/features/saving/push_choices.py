"""Remembers for each repository what the user has chosen about pushing, and which branches this computer pushed."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec import Struct

from tray_app.engine import stored
from tray_app.git.folders import common_folder


class PushedBranch(Struct):
    worktree: str
    commits: list[str] = []


class PushChoices(Struct):
    addresses: list[str] = []  # where the user agreed to push to. A choice does not carry over to another address.
    includes_own_edits: bool = False
    ticks: dict[str, bool] = {}  # the files that the user has ticked or unticked, until they are merged
    programs: list[str] = []  # the fingerprints of those that the user has allowed
    branches: dict[str, PushedBranch] = {}


class _Stored(stored.Document):
    file = stored.OwnFile.PUSHES
    # A push of version 1 sent only a session's own lines, so the user is asked again.
    migrations = (lambda _: {},)

    version: int = 2
    repositories: dict[str, PushChoices] = {}  # by git folder


def choices_for(folder: Path) -> PushChoices:
    return _Stored.read().repositories.get(common_folder(folder), PushChoices())


def branches_pushed() -> Iterator[tuple[str, PushedBranch]]:
    return (item for choices in _Stored.read().repositories.values() for item in choices.branches.items())


@contextlib.contextmanager
def changing_choices(folder: Path) -> Iterator[PushChoices]:
    with _Stored.changing() as content:
        yield content.repositories.setdefault(common_folder(folder), PushChoices())


def untick(folder: Path, places: Collection[str]) -> None:
    """Keeps these files out of later pushes, whichever session asks, and whatever was ticked before."""
    with changing_choices(folder) as choices:
        others = {key: tick for key, tick in choices.ticks.items() if key.partition("\n")[0] not in places}
        choices.ticks = others | dict.fromkeys(places, False)
