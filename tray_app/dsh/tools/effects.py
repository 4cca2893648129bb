"""Where a call may write."""

import functools
import glob
import os
import re
from collections.abc import Callable

from msgspec import Struct

from tray_app.model.secrets import mask, mask_prose


class Effects(Struct, gc=False):
    written: list[str] = []  # files that a file tool writes
    targets: list[str] = []  # files and folders that a command plainly writes or removes
    places: list[str] = []  # folders or globs in which anything may be written: a program ran there or named them
    commits: list[str] = []  # folders in which it only made a commit
    is_lost: bool = False  # something that can write ran in a folder that cannot be told
    detaches: bool = False  # it leaves something running
    kills: bool = False
    uses_git: bool = False  # it runs git in a way that can bring content back from a commit or a stash
    drops_stash: bool = False
    final_directory: str = ""

    @property
    def writes_one_file(self) -> bool:
        return len(self.written) == 1

    @property
    def can_write(self) -> bool:
        return bool(self.written or self.targets or self.places or self.commits)


def absolute(path: str, base: str) -> str:
    return os.path.normpath(os.path.join(base, os.path.expanduser(path) if path[:2] in ("~", "~/", "~\\") else path))


def is_glob(path: str) -> bool:
    return "*" in path or "?" in path


@functools.lru_cache(maxsize=1024)
def without_secret(path: str, masked: Callable[[str], str] = mask) -> str:
    """The path, or the nearest folder above it that has no secret in its name."""
    while masked(path) != path and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path


_NAMED = re.compile(
    r"""(?<![^\s'"`=(,])(?:\.\.(?![^\s'"`/\\])|~[\\/]|/[\w.-]+/(?=[\w.*-])|[A-Za-z]:[\\/])[^\s'"`,;()<>|\0]*"""
)


def paths_named_in(text: str, base: str) -> list[str]:
    """Returns the paths in a text that lead out of `base`.

    Any other word could be a secret, and as a path it would lie below `base` anyway.
    """
    named = list(dict.fromkeys(_NAMED.findall(text)))
    if _NAMED.match(text) and not re.search(r"[\n'\";\0]", text):
        named.insert(0, text)  # The whole text may be one path with spaces in it.
    return [without_secret(absolute(path[:1024], base), mask_prose) for path in named]


def expanded(place: str) -> list[str]:
    """Returns the paths on this disk that match a place, which may be a glob."""
    return glob.glob(place.replace("[", "[[]")) if is_glob(place) else [place]
