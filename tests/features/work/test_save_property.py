"""Two sessions and a user work in one repository. The four statements of docs/saving.md hold after every move."""

import contextlib
import os
import random
import re
import sys

import pytest

from tests.support import places, repos
from tests.support.repos import git, remote_of, working_files
from tray_app.features.saving import PushPlan
from tray_app.model.actions import Progress
from tray_app.model.options import SaveChoices, SessionOptions
from tray_app.service import Service

FILES = ("a.txt", "b.txt", "三.txt")
GIT_MOVES = (
    "add -A",
    "add -A; commit -m more",
    "commit -am more",
    "stash -u",
    "stash pop",
    "switch -C side",
    "switch main",
    "push origin HEAD",
    "add -A; commit -m more; switch main; merge --squash side; commit -m squashed; push origin main",
    "reset --soft origin/main; commit -m squashed",
    "checkout -- .",
)


def lines_in(folder, *where):
    return set(git(folder, "grep", "-h", "by-", *where, check=False).decode().splitlines()) if where else set()


class Play:
    """Each edit makes a line that no other edit makes, so git's own grep tells where it has gone."""

    def __init__(self, seed, recording, workspace, agents, closeout):
        self.random = random.Random(seed)
        self.recording = recording
        self.trees = [workspace]
        self.remote = remote_of(workspace)
        self.agents = agents
        self.closeout = closeout
        self.authors = {}  # by line
        self.story = []

    @contextlib.contextmanager
    def as_anyone(self, what, tree, file=None):
        who = self.random.choice([*self.agents, None])
        recording = self.random.choice(["on", "off", "late"]) if self.recording == "mixed" else self.recording
        uses_file_tool = file and self.random.random() < 0.5
        self.story.append((who and self.agents.index(who), recording, tree.name, what, bool(uses_file_tool)))
        if who is None:
            yield None
        elif uses_file_tool:
            with who.call("write", recording, file_path=str(file)):
                yield who
        else:
            with who.call("bash", recording, command="git x" if file is None else "./tool", workdir=str(tree)):
                yield who

    def some_file(self, tree):
        return self.random.choice([*sorted(tree.glob("*.txt")), tree / f"new-{len(self.story)}.txt"])

    def edit(self):
        tree = self.random.choice(self.trees)
        file = self.some_file(tree)
        lines = file.read_text().splitlines() if file.exists() else []
        marked = [line for line in lines if "by-" in line]
        line = f" {self.random.choice(marked)}" if marked and self.random.random() < 0.4 else f"by-{len(self.story)}."
        if line in self.authors:
            return
        with self.as_anyone(f"{line!r} in {file.name}", tree, file) as who:
            if line.startswith(" "):
                lines[lines.index(line[1:])] = line
            else:
                lines.insert(self.random.randint(0, len(lines)), line)
            file.write_text("".join(f"{line}\n" for line in lines), newline="\n")
        self.authors[line] = who

    def rename(self):
        tree = self.random.choice(self.trees)
        file = self.some_file(tree)
        if file.exists():
            with self.as_anyone(f"rename {file.name}", tree):
                file.rename(tree / f"renamed-{len(self.story)}.txt")

    def use_git(self):
        tree = self.random.choice(self.trees)
        commands = self.random.choice(GIT_MOVES)
        with self.as_anyone(commands, tree):
            for command in commands.split("; "):
                git(tree, *command.split(), check=False)
            if git(tree, "ls-files", "--unmerged"):
                git(tree, "add", "-A")

    def add_worktree(self):
        if len(self.trees) == 1:
            with self.as_anyone("worktree add", self.trees[0]):
                git(self.trees[0], "worktree", "add", "-b", "apart", self.trees[0].with_name("apart"))
            self.trees.append(self.trees[0].with_name("apart"))

    def save(self):
        """Statements 1 and 4."""
        tree = self.random.choice(self.trees)
        self.story.append(("save", tree.name))
        before = [places.tree(folder) for folder in self.trees]
        armed = tree.with_name("armed")
        armed.touch()
        answer = self.closeout("save", "--session", self.agents[0].log.id, "--repo", tree, "--yes")
        assert (answer.code, armed.read_text()) == (0, "")
        armed.unlink()
        assert [places.tree(folder) for folder in self.trees] == before
        if not answer["saved"]:
            assert git(tree, "status", "--porcelain") == b""
            return
        copy = tree.with_name(f"copy-{len(self.story)}")
        assert self.closeout("saved", "bring-back", answer["saved"][0]["id"], "--to", copy, "--yes").code == 0
        assert working_files(copy) == working_files(tree), self.story
        git(tree, "worktree", "remove", "--force", copy, check=False)

    def push(self):
        """Statement 3."""
        who = self.random.choice(self.agents)
        choices = SaveChoices(pushes=True, with_doubt=self.random.random() < 0.5, allows_programs=True)
        action = Service().save_work(SessionOptions(self.trees[0], who.log.id), choices)
        plan = action.plan().with_selection(
            lambda step: step.selected and not (step.id.startswith("file ") and self.random.random() < 0.2)
        )
        pushes = [step for step in plan.selected_steps if isinstance(step, PushPlan)]
        ticked = {(offer.delta.path, offer.delta.new.id or "0" * 40) for push in pushes for offer in push.ticked}
        self.story.append(("push", self.agents.index(who), sorted(ticked)))
        before = git(self.remote, "rev-parse", "--all").decode().split()
        result = Service().run(action, plan, Progress())
        assert result.outcome.succeeded, [str(part.text) for part in result.parts]
        sent = git(self.remote, "log", "--all", "--raw", "-z", "--no-abbrev", "--no-renames", "-c", "--not", *before)
        assert {(path, blob) for blob, path in re.findall(r"(\w{40}) [A-Z]+\0([^\0]+)", sent.decode())} <= ticked

    def at_risk(self):
        """Returns the sessions that have a line in a working tree, an index, a stash or a branch, and on no remote."""
        main = self.trees[0]
        rows = git(main, "stash", "list", "--format=%H %P").decode().splitlines()
        stashes = [commit for row in rows for n, commit in enumerate(row.split()) if n != 1]
        held = lines_in(main, *stashes, *git(main, "rev-parse", "--branches").decode().split())
        working = set().union(*(lines_in(tree, "--untracked") for tree in self.trees))
        held = held.union(working, *(lines_in(tree, "--cached") for tree in self.trees))
        pushed = lines_in(self.remote, *git(self.remote, "rev-list", "--all").decode().split())
        lost = {line.strip() for line in held} - {line.strip() for line in pushed}
        return {self.authors[line] for line in (working - pushed) | lost} - {None}

    def check_verdicts(self):
        """Statement 2."""
        for who in self.at_risk():
            verdict = self.closeout("--session", who.log.id, "--cwd-from-session")["verdict"]
            assert verdict == "no-delete", "\n".join(map(str, [self.agents.index(who), *self.story]))


def name_programs(workspace):
    """Names a program wherever git would run one. It leaves a trace only while the file `armed` exists."""
    armed = workspace.with_name("armed").as_posix()
    trap = workspace / ".git" / "hooks" / "post-index-change"
    trap.write_text(f'#!/bin/sh\nif [ -f "{armed}" ]; then echo "$0" >> "{armed}"; fi\n', "utf-8", newline="\n")
    trap.chmod(0o755)
    git(workspace, "config", "filter.trap.clean", f"'{trap.as_posix()}'; cat")
    (workspace / ".git" / "info" / "attributes").write_text("*.txt filter=trap")


SEEDS = int(os.environ.get("CLOSEOUT_SEEDS", "15"))


@pytest.mark.parametrize("recording", ["on", "off", "late", "mixed"])
@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=pytest.mark.thorough if n < 1 else pytest.mark.slow) for n in range(SEEDS)]
)
def test_what_always_holds(seed, recording, new_agent, workspace, closeout):
    repos.make(workspace)
    for name in FILES:
        repos.commit(workspace, name, f"{name}\n", hours_ago=2)
    git(workspace, "push")
    if sys.platform != "win32":  # Under Wine, git's own sh hangs when it runs such a filter.
        name_programs(workspace)
    play = Play(f"{seed} {recording}", recording, workspace, [new_agent(), new_agent()], closeout)
    moves = [play.edit, play.rename, play.use_git, play.add_worktree, play.save, play.push]
    for move in [*play.random.choices(moves, [10, 2, 7, 1, 1, 2], k=18), play.save, play.push]:
        move()
        play.check_verdicts()
