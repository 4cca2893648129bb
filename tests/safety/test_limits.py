"""Just past each limit in docs/files.md, there is no safe verdict. Times are shortened; sizes and counts are real."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time

import pytest
import zstandard

from tests.support import places, profile_states, repos
from tests.support.logs import Log
from tests.support.profile_states import write
from tests.support.recording import Recorded
from tests.support.repos import git
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.process_table import ProcessTable
from tray_app.features.recording import Recorder

pytestmark = [places.posix_only, pytest.mark.thorough]
MB = 1 << 20
CASES = {}


def past(what, because):
    """The case returns a report, which must give this reason."""

    def register(case):
        CASES[what] = case, because
        return case

    return register


class World:
    def __init__(self, request):
        self.get = request.getfixturevalue
        self.home = self.get("home")
        self.workspace = repos.make(self.get("workspace"))
        self.closeout = self.get("closeout")
        self.patch = self.get("monkeypatch").setattr
        self.profile = profile_states.build("stock", self.home)
        self.patch("tray_app.features.recording.affected_repositories.PATIENCE", 60)
        self.session = Recorded(Recorder(ProcessTable()), self.home, self.workspace)
        self.log = self.session.log

    def check_session(self, *words):
        return self.closeout("--session", self.log.id, "--cwd", self.workspace, *words)

    def check_app(self):
        return self.closeout("app", "--recent-minutes", 0)

    def append(self, content):
        with self.log.path.open("ab") as file:
            file.write(content)
        return self.check_session()

    def hang(self):
        def wait_for_the_end_of_the_test(*_):
            over.wait(60)
            raise OSError

        self.get("stack").callback((over := threading.Event()).set)
        return wait_for_the_end_of_the_test

    def as_companion(self, answer):
        """A host whose companion answers with these bytes."""
        pid = self.get("host")().pid
        server = self.get("stack").enter_context(socket.socket(socket.AF_UNIX))
        os.chdir(self.home)
        server.bind("s")
        server.listen()
        write(self.home / f"closeout/hosts/{pid}.json", json.dumps({"protocol": 1, "address": "s", "token": "t"}))

        def serve():
            with contextlib.suppress(OSError), server.accept()[0] as client:
                client.sendall(answer)
                time.sleep(3)

        threading.Thread(target=serve, daemon=True).start()

    def import_commits(self, count, branch):
        stream = "".join(
            f"commit refs/heads/{branch}\ncommitter T <t@example.invalid> {int(time.time()) + 2} +0000\ndata 0\n"
            f"M 644 inline theirs.txt\ndata <<END\n{number}\nEND\n\n"
            for number in range(count)
        )
        subprocess.run(["git", "-C", self.workspace, "fast-import", "--quiet"], input=stream.encode(), check=True)


def compressed(content):
    return zstandard.ZstdCompressor(level=1).compress(content)


def event(data):
    return b'{"type":"step/start","time":1,"data":%s}\n' % data


def make_folders(parent, count):
    for number in range(count):
        (parent / str(number // 500) / str(number)).mkdir(parents=True)


@past("a line of a session log", "a line over the limit")
def long_line(world):
    return world.append(compressed(event(b'"%s"' % (b"x" * 64 * MB))))


@past("an unfinished frame of a session log", "a frame over the limit")
def long_frame(world):
    lines = b"".join(event(b'"%s"' % os.urandom(MB).hex().encode()) for _ in range(66))
    return world.append(compressed(lines)[:-9])


@past("what a log unpacks to", "unpacks to more")
def inflation(world):
    return world.append(compressed(event(b'"%s"' % (b"x" * MB)) * 132))


@past("the lines of a log that unpacks to over 20 times its size", "unpacks to more")
def many_lines(world):
    return world.append(compressed(event(b"{}") * 110_000))


@past("the format of a log", "newer format")
def newer_format(world):
    world.log = Log(world.home, world.workspace, version=5).end()
    return world.check_session()


@past("nesting in JSON", "nested too deeply")
def deep_json(world):
    return world.append(compressed(b'{"type":"session/title","data":{"x":%s}}\n' % (b"[" * 1100 + b"]" * 1100)))


@past("nesting in YAML", "nested")
def deep_yaml(world):
    world.profile.patch.write_text("- id: a\n  config: " + "[" * 101 + "]" * 101)
    return world.check_app()


@past("a manifest or a patch", "larger than the limit")
def large_patch(world):
    world.profile.patch.write_text("[]\n" + "#" * 8 * MB)
    return world.check_app()


@past("a handoff", "larger than the limit")
def large_handoff(world):
    world.log.calls(50).end("error")
    write(world.workspace / "handoffs" / "a.md", f"> 原会话：{world.log.id}\n" + "x" * 8 * MB)
    return world.check_session()


@past("the values of a YAML file, with its aliases written out", "values")
def many_values(world):
    world.profile.patch.write_text(f"- id: a\n  config: [&x [{'1,' * 1000}], {'*x,' * 100}]")
    return world.check_app()


@past("the rows of a profile", "more than 20000 rows")
def many_rows(world):
    world.profile.patch.write_text(json.dumps([{"insert": [{"name": "a"}] * 20_002}]))
    return world.check_app()


@past("any other JSON file", "larger than the limit")
def large_json(world):
    write(world.home / "dsh-plugin-restart" / "pending-restart.json", "{}" + " " * 32 * MB)
    return world.check_app()


@past("an answer on a socket", "Jobs, terminals and approvals")
def large_answer(world):
    world.as_companion(b'{"result": {}' + b" " * 5 * MB + b"}\n")
    return world.check_app()


@past("an answer of the companion", "no answer within 2 s")
def silent_companion(world):
    world.as_companion(b"")
    return world.check_app()


@past("what a test start copies of DSH's home", "too large to copy whole")
def large_home(world):
    with (world.home / "large.bin").open("wb") as file:
        file.truncate(256 * MB + 1)
    return world.closeout("profile", "rehearse", "--dsh", places.dsh())


@past("what DSH prints in a test start", "printed more than the limit")
def much_output(world):
    world.profile.install(body="console.log('x'.repeat(5 << 20))")
    answer = world.closeout("profile", "rehearse", "--dsh", places.dsh())
    assert (answer.code, answer["rehearsed"]) == (1, False)
    return answer


@past("a command that was not recorded", "unknown folder")
def long_command(world):
    world.log.shell("true " + "x" * 100_000 + "; cd ../elsewhere && make")
    return world.check_session()


@past("folders searched for repositories", "more than 100000 folders")
def many_folders(world):
    make_folders(world.workspace / "many", 100_000)
    return world.check_session()


@past("folders in a scratch folder or an ignored folder", "more than 100000 folders")
def many_scratch_folders(world):
    scratch = world.home.parent / "scratch"
    make_folders(scratch, 100_000)
    return world.check_session("--temp", scratch)


@past("unpushed commits or stashes since the session began", "more than 1000 unpushed commits")
def many_commits(world):
    with world.session.call():
        git(world.workspace, "switch", "-c", "agents")
        repos.commit(world.workspace)
        git(world.workspace, "switch", "main")
    world.import_commits(1000, "theirs")
    return world.check_session()


@past("a read of DSH's files or the process table", "no answer")
def slow_process_table(world):
    world.patch(DshFacts.processes, "limit", 0.3)
    world.patch(ProcessTable, "scan", world.hang())
    return world.check_app()


@past("a repository or a scratch folder", "no answer")
def slow_repository(world):
    world.patch("tray_app.features.attribution.facts.DISK_LIMIT", 0.3)
    world.patch("tray_app.features.attribution.facts.Unpushed", world.hang())
    return world.check_session()


@past("one git command", "did not finish")
def slow_git(world):
    world.patch("tray_app.git.reader.TIME_LIMIT", 0.5)
    os.mkfifo(world.workspace / ".git" / "pipe")
    git(world.workspace, "config", "include.path", "pipe")
    return world.check_session()


@past("a workspace's gate script", "did not finish")
def slow_gate(world):
    places.program("node")
    world.patch("tray_app.features.gates.rules.TIME_LIMIT", 0.5)
    write(world.home.parent / "gates" / "tools" / "rules-audit.js", "setTimeout(() => {}, 60000)")
    return world.check_session("--local", world.home.parent / "gates")


@past("an answer of BrowserSkill", "Agent Windows")
def silent_daemon(world):
    bsk = world.get("bsk")
    bsk.seed(bsk.journalled("abcd"))
    bsk.process.send_signal(signal.SIGSTOP)
    return world.check_app()


def recorded_write(world, name="agents.txt", content="its work\n", folder=None):
    with world.session.call():
        ((folder or world.workspace) / name).write_text(content)
    return world.check_session()


@past("repositories that one call can reach", "has uncommitted changes")
def many_repositories(world):
    inner = [repos.make(world.workspace / f"r{number:02}", remote=False) for number in range(16)]
    return recorded_write(world, folder=inner[-1])


@past("uncommitted files in a repository", "agents.txt")
def many_uncommitted_files(world):
    for number in range(5001):
        (world.workspace / f"z{number}.txt").touch()
    return recorded_write(world)


@past("a session's record", "agents.txt")
def full_record(world):
    world.patch("tray_app.features.recording.records.MAX_EDITS", 0)
    recorded_write(world, "first.txt")
    answer = recorded_write(world)
    assert "work-inferred" in answer.ids()
    return answer


@past("a file that is hashed", "renamed.bin")
def huge_file(world):
    recorded_write(world, content="x" * (32 * MB + 1))
    (world.workspace / "agents.txt").rename(world.workspace / "renamed.bin")
    git(world.workspace, "add", "renamed.bin")
    git(world.workspace, "commit", "-m", "The user's commit")
    return world.check_session()


@past("pushed commits that are opened", "agents.txt")
def many_pushed_commits(world):
    world.import_commits(3001, "theirs")
    git(world.workspace, "push", "origin", "theirs")
    return recorded_write(world)


def test_every_limit_in_the_manual_has_a_case():
    section = (places.ROOT / "docs" / "files.md").read_text("utf-8").partition("## Limits")[2]
    assert set(re.findall(r"^\| (.+?) \|", section, re.MULTILINE)) - {"What"} == set(CASES)


def test_without_a_limit_reached_both_verdicts_are_safe(request):
    world = World(request)
    world.log.end()
    assert world.check_session()["verdict"] == "safe"
    assert world.check_app()["verdict"] == "safe-exit"


@pytest.mark.parametrize("what", CASES)
def test_just_past_a_limit_there_is_no_safe_verdict(what, request):
    case, because = CASES[what]
    world = World(request)
    world.log.end()
    answer = case(world)
    assert because in json.dumps(answer)
    assert answer["verdict"] not in ("safe", "safe-exit") or answer.get("rehearsed") is False
