"""Picks the subcommand, and turns every failure into a message and an exit code."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from tray_app import __version__, service
from tray_app.cli import output, prompt
from tray_app.cli.arguments import BadArguments, Parser
from tray_app.model.text import msg, tr, use_language


def subcommands() -> dict[str, tuple[str, str]]:
    """Each with its module, which has `add_arguments` and `run` and is imported only when used."""
    return {
        "session": ("check", tr("may this session be archived or deleted? (the default)")),
        "app": ("check", tr("may DSH be quit, and will it start again?")),
        "handoff": ("check", tr("write a handoff")),
        "report": ("check", tr("print a closing report")),
        "save": ("save", tr("commit a session's work on a side branch")),
        "sessions": ("sessions", tr("list, delete, restore or repair sessions")),
        "windows": ("stop", tr("list or stop Agent Windows")),
        "leftovers": ("stop", tr("list or stop what DSH left running")),
        "settle": ("settle", tr("do what settles the app report's findings with this id")),
        "jobs": ("hosts", tr("list or stop DSH's jobs")),
        "start": ("hosts", tr("start DSH as it last ran")),
        "restart": ("hosts", tr("rehearse, then restart DSH")),
        "resume": ("hosts", tr("ask a session whose turn was cut off to carry on")),
        "open": ("hosts", tr("open DSH's page")),
        "quit": ("quit", tr("check, ask, then quit DSH")),
        "profile": ("profile", tr("check, rehearse or restore a profile")),
        "plugin": ("plugin", tr("find, try, keep or discard a plugin")),
        "companion": ("setup", tr("install or remove the plugin that holds a Ctrl+C")),
        "skill": ("setup", tr("install or remove the skill for DSH's agent")),
        "autostart": ("setup", tr("start the tray at login, or no longer")),
        "uninstall": ("setup", tr("undo the last three, and quit the tray")),
        "diagnose": ("diagnose", tr("print what a bug report needs")),
    }


class _Word(str):
    """Equal words stay distinct objects, so that the one that names the subcommand can be told from a value."""


def _subcommand_first(words: list[str]) -> list[str]:
    """As with dsh-closeout, options may come before the subcommand, and the session check needs no name."""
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
    return ["--help"] if {"-h", "--help"} & set(words) else ["session", *words]


def _dispatch(words: list[str]) -> int:
    answer = service.ask_tray_if_sandboxed(words)
    if answer:
        sys.stderr.write(answer.errors.replace("\r\n", "\n"))
        sys.stdout.write(answer.output.replace("\r\n", "\n"))
        return answer.code
    parser = Parser(prog="closeout", epilog=tr("Each subcommand has its own --help."))
    known = subcommands()
    parser.add_help_option()
    parser.add_argument("--version", action="version", version=__version__, help=tr("print the version"))
    subparsers = parser.add_subparsers(dest="name", metavar="SUBCOMMAND", title=tr("subcommands"))
    parsers = {name: subparsers.add_parser(name, help=about) for name, (_, about) in known.items()}
    first, *rest = _subcommand_first(words)
    name = parser.parse_args([first]).name
    module = importlib.import_module(f"tray_app.cli.{known[name][0]}")
    parsers[name].add_help_option()
    parsers[name].add_common_options()
    module.add_arguments(parsers[name], name)
    # Intermixed, so that an option may also stand between a verb and its targets.
    arguments = parsers[name].parse_intermixed_args(rest, argparse.Namespace(name=name, parser=parsers[name]))
    code: int = module.run(arguments)
    return code


def main(argv: Sequence[str] | None = None) -> int:
    service.restore_users_environment()
    words = list(sys.argv[1:] if argv is None else argv)
    use_language("zh" if {"--zh", "--cn"} & set(words) else "en")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # DSH reads a pipe as UTF-8, whatever the code page
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        code = _dispatch(words)
        sys.stdout.flush()
    except prompt.OnlyShown:
        return 0
    except BadArguments as error:
        output.failure(error.cause, "--json" in words)
        return 2
    except KeyboardInterrupt:
        output.failure(msg("interrupted"), "--json" in words)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        output.failure(service.with_sandbox_hint(service.explain(error, "command")), "--json" in words)
        return 1
    return code
