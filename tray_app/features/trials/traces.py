"""Finds what a plugin on trial may have left outside its profile."""

import os
import re
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.reopening import looks_like_dshs_own
from tray_app.features.trials.records import Plugin, Trial
from tray_app.model.text import Message, msg
from tray_app.system.files import entries, read_bytes

_DSHS_OWN = re.compile(
    r"profiles|sessions|storages|attachments|cache|logs|skills|handoffs|closeout|settings|speech-to-text|AGENTS\.md"
    r"|cordis\.patch\.yml|settings\.yaml.*|\.credentials\.yaml.*|\.env|\.anonymous-user-id|\.agent-presets"
    r"|storages/(workspace|session_projcache|schedules?|message_feedback)(\.json)?"
)


def home_entries(home: Path) -> tuple[str, ...]:
    """Returns the names in the home and in its `storages` folder that are not DSH's own."""
    names = [entry.name for entry in entries(home)] + [f"storages/{entry.name}" for entry in entries(home / "storages")]
    return tuple(sorted(name for name in names if not _DSHS_OWN.fullmatch(name)))


def left_in_home(trial: Trial) -> list[Path]:
    """Returns what appeared in the home during the trial and is not DSH's own.

    Another plugin may just as well have made it.
    """
    return [Path(trial.home, name) for name in home_entries(Path(trial.home)) if name not in trial.home_before]


def _source_code(package: Path) -> bytes:
    """Returns all the JavaScript of a package joined together, without that of its dependencies."""
    contents = []
    for parent, _, names in os.walk(package):
        if "node_modules" in Path(parent).relative_to(package).parts:
            continue
        for name in names:
            if name.endswith((".js", ".mjs", ".cjs")):
                contents.append(read_bytes(Path(parent, name)) or b"")
    return b"".join(contents)


def warnings(trial: Trial, plugin: Plugin, dsh: DshFacts) -> list[Message]:
    """Warns about each session that DSH may not open once the plugin is gone, or that could not be read.

    A session is at risk if it has a type of event that is not DSH's and that the plugin's code mentions.
    """
    reading = dsh.readers.store.read([log for log in dsh.listing.logs if log.written_at >= trial.started_at - 2000])
    code = _source_code(trial.dir / "node_modules" / plugin.name)
    messages = [
        msg("{what}: {cause}", what=msg("Session {id}", id=log.short_id), cause=cause)
        for log, cause in reading.unreadable
    ]
    for session in reading.sessions:
        foreign = (kind for kind in sorted(session.summary.event_types) if not looks_like_dshs_own(kind))
        kinds = tuple(kind for kind in foreign if kind.encode() in code)
        if kinds:
            text = msg(
                "{session} holds events that only {name} understands ({kinds}); "
                "without it, DSH may not open that session.",
                session=session.name,
                name=plugin.name,
                kinds=kinds,
            )
            messages.append(text)
    return messages
