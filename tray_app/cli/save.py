"""`closeout save`."""

import argparse
import os
from pathlib import Path

from msgspec.structs import replace

from tray_app.cli import prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model.options import NEWEST, SaveChoices, SessionOptions, typed_path
from tray_app.model.text import tr
from tray_app.service import Service


def add_push_options(parser: Parser) -> None:
    parser.flag("--push", help=tr("also push the files that agents have changed, never by force"))
    parser.flag("--with-doubt", help=tr("also push the files that were, or may have been, changed by hand"))
    parser.flag("--allow-programs", help=tr("let git run hooks and other programs that are new or have changed"))
    path_options = {
        "--include": tr("also push these files; a secret must be named by its own path"),
        "--exclude": tr("do not push these files"),
    }
    for option, help_text in path_options.items():
        parser.add_argument(option, action="extend", nargs="+", default=[], metavar="PATH", help=help_text)


def push_choices(arguments: argparse.Namespace) -> SaveChoices:
    return SaveChoices(
        pushes=arguments.push,
        allows_programs=arguments.allow_programs,
        with_doubt=arguments.with_doubt,
        include=tuple(arguments.include),
        exclude=tuple(arguments.exclude),
    )


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr("Save each folder that a session has worked in. The folders do not change.")
    parser.add_argument(
        "--session", metavar="ID", help=tr("an id or a unique part of one (default: $DSH_SESSION_ID, else the newest)")
    )
    parser.add_argument(
        "--repo", action="extend", nargs="+", default=[], metavar="DIR", help=tr("save only these folders")
    )
    add_push_options(parser)
    path_options = {
        "--keep-local": tr("keep these files on this computer only, until they change"),
        "--not-mine": tr("these doubtful files are not this session's work"),
    }
    for option, help_text in path_options.items():
        parser.add_argument(option, action="extend", nargs="+", default=[], metavar="PATH", help=help_text)
    parser.add_action_options()


def _from_here(folder: str, cwd: Path | None) -> str:
    """A relative path starts where the user is. If no folder is there, it starts at the session's folder."""
    path = typed_path(folder, cwd)
    return str(path) if path.is_dir() else folder


def run(arguments: argparse.Namespace) -> int:
    service = Service(options_of(arguments))
    session = (arguments.session or os.environ.get("DSH_SESSION_ID", "")).strip()
    options = SessionOptions(
        cwd=arguments.cwd or Path.cwd(),
        session=session or NEWEST,
        cwd_from_session=not arguments.cwd,
        repos=tuple(_from_here(folder, arguments.cwd) for folder in arguments.repo),
    )
    choices = replace(
        push_choices(arguments), keep_local=tuple(arguments.keep_local), not_mine=tuple(arguments.not_mine)
    )
    return prompt.perform_each(service, service.save_work(options, choices), prompt.Answers.of(arguments))
