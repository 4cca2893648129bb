"""Real git repositories."""

import os
import subprocess
import time

from tests.support import places


def git(folder, *arguments, hours_ago=0, check=True):
    settings = (
        "user.name=Test",
        "user.email=test@example.invalid",
        "init.defaultBranch=main",
        "protocol.file.allow=always",
    )
    command = [places.program("git"), "-C", folder, *(word for setting in settings for word in ("-c", setting))]
    date = {"GIT_COMMITTER_DATE": f"{int(time.time() - hours_ago * 3600)} +0000"}
    return subprocess.run(
        [*command, *map(str, arguments)], env=os.environ | date, check=check, capture_output=True
    ).stdout


def commit(folder, name="change.txt", content="changed", **options):
    (folder / name).write_text(content)
    git(folder, "add", "--", name)
    git(folder, "commit", "-m", "A change", **options)


def make(folder, remote=True):
    """With a day-old commit, pushed to a remote."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    for name in ("hooks", "info"):  # A git without templates makes neither.
        (folder / ".git" / name).mkdir(exist_ok=True)
    commit(folder, "main.py", "old\n", hours_ago=24)
    if remote:
        bare = folder.parent / f".{folder.name}.git"
        git(folder, "init", "--bare", bare)
        git(folder, "remote", "add", "origin", bare)
        git(folder, "push", "-u", "origin", "main")
    return folder


def remote_of(folder):
    return folder.parent / f".{folder.name}.git"


def everything_in(bare):
    """Every path and every blob that the repository has, whether or not a ref leads to it."""
    listed = git(bare, "log", "--all", "-m", "--name-only", "--format=", "-z").decode().split("\0")
    return set(filter(None, listed)), git(bare, "cat-file", "--batch-all-objects", "--batch")


def working_files(folder):
    """Each file outside `.git` with its content, or a link with its target, and whether it is executable."""
    found = {}
    for file in folder.rglob("*"):
        name = file.relative_to(folder).as_posix()
        if file.is_symlink():
            found[name] = os.readlink(file)
        elif file.is_file() and name.partition("/")[0] != ".git":
            found[name] = (file.read_bytes(), os.access(file, os.X_OK))
    return found
