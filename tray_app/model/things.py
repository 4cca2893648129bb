"""A report as the tray shows it: one row for each thing, however many findings that thing has."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto

from msgspec import Struct

from tray_app.model.actions import Tone
from tray_app.model.findings import Finding, Group, NextStep, Topic, Weight
from tray_app.model.reports import UNSAVED_HEADING, Report
from tray_app.model.text import Message, msg


class Section(Enum):
    """The parts of a list of findings, from top to bottom."""

    BREAKS = auto()
    MUST = auto()
    NEEDS_YOU = auto()
    INTERRUPTED = auto()
    LEFT = auto()
    FAULT = auto()
    LEFT_OFF = auto()
    UNSAVED = auto()
    GLANCE = auto()
    SETUP = auto()
    PASSED = auto()  # It is folded behind one link.

    def heading(self, dsh_runs: bool = True) -> Message:
        return {
            Section.BREAKS: msg("Would stop the next start"),
            Section.MUST: Group.MUST.heading,
            Section.NEEDS_YOU: msg("Needs you"),
            Section.INTERRUPTED: msg("Would be interrupted"),
            Section.LEFT: msg("Would keep running") if dsh_runs else msg("Still running"),
            Section.FAULT: msg("Could not be checked"),
            Section.LEFT_OFF: msg("Where you left off"),
            Section.UNSAVED: UNSAVED_HEADING if dsh_runs else msg("Unsaved work"),
            Section.GLANCE: Group.GLANCE.heading,
            Section.SETUP: msg("Finish setting up"),
            Section.PASSED: msg("Other checks"),
        }[self]


class TrayRow(Struct, frozen=True):
    """One row in the tray, for one or more findings about the same thing."""

    key: str
    section: Section
    title: Message
    notes: tuple[Message, ...]
    findings: tuple[Finding, ...]  # the gravest first, whose step is the row's button
    step: NextStep | None
    icon: str
    tone: Tone = Tone.NEUTRAL
    has_name: bool = False  # Its title only names it, and so may be cut short. Otherwise the title is a sentence.
    is_counted: bool = False
    is_seen: bool | None = None  # None where it cannot be marked


_ICONS = {
    Topic.TURNS: "turn",
    Topic.JOBS: "job",
    Topic.WINDOWS: "window",
    Topic.LEFTOVERS: "server",
    Topic.ENDING: "server",
    Topic.UNSAVED: "file",
    Topic.TRIALS: "plugin",
    Topic.SETUP: "plugin",
    Topic.STARTUP: "restart",
    Topic.DOUBT: "question",
}


def _icon(finding: Finding) -> str:
    if finding.kind.topic is Topic.LEFT_OFF:
        return "session"
    if finding.group is Group.FINE:
        return "check"
    if finding.kind.topic in _ICONS:
        return _ICONS[finding.kind.topic]
    if finding.group is Group.SKIPPED:
        return "question"
    return "session" if finding.owner else "alert"


def _tone(finding: Finding, is_counted: bool) -> Tone:
    if finding.group is Group.MUST:
        return Tone.DANGER
    if is_counted or finding.weight is Weight.FAULT:
        return Tone.WARNING
    if finding.weight is Weight.WORK or finding.kind.topic is Topic.LEFT_OFF:
        return Tone.ACTIVE
    return Tone.GOOD if finding.group is Group.FINE else Tone.NEUTRAL


def _section(finding: Finding, is_counted: bool) -> Section:
    topic = finding.kind.topic
    if topic is Topic.UNSAVED:
        return Section.UNSAVED
    if topic is Topic.LEFT_OFF:
        return Section.LEFT_OFF
    if topic is Topic.SETUP and finding.next:
        return Section.SETUP
    if finding.weight is Weight.FAULT:
        return Section.FAULT
    if finding.group in (Group.FINE, Group.SKIPPED) or topic is Topic.RECENT:
        return Section.PASSED
    if finding.group is Group.MUST:
        return Section.BREAKS
    if topic in (Topic.WINDOWS, Topic.LEFTOVERS):
        return Section.LEFT
    if topic is Topic.ENDING:
        return Section.INTERRUPTED
    if is_counted:
        return Section.NEEDS_YOU
    return Section.INTERRUPTED if finding.weight is Weight.WORK else Section.GLANCE


def _gravity(finding: Finding) -> tuple[bool, ...]:
    """Returns the sort key within a row: what needs the user, then turns, the rest, jobs, and last recent activity."""
    topic = finding.kind.topic
    is_minor = finding.weight is not Weight.NEEDS_YOU
    return (
        finding.group is not Group.MUST,
        topic is Topic.RECENT,
        is_minor,
        topic is not Topic.TURNS,
        topic is Topic.JOBS,
    )


def _row(findings: list[Finding], is_counted: bool, report: Report) -> TrayRow:
    first, *others = findings = sorted(findings, key=_gravity)
    section = _section(first, is_counted)
    is_named = first.label is not None and section is not Section.PASSED
    notes = [first.note] if first.note and is_named else list(first.details[:1])
    notes += (other.note or other.text for other in others[:3] if other.kind.topic is not Topic.RECENT)
    markable = [
        finding for finding in findings if finding.group is not Group.MUST and finding.weight is not Weight.QUIET
    ]
    return TrayRow(
        key=first.thing,
        section=section,
        title=first.label if first.label and is_named else first.text,
        notes=tuple(notes),
        findings=tuple(findings),
        step=first.next,
        icon=_icon(first),
        tone=_tone(first, is_counted),
        has_name=is_named,
        is_counted=is_counted,
        is_seen=all(finding.signature in report.seen for finding in markable) if markable else None,
    )


def _findings_to_show(report: Report) -> Iterator[Finding]:
    """A session is listed once. Where the user left off already says that its turn was interrupted."""
    left_off = {finding.owner for finding in report.topic(Topic.LEFT_OFF)}
    for finding in (*report.findings, *report.unsaved):
        is_repeated = finding.kind.topic is Topic.RECENT or (
            finding.kind.topic is Topic.CUT and finding.signature in report.seen
        )
        if not (is_repeated and finding.owner in left_off):
            yield finding


def before_quit(report: Report) -> list[TrayRow]:
    """Groups the report's findings into rows, in the order in which they are shown."""
    grouped: dict[str, list[Finding]] = {}
    for finding in _findings_to_show(report):
        grouped.setdefault(finding.thing, []).append(finding)
    counted = {finding.thing for finding in report.needing_attention()}
    rows = [_row(findings, thing in counted, report) for thing, findings in grouped.items()]
    return sorted(rows, key=lambda row: row.section.value)


def row_per_finding(findings: Iterable[Finding]) -> list[TrayRow]:
    """Gives each finding a row of its own with all its details. This suits a report about one thing."""
    sections = {Group.MUST: Section.MUST, Group.GLANCE: Section.GLANCE}
    return [
        TrayRow(
            key=finding.key,
            section=Section.FAULT if finding.weight is Weight.FAULT else sections.get(finding.group, Section.PASSED),
            title=finding.text,
            notes=finding.details,
            findings=(finding,),
            step=finding.next,
            icon=_icon(finding),
            tone=_tone(finding, is_counted=finding.group is Group.GLANCE),
        )
        for finding in findings
    ]
