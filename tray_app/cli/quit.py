"""`closeout quit`: check, ask, tidy up, then quit gracefully."""

from tray_app.actions.quit import force_stop, may_force, quit_stop
from tray_app.actions.stopping import Result
from tray_app.actions.stops import bulk_targets, stop_for
from tray_app.checks import rendering
from tray_app.checks.app import check_app
from tray_app.checks.app_facts import AppFacts
from tray_app.cli import output
from tray_app.cli.arguments import Parser, app_options
from tray_app.cli.stop import carry_out, results_json
from tray_app.report import Verdict
from tray_app.text import plural, tr


def _quit_hosts(facts: AppFacts, as_json: bool, unattended: bool, force: bool) -> list[Result]:
    results = carry_out([quit_stop(host) for host in facts.hosts], as_json)
    for position, host in enumerate(facts.hosts):
        question = tr("DSH (PID {pid}) has not quit. Kill it? Its jobs may be left running.", pid=host.pid)
        if may_force(host, results[position].outcome) and (force or (not unattended and output.confirm(question))):
            [results[position]] = carry_out([force_stop(host)], as_json)
    return results


def run(name: str, words: list[str]) -> int:
    parser = Parser(name, tr("Check, ask, then quit DSH gracefully."))
    parser.flag("--yes", "-y", help=tr("quit without asking, and stop orphans and leftovers"))
    parser.flag("--force", help=tr("also quit a DSH that would not start again, and kill one that does not end"))
    parser.add_profile_options()
    arguments = parser.parse_args(words)
    facts = AppFacts(app_options(arguments))
    report = check_app(facts)
    if not arguments.json:
        output.lines([*rendering.as_lines(report), ("text", "")])
    elif not arguments.yes:
        output.say(rendering.as_text(report), as_json=True)

    results: list[Result] = []
    agreed = not facts.hosts or arguments.yes or output.confirm(tr("Quit DSH?"))
    if facts.hosts and arguments.yes and report.verdict is Verdict.NO_EXIT and not arguments.force:
        agreed = False
        output.say(
            tr("DSH was left running, because it would not start again. --force quits all the same."), arguments.json
        )
    if agreed and (targets := bulk_targets(report)):
        question = plural("Stop {n} orphan or leftover too?", "Stop {n} orphans and leftovers too?", len(targets))
        if arguments.yes or output.confirm(str(question)):
            stops = [stop_for(target, False, lambda: AppFacts(facts.options, facts.readers)) for target in targets]
            results += carry_out(stops, arguments.json)
    if agreed:
        results += _quit_hosts(facts, arguments.json, arguments.yes, arguments.force)
    if arguments.json:
        output.document(rendering.as_json(report) | {"results": results_json(results)})
    return int(not agreed or not all(result.outcome.succeeded for result in results))
