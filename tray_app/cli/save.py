"""`closeout save`."""

import argparse
import os
from pathlib import Path

from tray_app.cli import prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model.options import NEWEST, SessionOptions
from tray_app.model.text import tr
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr("Commit a session's work, and only that, on a side branch. Your checkout stays as it is.")
    parser.add_argument(
        "--session", metavar="ID", help=tr("an id or a unique part of one (default: $DSH_SESSION_ID, else the newest)")
    )
    parser.add_argument(
        "--repo", action="extend", nargs="+", default=[], metavar="DIR", help=tr("repositories to check")
    )
    parser.flag("--push", help=tr("also push that branch, never by force"))
    parser.flag("--with-doubt", help=tr("also save the files that may be someone else's"))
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
    action = service.save_work(options, pushes=arguments.push, with_doubt=arguments.with_doubt)
    return prompt.perform_each(service, action, prompt.Answers.of(arguments))
