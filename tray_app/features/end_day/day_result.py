"""Sums up End the day: one row for each workspace, one for each other thing that is not done, and a true headline."""

from collections.abc import Container, Iterator, Sequence

from tray_app.features import saving
from tray_app.model.actions import Outcome, Plan, Result
from tray_app.model.findings import Finding, Group, Topic
from tray_app.model.text import Message, msg, plural, verbatim


def _merged(parts: Sequence[Result]) -> Result:
    """A workspace may have been saved twice, before the quit and after it."""
    details = {(part.outcome.succeeded, part.detail.template): part.detail for part in parts}
    return Result(
        Outcome.DONE if all(part.outcome.succeeded for part in parts) else Outcome.FAILED,
        verbatim(" · ".join(map(str, details.values()))),
        parts[0].target,
        lines=tuple(dict.fromkeys(line for part in parts for line in part.lines)),
    )


def _rows(parts: Sequence[Result], remaining: Sequence[Finding]) -> Iterator[Result]:
    by_target: dict[object, list[Result]] = {}
    for part in parts:
        by_target.setdefault(part.target.id if part.target else part.detail, []).append(part)
    for group in by_target.values():
        if any(isinstance(part.details, saving.Saved) or not part.outcome.succeeded for part in group):
            yield _merged(group)
    failed = {part.target.id for part in parts if part.target and not part.outcome.succeeded}
    for finding in remaining:
        target = finding.action.target if finding.action else None
        if (target.id if target else finding.subject) not in failed:
            yield Result(Outcome.FAILED, finding.text)


def _what_is_not_done(
    ran: Sequence[tuple[Plan, Result]], push_ids: Container[str], remaining: Sequence[Finding], dsh_runs: bool
) -> Iterator[Message]:
    """Yields the gravest first."""
    failed = [step for step, result in ran if not result.outcome.succeeded]
    left = [finding for finding in remaining if finding.kind.topic in (Topic.LEFTOVERS, Topic.WINDOWS)]
    if any(finding.kind.topic is Topic.UNSAVED for finding in remaining):
        yield msg("Not everything is saved")
    if any(finding.group is Group.MUST for finding in remaining):
        yield msg("Saved, but DSH would not start again")
    if any(step.id in push_ids for step in failed):
        yield msg("Saved, but not pushed")
    if left:
        yield plural("Saved, but {n} thing is still running", "Saved, but {n} things are still running", len(left))
    if remaining:
        yield msg("Not everything could be checked")
    if failed:
        yield msg("Saved, but a step has failed")
    if dsh_runs:
        yield msg("Saved, but DSH is still running")


def sum_up(
    ran: Sequence[tuple[Plan, Result]], push_ids: Container[str], remaining: Sequence[Finding], dsh_runs: bool
) -> Result:
    """`remaining` is what a last look has found to be unsaved, still running, broken or unread."""
    parts = tuple(part for _, result in ran for part in result.parts or [result])
    not_done = next(_what_is_not_done(ran, push_ids, remaining, dsh_runs), None)
    return Result(
        Outcome.FAILED if not_done else Outcome.DONE,
        not_done or msg("Everything is saved"),
        lines=(msg("DSH is still running."),) if dsh_runs else (),
        parts=parts,
        rows=tuple(_rows(parts, remaining)),
        details=saving.SaveDetails.of(parts),
    )
