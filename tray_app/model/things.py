"""A report as the tray shows it: one row for each thing, however many findings that thing has."""

from collections.abc import Iterable, Sequence, Set
from enum import Enum, auto

from msgspec import Struct

from tray_app.model.findings import Finding, Group, NextStep, Topic, Weight
from tray_app.model.pages import SessionPage
from tray_app.model.reports import UNSAVED_HEADING, Report
from tray_app.model.text import BRIEF, Message, msg, plural, shortened, verbatim


class Section(Enum):
    BREAKS = auto()
    MUST = auto()
    INTERRUPTED = auto()
    LEFT = auto()
    WAITING = auto()
    GLANCE = auto()
    UNSAVED = auto()
    FINE = auto()
    SKIPPED = auto()

    @property
    def is_folded(self) -> bool:
        return self in (Section.FINE, Section.SKIPPED)

    def heading(self, count: int, dsh_runs: bool = True) -> Message:
        return {
            Section.BREAKS: msg("Would stop the next start"),
            Section.MUST: Group.MUST.heading,
            Section.INTERRUPTED: msg("Would be interrupted"),
            Section.LEFT: msg("Would be left running") if dsh_runs else msg("Left running"),
            Section.WAITING: Group.GLANCE.heading,
            Section.GLANCE: Group.GLANCE.heading,
            Section.UNSAVED: UNSAVED_HEADING if dsh_runs else msg("Not saved yet"),
            Section.FINE: msg("Fine ({count})", count=count),
            Section.SKIPPED: msg("Not checked ({count}). That does not mean fine", count=count),
        }[self]


class TrayRow(Struct, frozen=True):
    """One row in the tray, for one or more findings about the same thing."""

    key: str
    section: Section
    title: Message
    notes: tuple[Message, ...]
    findings: tuple[Finding, ...]  # the gravest first, whose step is the row's button
    step: NextStep | None
    lights_badge: bool = False
    is_seen: bool | None = None  # None where it cannot be marked

    @property
    def has_name(self) -> bool:
        """Whether its title only names it, and so may be cut short. Otherwise it is a sentence."""
        return self.title is self.findings[0].label


def _section(finding: Finding) -> Section:
    if finding.kind.topic is Topic.UNSAVED:
        return Section.UNSAVED
    if finding.group is not Group.GLANCE:
        return {Group.MUST: Section.BREAKS, Group.FINE: Section.FINE, Group.SKIPPED: Section.SKIPPED}[finding.group]
    if finding.kind.topic in (Topic.WINDOWS, Topic.LEFTOVERS):
        return Section.LEFT
    return Section.INTERRUPTED if finding.weight is Weight.WORK or finding.host else Section.WAITING


def _row_key(finding: Finding, with_own_row: Set[str | None]) -> str:
    """Returns the key of a finding's row. Findings with the same key share a row."""
    if finding.kind.topic is Topic.RECENT and finding.owner not in with_own_row:
        return "recent"
    if finding.owner and _section(finding) in (Section.INTERRUPTED, Section.WAITING):
        return f"session:{finding.owner}"
    return f"startup:{finding.group}" if finding.kind.topic is Topic.STARTUP else finding.key


def _gravity(finding: Finding) -> tuple[bool, ...]:
    """Returns the sort key within a row: what needs the user, then turns, the rest, jobs, and last recent activity."""
    topic = finding.kind.topic
    return topic is Topic.RECENT, finding.weight is not Weight.NEEDS_YOU, topic is not Topic.TURNS, topic is Topic.JOBS


def _thing(key: str, findings: list[Finding], badge_keys: Set[str], seen: Set[str]) -> TrayRow:
    findings = sorted(findings, key=_gravity)
    first, *others = findings
    section = min(map(_section, findings), key=lambda section: section.value)
    title = first.label or first.text
    notes = [first.note] if first.note else list(first.details[:1])
    step = first.next
    if key == "recent" and others:
        title = plural("{n} session was active a moment ago", "{n} sessions were active a moment ago", len(findings))
        notes = [verbatim(tuple(shortened(finding.label, BRIEF) for finding in findings[:3]))]
        step = NextStep(("closeout", "sessions"), SessionPage())
    elif first.kind.topic is Topic.STARTUP and others:
        notes.append(msg("… and {count} more", count=len(others)))
    else:
        notes += (other.note or other.text for other in others[:3] if other.kind.topic is not Topic.RECENT)
    markable = [
        finding for finding in findings if finding.group is not Group.MUST and finding.weight is not Weight.QUIET
    ]
    is_seen = all(finding.signature in seen for finding in markable) if markable else None
    return TrayRow(
        key=key,
        section=section,
        title=title,
        notes=tuple(notes),
        findings=tuple(findings),
        step=step,
        lights_badge=any(finding.key in badge_keys for finding in findings),
        is_seen=is_seen,
    )


def _gives_session_a_row(finding: Finding) -> bool:
    return finding.kind.topic is not Topic.RECENT and _section(finding) in (Section.INTERRUPTED, Section.WAITING)


def before_quit(report: Report, seen: Set[str]) -> list[TrayRow]:
    """Groups the report's findings into rows, in the order in which they are shown."""
    findings = (*report.findings, *report.unsaved)
    with_own_row = {finding.owner for finding in findings if _gives_session_a_row(finding)}
    grouped: dict[str, list[Finding]] = {}
    for finding in findings:
        grouped.setdefault(_row_key(finding, with_own_row), []).append(finding)
    badge_keys = {finding.key for finding in report.needing_attention(seen)}
    things = [_thing(key, row_findings, badge_keys, seen) for key, row_findings in grouped.items()]
    return sorted(things, key=lambda thing: (thing.section.value, thing.key == "recent"))


def row_per_finding(findings: Iterable[Finding]) -> list[TrayRow]:
    """Gives each finding a row of its own with all its details. This suits a report about one thing."""
    return [
        TrayRow(
            key=finding.key,
            section=Section[finding.group.name],
            title=finding.text,
            notes=finding.details,
            findings=(finding,),
            step=finding.next,
        )
        for finding in findings
    ]


def headline(report: Report, things: Sequence[TrayRow]) -> Message:
    """Returns the sentence above the rows. Its count covers only the rows above the unsaved work."""
    count = sum(thing.section.value < Section.UNSAVED.value for thing in things)
    faults = len(report.faults)
    is_off = any(finding.id == "no-processes" for finding in report.findings)
    if report.group(Group.MUST):
        if is_off:
            return msg("DSH is not running, and would not start again")
        return msg("Do not quit yet: DSH would not start again")
    if is_off and not faults:
        left = plural(
            "DSH is not running, and left {n} thing behind", "DSH is not running, and left {n} things behind", count
        )
        return left if count else msg("DSH is not running, and left nothing behind")
    return report.in_words(count) if count else report.verdict_text
