"""A report is findings and the verdict that follows from them."""

from enum import StrEnum

from msgspec import Struct

from tray_app.model.actions import Tag, Tone
from tray_app.model.details import AppDetails, ProfileDetails, SessionDetails
from tray_app.model.findings import Finding, Group, Topic, Weight
from tray_app.model.text import Message, msg, plural


class Verdict(StrEnum):
    SAFE_EXIT = "safe-exit"
    CHECK_FIRST = "check-first"
    NO_EXIT = "no-exit"
    SAFE = "safe"
    WRITE_HANDOFF = "write-handoff"
    NO_DELETE = "no-delete"


UNSAVED_HEADING = msg("Unsaved work (quitting does not lose it)")


class Report(Struct, frozen=True, kw_only=True):
    """The check before a quit, as the tray shows it. Subclasses add the details that the command prints as JSON."""

    findings: tuple[Finding, ...]
    checked_at: float  # milliseconds since the epoch
    about: Message
    explanation: tuple[Message, ...] = ()  # only where it was asked for
    unsaved: tuple[Finding, ...] = ()  # apart from the verdict, since a quit does not lose it
    seen: frozenset[str] = frozenset()  # the signatures of the findings that the user knows about

    def group(self, group: Group) -> list[Finding]:
        return [finding for finding in self.findings if finding.group is group]

    def topic(self, topic: Topic) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind.topic is topic]

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.weight is Weight.FAULT]

    def needing_attention(self) -> list[Finding]:
        """Returns the findings that light the badge. A `must` does so even if it was marked as seen.

        A leftover does not while its session's turn runs, since the turn may yet stop the server that it started.
        """
        running = {turn.owner for turn in self.topic(Topic.TURNS)}
        needing = self._unseen(Weight.NEEDS_YOU)
        processes = (Topic.LEFTOVERS, Topic.ENDING)
        return [finding for finding in needing if finding.kind.topic not in processes or finding.owner not in running]

    @property
    def count(self) -> int:
        """How many things need the user. This is the one number that the badge, the popup and the command show."""
        return len({finding.thing for finding in self.needing_attention()})

    @property
    def activity(self) -> tuple[Message, ...]:
        """Names the work in progress, which a quit would interrupt but which does not need the user."""
        turns = len(self.topic(Topic.TURNS))
        jobs = len(self.topic(Topic.JOBS))
        others = sum(finding.weight is Weight.WORK for finding in self.findings) - turns - jobs
        parts = (
            plural("{n} turn is running", "{n} turns are running", turns),
            plural("{n} job is running", "{n} jobs are running", jobs),
        )
        named = tuple(part for part in parts if part.count)
        return named or ((msg("work is in progress"),) if others else ())

    def unseen_faults(self) -> list[Finding]:
        return self._unseen(Weight.FAULT)

    def reasons_to_ask(self, host: int | None = None) -> list[Finding]:
        """Returns the findings for which a quit of this host, or of every host, should wait for the user.

        Failed checks count too, since what was not read may hide a reason.
        """
        at_stake = self._unseen(Weight.NEEDS_YOU, Weight.WORK, Weight.FAULT)
        return [finding for finding in at_stake if host is None or finding.host in (None, host)]

    def _unseen(self, *weights: Weight) -> list[Finding]:
        weighty = (finding for finding in self.findings if finding.weight in weights)
        return [finding for finding in weighty if finding.group is Group.MUST or finding.signature not in self.seen]

    @property
    def verdict(self) -> Verdict:
        if self.group(Group.MUST):
            return Verdict.NO_EXIT
        return Verdict.CHECK_FIRST if self.group(Group.GLANCE) or self.faults else Verdict.SAFE_EXIT

    @property
    def is_safe(self) -> bool:
        return self.verdict in (Verdict.SAFE, Verdict.SAFE_EXIT)

    @property
    def verdict_text(self) -> Message:
        if self.faults and not (self.group(Group.MUST) or self.group(Group.GLANCE)):
            return plural(
                "Not known to be safe: {n} check failed",
                "Not known to be safe: {n} checks failed",
                len(self.faults),
            )
        return self._verdict_in_words()

    def _verdict_in_words(self) -> Message:
        must = len(self.group(Group.MUST))
        if must and any(finding.id == "no-processes" for finding in self.findings):
            return msg("DSH cannot start")
        if must:
            return plural(
                "Do not quit yet: {n} problem would break the next start",
                "Do not quit yet: {n} problems would break the next start",
                must,
            )
        if self.count:
            text = plural("{n} thing needs you before you quit", "{n} things need you before you quit", self.count)
            return msg("{verdict}, and not everything could be checked", verdict=text) if self.faults else text
        if self.faults:
            return msg("Not everything could be checked")
        if self.activity:
            return msg("Nothing needs you, but {activity}", activity=self.activity)
        return msg("You can quit")


class AppReport(Report, frozen=True, kw_only=True):
    details: AppDetails


class ProfileReport(Report, frozen=True, kw_only=True):
    details: ProfileDetails

    def _verdict_in_words(self) -> Message:
        profile = self.details.profile
        if self.group(Group.MUST):
            return msg("DSH would not start again")
        if self.faults:
            return msg("Whether DSH would start again is not known")
        if profile.outcome == "degraded" and profile.ok:
            return msg("DSH would start with something missing")
        return msg("DSH should start again") if profile.ok else msg("Whether DSH would start again is not known")


class Standing(StrEnum):
    """Whether a session can be deleted. The worst answer comes first."""

    KEEP = "keep"
    NEEDS_HANDOFF = "needs-handoff"
    NOT_CHECKED = "not-checked"
    IN_DOUBT = "in-doubt"
    RUNNING = "running"
    CAN_GO = "can-go"

    @property
    def tone(self) -> Tone:
        return {Standing.RUNNING: Tone.ACTIVE, Standing.CAN_GO: Tone.GOOD}.get(self, Tone.WARNING)

    @property
    def text(self) -> Message:
        return {
            Standing.KEEP: msg("Unsaved work"),
            Standing.NEEDS_HANDOFF: msg("Needs a handoff"),
            Standing.NOT_CHECKED: msg("Not fully checked"),
            Standing.IN_DOUBT: msg("May have unsaved work"),
            Standing.RUNNING: msg("Running"),
            Standing.CAN_GO: msg("Safe to delete"),
        }[self]


class SessionReport(Report, frozen=True, kw_only=True):
    details: SessionDetails

    @property
    def _certain_losses(self) -> list[Finding]:
        return [finding for finding in self.group(Group.MUST) if finding.kind.topic is not Topic.DOUBT]

    @property
    def obstacles(self) -> list[Finding]:
        """Every reason not to delete the session now, gravest first."""
        running = (finding for finding in self.findings if finding.weight is Weight.WORK)
        return [*self._certain_losses, *self.faults, *self.topic(Topic.DOUBT), *running]

    @property
    def standing(self) -> Standing:
        """Whether the session can be deleted. The verdict and its text both follow from this."""
        if any(finding.kind.topic is not Topic.HANDOFF for finding in self._certain_losses):
            return Standing.KEEP
        if self.faults:
            return Standing.NOT_CHECKED
        if self.topic(Topic.DOUBT):
            return Standing.IN_DOUBT
        if self._certain_losses:
            return Standing.NEEDS_HANDOFF
        return Standing.RUNNING if self.obstacles else Standing.CAN_GO

    @property
    def verdict(self) -> Verdict:
        if self.standing in (Standing.CAN_GO, Standing.RUNNING):
            return Verdict.SAFE
        return Verdict.WRITE_HANDOFF if self.standing is Standing.NEEDS_HANDOFF else Verdict.NO_DELETE

    @property
    def lacks_only_a_push(self) -> bool:
        """Whether it has work at risk, and all of that is in a save on this computer."""
        work = [finding for finding in self.group(Group.MUST) if finding.kind.topic is not Topic.HANDOFF]
        return bool(work) and not self.faults and all(finding.is_saved_locally for finding in work)

    @property
    def tag(self) -> Tag:
        """The verdict in a word or two."""
        if self.lacks_only_a_push:
            return Tag(msg("Saved, not pushed"), Tone.WARNING)
        if self.standing is Standing.CAN_GO and self.topic(Topic.CUT):
            return Tag(msg("Interrupted"), Tone.WARNING)
        return Tag(self.standing.text, self.standing.tone)

    @property
    def summary(self) -> tuple[Message, Message]:
        """The verdict as the window shows it: what is the case, and what to do about it."""
        match self.standing:
            case Standing.KEEP if self.topic(Topic.ARCHIVING):
                return msg("Archiving it would remove files."), msg("Save them before you archive or delete it.")
            case Standing.KEEP if self.lacks_only_a_push:
                return msg("Its work is saved on this computer only."), msg("Push it before you delete this session.")
            case Standing.KEEP:
                return msg("Some of its work exists only on this computer."), msg(
                    "Save and push it before you delete this session."
                )
            case Standing.NEEDS_HANDOFF:
                return msg("Its task may be unfinished."), msg("Write a handoff before you delete this session.")
            case Standing.NOT_CHECKED:
                return msg("Not everything could be checked."), msg("You can archive it, but do not delete it yet.")
            case Standing.IN_DOUBT:
                return msg("Some unsaved changes may be its work."), msg("Look at them before you delete this session.")
            case Standing.RUNNING:
                return msg("It is still running."), msg("No unsaved work was found so far.")
        if self.topic(Topic.CUT):
            return msg("Its last turn was interrupted."), msg("No unsaved work was found.")
        return msg("It is safe to delete."), msg("A deleted session can be restored from the bin.")

    @property
    def verdict_text(self) -> Message:
        return self._verdict_in_words()

    def _verdict_in_words(self) -> Message:
        must = self._certain_losses
        match self.standing:
            case Standing.KEEP if self.topic(Topic.ARCHIVING):
                return msg("Do not archive or delete it yet: archiving would remove files that exist nowhere else")
            case Standing.KEEP:
                return plural(
                    "You can archive it; do not delete it yet: {n} thing exists only on this computer",
                    "You can archive it; do not delete it yet: {n} things exist only on this computer",
                    len(must),
                )
            case Standing.NEEDS_HANDOFF:
                return msg("You can archive it; write a handoff before deleting ({why})", why=must[0].details)
            case Standing.NOT_CHECKED:
                return plural(
                    "You can archive it; do not delete it yet: {n} check failed",
                    "You can archive it; do not delete it yet: {n} checks failed",
                    len(self.faults),
                )
            case Standing.IN_DOUBT:
                return msg("You can archive it; do not delete it yet: some unsaved changes may be its work")
            case Standing.RUNNING:
                return msg("Nothing found so far, but it is still running")
        if self.topic(Topic.CUT):
            return msg("You can archive it; its last turn was interrupted, so its task may be unfinished")
        return msg("You can archive or delete it")
