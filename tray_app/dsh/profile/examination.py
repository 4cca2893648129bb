"""What the file check found out about one profile."""

from pathlib import Path

from msgspec import Struct

from tray_app.dsh.profile.faults import Fault, StartOutcome, StartTarget
from tray_app.dsh.profile.release import Release
from tray_app.dsh.profile.surroundings import Surroundings


class InstalledPlugin(Struct, frozen=True):
    """A bundle that the user added to a profile, or a row that they wrote into a patch."""

    name: str
    version: str
    is_enabled: bool
    is_bundle: bool


class Presets(Struct, frozen=True):
    """The agent presets that a profile offers."""

    ids: frozenset[str]
    are_all: bool  # False if there may be more, which the files do not show
    default: str | None = None

    def has(self, preset: str) -> bool | None:
        if preset in self.ids:
            return True
        return False if self.are_all else None


class Examination(Struct, frozen=True):
    target: StartTarget
    release: Release
    faults: tuple[Fault, ...]
    doubts: tuple[Fault, ...]  # what would be faults in the surveyed release, if this one is newer
    presets: Presets | None
    plugins: tuple[InstalledPlugin, ...]
    bundles: tuple[str, ...]
    not_loaded: tuple[str, ...]
    unverified: tuple[str, ...]
    fingerprint: str  # differs whenever the profile does, or a fault comes or goes
    owners: dict[str, str]  # the ids and package names of the user's rows, each with the plugin that it belongs to
    code: frozenset[Path]
    plugin_files: frozenset[object]  # each with its size and time
    changed_at: float  # when the profile, a plugin or DSH itself was last changed
    surroundings: Surroundings
    releases_differ: bool = False  # the release is unknown, and this is the worse of the possible answers

    def version_of(self, name: str) -> str:
        return next((plugin.version for plugin in self.plugins if plugin.name == name), "")

    @property
    def enabled_plugins(self) -> list[str]:
        return [plugin.name for plugin in self.plugins if plugin.is_enabled]

    @property
    def outcome(self) -> StartOutcome:
        return max((fault.outcome for fault in self.faults), default=StartOutcome.BOOTS)
