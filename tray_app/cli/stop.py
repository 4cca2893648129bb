"""`closeout windows` and `closeout leftovers`."""

import contextlib
import signal
import time
from collections.abc import Iterator, Sequence

from tray_app.actions.stop_process import GRACE
from tray_app.actions.stopping import Outcome, Result, Stop, Stopper
from tray_app.actions.stops import stop_for
from tray_app.browser.windows import Window
from tray_app.checks import agent_windows, leftovers, rendering, sources
from tray_app.checks.app_facts import AppFacts
from tray_app.cli import output
from tray_app.cli.arguments import Parser, app_options
from tray_app.dsh.leftovers import Leftover
from tray_app.report import Weight
from tray_app.text import Message, msg, tr, verbatim


@contextlib.contextmanager
def _counting_interrupts() -> Iterator[list[float]]:
    """An exception could strike between a signal sent and its outcome noted."""
    times: list[float] = []
    before = signal.signal(signal.SIGINT, lambda *_: times.append(time.monotonic()))
    try:
        yield times
    finally:
        signal.signal(signal.SIGINT, before)


def carry_out(stops: Sequence[Stop], as_json: bool) -> list[Result]:
    """After Ctrl+C, stops get just long enough to finish a kill; a second Ctrl+C ends the wait at once."""
    results: dict[object, Result] = {}

    def deliver(result: Result) -> None:
        results[result.stop.key] = result
        if not as_json:
            output.say(f"[{result.outcome}] {result.text}")

    stopper = Stopper(deliver)
    with _counting_interrupts() as interrupts:
        stopper.stop(stops)
        while not stopper.wait(0.05):
            if len(interrupts) > 1 or (interrupts and time.monotonic() - interrupts[0] > GRACE + 1):
                stopper.abandon()
    return [results[key] for key in dict.fromkeys(stop.key for stop in stops)]


def results_json(results: Sequence[Result]) -> list[dict[str, object]]:
    return [{"id": result.stop.id, "outcome": result.outcome, "text": result.detail} for result in results]


def _settled(target: str | int, outcome: Outcome, why: Message) -> Stop:
    return Stop(target, target, verbatim(target), lambda: (outcome, why))


def _named_window(name: str, facts: AppFacts) -> Window | Stop:
    unknown = _settled(name, Outcome.GONE, msg("no such Agent Window is open"))
    return next((window for window in facts.windows.open if window.id == name), unknown)


def _named_leftover(pid: int, facts: AppFacts) -> Leftover | Stop:
    import psutil

    for leftover in (leftover for leftover in facts.leftovers if pid in leftover.members):
        return leftover
    if 0 < pid < 2**31 and psutil.pid_exists(pid):
        return _settled(pid, Outcome.REFUSED, msg("not stopped, because it is not a leftover of DSH"))
    return _settled(pid, Outcome.GONE, msg("already gone"))


def _list(name: str, facts: AppFacts, as_json: bool) -> int:
    check, key = (agent_windows, "agentWindows") if name == "windows" else (leftovers, "leftovers")
    findings = list(sources.guarded(name, msg("Not checked"), check.check(facts)))
    skipped = [finding.text for finding in findings if finding.weight is Weight.FAULT]
    if as_json:
        output.document({key: sources.attempt(lambda: check.as_json(facts), []), "skipped": skipped})
    else:
        output.lines(line for finding in findings for line in rendering.finding_lines(finding))
    return 0


def run(name: str, words: list[str]) -> int:
    is_windows = name == "windows"
    about = (
        tr("List or stop BrowserSkill's Agent Windows.") if is_windows else tr("List or stop what DSH left running.")
    )
    parser = Parser(name, about)
    parser.add_argument("verb", nargs="?", choices=("list", "stop"), default="list")
    parser.add_argument("targets", nargs="*", type=str if is_windows else int, metavar="ID" if is_windows else "PID")
    bulk = "--orphans" if is_windows else "--all"
    parser.add_argument(bulk, dest="bulk", action="store_true", help=tr("stop all that are safe to stop"))
    arguments = parser.parse_intermixed_args(words)
    if (arguments.verb == "stop") != bool(arguments.targets or arguments.bulk):
        parser.error(tr("stop takes targets or {flag}", flag=bulk))
    facts = AppFacts(app_options(arguments))
    if arguments.verb == "list":
        return _list(name, facts, arguments.json)

    def fresh_facts() -> AppFacts:
        return AppFacts(facts.options, facts.readers)

    named = [_named_window(t, facts) if is_windows else _named_leftover(t, facts) for t in arguments.targets]
    stops = [target if isinstance(target, Stop) else stop_for(target, True, fresh_facts) for target in named]
    if arguments.bulk and is_windows:
        orphans = (window for window in facts.windows.open if window.attribution.state.is_proven_orphan)
        stops += [stop_for(window, False, fresh_facts) for window in orphans]
    elif arguments.bulk:
        stops += [stop_for(leftover, False, fresh_facts) for leftover in facts.leftovers if not leftover.is_users_own]
    results = carry_out(stops, arguments.json)
    if arguments.json:
        output.document({"results": results_json(results)})
    elif not results:
        output.say(tr("There is nothing to stop."))
    return int(not all(result.outcome.succeeded for result in results))
