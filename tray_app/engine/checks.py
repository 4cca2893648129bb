"""A check is a rule over facts. Here is the one place where its failure becomes a `skipped` finding."""

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import Generic, TypeVar

from msgspec import Struct

from tray_app.engine.facts import Facts
from tray_app.engine.jobs import attempt
from tray_app.model.findings import Finding, Group, Kind, Unchecked
from tray_app.model.text import Message, msg
from tray_app.system import error_log

F = TypeVar("F", bound=Facts)


def guarded(kind: Unchecked, findings: Iterable[Finding], subject: object = "", **values: object) -> Iterator[Finding]:
    """Passes the findings on. If producing them fails, it ends with a "not checked" finding of this kind."""
    try:
        yield from findings
    except Exception as error:
        yield kind.failed(error_log.explain(error, kind.id), subject, None, **values)


class Check(Struct, Generic[F], frozen=True):
    unchecked: Unchecked
    rule: Callable[[F], Iterator[Finding]]
    explain: Callable[[F], Message] | None = None  # its sources, with the values in force
    more_modules: tuple[ModuleType, ...] = ()  # where kinds are declared, apart from the rule's own module

    @property
    def kinds(self) -> list[Kind]:
        """The kinds of finding that it can report: those declared in its modules, and its `unchecked` kind."""
        modules = (sys.modules[self.rule.__module__], *self.more_modules)
        kinds = [value for module in modules for value in vars(module).values() if isinstance(value, Kind)]
        return list(dict.fromkeys([*kinds, self.unchecked]))

    def run(self, facts: F) -> list[Finding]:
        def findings() -> Iterator[Finding]:  # Without this, a rule that is no generator would fail outside the guard.
            yield from self.rule(facts)

        return list(guarded(self.unchecked, findings()))

    def explanation(self, facts: F) -> Message:
        sources = attempt(partial(self.explain, facts), None) if self.explain else None
        ids = tuple(dict.fromkeys(kind.id for kind in self.kinds))
        return msg("{sources} Findings: {ids}.", sources=sources or msg("{what}.", what=self.unchecked.text), ids=ids)


def in_order(lists: Iterable[Iterable[Finding]]) -> tuple[Finding, ...]:
    """Joins lists of findings, and sorts them by group."""
    order = list(Group)
    findings = itertools.chain.from_iterable(lists)
    return tuple(sorted(findings, key=lambda finding: order.index(finding.group)))


def run_all(checks: Sequence[Check[F]], facts: F) -> tuple[Finding, ...]:
    """Runs the checks in parallel. Otherwise their time limits would add up on a mount that hangs."""
    jobs = [facts.job(check.unchecked.id, partial(check.run, facts)) for check in checks]
    return in_order(job.result() for job in jobs)
