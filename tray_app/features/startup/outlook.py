"""Weighs what the files, a rehearsal and the real starts say about a profile's next start."""

from msgspec import Struct

from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import StartOutcome
from tray_app.features.startup.history import Rehearsal
from tray_app.features.startup.real_starts import RealStarts
from tray_app.model.text import Message, msg


class Outlook(Struct, frozen=True):
    """A real start that failed outranks a rehearsal, and a rehearsal outranks the files."""

    examination: Examination
    rehearsal: Rehearsal | None  # of the profile as it is now
    starts: RealStarts
    has_failed_earlier: bool  # The last rehearsal, of whatever state, found a fault that the files did not show.

    @property
    def _predicted(self) -> StartOutcome:
        return (self.rehearsal or self.examination).outcome

    @property
    def unexplained_failure_at(self) -> float | None:
        """When a real start failed, if nothing else says that it would."""
        return self.starts.failed_at if self._predicted < StartOutcome.NO_TOOLS else None

    @property
    def outcome(self) -> StartOutcome:
        return StartOutcome.FAILS if self.unexplained_failure_at else self._predicted

    @property
    def source(self) -> str:
        if self.unexplained_failure_at:
            return "started"
        return "rehearsed" if self.rehearsal else "read"

    @property
    def is_beyond_files(self) -> bool:
        """Whether something is or was wrong that the files do not show. Then they cannot confirm a fix either."""
        return self.outcome > self.examination.outcome or bool(self.doubt)

    @property
    def doubt(self) -> Message | None:
        """Why the files are not enough to expect that DSH starts, if they are not."""
        if self.rehearsal or self.outcome >= StartOutcome.NO_TOOLS:
            return None
        if self.has_failed_earlier:
            return msg("its last test start failed, and the changes since then have not been tested")
        if self.starts.failed_before_change_at:
            return msg("its last start failed, and the changes since then have not been tested")
        if self.starts.crashed_after_change:
            return msg("it crashed right after its profile was changed")
        if self.starts.has_ended_in_app and not self.starts.has_started:
            return msg(
                "it has crashed inside the desktop app, and Closeout has not yet seen it keep running on this profile"
            )
        if self.examination.doubts and not self.starts.has_started:
            fault = self.examination.doubts[0]
            return msg("{file} has something that stops an earlier DSH ({cause})", file=fault.file, cause=fault.cause)
        return None

    @property
    def culprits(self) -> list[str]:
        """The plugins that are blamed for a bad start. Those that a rehearsal named come first."""
        if self.rehearsal and self.rehearsal.outcome is StartOutcome.BOOTS:
            return []
        plugins = self.rehearsal.culprits if self.rehearsal else []
        plugins += [fault.plugin for fault in self.examination.faults if fault.plugin]
        return list(dict.fromkeys(plugins))
