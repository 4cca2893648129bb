"""The logs as a start sees them: their names, their folders and their first frames."""

import contextlib
import functools
import os
import re
from array import array
from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.events import Digest, Header
from tray_app.dsh.frames import Damaged, first_frame
from tray_app.dsh.logs import LOG_NAME
from tray_app.dsh.profile.faults import Fault, StartOutcome
from tray_app.dsh.profile.release import Release
from tray_app.model.text import Message, msg
from tray_app.system.files import canonical, entries, open_shared, subfolders

_SEPARATORS = re.compile(r"[/\\:]+")


def _escaped(text: str) -> str:
    line_hashes = array("H", text.encode("utf-16-le", "surrogatepass"))
    return "".join(
        chr(unit) if re.fullmatch(r"[\w.-]", chr(unit), re.ASCII) else f"~{unit:04X}" for unit in line_hashes
    )


@functools.lru_cache(maxsize=256)
def workspace_key(cwd: str) -> str:
    return f"--{(_escaped(_SEPARATORS.sub('-', cwd)).lstrip('-') or 'root')[:251]}--"


def session_folder(root: Path, header: Header) -> Path:
    name = header.id if re.fullmatch(r"[\w-]+", header.id, re.ASCII) else _escaped(header.id)
    return root / (workspace_key(header.cwd) if header.cwd else "_no-cwd") / name


@functools.lru_cache(maxsize=4096)
def _start_of(path: str, _stamp: object) -> tuple[Header | None, bool] | None:
    """Its header, and whether more shares that frame. None if the frame is damaged."""
    with open_shared(Path(path)) as file:
        try:
            line, _, rest = first_frame(file, True).partition(b"\n")
        except Damaged:
            return None
    with contextlib.suppress(Damaged):
        digest = Digest()
        digest.feed(line)
        return digest.header, bool(rest)
    return None, False


def _stray(path: Path, cause: Message, outcome: StartOutcome, belongs_at: Path | None = None) -> Fault:
    fix = msg("Move it to {path}.", path=belongs_at) if belongs_at else msg("Move it out of DSH's home.")
    return Fault("session-log", outcome, path, cause, fix, stray=path, belongs_at=belongs_at)


def _session_faults(folder: Path, release: Release, failure: StartOutcome) -> Iterator[Fault]:
    logs = [
        (int(match[1] or 0), bool(match[2]), entry)
        for entry in entries(folder)
        if (match := LOG_NAME.fullmatch(entry.name))
    ]
    for entry in (entry for _, is_packed, entry in logs if not is_packed):
        yield _stray(Path(entry.path), msg("it is unpacked, and DSH expects packed logs"), failure)
    packed = [(version, entry.path) for version, is_packed, entry in logs if is_packed]
    if not packed:
        return
    version, path = max(packed)
    status = os.stat(path)
    start = _start_of(path, (status.st_size, status.st_mtime_ns))
    if start is None or start[1]:
        if release.is_strict and start and start[0]:
            cause = msg("its header and events share one frame")
            fix = msg("Repair the session.")
            yield Fault("session-log", failure, Path(path), cause, fix, session=start[0].id)
        elif release.is_strict:
            yield _stray(folder, msg("its first frame is damaged"), failure)
    elif (header := start[0]) and header.version != version:
        right = folder / (f"session.v{header.version}.jsonl.zstd" if header.version else "session.jsonl.zstd")
        yield _stray(
            Path(path), msg("its name gives another format than its header"), failure, None if right.exists() else right
        )
    elif header and header.cwd and version <= (release.log_format or version):
        right = session_folder(folder.parent.parent, header)
        if right != folder and canonical(right) != canonical(folder):
            yield _stray(
                folder, msg("it is not in the folder that its header names"), failure, None if right.exists() else right
            )


def faults(home: Path, release: Release, failure: StartOutcome) -> Iterator[Fault]:
    for workspace in subfolders(home / "sessions"):
        for entry in entries(workspace):
            if entry.is_dir(follow_symlinks=False):
                with contextlib.suppress(FileNotFoundError):
                    yield from _session_faults(Path(entry.path), release, failure)
            elif entry.name.endswith((".jsonl", ".jsonl.zstd")):
                yield _stray(Path(entry.path), msg("it lies outside any session's folder"), failure)
