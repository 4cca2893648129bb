"""The one settings file. People edit it by hand, so a mistake costs only the key that it is in."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin, get_type_hints

import msgspec
from msgspec import Struct

from tray_app.engine import stored
from tray_app.engine.jobs import attempt
from tray_app.model.problems import Unreadable
from tray_app.model.settings import Settings
from tray_app.model.text import Message, msg, shortened
from tray_app.system import folders
from tray_app.system.files import read_json
from tray_app.system.lock import locked


def _guard_the_desktop_quit(content: stored.Content) -> stored.Content:
    """Version 1 wrote every default into the file, so its `false` cannot be told from a choice.

    A file without a version was written by hand, and means what it says.
    """
    if "version" not in content:
        return content
    return {key: True if _normalised(key) == "guard_desktop_quit" else value for key, value in content.items()}


MIGRATIONS: tuple[Callable[[stored.Content], stored.Content], ...] = (_guard_the_desktop_quit,)


class Ignored(Struct, frozen=True):
    """A key in the settings file that was not used, and why."""

    key: str
    meant: str | None  # the known key that it is, or that it looks like
    cause: Message


class LoadedSettings(Struct, frozen=True):
    settings: Settings
    ignored: list[Ignored] = []


def path() -> Path:
    return folders.config() / "settings.json"


def _normalised(key: str) -> str:
    return key.strip().lower()


def _converted(value: object, setting_type: Any) -> object:
    """Converts a value to a setting's type. Words from a fixed set may be in any case; other text keeps its case."""
    if isinstance(value, str):
        value = value.strip().lower() if setting_type is bool or get_origin(setting_type) is Literal else value.strip()
    elif isinstance(value, list):
        value = [item.strip() if isinstance(item, str) else item for item in value]
    return msgspec.convert(value, setting_type, strict=False)


def _describe_type(setting_type: Any) -> Message:
    if get_origin(setting_type) is Literal:
        return msg("one of {words}", words=setting_type.__args__)
    if get_origin(setting_type) is Annotated:
        return msg("a whole number above 0")
    return {bool: msg("true or false"), str: msg("text in quotes")}.get(setting_type, msg("a list of texts in quotes"))


def _unknown_key(key: str) -> Ignored:
    import difflib

    similar = difflib.get_close_matches(_normalised(key), Settings.__struct_fields__, n=1, cutoff=0.75)
    if similar:
        meant = similar[0]
        return Ignored(
            key, meant, msg("{key} is not a setting; did you mean {meant}?", key=shortened(key), meant=meant)
        )
    return Ignored(key, None, msg("{key} is not a setting", key=shortened(key)))


def read() -> LoadedSettings:
    """Reads the settings. Raises Unreadable only for a file that is no JSON object, or is from a newer Closeout."""
    setting_types = get_type_hints(Settings, include_extras=True)
    values = dict[str, Any]()
    ignored = []
    for key, value in (stored.load_content(path(), MIGRATIONS) or {}).items():
        name = _normalised(key)
        if name in setting_types:
            try:
                values[name] = _converted(value, setting_types[name])
            except msgspec.ValidationError:
                cause = msg("{key} must be {expected}", key=name, expected=_describe_type(setting_types[name]))
                ignored.append(Ignored(key, name, cause))
        elif name != "version":
            ignored.append(_unknown_key(key))
    return LoadedSettings(Settings(**values), ignored)


def load_or_defaults() -> Settings:
    """Returns the settings, or the defaults if the file is damaged. The app check is what reports the damage."""
    return attempt(lambda: read().settings, Settings())


def save_if_migrated() -> None:
    """Stores a file from an earlier version in the present one, so that later edits by hand are not migrated too."""
    content = read_json(path(), stored.Content) or {}
    if str(content.get("version")) in map(str, range(1, len(MIGRATIONS) + 1)):
        change()


def change(**changes: Any) -> None:
    """Saves these values, and leaves every other key as it was typed. An unreadable file is kept beside the new one."""
    with locked(folders.data() / "settings.lock", patience=5):
        try:
            content = stored.load_content(path(), MIGRATIONS)
        except Unreadable:
            path().rename(path().with_name(f"settings.unreadable-{time.time_ns()}.json"))
            content = None
        content = content or {"version": len(MIGRATIONS) + 1}
        unchanged = {key: value for key, value in content.items() if _normalised(key) not in changes}
        stored.save(path(), unchanged | changes)
