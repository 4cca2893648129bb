"""The places in the tray where the user can settle what no single action can."""

from pathlib import Path

from msgspec import Struct


class SessionPage(Struct, frozen=True):
    """The sessions page, with this session selected, or else this folder's workspace."""

    folder: Path | None = None
    session: str | None = None


class StartupPage(Struct, frozen=True):
    profile: Path | None = None


class PluginsPage(Struct, frozen=True):
    pass


class SettingsPage(Struct, frozen=True):
    pass


class RunningPage(Struct, frozen=True):
    pass


class SavedPage(Struct, frozen=True):
    """The page of saved work, with this save selected."""

    save: str | None = None


class OpenPath(Struct, frozen=True):
    path: Path


class HandoffForm(Struct, frozen=True):
    pass


Page = SessionPage | SavedPage | RunningPage | StartupPage | PluginsPage | SettingsPage | OpenPath | HandoffForm
NAMED: dict[str, Page] = {
    "sessions": SessionPage(),
    "saved": SavedPage(),
    "running": RunningPage(),
    "startup": StartupPage(),
    "plugins": PluginsPage(),
    "settings": SettingsPage(),
}
