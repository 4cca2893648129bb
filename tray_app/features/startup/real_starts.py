"""What is known of a profile's real starts. They show what neither its files nor a rehearsal can."""

import contextlib
import re
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.crashes import Crash, crashes_in
from tray_app.dsh.hosts import Host
from tray_app.dsh.launches import DESKTOP_PROFILE
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import StartOutcome, StartTarget
from tray_app.engine import stored
from tray_app.features.startup.history import UP_FOR
from tray_app.model.problems import Problem, Unreadable
from tray_app.system.files import canonical, entries, modified_at, read_bytes

# These times are in milliseconds.
_AT_START = 20_000  # A host that ends sooner than this has failed to start.
_RIGHT_AFTER = 60_000
_CLOCK_SLACK = 3000  # DSH writes a new profile's files in its first moments, and start times are rounded.


class _Record(Struct, frozen=True):
    failed_at: float = 0  # when a start by Closeout last failed
    started_at: float = 0  # when the last host began that stayed up
    seen_up_at: float = 0
    explained_failure_at: float = 0  # The files showed the cause of this failure, so they can also confirm its fix.
    has_ended_in_app: bool = False  # The desktop app lost its host, and none has stayed up since.


class Records(stored.Document):
    file = stored.OwnFile.STARTS
    by_profile: dict[str, _Record] = {}


class RealStarts(Struct, frozen=True):
    failed_at: float | None = None  # The last start failed then, and nothing has changed since.
    failed_before_change_at: float | None = None  # The last start failed then, and something has changed since.
    has_ended_in_app: bool = False
    crashed_after_change: bool = False
    has_started: bool = False  # A host has stayed up on the profile as it is now.


def _load(target: StartTarget) -> _Record:
    return Records.read().by_profile.get(canonical(target.dir), _Record())


def _save(target: StartTarget, record: _Record) -> None:
    with contextlib.suppress(OSError, Problem), Records.changing() as records:
        others = {profile: other for profile, other in records.by_profile.items() if Path(profile).exists()}
        records.by_profile = others | {canonical(target.dir): record}


def note_failed_start(target: StartTarget) -> None:
    _save(target, replace(_load(target), failed_at=time.time() * 1000))


def _last_attempt_at(target: StartTarget) -> float:
    """DSH rewrites this file early in each start."""
    return modified_at(target.dir / "cordis.yml")


def has_changed_since_last_start(examination: Examination) -> bool:
    last_start = _last_attempt_at(examination.target)
    return last_start > 0 and examination.changed_at > last_start + _CLOCK_SLACK


def _profile_named_in(diagnosis: Path) -> str | None:
    with contextlib.suppress(OSError, Unreadable):
        match = re.search(rb"\bprofile: '([^']+)'", read_bytes(diagnosis) or b"")
        return match[1].decode(errors="replace") if match else None
    return None


def _diagnoses(target: StartTarget) -> Iterator[Path]:
    """Yields the files in which DSH 0.2 has explained why the last start gave up."""
    attempt_at = _last_attempt_at(target)
    for entry in entries(target.home / "logs"):
        file = Path(entry.path)
        is_from_then = entry.name.startswith("startup-") and 0 <= modified_at(file) - attempt_at < _RIGHT_AFTER
        if is_from_then and _profile_named_in(file) in (None, target.dir.name):
            yield file


def port_was_taken(target: StartTarget) -> bool:
    """Whether the last start gave up because its port was in use, which says nothing about the profile."""
    with contextlib.suppress(OSError, Unreadable):
        return any(b"EADDRINUSE" in (read_bytes(file) or b"") for file in _diagnoses(target))
    return False


def _last_crash(target: StartTarget) -> Crash | None:
    """Returns the crash of the host that was last started on this profile, if that ended with an error."""
    attempt_at = _last_attempt_at(target)
    with_error = (crash for crash in crashes_in(target.home) if crash.code)
    return next((crash for crash in with_error if crash.started_at <= attempt_at <= crash.at), None)


def _last_failure_at(target: StartTarget, record: _Record, crash: Crash | None) -> float:
    times = [record.failed_at, *map(modified_at, _diagnoses(target))]
    if crash and crash.at - crash.started_at < _AT_START:
        times.append(crash.at)
    return max(times)


def real_starts(examination: Examination, hosts: list[Host], has_crashed_app: bool = False) -> RealStarts:
    """Tells how the last real start went. A host that has stayed up is noted, so that it still counts once it quits."""
    target = examination.target
    record = _load(target)
    is_port_conflict = port_was_taken(target)
    crash = None if is_port_conflict else _last_crash(target)
    failed_at = 0 if is_port_conflict else _last_failure_at(target, record, crash)
    now = time.time() * 1000
    start_times = [host.started_at for host in hosts if host.runs_on(target.dir)]
    settled = [started_at for started_at in start_times if now - started_at >= UP_FOR * 1000]
    if settled and (max(settled) > record.started_at + _CLOCK_SLACK or failed_at > record.seen_up_at):
        record = replace(record, started_at=max(settled), seen_up_at=now, has_ended_in_app=False)
        _save(target, record)
    if has_crashed_app and target.dir.name == DESKTOP_PROFILE and not record.has_ended_in_app:
        record = replace(record, has_ended_in_app=True)
        _save(target, record)
    if failed_at > record.seen_up_at and not start_times:
        # A folder's time shows that a file in it was removed, such as a lock.
        changed_at = max(examination.changed_at, modified_at(target.dir), modified_at(target.home))
        is_outdated = max(changed_at, _last_attempt_at(target)) > failed_at  # A later start may have worked.
        if not is_outdated:
            if examination.outcome >= StartOutcome.NO_TOOLS and record.explained_failure_at != failed_at:
                _save(target, replace(record, explained_failure_at=failed_at))
            return RealStarts(failed_at)
        return RealStarts(failed_before_change_at=None if failed_at == record.explained_failure_at else failed_at)
    has_crashed_since = bool(crash and crash.at - _RIGHT_AFTER < examination.changed_at < crash.at)
    return RealStarts(
        has_ended_in_app=record.has_ended_in_app and not start_times,
        crashed_after_change=has_crashed_since and not start_times,
        has_started=examination.changed_at <= record.started_at + _CLOCK_SLACK,
    )
