"""Collects what a bug report needs.

It holds only versions, counts, ids and Closeout's own messages, and never anything that a user or an agent wrote.
"""

import platform
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from importlib import metadata

import msgspec

from tray_app import __version__
from tray_app.dsh import companion
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.dsh.profile.release import identify
from tray_app.engine.checks import Check, run_all
from tray_app.model.problems import cause_of
from tray_app.system import folders, instance, programs, sandbox
from tray_app.system.files import read_bytes

_LOG_LINES = 60


def _version_of(name: str) -> str:
    program = programs.find(name)
    if not program:
        return "not found"
    number = re.search(r"\d+(\.\d+)+", programs.run([program, "--version"], timeout=10).output)
    return number[0] if number else "not found"


def _describe_host(host: Host, dsh: DshFacts) -> str:
    release = identify(host.launch.command)
    memory = dsh.host_memory.get(host.pid)
    if isinstance(memory, companion.HostMemory):
        answer = "answers"
    elif memory:
        answer = memory.template
    else:
        answer = "absent"
    source = "npm or source" if release and release.installed_at else "wheel or app"
    return f"{host.launch.kind}, {release.version if release else 'unknown release'} ({source}), companion: {answer}"


def _errors() -> list[str]:
    """Returns the end of Closeout's log, without the installation's folders that its stack traces show.

    The log never holds the text of an error, so nothing else has to be removed.
    """
    lines = (read_bytes(folders.log_file()) or b"").decode(errors="replace").splitlines()[-_LOG_LINES:]
    return [re.sub(r"^ +.*[/\\]", "  ", line) for line in lines]


def diagnose(dsh: DshFacts, checks: Sequence[Check[DshFacts]]) -> dict[str, object]:
    """Returns the parts of a bug report by name. A part that cannot be read says so, and the rest are still read."""

    def tallied(counts: Counter[str]) -> list[str]:
        return [f"{name}: {count}" for name, count in sorted(counts.items())]

    def findings() -> list[str]:
        return tallied(Counter(f"{finding.group} {finding.id}" for finding in run_all(checks, dsh)))

    def switches() -> list[str]:
        return [
            f"{name}: {value}"
            for name, value in msgspec.structs.asdict(dsh.settings).items()
            if isinstance(value, bool)
        ]

    is_frozen = getattr(sys, "frozen", False)
    parts: dict[str, Callable[[], object]] = {
        "closeout": lambda: f"{__version__} ({'installer' if is_frozen else 'pip'})",
        "system": lambda: f"{platform.system()} {platform.release()} {platform.machine()}",
        "python": platform.python_version,
        "qt": lambda: "as bundled" if is_frozen else metadata.version("PySide6-Essentials"),
        "git": lambda: _version_of("git"),
        "node": lambda: _version_of("node"),
        "sandboxed": sandbox.is_sandboxed,
        "trayRuns": instance.is_tray_running,
        "homes": lambda: sum(home.is_dir() for home in dsh.homes),
        "hosts": lambda: [_describe_host(host, dsh) for host in dsh.hosts],
        "logs": lambda: tallied(Counter(f"format {log.format}" for log in dsh.listing.logs)),
        "findings": findings,
        "settings": switches,
        "errors": _errors,
    }
    diagnosis: dict[str, object] = {}
    for name, read in parts.items():
        try:
            diagnosis[name] = read()
        except Exception as error:
            diagnosis[name] = f"not read: {type(error).__name__}, {cause_of(error).template}"
    return diagnosis
