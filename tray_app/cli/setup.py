"""`closeout companion`, `skill` and `autostart`, and `closeout uninstall`, which undoes all three."""

from pathlib import Path

from tray_app.actions import autostart, companion, skill
from tray_app.actions.uninstall import uninstall
from tray_app.checks.app_facts import AppFacts
from tray_app.cli import output
from tray_app.cli.arguments import Parser, app_options
from tray_app.text import tr


def _autostart(verb: str) -> tuple[dict[str, object], str]:
    if verb != "status":
        getattr(autostart, verb)()
    status = autostart.status()
    if status["enabled"]:
        return status, tr("Closeout starts at login ({path}).", path=status["path"])
    return status, tr("Closeout does not start at login.")


def _in_dsh(name: str, verb: str, facts: AppFacts) -> tuple[dict[str, object], str]:
    part, home = companion if name == "companion" else skill, facts.active_home
    if verb != "status":
        getattr(part, verb)(home)
    status = part.status(home)
    if not status["installed"]:
        return status, tr("It is not installed in {home}.", home=home)
    if not status["current"]:
        return status, tr("Another version is installed; `closeout {name} install` updates it.", name=name)
    return status, tr("It is installed: {path}", path=Path(str(status["path"])))


def _uninstall(words: list[str]) -> int:
    parser = Parser("uninstall", tr("Quit the tray, and remove autostart, the companion and the skill. Handoffs stay."))
    parser.flag("--purge", help=tr("also delete Closeout's settings, snapshots and logs"))
    arguments = parser.parse_args(words)
    problems = uninstall(AppFacts(app_options(arguments)), arguments.purge)
    for problem in problems:
        output.say(problem, arguments.json)
    if arguments.json:
        output.document({"problems": problems})
    elif not problems:
        output.say(tr("Closeout has left DSH and your login as it found them."))
    return int(bool(problems))


def run(name: str, words: list[str]) -> int:
    if name == "uninstall":
        return _uninstall(words)
    about = {
        "companion": tr("The plugin through which Closeout sees DSH's jobs and holds a Ctrl+C."),
        "skill": tr("The skill that tells DSH's agent how to use Closeout."),
        "autostart": tr("Starting the tray at login."),
    }
    parser = Parser(name, about[name])
    parser.add_argument("verb", nargs="?", choices=("install", "remove", "status"), default="status")
    arguments = parser.parse_args(words)
    if name == "autostart":
        status, text = _autostart(arguments.verb)
    else:
        status, text = _in_dsh(name, arguments.verb, AppFacts(app_options(arguments)))
    output.document(status) if arguments.json else output.say(text)
    return 0
