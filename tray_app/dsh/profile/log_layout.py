"""The logs as a start sees them: their names, their folders and their first frames."""

import contextlib
import functools
import os
import re
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tray_app.dsh.events import Digest, Header
from tray_app.dsh.frames import Damaged, first_frame
from tray_app.dsh.logs import LOG_NAME
from tray_app.dsh.profile.faults import Fault, StartOutcome
from tray_app.dsh.profile.release import Release
from tray_app.model.text import Message, msg
from tray_app.system.files import canonical, entries, open_shared, subfolders

_SEPARATORS = re.compile(r"[/\\:]+")


def _escaped(text: str) -> str:
    """Writes each UTF-16 code unit that is unsafe in a file name as ~XXXX, as DSH does."""
    code_units = array("H", text.encode("utf-16-le", "surrogatepass"))
    return "".join(chr(unit) if re.fullmatch(r"[\w.-]", chr(unit), re.ASCII) else f"~{unit:04X}" for unit in code_units)


@functools.lru_cache(maxsize=256)
def workspace_key(cwd: str) -> str:
    """Returns the name of the folder in which DSH keeps the sessions of this working directory."""
    name = _escaped(_SEPARATORS.sub("-", cwd)).lstrip("-") or "root"
    return f"--{name[:251]}--"


def session_folder(root: Path, header: Header) -> Path:
    name = header.id if re.fullmatch(r"[\w-]+", header.id, re.ASCII) else _escaped(header.id)
    return root / (workspace_key(header.cwd) if header.cwd else "_no-cwd") / name


class _FirstFrame(NamedTuple):
    header: Header | None
    has_events: bool


@functools.lru_cache(maxsize=4096)
def _read_first_frame(path: str, _stamp: object) -> _FirstFrame | None:
    """Returns None if the frame is damaged. `_stamp` only keeps the cache from answering for a changed file."""
    with open_shared(Path(path)) as file:
        try:
            line, _, rest = first_frame(file, True).partition(b"\n")
        except Damaged:
            return None
    with contextlib.suppress(Damaged):
        digest = Digest()
        digest.feed(line)
        return _FirstFrame(digest.header, has_events=bool(rest))
    return _FirstFrame(header=None, has_events=False)


def _stray(path: Path, cause: Message, outcome: StartOutcome, belongs_at: Path | None = None) -> Fault:
    fix = msg("Move it to {path}.", path=belongs_at) if belongs_at else msg("Move it out of DSH's home.")
    return Fault("session-log", outcome, path, cause, fix, stray=path, belongs_at=belongs_at)


def _unless_taken(path: Path) -> Path | None:
    return None if path.exists() else path


def _session_faults(folder: Path, release: Release, failure: StartOutcome) -> Iterator[Fault]:
    packed = []
    for entry in entries(folder):
        match = LOG_NAME.fullmatch(entry.name)
        if not match:
            continue
        version, zstd_suffix = match.groups()
        if zstd_suffix:
            packed.append((int(version or 0), entry.path))
        else:
            yield _stray(Path(entry.path), msg("it is not compressed, and DSH expects compressed logs"), failure)
    if packed:
        newest_version, path = max(packed)
        yield from _packed_log_faults(folder, path, newest_version, release, failure)


def _packed_log_faults(
    folder: Path, path: str, version: int, release: Release, failure: StartOutcome
) -> Iterator[Fault]:
    """Checks a log's first frame, and that its name and its folder agree with its header."""
    status = os.stat(path)
    frame = _read_first_frame(path, (status.st_size, status.st_mtime_ns))
    header = frame.header if frame else None
    if frame is None or frame.has_events:
        if release.is_strict and header:
            cause = msg("its header and events share one frame")
            fix = msg("Repair the session.")
            yield Fault("session-log", failure, Path(path), cause, fix, session=header.id)
        elif release.is_strict:
            yield _stray(folder, msg("its first frame is damaged"), failure)
    elif header and header.version != version:
        right_name = f"session.v{header.version}.jsonl.zstd" if header.version else "session.jsonl.zstd"
        cause = msg("its name gives another format than its header")
        yield _stray(Path(path), cause, failure, belongs_at=_unless_taken(folder / right_name))
    elif header and header.cwd and version <= (release.log_format or version):
        right_folder = session_folder(folder.parent.parent, header)
        if right_folder != folder and canonical(right_folder) != canonical(folder):
            cause = msg("it is not in the folder that its header names")
            yield _stray(folder, cause, failure, belongs_at=_unless_taken(right_folder))


def faults(home: Path, release: Release, failure: StartOutcome) -> Iterator[Fault]:
    for workspace in subfolders(home / "sessions"):
        for entry in entries(workspace):
            if entry.is_dir(follow_symlinks=False):
                with contextlib.suppress(FileNotFoundError):
                    yield from _session_faults(Path(entry.path), release, failure)
            elif entry.name.endswith((".jsonl", ".jsonl.zstd")):
                yield _stray(Path(entry.path), msg("it lies outside any session's folder"), failure)
