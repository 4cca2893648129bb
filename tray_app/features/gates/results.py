"""Interprets the output of each gate script. Each function returns a complaint, or None if the gate passed."""

import msgspec
from msgspec import Struct

from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg
from tray_app.system.programs import Finished


class _Item(Struct):
    name: str = "?"
    kind: str = "?"


class _Folder(Struct):
    violations: list[_Item] = []
    todos: list[_Item] = []


class _Hygiene(Struct):
    summary: list[_Folder]


def held_lock(run: Finished) -> Message | None:
    if "无锁" in run.output or "没有未释放" in run.output:  # These mean "no lock" and "none unreleased".
        return None
    return msg("a rules lock may still be held")


def misplaced_files(run: Finished) -> Message | None:
    try:
        folder = msgspec.json.decode(run.output.lstrip("\ufeff"), type=_Hygiene).summary[0]
    except (ValueError, IndexError):
        raise Unreadable(msg("its output was not the expected JSON")) from None
    names = tuple(f"{item.name} ({item.kind})" for item in folder.violations + folder.todos)
    return msg("{count} out of place: {names}", count=len(names), names=names[:5]) if names else None


def failed_audit(run: Finished) -> Message | None:
    return msg("it exited with {code}", code=run.code) if run.code else None
