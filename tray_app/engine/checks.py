"""A check is a rule over facts. Here is the one place where its failure becomes a `skipped` finding."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Generic, TypeVar

from msgspec import Struct

from tray_app.engine.jobs import Job, attempt
from tray_app.model.findings import Finding, Group, Kind, Unchecked
from tray_app.model.text import Message, msg
from tray_app.system import error_log

F = TypeVar("F")


def guarded(kind: Unchecked, findings: Iterable[Finding], subject: object = "", **values: object) -> Iterator[Finding]:
    try:
        yield from findings
    except Exception as error:
        yield kind.failed(error_log.explain(error, kind.id), subject, None, **values)


class Check(Struct, Generic[F], frozen=True):
    unchecked: Unchecked
    rule: Callable[[F], Iterator[Finding]]
    explain: Callable[[F], Message] | None = None  # its sources, with the values in force

    @property
    def kinds(self) -> list[Kind]:
        """Those that are declared in its rule's module."""
        declared = vars(sys.modules[self.rule.__module__]).values()
        return list(dict.fromkeys([*(kind for kind in declared if isinstance(kind, Kind)), self.unchecked]))

    def run(self, facts: F) -> list[Finding]:
        def findings() -> Iterator[Finding]:  # a rule that is no generator would fail outside the guard
            yield from self.rule(facts)

        return list(guarded(self.unchecked, findings()))

    def start(self, facts: F, then: Callable[[], object] | None = None) -> Job[list[Finding]]:
        return Job(self.unchecked.id, lambda: self.run(facts), then=then)

    def explanation(self, facts: F) -> Message:
        sources = attempt(partial(self.explain, facts), None) if self.explain else None
        ids = tuple(kind.id for kind in self.kinds)
        return msg("{sources} Findings: {ids}.", sources=sources or msg("{what}.", what=self.unchecked.text), ids=ids)


def in_order(lists: Iterable[Iterable[Finding]]) -> tuple[Finding, ...]:
    order = list(Group)
    return tuple(sorted((finding for found in lists for finding in found), key=lambda found: order.index(found.group)))


def run_all(checks: Sequence[Check[F]], facts: F) -> tuple[Finding, ...]:
    """Side by side, or their time limits would add up on a mount that hangs."""
    return in_order(job.result() for job in [check.start(facts) for check in checks])
