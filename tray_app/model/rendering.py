"""A report as JSON and as plain lines. The command prints them, and the tray copies them."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from msgspec import UNSET, Struct, structs

from tray_app.model.findings import Finding, Group
from tray_app.model.paths import without_long_prefix
from tray_app.model.reports import UNSAVED_HEADING, AppReport, ProfileReport, Report, SessionReport
from tray_app.model.shell import command_line
from tray_app.model.text import Message, tr


def next_text(finding: Finding) -> str | None:
    return command_line(finding.next.command) if finding.next else None


def plain(value: object) -> Any:
    """Converts a value to JSON's types. msgspec's own conversion would take a message apart, not translate it."""
    if isinstance(value, PurePath):
        return without_long_prefix(value)
    if isinstance(value, Message):
        return str(value)
    if isinstance(value, Struct):
        pairs = zip(value.__struct_encode_fields__, structs.astuple(value), strict=True)
        return {name: plain(inner) for name, inner in pairs if inner is not UNSET}
    if isinstance(value, dict):
        return {name: plain(inner) for name, inner in value.items()}
    return [plain(inner) for inner in value] if isinstance(value, list | tuple) else value


def _finding_json(finding: Finding) -> dict[str, object]:
    return {
        "id": finding.id,
        "group": finding.group,
        "text": finding.text,
        "next": next_text(finding),
        "details": finding.details,
    }


def as_json(report: AppReport | ProfileReport | SessionReport) -> dict[str, object]:
    def actionable(group: Group) -> list[dict[str, object]]:
        return [{"text": finding.text, "next": next_text(finding)} for finding in report.group(group)]

    document: dict[str, object] = {
        "verdict": report.verdict,
        "verdictText": report.verdict_text,
        "complete": not report.faults,
    }
    if isinstance(report, SessionReport):
        document["standing"] = report.standing
    if isinstance(report, AppReport):
        document["needsYou"] = report.count
    document |= plain(report.details)
    document |= {
        "must": actionable(Group.MUST),
        "glance": actionable(Group.GLANCE),
        "fine": [finding.text for finding in report.group(Group.FINE)],
        "skipped": [finding.text for finding in report.group(Group.SKIPPED)],
        "findings": [_finding_json(finding) for finding in report.findings],
    }
    if report.explanation:
        document["explain"] = explanation_lines(report)
    return document


def explanation_lines(report: Report) -> list[str]:
    numbered = [f"  {number}. {line}" for number, line in enumerate(report.explanation, 1)]
    return [tr("Sources and rules, in order:"), *numbered] if numbered else []


def finding_lines(finding: Finding) -> Iterator[tuple[str, str]]:
    yield "text", f"  - {finding.text}"
    yield from (("detail", f"      {detail}") for detail in finding.details)
    command = next_text(finding)
    if command:
        yield "command", "    " + tr("Next: {command}", command=command)


def as_lines(report: Report) -> Iterator[tuple[str, str]]:
    """Yields the role and the text of each line. A terminal turns the role into a style."""
    yield "verdict", str(report.verdict_text)
    yield "detail", str(report.about)
    sections = [(str(group), group.heading, report.group(group)) for group in Group]
    sections.insert(2, ("skipped", UNSAVED_HEADING, list(report.unsaved)))
    for role, heading, findings in sections:
        if findings:
            yield "text", ""
            yield role, str(heading)
            for finding in findings:
                yield from finding_lines(finding)


def as_text(report: Report) -> str:
    return "".join(f"{line}\n" for _, line in as_lines(report))
