"""An ordinary week of work in a real project, for real DSH to play with the scripted model."""

import shutil
import sys
from pathlib import Path

import pluggy

from tests.support import repos
from tests.support.commands import detached_server, program, shell
from tests.support.mock_model import Reply, call
from tests.support.repos import git
from tests.support.work_scenes import write

COMMIT = "git -c user.name=Agent -c user.email=agent@example.invalid commit"


def make_project(folder):
    """The package pluggy, as it was installed from its registry, with a bare remote."""
    shutil.copytree(Path(pluggy.__file__).parent, folder / "pluggy", ignore=shutil.ignore_patterns("__pycache__"))
    (folder / ".gitignore").write_text(".env\n*.log\n")
    git(repos.make(folder), "add", ".")
    git(folder, "commit", "-m", "Import", hours_ago=24)
    git(folder, "push")
    git(folder, "config", "core.autocrlf", sys.platform == "win32")
    shutil.rmtree(folder / "pluggy")
    git(folder, "checkout", ".")  # with the line endings that a clone would have


def by_hand(file, text):
    with file.open("a") as opened:
        opened.write(text)


def append(path, text):
    return shell(f"echo '{text}' >> {path}")


def monday(host, port):
    """Two sessions in one file, an edit by hand, a secret, private notes and a dev server."""
    steps = (write("pluggy/retry.py", "def retry( n ): return n\n"), append("pluggy/_hooks.py", "RETRIES = 3"))
    host.turn(*steps, write(".env", "KEY=1\n"), Reply("I added retry()."), prompt="Add a retry helper")
    by_hand(host.cwd / "pluggy" / "retry.py", "# private: ask Li about this\n")
    by_hand(host.cwd / "notes.md", "private: my own notes\n")
    steps = (
        append("pluggy/_hooks.py", "TIMEOUT = 5"),
        write("docs/index.html", "<h1>Docs</h1>\n"),
        shell(detached_server(port)),
    )
    host.turn(*steps, Reply(f"The docs are served on port {port}."), prompt="Write the docs and serve them")


def tuesday(host, port):
    """A formatter, and a session in a worktree."""
    formatter = f"{program(sys.executable)} -m ruff format --no-cache --isolated --line-length 60 pluggy"
    host.turn(shell(formatter), Reply("Formatted."), prompt="Format the code")
    feature = (
        f"git worktree add -q -b feature ../feature; cd ../feature; echo one > feature.py; git add .; {COMMIT} -m one"
    )
    host.turn(shell(feature), append("../feature/feature.py", "two"), Reply("Begun."), prompt="Begin the feature")


def wednesday(host, port):
    """The feature is squash-merged, and its worktree goes."""
    host.turn(
        shell(f"cd ../feature; {COMMIT} -am two"), append("docs/index.html", "more"), Reply("Done."), prompt="End it"
    )
    for command in ("merge --squash feature", "commit -m Feature", "push", "worktree remove ../feature"):
        git(host.cwd, *command.split())


def thursday(host, port):
    host.turn(write("CHANGES.md", "Retries.\n"), Reply("Written."), prompt="Write the changelog")
    by_hand(host.cwd / "notes.md", "private: release on Friday\n")


def friday(host, port):
    host.turn(call("read", file_path="CHANGES.md"), append("CHANGES.md", "Docs."), Reply("Ready."), prompt="Release")
