"""A report as JSON and as plain lines. The command prints them, and the tray copies them."""

from collections.abc import Iterator

from tray_app.report import Finding, Group, Report
from tray_app.system.shell import command_line
from tray_app.text import tr


def next_text(finding: Finding) -> str | None:
    return command_line(finding.next.command) if finding.next else None


def as_json(report: Report) -> dict[str, object]:
    def actionable(group: Group) -> list[dict[str, object]]:
        return [{"text": str(finding.text), "next": next_text(finding)} for finding in report.group(group)]

    return {
        "verdict": report.verdict,
        "verdictText": str(report.verdict_text),
        "complete": not report.faults,
        **report.data,
        "must": actionable(Group.MUST),
        "glance": actionable(Group.GLANCE),
        "fine": [str(finding.text) for finding in report.group(Group.FINE)],
        "skipped": [str(finding.text) for finding in report.group(Group.SKIPPED)],
        "findings": [
            {
                "id": finding.id,
                "group": finding.group,
                "text": str(finding.text),
                "next": next_text(finding),
                "details": [str(detail) for detail in finding.details],
            }
            for finding in report.findings
        ],
    }


def finding_lines(finding: Finding) -> Iterator[tuple[str, str]]:
    yield "text", f"  - {finding.text}"
    yield from (("detail", f"      {detail}") for detail in finding.details)
    if command := next_text(finding):
        yield "command", "    " + tr("Next: {command}", command=command)


def as_lines(report: Report) -> Iterator[tuple[str, str]]:
    """Each line with its role, which a terminal turns into a style."""
    yield "verdict", str(report.verdict_text)
    yield "detail", str(report.about)
    for group in Group:
        if findings := report.group(group):
            yield "text", ""
            yield group, str(group.heading)
            for finding in findings:
                yield from finding_lines(finding)


def as_text(report: Report) -> str:
    return "".join(f"{line}\n" for _, line in as_lines(report))
