"""Finds the files that a save leaves out unless the user selects them: secrets, and very large files."""

import os
from collections.abc import Iterator
from enum import Enum, auto

from tray_app.features.attribution import UnpushedWork
from tray_app.features.saving.files import Content
from tray_app.features.saving.secret_detector import adds_secret, has_secret_name, is_key_file
from tray_app.git.content import Version
from tray_app.git.repository import SUBMODULE, SYMLINK
from tray_app.model.paths import for_system_call
from tray_app.system.files import read_bytes

LARGE = 50 << 20  # GitHub warns of a file of this size, and refuses one of twice the size.


class Risk(Enum):
    SECRET = auto()
    EARLIER_SECRET = auto()  # Only an older version has it.
    LARGE = auto()
    UNSEARCHED = auto()  # It is in LFS, where any size is fine, but it is too large to be searched for secrets.


def _read(path: str, content: Content, unpushed_work: UnpushedWork) -> bytes | None:
    """Returns the bytes that would be saved, or None if there are more than `LARGE`."""
    history = unpushed_work.history
    text = history.version(path, content.blob).text if content.text is None else content.text
    if text is not None:
        return text
    if content.blob.id:
        sizes = history.sizes([content.blob.id])
        if sum(sizes.values()) > LARGE:
            return None
        return b"".join(history.contents(sizes).values())
    file = unpushed_work.repository.dir / path
    return None if os.lstat(for_system_call(file)).st_size > LARGE else read_bytes(file, LARGE) or b""


def _risks_of(path: str, content: Content, base: Version, is_in_lfs: bool, work: UnpushedWork) -> Iterator[Risk]:
    if not int(content.blob.mode) or content.blob.mode in (SUBMODULE, SYMLINK):
        return
    if has_secret_name(path):
        yield Risk.SECRET
    data = _read(path, content, work)
    if data is None:
        yield Risk.UNSEARCHED if is_in_lfs and content.is_working_file else Risk.LARGE
    elif is_key_file(path, data) or adds_secret(data, base.text or b""):
        yield Risk.SECRET


def find_risks(
    path: str, contents: tuple[Content, ...], base: Version, is_in_lfs: bool, unpushed_work: UnpushedWork
) -> frozenset[Risk]:
    """Returns the risks in any of these versions of a file. `base` is the version that the remote has."""
    risks: set[Risk] = set()
    for content in contents:
        if Risk.SECRET in risks:
            risks = risks - {Risk.SECRET} | {Risk.EARLIER_SECRET}
        risks.update(_risks_of(path, content, base, is_in_lfs, unpushed_work))
    if Risk.SECRET in risks:
        risks.discard(Risk.EARLIER_SECRET)
    return frozenset(risks)
