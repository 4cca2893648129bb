"""Picks the subcommand, and turns every failure into a message and an exit code."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from tray_app import __version__, service
from tray_app.cli import output, prompt
from tray_app.cli.arguments import BadArguments, Parser
from tray_app.model.text import msg, tr, use_language


class Subcommand(NamedTuple):
    module: str  # in tray_app.cli
    help: str


def subcommands() -> dict[str, Subcommand]:
    """Returns the subcommands by name. Each module has `add_arguments` and `run`, and is imported only when used."""
    return {
        "session": Subcommand("check", tr("check whether a session can be archived or deleted (the default)")),
        "app": Subcommand("check", tr("check whether you can quit DSH, and whether it will start again")),
        "handoff": Subcommand("check", tr("write a handoff")),
        "report": Subcommand("check", tr("print a closing report")),
        "end-day": Subcommand("end_day", tr("save all work, stop what would keep running, and quit DSH")),
        "save": Subcommand("save", tr("save the folders that a session has worked in, and push its files")),
        "saved": Subcommand("saved", tr("list, show, bring back or drop saved work")),
        "sessions": Subcommand("sessions", tr("list, archive, delete, restore or repair sessions")),
        "windows": Subcommand("stop", tr("list or stop Agent Windows")),
        "leftovers": Subcommand("stop", tr("list or stop what DSH left running")),
        "settle": Subcommand("settle", tr("fix the findings of `closeout app` that have this id")),
        "jobs": Subcommand("hosts", tr("list or stop DSH's jobs")),
        "start": Subcommand("hosts", tr("start DSH as it last ran")),
        "restart": Subcommand("hosts", tr("run a test start, then restart DSH")),
        "resume": Subcommand("hosts", tr("ask an interrupted session to continue")),
        "open": Subcommand("hosts", tr("open DSH's page")),
        "quit": Subcommand("quit", tr("check, ask, then quit DSH")),
        "profile": Subcommand("profile", tr("check, test or restore a profile")),
        "plugin": Subcommand("plugin", tr("list, disable, enable, find or try plugins")),
        "companion": Subcommand("setup", tr("install or remove the companion plugin, which catches a quit")),
        "skill": Subcommand("setup", tr("install or remove the skill for DSH's agent")),
        "autostart": Subcommand("setup", tr("turn starting at login on or off")),
        "uninstall": Subcommand("setup", tr("remove the companion, the skill and the login entry, and quit the tray")),
        "diagnose": Subcommand("diagnose", tr("print what a bug report needs")),
    }


class _Word(str):
    """A word of the command line with an identity of its own.

    Equal words stay distinct objects, so the subcommand's name can be told from an option's value that equals it.
    """


def _subcommand_first(words: list[str]) -> list[str]:
    """Returns the words with the subcommand's name at the front.

    As in dsh-closeout, options may come before the subcommand, and the default subcommand is `session`.
    """
    if words and not words[0].startswith("-"):
        return words
    from tray_app.cli import check

    finder = Parser(prog="closeout")
    distinct = list(map(_Word, words))
    finder.add_common_options()
    check.add_options(finder, "session")
    finder.add_argument("subcommand", nargs="?")
    name = finder.parse_known_args(distinct)[0].subcommand
    if name:
        return [name, *(word for word in distinct if word is not name)]
    if "-h" in words or "--help" in words:
        return ["--help"]
    return ["session", *words]


def _name_of_subcommand(word: str) -> str:
    """Parses the first word, which may also be --help, --version or a mistake."""
    parser = Parser(prog="closeout", epilog=tr("Each subcommand has its own --help."))
    parser.add_help_option()
    parser.add_argument("--version", action="version", version=__version__, help=tr("print the version"))
    subparsers = parser.add_subparsers(dest="name", metavar="SUBCOMMAND", title=tr("subcommands"))
    for name, command in subcommands().items():
        subparsers.add_parser(name, help=command.help)
    return str(parser.parse_args([word]).name)


def _run_subcommand(words: list[str]) -> int:
    commands = subcommands()
    first, *rest = _subcommand_first(words)
    name = first if first in commands else _name_of_subcommand(first)
    module = importlib.import_module(f"tray_app.cli.{commands[name].module}")
    subparser = Parser(prog=f"closeout {name}")
    subparser.add_help_option()
    subparser.add_common_options()
    module.add_arguments(subparser, name)
    # Intermixed parsing lets an option stand between a verb and its targets.
    arguments = subparser.parse_intermixed_args(rest, argparse.Namespace(name=name, parser=subparser))
    code: int = module.run(arguments)
    return code


def _dispatch(words: list[str]) -> int:
    """Runs the command and returns its exit code. Inside a sandbox, the tray is asked to run it instead."""
    answer = service.ask_tray_if_sandboxed(words)
    if answer:
        sys.stderr.write(answer.errors.replace("\r\n", "\n"))
        sys.stdout.write(answer.output.replace("\r\n", "\n"))
        return answer.code
    return _run_subcommand(words)


def main(argv: Sequence[str] | None = None) -> int:
    service.restore_users_environment()
    words = list(sys.argv[1:] if argv is None else argv)
    use_language("zh" if {"--zh", "--cn"} & set(words) else "en")
    for stream in (sys.stdout, sys.stderr):
        # DSH reads a pipe as UTF-8, whatever the code page is.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        code = _dispatch(words)
        sys.stdout.flush()
    except prompt.DryRunFinished:
        return 0
    except BadArguments as error:
        output.failure(error.cause, "--json" in words)
        return 2
    except KeyboardInterrupt:
        output.failure(msg("interrupted"), "--json" in words)
        return 130
    except BrokenPipeError:
        # Otherwise Python would flush into the closed pipe again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        output.failure(service.with_sandbox_hint(service.explain(error, "command")), "--json" in words)
        return 1
    return code
