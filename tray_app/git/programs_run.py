"""Names the programs of a repository's own settings that an action would run, so that its plan can list them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tray_app.git.reader import GitReader
from tray_app.model.text import Message, msg

SAVE_HOOKS = ("post-index-change", "reference-transaction")
PUSH_HOOKS = ("pre-push", "reference-transaction")


def hooks(git: GitReader, names: Iterable[str]) -> tuple[str, ...]:
    """Returns the path of each of these hooks that is installed."""
    paths = (git.hooks_folder / name for name in names)
    return tuple(str(path) for path in paths if path.is_file() and os.access(path, os.X_OK))


def filters(git: GitReader, paths: Iterable[str]) -> dict[str, str]:
    """Returns the name of the filter, such as `lfs`, for each of these files that has one."""
    output = git.output("check_attr", "filter", lines=paths, stdin=True, z=True)
    words = output.split("\0")
    named = zip(words[0:-1:3], words[2::3], strict=True)
    return {path: name for path, name in named if name not in ("unspecified", "unset", "set")}


def program_lines(hook_paths: tuple[str, ...], filter_names: tuple[str, ...] = ()) -> Iterator[Message]:
    """Yields the lines of a plan that name these programs."""
    if hook_paths:
        yield msg("Git runs these hooks: {names}", names=tuple(map(Path, hook_paths)))
    if filter_names:
        yield msg("Git runs these filters: {names}", names=filter_names)
