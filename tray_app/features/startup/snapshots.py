"""Saves a profile's state, says what has changed since, and restores it."""

import contextlib
import json
import re
import threading
import time
from collections.abc import Iterator
from typing import Any, Literal

from msgspec.structs import replace

from tray_app.dsh.home import home_lock
from tray_app.dsh.hosts import Host
from tray_app.dsh.profile.documents import dig, names_in
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.examine import examine
from tray_app.dsh.profile.faults import StartOutcome, StartTarget
from tray_app.dsh.profile.plugin_command import run_plugin_command
from tray_app.engine import stored
from tray_app.engine.jobs import attempt
from tray_app.features import setup
from tray_app.features.startup import history
from tray_app.features.startup.history import ProfileSnapshot, RestoreJournal
from tray_app.features.startup.switching import HOME_PATCH, Files
from tray_app.model.problems import Refused
from tray_app.model.secrets import mask
from tray_app.model.text import Message, clock, msg
from tray_app.system.files import (
    canonical,
    read_bytes,
    write_atomically,
)

KEPT = 5  # This many states that started are kept, and as many states to undo to.
_VERSION = re.compile(r"\d+\.\d+\.\d+[\w.+-]*")
_SETTINGS = "home/settings.yaml"


def _is_broken(target: StartTarget) -> bool:
    examination = examine(target)
    rehearsal = history.Rehearsals.read().of(examination)
    outcome = rehearsal.outcome if rehearsal else examination.outcome
    return outcome >= StartOutcome.NO_TOOLS


def save_snapshot(
    target: StartTarget, reason: Literal["started", "rehearsed", "undo"], files: Files | None = None
) -> ProfileSnapshot:
    """Saves `files`, or else the profile's present files, and deletes the oldest states beyond the limit."""
    files = files or target.read_state()
    is_broken = reason == "undo" and attempt(lambda: _is_broken(target), False)
    with home_lock(target.home):
        existing = history.snapshots(target)
        same_kind = [snapshot for snapshot in existing if (snapshot.reason == "undo") == (reason == "undo")]
        if same_kind and same_kind[0].files == files and reason != "undo" and not same_kind[0].was_broken:
            return same_kind[0]
        # States are ordered by a number and not by their time, since the clock may jump.
        number = int(existing[0].id) + 1 if existing else 1
        snapshot = ProfileSnapshot(
            id=str(number), taken_at=time.time() * 1000, reason=reason, files=files, was_broken=is_broken
        )
        stored.save(history.folder_of(target) / f"{snapshot.id}.json", snapshot)
        for old in same_kind[KEPT - 1 :]:
            (history.folder_of(target) / f"{old.id}.json").unlink(missing_ok=True)
        return snapshot


def mark_as_broken(target: StartTarget, files: Files) -> None:
    """Takes back that this state is good. A host can run for hours on one whose page does not load."""
    with home_lock(target.home):
        for snapshot in history.snapshots(target):
            if snapshot.files == files and not snapshot.was_broken:
                stored.save(history.folder_of(target) / f"{snapshot.id}.json", replace(snapshot, was_broken=True))


def save_if_started(examination: Examination, hosts: list[Host]) -> bool:
    """Saves the profile's state if a running host shows that it starts, and returns whether it did.

    A host shows that only if none of the files has changed since it started.
    """
    target = examination.target
    on_profile = [host for host in hosts if host.runs_on(target.dir)]
    start_times = [host.started_at / 1000 for host in on_profile]
    started_at = max((start for start in start_times if time.time() - start >= history.UP_FOR), default=0)
    known = history.Rehearsals.read()
    rehearsal = known.of(examination)
    if not started_at or (rehearsal or examination).outcome >= StartOutcome.NO_TOOLS:
        return False
    if not rehearsal and canonical(target.dir) in known.failed_at:  # Only a rehearsal sees such a fault, or its fix.
        return False
    files = target.read_state()
    modified_times = [
        path.stat().st_mtime
        for name, path in target.state_files.items()
        if files[name] is not None and name != _SETTINGS
    ]
    # DSH itself writes a new profile's files in its first moments, and start times are only known to the second.
    if max(modified_times, default=0) > started_at + 3:
        return False
    save_snapshot(target, "started", files)
    return True


def wanted_state(examination: Examination, snapshot: ProfileSnapshot) -> Files:
    """Returns the files as they should be after restoring the snapshot.

    DSH's settings file holds the user's preferences, so it goes back only in an undo, or if that file is what is
    broken.
    """
    files = examination.target.read_state()
    is_broken = any(fault.file == examination.target.state_files[_SETTINGS] for fault in examination.faults)
    with_settings = is_broken or snapshot.reason == "undo"
    for name, content in snapshot.files.items():
        if name in files and (with_settings or name != _SETTINGS):
            files[name] = content
    return files | {HOME_PATCH: setup.adapt_earlier_patch(files[HOME_PATCH], examination.target.home)}


def last_good(examination: Examination) -> ProfileSnapshot | None:
    """Returns the newest saved state that started and that differs from the present one."""
    now = examination.target.read_state()
    started = (snapshot for snapshot in history.snapshots(examination.target) if snapshot.reason != "undo")
    started = (snapshot for snapshot in started if not snapshot.was_broken)
    return next((snapshot for snapshot in started if wanted_state(examination, snapshot) != now), None)


def _manifest(files: Files) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(files.get("package.json") or b"")
    return None


def _plugins(files: Files) -> dict[str, bool]:
    """Says for each plugin in the manifest whether it is enabled."""
    manifest = _manifest(files)
    listed = dig(manifest, "dsh", "profile", "bundles")
    bundles = [str(name) for name in listed] if isinstance(listed, list) else []
    return {name: name in bundles for name in (*bundles, *names_in(dig(manifest, "dependencies")))}


def _versions(files: Files) -> dict[str, str]:
    """A package that is not from a registry has no locked version, so what the manifest asks for stands in."""
    wanted = dig(_manifest(files), "dependencies")
    return {name: mask(str(wanted[name])) for name in names_in(wanted)} | _locked_versions(files)


def _plugin_changes(then: Files, now: Files) -> Iterator[Message]:
    before = _plugins(then)
    after = _plugins(now)
    old_versions = _versions(then)
    new_versions = _versions(now)
    for name in after | before:
        old = old_versions.get(name)
        new = new_versions.get(name)
        if name not in before:
            yield msg("{name} was added", name=name)
        elif name not in after:
            yield msg("{name} was removed", name=name)
        elif before[name] != after[name]:
            yield (msg("{name} was enabled") if after[name] else msg("{name} was disabled")).filled(name=name)
        elif old and new and old != new:
            yield msg("{name} was updated from {old} to {new}", name=name, old=old, new=new)


def _first_changed_line(old: bytes, new: bytes) -> int:
    for number, (old_line, new_line) in enumerate(zip(old.splitlines(), new.splitlines(), strict=False), start=1):
        if old_line != new_line:
            return number
    return min(old.count(b"\n"), new.count(b"\n")) + 1


def changes(target: StartTarget, then: Files, now: Files | None = None) -> Iterator[Message]:
    """Describes what changed between two states: first the plugins, and then the files, with line numbers.

    It never shows the content of a file, which may hold secrets.
    """
    now = now or target.read_state()
    if _manifest(then) and _manifest(now):
        yield from _plugin_changes(then, now)
    for name, path in target.state_files.items():
        old = then.get(name)
        new = now.get(name)
        if old == new:
            continue
        if old is None:
            yield msg("{file} was added", file=path)
        elif new is None:
            yield msg("{file} was deleted", file=path)
        else:
            yield msg("{file} was changed, from line {line} on", file=path, line=_first_changed_line(old, new))


def _locked_versions(files: Files) -> dict[str, str]:
    """Returns the versions that pnpm had installed from a registry."""
    import yaml

    try:
        locked = dig(yaml.safe_load(files.get("pnpm-lock.yaml") or b""), "importers", ".", "dependencies")
    except (yaml.YAMLError, RecursionError):
        return {}
    matches = {name: _VERSION.match(str(dig(locked, name, "version"))) for name in names_in(locked)}
    return {name: match[0] for name, match in matches.items() if match}


def earlier_version(examination: Examination, plugin: str) -> str | None:
    """Returns the version of a plugin with which DSH last worked, if that is not the installed one."""
    good = last_good(examination)
    version = _locked_versions(good.files).get(plugin) if good else None
    is_from_registry = plugin in _locked_versions(examination.target.read_state())
    return version if is_from_registry and version != examination.version_of(plugin) else None


def packages_added_since(target: StartTarget, then: Files) -> tuple[str, ...]:
    earlier = names_in(dig(_manifest(then), "dependencies"))
    return tuple(name for name in names_in(dig(_manifest(target.read_state()), "dependencies")) if name not in earlier)


def packages_out_of_step(target: StartTarget, then: Files) -> tuple[str, ...]:
    """Returns the packages of that state that are now missing or have another version.

    A snapshot holds no packages, so these have to be installed again.
    """
    wanted = dig(_manifest(then), "dependencies")
    now = dig(_manifest(target.read_state()), "dependencies")
    locked = _locked_versions(then)

    def is_in_step(name: str) -> bool:
        installed = _manifest({"package.json": read_bytes(target.dir / "node_modules" / name / "package.json")})
        if name in locked:
            return bool(dig(installed, "version") == locked[name])
        return installed is not None and dig(now, name) in (None, wanted[name])

    return tuple(name for name in names_in(wanted) if not is_in_step(name))


def describe(snapshot: ProfileSnapshot) -> Message:
    return {
        "started": msg("DSH started with it"),
        "rehearsed": msg("it passed a test start"),
        "undo": msg("saved before Closeout changed it"),
    }[snapshot.reason]


def preview(target: StartTarget, snapshot: ProfileSnapshot, files: Files) -> list[Message]:
    """Returns the lines that tell the user what restoring this snapshot will take back."""
    lines = [msg("Since {when} ({why}):", when=clock(snapshot.taken_at), why=describe(snapshot))]
    change_lines = [msg("- {change}", change=change) for change in changes(target, files)]
    if change_lines:
        lines += change_lines
    else:
        lines.append(msg("Nothing has changed."))
    return lines


def _apply_journal(target: StartTarget, journal: RestoreJournal) -> None:
    """Stores the journal, writes the files that it changes, and deletes it. A file edited since is left alone."""
    stored.save(history.journal_of(target), journal)
    for name, path in target.state_files.items():
        content = journal.after.get(name)
        if content != journal.before.get(name) and read_bytes(path) == journal.before.get(name):
            if content is None:
                path.unlink()
            else:
                write_atomically(path, content)
    history.journal_of(target).unlink(missing_ok=True)


def interrupted_restore(target: StartTarget) -> RestoreJournal | None:
    """Returns the journal of an interrupted restore, if there is one.

    A damaged journal also gives None, and an ordinary restore then takes its place.
    """
    return stored.load_or_none(history.journal_of(target), RestoreJournal)


def recover_interrupted(target: StartTarget, undo: bool) -> None:
    """Finishes a restore that was killed, or undoes it. A restore that was itself an undo is always finished."""
    with home_lock(target.home):
        journal = interrupted_restore(target)
        if journal is None:
            raise Refused(msg("{path} has just been changed; try again", path=history.journal_of(target)))
        if undo and not journal.is_undo:
            journal = RestoreJournal(before=journal.after, after=journal.before, is_undo=True)
        _apply_journal(target, journal)


def restore_files(target: StartTarget, files: Files, seen: Files, is_undo: bool) -> None:
    """Replaces the profile's files with `files`, after saving the present ones for an undo.

    `seen` is the state in which the user agreed to this. If the files have changed since, it raises Refused.
    """
    with home_lock(target.home):
        if target.read_state() != seen:
            raise Refused(msg("{path} has just been changed; try again", path=target.dir))
        save_snapshot(target, "undo", seen)
        _apply_journal(target, RestoreJournal(before=seen, after=files, is_undo=is_undo))


def take_back_install(target: StartTarget, before: Files) -> None:
    """Puts the profile's own files and packages back as they were before an install that is not to stay."""
    now = target.read_state()
    own = {name: before[name] for name, path in target.state_files.items() if path.parent == target.dir}
    _apply_journal(target, RestoreJournal(before=now, after=now | own))
    if packages_out_of_step(target, before):
        run_plugin_command(target, threading.Event(), "install", is_trial=True)
