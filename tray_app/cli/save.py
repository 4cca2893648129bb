"""`closeout save`."""

import argparse
import os
from pathlib import Path

from tray_app.cli import prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model.options import NEWEST, SaveChoices, SessionOptions
from tray_app.model.text import tr
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr("Save a session's own work on a branch of its own. Your checkout does not change.")
    parser.add_argument(
        "--session", metavar="ID", help=tr("an id or a unique part of one (default: $DSH_SESSION_ID, else the newest)")
    )
    parser.add_argument(
        "--repo", action="extend", nargs="+", default=[], metavar="DIR", help=tr("repositories to check")
    )
    parser.flag("--push", help=tr("also push that branch, never by force"))
    parser.flag("--with-doubt", help=tr("also save the files that may be someone else's"))
    path_options = {
        "--include": tr("also save these files; a secret must be named by its own path"),
        "--exclude": tr("leave these files out"),
        "--keep-local": tr("keep these files on this computer only, until they change"),
        "--not-mine": tr("these doubtful files are not this session's work"),
    }
    for option, help_text in path_options.items():
        parser.add_argument(option, action="extend", nargs="+", default=[], metavar="PATH", help=help_text)
    parser.add_action_options()


def run(arguments: argparse.Namespace) -> int:
    service = Service(options_of(arguments))
    session = (arguments.session or os.environ.get("DSH_SESSION_ID", "")).strip()
    options = SessionOptions(
        cwd=arguments.cwd or Path.cwd(),
        session=session or NEWEST,
        cwd_from_session=not arguments.cwd,
        repos=tuple(arguments.repo),
    )
    choices = SaveChoices(
        pushes=arguments.push,
        with_doubt=arguments.with_doubt,
        include=tuple(arguments.include),
        exclude=tuple(arguments.exclude),
        keep_local=tuple(arguments.keep_local),
        not_mine=tuple(arguments.not_mine),
    )
    return prompt.perform_each(service, service.save_work(options, choices), prompt.Answers.of(arguments))
