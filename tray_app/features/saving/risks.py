"""Finds what keeps a file out of a push unless the user ticks that very file."""

import os
from enum import Enum

from tray_app.features.saving.secret_detector import adds_secret, has_secret_name, is_key_file
from tray_app.git.blobs import EXECUTABLE, REGULAR, Delta, read_blobs
from tray_app.git.reader import GitReader
from tray_app.model.paths import for_system_call
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system.files import read_bytes

LARGE = 50 << 20  # GitHub warns of a file of this size, and refuses one of twice the size.


class Risk(Enum):
    SECRET = msg("seems to hold a secret")
    LARGE = msg("over 50 MB")
    UNREADABLE = msg("cannot be read")
    KEPT = msg("kept on this computer")


def risk_of(git: GitReader, delta: Delta, is_working_file: bool, is_in_lfs: bool) -> Risk | None:
    """A secret that the remote has already is no risk. A large file in LFS is not searched."""
    if delta.new.mode not in (REGULAR, EXECUTABLE):
        return None
    if has_secret_name(delta.path):
        return Risk.SECRET
    file = git.folder / delta.path
    try:
        if not is_working_file:
            content = read_blobs(git, [delta.new], LARGE).get(delta.new.id)
        else:
            content = None if os.lstat(for_system_call(file)).st_size > LARGE else read_bytes(file, LARGE) or b""
    except FileNotFoundError:
        return None
    except (OSError, Unreadable):
        return Risk.UNREADABLE
    if content is None:
        return None if is_in_lfs and is_working_file else Risk.LARGE
    if is_key_file(delta.path, content):
        return Risk.SECRET
    is_secret = adds_secret(content) and adds_secret(content, b"".join(read_blobs(git, [delta.old], LARGE).values()))
    return Risk.SECRET if is_secret else None
