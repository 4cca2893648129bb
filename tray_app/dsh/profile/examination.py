"""What the file check found out about one profile."""

from pathlib import Path

from msgspec import Struct

from tray_app.dsh.profile.faults import Fault, StartOutcome, StartTarget
from tray_app.dsh.profile.release import Release
from tray_app.dsh.profile.surroundings import Surroundings


class Examination(Struct, frozen=True):
    target: StartTarget
    release: Release
    faults: tuple[Fault, ...]
    bundles: tuple[str, ...]
    not_loaded: tuple[str, ...]
    unverified: tuple[str, ...]
    fingerprint: str  # differs whenever the profile does, or a fault comes or goes
    checksum: str  # by which version 1 of the stored rehearsals knows the same state
    owners: dict[str, str]  # the ids and package names of the user's rows, each with the plugin that it belongs to
    code: frozenset[Path]
    plugin_files: frozenset[object]  # each with its size and time
    surroundings: Surroundings
    releases_differ: bool = False  # the release is unknown, and this is the worse of the possible answers

    @property
    def outcome(self) -> StartOutcome:
        return max((fault.outcome for fault in self.faults), default=StartOutcome.BOOTS)
