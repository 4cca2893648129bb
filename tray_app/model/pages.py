"""The places in the tray where the user can settle what no single action can."""

from pathlib import Path

from msgspec import Struct


class SessionPage(Struct, frozen=True):
    """Without a folder, that of the session; without a session, all of the folder's."""

    folder: Path | None = None
    session: str | None = None


class StartupPage(Struct, frozen=True):
    profile: Path | None = None


class PluginsPage(Struct, frozen=True):
    pass


class SettingsPage(Struct, frozen=True):
    pass


class WorkspacesPage(Struct, frozen=True):
    pass


class OpenPath(Struct, frozen=True):
    path: Path


class HandoffForm(Struct, frozen=True):
    pass


class QuitButton(Struct, frozen=True):
    pass


Page = SessionPage | StartupPage | PluginsPage | SettingsPage | WorkspacesPage | OpenPath | HandoffForm | QuitButton
