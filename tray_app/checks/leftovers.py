"""Processes that DSH started and that outlive it."""

from collections.abc import Iterator

from tray_app.checks.app_facts import AppFacts
from tray_app.dsh.leftovers import Leftover
from tray_app.report import Action, Finding, Group, Step, Weight
from tray_app.text import Message, msg, plural


def label(leftover: Leftover) -> Message:
    values = {"name": leftover.name, "pid": leftover.pid, "ports": leftover.ports}
    if leftover.ports:
        return plural(
            "{name} (PID {pid}, port {ports})", "{name} (PID {pid}, ports {ports})", len(leftover.ports), **values
        )
    return msg("{name} (PID {pid})", **values)


def check(facts: AppFacts) -> Iterator[Finding]:
    for leftover in facts.leftovers:
        values = {
            "process": label(leftover),
            "session": facts.session_name(leftover.session) if leftover.session else "DSH",
            "size": max(1, leftover.memory_kb >> 10),
        }
        command, subject = ("closeout", "leftovers", "stop", str(leftover.pid)), str(leftover.pid)
        if leftover.is_users_own:
            text = msg("{process} was opened from {session} and may be yours · {size} MB", **values)
            step = Step(command, Action.CONFIRM_STOP, leftover)
            yield Finding("leftover-users-own", Group.GLANCE, text, step, subject=subject)
        else:
            text = msg("{process} was left running by {session} · {size} MB", **values)
            yield Finding(
                "leftover", Group.GLANCE, text, Step(command, Action.STOP, leftover), Weight.NEEDS_YOU, subject
            )
    if not facts.leftovers:
        yield Finding("no-leftovers", Group.FINE, msg("DSH left no process behind"))


def as_json(facts: AppFacts) -> list[dict[str, object]]:
    return [
        {
            "pid": leftover.pid,
            "name": leftover.name,
            "ports": leftover.ports,
            "session": leftover.session,
            "memKB": leftover.memory_kb,
            "members": leftover.members,
            "bulk": not leftover.is_users_own,
        }
        for leftover in facts.leftovers
    ]
