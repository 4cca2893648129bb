"""The argument parser and the options that the subcommands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from tray_app.cli.argument_errors import translated
from tray_app.model.options import Options, ProfileChoice, typed_path
from tray_app.model.problems import Problem
from tray_app.model.text import msg, tr
from tray_app.service import find_program


class BadArguments(Problem):
    pass


class _Formatter(argparse.HelpFormatter):
    """Translates argparse's own headings."""

    def start_section(self, heading: str | None) -> None:
        translations = {"options": tr("options"), "positional arguments": tr("arguments")}
        super().start_section(translations.get(heading or "", heading))


class Parser(argparse.ArgumentParser):
    """An argument parser with translated help. It raises BadArguments instead of exiting."""

    def __init__(self, **options: Any) -> None:
        super().__init__(add_help=False, allow_abbrev=False, formatter_class=_Formatter, **options)

    def add_help_option(self) -> None:
        self.add_argument("-h", "--help", action="help", help=tr("print this help"))

    def add_common_options(self) -> None:
        self.flag("--json", help=tr("print one JSON document"))
        self.flag("--zh", "--cn", help=tr("answer in Chinese"))
        self.add_argument(
            "--cwd", type=typed_path, metavar="DIR", help=tr("the folder to check, or that DSH is started in")
        )
        self.add_argument("--sessions-dir", metavar="DIR", help=tr("the session logs (default: in DSH's home)"))
        self.add_argument("--app-name", default="", metavar="NAME", help=tr("another process name to treat as DSH"))

    def flag(self, *names: str, help: str) -> None:
        self.add_argument(*names, action="store_true", help=help)

    def add_action_options(self, yes: str = "") -> None:
        """Adds --yes and --dry-run. `yes` replaces the usual help text of --yes."""
        self.flag("--yes", "-y", help=yes or tr("do not ask for confirmation"))
        self.flag("--dry-run", help=tr("show the plan, and change nothing"))

    def add_profile_options(self, is_listed: bool = True) -> None:
        add = self.group(tr("which DSH to use"), is_listed)
        add("--profile", default="", metavar="DIR", help=tr("a profile's folder or name"))
        add("--dsh", metavar="PATH", help=tr("the dsh that will be started"))
        add("--patch", action="append", default=[], metavar="FILE", help=tr("a patch that DSH is started with"))

    def group(self, title: str, is_listed: bool = True) -> Callable[..., object]:
        """Returns a function that adds options under a heading. Unless `is_listed`, the help leaves them out."""
        group = self.add_argument_group(title)

        def add_option(*names: str, help: str, **options: Any) -> object:
            return group.add_argument(*names, help=help if is_listed else argparse.SUPPRESS, **options)

        return add_option

    def format_help(self) -> str:
        return super().format_help().replace("usage: ", tr("usage: "), 1)

    def error(self, message: str) -> NoReturn:
        raise BadArguments(msg("{error} (see {command} --help)", error=translated(message), command=self.prog))


def number(kind: type[int] | type[float], above_zero: bool = False) -> Callable[[str], float]:
    """Returns an argparse type for a finite number that is not negative."""

    def parse(word: str) -> float:
        try:
            value = float(word)
        except ValueError:
            value = math.nan
        if not math.isfinite(value) or value < 0 or (above_zero and value == 0):
            problem = tr("must be a number above 0") if above_zero else tr("must be a number, 0 or more")
            raise argparse.ArgumentTypeError(problem)
        return kind(value)

    return parse


def _path_of(arguments: argparse.Namespace, name: str) -> Path | None:
    """Returns the path that an option names. A relative path starts from --cwd, as it does in dsh-closeout."""
    word = getattr(arguments, name, None)
    return typed_path(word, arguments.cwd) if word else None


def _find_dsh(word: str | None) -> Path | None:
    """Returns the file that --dsh names, either as a path or as a program on the PATH."""
    if not word:
        return None
    path = typed_path(word)
    if not path.is_file():
        path = Path(find_program(word) or path)
    if not path.is_file():
        raise BadArguments(msg("--dsh names {path}, which does not exist", path=path))
    return path


def options_of(arguments: argparse.Namespace, fallback_cwd: Path | None = None) -> Options:
    """Builds the service's options. Those that the subcommand does not have keep their defaults."""
    given = vars(arguments)
    patches = tuple(map(typed_path, given.get("patch", ())))
    optional_names = ("app_name", "recent_minutes", "max_sessions", "min_calls", "explain", "json")
    optional_values = {name: given[name] for name in optional_names if name in given}
    return Options(
        cwd=arguments.cwd,
        sessions_dir=_path_of(arguments, "sessions_dir"),
        restart_dir=_path_of(arguments, "restart_dir"),
        local=_path_of(arguments, "local"),
        profile=ProfileChoice(
            profile=given.get("profile", ""),
            dsh=_find_dsh(given.get("dsh")),
            patches=patches,
            cwd=arguments.cwd,
            fallback_cwd=fallback_cwd,
        ),
        **optional_values,
    )
