"""Saving a profile's state, saying what changed since, and going back."""

import contextlib
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from tray_app.dsh.home import exclusively
from tray_app.dsh.hosts import Host
from tray_app.dsh.profile import patch_text
from tray_app.dsh.profile.documents import dig, names_in
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.examine import examine
from tray_app.dsh.profile.faults import StartOutcome, StartTarget
from tray_app.engine import stored
from tray_app.engine.jobs import attempt
from tray_app.features import setup
from tray_app.features.startup import history
from tray_app.features.startup.history import ProfileSnapshot, Restoring
from tray_app.model.problems import Refused
from tray_app.model.shell import command_line
from tray_app.model.text import Message, clock, msg
from tray_app.system.files import (
    canonical,
    read_bytes,
    write_atomically,
)

KEPT = 5  # of the states that started, and as many of those to undo to
Files = dict[str, bytes | None]
_SETTINGS = "home/settings.yaml"
_HOME_PATCH = "home/cordis.patch.yml"


def _is_broken(target: StartTarget) -> bool:
    found = examine(target)
    return (history.rehearsals().of(found) or found).outcome >= StartOutcome.NO_TOOLS


def save_snapshot(
    target: StartTarget, reason: Literal["started", "rehearsed", "undo"], files: Files | None = None
) -> ProfileSnapshot:
    files = files or target.read_state()
    is_broken = reason == "undo" and attempt(lambda: _is_broken(target), False)
    with exclusively(target.home):
        existing = history.snapshots(target)
        same_kind = [snapshot for snapshot in existing if (snapshot.reason == "undo") == (reason == "undo")]
        if same_kind and same_kind[0].files == files and reason != "undo":
            return same_kind[0]
        # Numbered, not timed: the clock may jump.
        snapshot = ProfileSnapshot(
            str(int(existing[0].id) + 1 if existing else 1), time.time() * 1000, reason, files, is_broken
        )
        stored.save(history.folder_of(target) / f"{snapshot.id}.json", snapshot)
        for old in same_kind[KEPT - 1 :]:
            (history.folder_of(target) / f"{old.id}.json").unlink(missing_ok=True)
        return snapshot


def save_if_started(found: Examination, hosts: list[Host]) -> bool:
    """A running host proves the files only if none of them has changed since it started."""
    target = found.target
    mine = [host for host in hosts if host.profile_dir and canonical(host.profile_dir) == canonical(target.dir)]
    started = max(
        (host.started_at / 1000 for host in mine if time.time() - host.started_at / 1000 >= history.UP_FOR), default=0
    )
    if not started or found.outcome >= StartOutcome.NO_TOOLS:
        return False
    files = target.read_state()
    times = [
        path.stat().st_mtime
        for name, path in target.state_files.items()
        if files[name] is not None and name != _SETTINGS
    ]
    # DSH itself writes a new profile's files in its first moments, and start times are only known to the second.
    if max(times, default=0) > started + 3:
        return False
    save_snapshot(target, "started", files)
    return True


def wanted_state(found: Examination, snapshot: ProfileSnapshot) -> Files:
    """DSH's settings hold the user's preferences, which go back only if that file is what is broken."""
    files = found.target.read_state()
    is_broken = any(fault.file == found.target.state_files[_SETTINGS] for fault in found.faults)
    with_settings = is_broken or snapshot.reason == "undo"
    files |= {
        name: body for name, body in snapshot.files.items() if name in files and (with_settings or name != _SETTINGS)
    }
    return files | {_HOME_PATCH: setup.carried_into(files[_HOME_PATCH], found.target.home)}


def last_good(found: Examination) -> ProfileSnapshot | None:
    now = found.target.read_state()
    started = (snapshot for snapshot in history.snapshots(found.target) if snapshot.reason != "undo")
    return next((snapshot for snapshot in started if wanted_state(found, snapshot) != now), None)


def _manifest(files: Files) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(files.get("package.json") or b"")
    return None


def _plugins(files: Files) -> dict[str, object]:
    manifest = _manifest(files)
    listed = dig(manifest, "dsh", "profile", "bundles")
    bundles = [str(name) for name in listed] if isinstance(listed, list) else []
    names = [*bundles, *names_in(dig(manifest, "dependencies"))]
    return {name: (name in bundles, dig(manifest, "dependencies", name)) for name in names}


def changes(target: StartTarget, then: Files, now: Files | None = None) -> Iterator[Message]:
    """Plugin names, then files and line numbers. Never content, which may hold secrets."""
    now = now or target.read_state()
    if _manifest(then) and _manifest(now):
        before = _plugins(then)
        after = _plugins(now)
        yield from (msg("{name} was added", name=name) for name in after if name not in before)
        yield from (msg("{name} was removed", name=name) for name in before if name not in after)
        yield from (
            msg("{name} was updated or switched", name=name)
            for name in after
            if before.get(name, after[name]) != after[name]
        )
    for name, path in target.state_files.items():
        old = then.get(name)
        new = now.get(name)
        if old is None or new is None:
            if old != new:
                yield msg("{file} was added", file=path) if old is None else msg("{file} was deleted", file=path)
        elif old != new:
            pairs = enumerate(zip(old.splitlines(), new.splitlines(), strict=False), 1)
            line = next((number for number, (a, b) in pairs if a != b), min(old.count(b"\n"), new.count(b"\n")) + 1)
            yield msg("{file} was changed, from line {line} on", file=path, line=line)


def packages_out_of_step(target: StartTarget, then: Files) -> list[str]:
    """A snapshot holds no packages. These are gone, or now another version, and need installing again."""
    wanted = dig(_manifest(then), "dependencies")
    now = dig(_manifest(target.read_state()), "dependencies")
    return [
        name
        for name in names_in(wanted)
        if not (target.dir / "node_modules" / name / "package.json").is_file()
        or dig(now, name) not in (None, wanted[name])
    ]


def describe(snapshot: ProfileSnapshot) -> Message:
    return {
        "started": msg("DSH started with it"),
        "rehearsed": msg("it started in a rehearsal"),
        "undo": msg("saved before Closeout changed it"),
    }[snapshot.reason]


def preview(target: StartTarget, snapshot: ProfileSnapshot, files: Files) -> list[Message]:
    lines = [msg("Since {when} ({why}):", when=clock(snapshot.taken_at), why=describe(snapshot))]
    lines += [msg("- {change}", change=change) for change in changes(target, files)] or [msg("Nothing has changed.")]
    missing = tuple(packages_out_of_step(target, files))
    if missing:
        command = command_line(target.plugin_command("install"))
        lines.append(
            msg("Closeout cannot bring back {names}. Afterwards, run: {command}", names=missing, command=command)
        )
    return lines


def _carry_out(target: StartTarget, plan: Restoring) -> None:
    for name, path in target.state_files.items():
        content = plan.after.get(name)
        if content != plan.before.get(name) and read_bytes(path) == plan.before.get(name):  # else edited since
            if content is None:
                path.unlink()
            else:
                write_atomically(path, content)
    history.journal_of(target).unlink(missing_ok=True)


def interrupted_restore(target: StartTarget) -> Restoring | None:
    """None also where its record is damaged. An ordinary restore then takes its place."""
    return stored.load_or_none(history.journal_of(target), Restoring)


def recover_interrupted(target: StartTarget, undo: bool) -> None:
    """Finishes a restore that was killed, or takes it back. One that was itself an undo is finished either way."""
    with exclusively(target.home):
        plan = interrupted_restore(target)
        if plan is None:
            raise Refused(msg("{path} changed meanwhile; try again", path=history.journal_of(target)))
        if undo and not plan.is_undo:
            plan = Restoring(plan.after, plan.before, True)
            stored.save(history.journal_of(target), plan)
        _carry_out(target, plan)


def restore_files(target: StartTarget, files: Files, seen: Files, is_undo: bool) -> None:
    """`seen` is the state in which the user agreed to this."""
    with exclusively(target.home):
        if target.read_state() != seen:
            raise Refused(msg("{path} changed meanwhile; try again", path=target.dir))
        save_snapshot(target, "undo", seen)
        stored.save(history.journal_of(target), plan := Restoring(seen, files, is_undo))
        _carry_out(target, plan)


def _holder_of_row(target: StartTarget, row_id: str) -> tuple[str, Path]:
    """A row can only be switched off in its own layer or a later one."""
    is_in_home = row_id in (patch_text.read(target.home_patch) or "")
    return (_HOME_PATCH, target.home_patch) if is_in_home else ("cordis.patch.yml", target.own_patch)


def without_plugin(found: Examination, plugin: str) -> Files:
    files = found.target.read_state()
    if plugin in found.bundles and (manifest := _manifest(files)):
        manifest["dsh"]["profile"]["bundles"] = [name for name in found.bundles if name != plugin]
        return files | {"package.json": (json.dumps(manifest, indent=2, ensure_ascii=False) + "\n").encode()}
    if plugin not in found.owners:
        raise Refused(msg("{name} is not one of this profile's plugins", name=plugin))
    name, path = _holder_of_row(found.target, plugin)
    row = f"{{id: {json.dumps(plugin)}, disabled: true}}"
    text = patch_text.with_row(path, patch_text.read(path), "switched off by Closeout", row, last=True)
    return files | {name: patch_text.encode(text)}
