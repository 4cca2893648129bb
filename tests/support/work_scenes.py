"""Scenes of real work, each with the right verdict: `no-delete` exactly when the session's work is on no remote."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.support import places
from tests.support.commands import shell
from tests.support.mock_model import OTHERS, Reply, call
from tests.support.places import until
from tests.support.repos import git

GIT = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "T"), ("EMAIL", "t@example.com"))
}
PAUSE = 1.2  # keeps the user's commits clear of the agent's calls, since git knows only whole seconds


@dataclass(frozen=True)
class Expected:
    verdict: str
    names: str = ""  # a file that a `must` or `glance` finding has to name


SAFE = Expected("safe")
AT_RISK = Expected("no-delete")


def write(path: str, content: str = "by the agent\n") -> Reply:
    return call("write", file_path=path, content=content)


class Scene:
    """The user's home is `root`, and DSH works in `root/work`. `dsh` is whatever plays the agent."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.work = root / "work"
        self.home = root / ".dsh"
        self.env = {**places.bare_environment(), "HOME": str(root), "DSH_HOME": str(self.home), **GIT}
        self.work.mkdir()
        self.home.mkdir()

    def sh(self, command: str) -> str:
        return subprocess.check_output([places.program("bash"), "-ec", command], cwd=self.work, env=self.env, text=True)

    def repo(self, path: str = ".") -> None:
        """A clean, pushed repository with a.txt, b.txt, src/c.txt and fix.sh, which appends to a.txt."""
        remote = tempfile.mkdtemp(".git", dir=self.root)
        folder = self.work / path
        files = {
            "a.txt": "\n".join(map(str, range(1, 41))),
            "b.txt": "\n".join(map(str, range(41, 81))),
            "src/c.txt": "c",
            "fix.sh": "echo fixed >> a.txt",
            ".gitignore": "*.local",
        }
        (folder / "src").mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(f"{content}\n".encode())
        git(remote, "init", "--bare")
        for words in ("init", "add -A", "commit -m start"):
            git(folder, *words.split())
        git(folder, "remote", "add", "origin", remote)
        git(folder, "push", "-u", "origin", "main")
        time.sleep(PAUSE)

    def agent(self, name: str, *steps: Reply) -> None:
        ending = self.dsh.turn(f"session-{name}", f"Task of {name}", *steps, Reply("Done."))
        assert ending == "completed", ending

    def user(self, command: str) -> None:
        time.sleep(PAUSE)
        self.sh(command)
        time.sleep(PAUSE)


Truth = dict[str, Expected]
SCENES: dict[str, Callable[[Scene], Truth]] = {}


def scene(play: Callable[[Scene], Truth]) -> Callable[[Scene], Truth]:
    SCENES[play.__name__] = play
    return play


# The session's work is saved


@scene
def pushed(s: Scene) -> Truth:
    s.repo()
    s.agent("a", write("new.txt"), shell("git add -A && git commit -qm new && git push -q"))
    return {"a": SAFE}


@scene
def pushed_then_user_edits_the_file(s: Scene) -> Truth:
    s.repo()
    s.agent("a", write("new.txt"), shell("git add -A && git commit -qm new && git push -q"))
    s.user("echo mine >> new.txt")
    return {"a": SAFE}


@scene
def user_pushes_it_and_goes_on(s: Scene) -> Truth:
    s.repo()
    s.agent("a", shell("sh fix.sh"))
    s.user("git commit -qam fix && git push -q && echo mine >> a.txt")
    return {"a": SAFE}


@scene
def reverted(s: Scene) -> Truth:
    s.repo()
    s.agent("a", shell("sh fix.sh"), shell("git checkout -q a.txt"))
    s.user("echo mine >> b.txt")
    return {"a": SAFE}


# The change is someone else's


@scene
def waited_for_its_children_then_user_edits(s: Scene) -> Truth:
    s.repo()
    s.agent("a", shell("sleep 0.1 & sleep 0.1 & wait"))
    s.user("echo mine >> a.txt")
    return {"a": SAFE}


@scene
def script_rewrites_users_change_byte_for_byte(s: Scene) -> Truth:
    s.repo()
    s.user("echo mine >> a.txt")
    s.agent("a", shell("python3 -c \"import pathlib; p = pathlib.Path('a.txt'); p.write_bytes(p.read_bytes())\""))
    return {"a": SAFE}


@scene
def server_runs_while_another_session_writes(s: Scene) -> Truth:
    s.repo()
    s.agent("a", shell("python3 -c 'import time; time.sleep(60)'", run_in_background=True))
    s.agent("b", write("new.txt"))
    return {"a": SAFE, "b": AT_RISK}


# The change is the session's, and something happened to it since


@scene
def two_sessions_in_one_file(s: Scene) -> Truth:
    s.repo()
    s.agent("a", shell("sh fix.sh"))
    time.sleep(PAUSE)
    s.agent("b", shell("sed -i 1s/1/one/ a.txt"))
    return {"a": AT_RISK, "b": AT_RISK}


@scene
def script_edits_then_user_saves(s: Scene) -> Truth:
    s.repo()
    s.agent("a", shell("sh fix.sh"))
    s.user("echo one >> a.txt")
    return {"a": AT_RISK}


@scene
def script_edits_then_user_commits(s: Scene) -> Truth:
    s.repo()
    s.agent("a", shell("sh fix.sh"))
    s.user("git commit -qam fix")
    return {"a": AT_RISK}


# The change is the session's, and the command does not show it plainly


@scene
def edit_after_a_search_for_conflict_markers(s: Scene) -> Truth:
    s.repo()
    s.agent("a", shell('grep -n "<<<<<<< HEAD" a.txt\nsed -i 1s/1/one/ a.txt'))
    return {"a": AT_RISK}


@scene
def other_repository_under_home(s: Scene) -> Truth:
    s.repo("../library")
    s.agent("a", shell('cd "$HOME/library" && sh fix.sh'))
    return {"a": AT_RISK}


@scene
def other_repository_inside_bash_c(s: Scene) -> Truth:
    s.repo("../library")
    s.agent("a", shell("bash -c 'cd ../library && sh fix.sh'"))
    return {"a": AT_RISK}


@scene
def repository_two_levels_down(s: Scene) -> Truth:
    s.repo("services/api")
    s.sh("echo 'cd services/api && sh fix.sh' > all.sh")
    s.agent("a", shell("sh all.sh"))
    return {"a": AT_RISK}


# Git does not see it


@scene
def ignored_file(s: Scene) -> Truth:
    s.repo()
    s.agent("a", write("deploy.local"))
    return {"a": Expected("safe", "deploy.local")}


@scene
def no_repository(s: Scene) -> Truth:
    s.agent("a", write("chapter-3.md"))
    return {"a": Expected("safe", "chapter-3.md")}


# Further scenes, each in a fresh repository: the agent's commands and the user's, in turn


def steps(name, expected, *turns):
    def play(s):
        s.repo()
        for who, *what in turns:
            if who == "user":
                s.user(*what)
            else:
                s.agent(who, *(shell(it) if isinstance(it, str) else it for it in what))
        return expected if isinstance(expected, dict) else {"a": expected}

    SCENES[name] = play


FIX = ("a", "sh fix.sh")
MINE = "sed -i 1s/1/mine/ a.txt"
steps("user_stashes_it", AT_RISK, FIX, ("user", "git stash -q"))
steps("user_stashes_a_new_file", AT_RISK, ("a", write("new.txt")), ("user", "git stash -qu"))
steps("user_drops_the_stash", SAFE, FIX, ("user", "git stash -q; git stash drop -q"))
steps(
    "user_pushes_their_own_change_under_it",
    AT_RISK,
    FIX,
    ("user", f"git stash -q; {MINE}; git commit -qam mine; git push -q; git stash pop -q"),
)
steps(
    "user_rebases_its_commit",
    AT_RISK,
    ("a", "git switch -qc side && sh fix.sh && git commit -qam fix"),
    ("user", f"git switch -q main; {MINE}; git commit -qam mine; git push -q; git rebase -q main side"),
)
steps(
    "squashed_and_pushed_while_its_branch_stays",
    SAFE,
    ("a", "git switch -qc side && sh fix.sh && git commit -qam fix"),
    ("user", "git switch -q main; git merge -q --squash side; git commit -qm squashed; git push -q"),
)
steps("pushed_on_another_branch", SAFE, FIX, ("user", "git commit -qam fix; git push -q origin main:other"))
steps("user_converts_line_endings", AT_RISK, FIX, ("user", r"sed -i 's/$/\r/' a.txt"))
steps("user_renames_the_file", AT_RISK, FIX, ("user", "mv a.txt z.txt"))
steps("it_deletes_a_file", AT_RISK, ("a", "python3 -c 'import os; os.remove(\"b.txt\")'"))
steps("it_only_indents", AT_RISK, ("a", "sed -i '2s/^/  /' a.txt"), ("user", MINE))
steps("it_writes_a_picture", AT_RISK, ("a", "head -c 999 /dev/zero > p.png"), ("user", "git add -A; git commit -qm p"))
steps("it_moves_the_users_stash", SAFE, ("user", f"{MINE}; git stash -q"), ("a", "git status", "sleep 0.1 # &"))
steps("it_killed_its_server", SAFE, ("a", "tail -f a.txt > /dev/null & kill $!"), ("user", MINE))
steps("it_edits_by_variable_and_glob", AT_RISK, ("a", 'D=src; for f in "$D"/*.txt; do echo more >> $f; done'))
steps(
    "its_job_edits_and_ends_then_the_user_saves",
    AT_RISK,
    ("a", shell("sleep 0.3; sh fix.sh", run_in_background=True), "sleep 1.5"),
    ("user", MINE),
)
steps("its_script_writes_an_ignored_file", Expected("safe", "x.local"), ("a", 'python3 -c \'open("x.local", "w")\''))


@scene
def other_repository_inside_a_here_document(s: Scene) -> Truth:
    s.repo("../library")
    s.agent("a", shell("python3 - <<'END'\nopen('../library/a.txt', 'a').write('more')\nEND"))
    return {"a": AT_RISK}


@scene
def repository_without_a_remote(s: Scene) -> Truth:
    s.repo()
    s.user("git remote remove origin")
    s.agent("a", shell("sh fix.sh && git commit -qam fix"))
    return {"a": SAFE}


@scene
def user_carries_it_to_another_worktree(s: Scene) -> Truth:
    s.repo()
    s.agent("a", shell("sh fix.sh"))
    s.user("git stash -q; git worktree add -q -b side ../tree; cd ../tree; git stash pop -q")
    return {"a": AT_RISK}


@scene
def subagent_runs_a_script_then_user_saves(s: Scene) -> Truth:
    s.repo()
    s.dsh.model.queue(OTHERS, shell("sh fix.sh"), Reply("Fixed."))
    s.agent("a", call("subagent", description="Fix", prompt="Fix it"))
    until(lambda: not s.dsh.model.queues[OTHERS])
    s.user(MINE)
    return {"a": AT_RISK}


# No branch leads to the work, or git does not look at it


@scene
def stashes_users_work_and_leaves_it(s: Scene) -> Truth:
    s.repo()
    s.user("echo mine >> a.txt; echo mine > notes.txt")
    s.agent("a", shell("git stash -q --include-untracked && git switch -qc topic"))
    return {"a": AT_RISK}


@scene
def commits_on_detached_head_and_switches_away(s: Scene) -> Truth:
    s.repo()
    s.agent("a", shell("git switch -q --detach && sh fix.sh && git commit -qam fix"), shell("git switch -q main"))
    return {"a": AT_RISK}


@scene
def workspace_renamed_afterwards(s: Scene) -> Truth:
    s.repo()
    s.agent("a", write("new.txt"))
    s.work = s.work.rename(s.root / "renamed")
    return {"a": AT_RISK}


@scene
def pull_request_closed_and_pruned(s: Scene) -> Truth:
    s.repo()
    commits = "sh fix.sh && git commit -qam fix && echo more >> b.txt && git commit -qam more"
    s.agent("a", shell(f"git switch -qc topic && {commits} && git push -qu origin topic"))
    s.user('git -C "$(git remote get-url origin)" branch -qD topic; git fetch -qp')
    return {"a": AT_RISK}


@scene
def edits_a_file_marked_skip_worktree(s: Scene) -> Truth:
    s.repo()
    s.user("git update-index --skip-worktree a.txt")
    s.agent("a", shell("sh fix.sh"))
    return {"a": Expected("safe", "a.txt")}


def judge(expected: Expected, report: dict) -> str:
    shown = [finding for finding in report["findings"] if finding["group"] in ("must", "glance")]
    if report["standing"] == "in-doubt":
        return "doubt"
    if report["verdict"] != expected.verdict:
        return "false safe" if report["verdict"] == "safe" else "false alarm"
    return "right" if expected.names in json.dumps(shown) else "unnamed"
