"""Decides who may start a trial. This is consent, not a sandbox: a plugin runs with all the user's rights."""

import contextlib
import zlib
from pathlib import Path

import psutil

from tray_app.engine import stored
from tray_app.features.trials.records import Plugin, TrialRequest
from tray_app.model.settings import Settings
from tray_app.system.sandbox import is_agents_shell


def is_called_by_an_agent() -> bool:
    """Whether this process was started from one of the agent's shells.

    Those shells have DSH_SHELL set. The parent processes still show it when a command unsets it for its child.
    """
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process().parents():
            with contextlib.suppress(psutil.Error, OSError):
                if process.environ().get("DSH_SHELL"):
                    return True
    return is_agents_shell()


def is_allowed(plugin: Plugin, settings: Settings) -> bool:
    """Whether the plugin is on the user's allowlist.

    A local folder can give itself any name, so it has to be listed by its path.
    """
    names = (plugin.spec.removeprefix("file:"),) if plugin.digest else (plugin.name, plugin.spec)
    return any(entry.strip() in names for entry in settings.plugin_allowlist)


def leave_request(home: Path, spec: str, session: str | None, profile: str) -> None:
    """Stores a request for a trial. It replaces an earlier request for the same plugin in the same home."""
    checksum = zlib.crc32(ascii((str(home), spec)).encode())
    request = TrialRequest(id=f"{checksum:08x}", home=str(home), spec=spec, session=session, profile=profile)
    stored.save(request.record, request)
