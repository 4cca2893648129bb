"""Who may start a trial. This is consent, not a sandbox: a plugin runs with all the user's rights."""

import contextlib
import zlib
from pathlib import Path

import psutil

from tray_app.engine import stored
from tray_app.features.trials.records import Plugin, TrialRequest
from tray_app.model.settings import Settings
from tray_app.system.sandbox import is_agents_shell


def is_called_by_an_agent() -> bool:
    """The agent's shells carry DSH_SHELL, and still show it when a command unsets it for a child."""
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process().parents():
            with contextlib.suppress(psutil.Error, OSError):
                if process.environ().get("DSH_SHELL"):
                    return True
    return is_agents_shell()


def is_allowed(plugin: Plugin, settings: Settings) -> bool:
    """A local folder can call itself anything, so it has to be listed by its path."""
    names = (plugin.spec.removeprefix("file:"),) if plugin.digest else (plugin.name, plugin.spec)
    return any(entry.strip() in names for entry in settings.plugin_allowlist)


def leave_request(home: Path, spec: str, session: str | None, profile: str) -> None:
    request = TrialRequest(f"{zlib.crc32(ascii((str(home), spec)).encode()):08x}", str(home), spec, session, profile)
    stored.save(request.record, request)
