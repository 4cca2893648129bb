"""`closeout start`, `restart`, `resume`, `open` and `jobs`."""

import argparse
from collections.abc import Callable

from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model.actions import AnyAction
from tray_app.model.findings import Group
from tray_app.model.text import tr
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = {
        "start": tr("Start DSH with the command, flags and folder that it last ran with, and open its page."),
        "restart": tr("Run a test start, then restart DSH. It stays in its terminal where the system allows that."),
        "resume": tr("Ask each of these sessions to continue its interrupted turn."),
        "open": tr("Open DSH's page in the browser."),
        "jobs": tr("List or stop the jobs that DSH's agents have running."),
    }[name]
    if name == "start":
        add_exclusive = parser.add_mutually_exclusive_group().add_argument
        add_exclusive(
            "--safe",
            action="store_true",
            help=tr("start without the plugins that stop DSH; your profile is not changed"),
        )
        add_exclusive("--resume", action="store_true", help=tr("then ask each interrupted session to continue"))
    elif name == "restart":
        parser.flag("--when-idle", help=tr("first wait until no turn runs and nothing is queued"))
        parser.flag("--resume", help=tr("then ask each interrupted session to continue"))
        parser.flag("--force", help=tr("skip the test start"))
    elif name == "open":
        parser.add_argument("--session", metavar="ID", help=tr("show this session"))
    elif name == "jobs":
        parser.add_argument("verb", nargs="?", choices=("list", "stop"), default="list")
    if name in ("resume", "jobs"):
        parser.add_argument("ids", nargs="+" if name == "resume" else "*", metavar="ID")
    parser.add_action_options()
    parser.add_profile_options(name in ("start", "restart"))


def _list_jobs(service: Service, as_json: bool) -> int:
    listed = service.jobs()
    if as_json:
        skipped = [finding.text for finding in listed.findings if finding.group is Group.SKIPPED]
        output.document({"jobs": listed.items, "skipped": skipped})
    else:
        output.lines(output.finding_lines(listed.findings) or [("text", tr("No job is running."))])
    return 0


def run(arguments: argparse.Namespace) -> int:
    service = Service(options_of(arguments))
    if arguments.name == "jobs" and (arguments.verb == "stop") != bool(arguments.ids):
        arguments.parser.error(tr("stop needs one or more ids, and list takes none"))
    if arguments.name == "jobs" and not arguments.ids:
        return _list_jobs(service, arguments.json)
    actions: dict[str, Callable[[], AnyAction]] = {
        "start": lambda: service.start_and_resume() if arguments.resume else service.start_dsh(arguments.safe),
        "restart": lambda: service.restart(arguments.resume, arguments.when_idle, arguments.force),
        "resume": lambda: service.resume(arguments.ids),
        "open": lambda: service.open_dsh(arguments.session),
        "jobs": lambda: service.stop_jobs(arguments.ids),
    }
    return prompt.perform_each(service, actions[arguments.name](), prompt.Answers.of(arguments))
