import os
import threading

from tests.support import places, repos
from tests.support.profile_states import write
from tray_app.git.writer import GitWriter


@places.posix_only
def test_a_git_that_is_slow_to_start_gets_all_of_its_input(workspace, tmp_path, monkeypatch):
    repos.make(workspace)
    slow_git = tmp_path / "bin" / "git"
    write(slow_git, f'#!/bin/sh\nsleep 0.5\nexec {places.program("git")} "$@"')
    slow_git.chmod(0o755)
    more_than_a_pipe_holds = "x" * 300_000

    with monkeypatch.context() as patch:
        patch.setenv("PATH", f"{slow_git.parent}{os.pathsep}{os.environ['PATH']}")
        writer = GitWriter(workspace, threading.Event())
        blob = writer.run("hash-object", "-w", "--stdin", stdin=more_than_a_pipe_holds)

    assert repos.git(workspace, "cat-file", "blob", blob).decode() == more_than_a_pipe_holds
