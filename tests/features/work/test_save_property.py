"""Two sessions and a user work in one repository with two remotes. What reaches a remote is what a plan selected."""

import contextlib
import random
import re

import pytest

from tests.support import repos
from tests.support.repos import everything_in, git, remote_of
from tray_app.model.actions import Progress
from tray_app.model.options import SaveChoices, SessionOptions
from tray_app.service import Service

FILES = ("a.txt", "b.txt", "c.txt")
GAP = 4  # unchanged lines between two edits, so that each is a hunk of its own
SLOTS = 30
MARK = re.compile(rb"mark-\d+-end")


class Play:
    """Each edit adds one line with a mark of its own, by which it can be followed into any commit."""

    def __init__(self, seed, workspace, private, agents):
        self.random = random.Random(seed)
        self.workspace = workspace
        self.remotes = {"origin": remote_of(workspace), "private": private}
        self.agents = agents
        self.free_slots = self.random.sample(range(SLOTS), SLOTS)
        self.edits = {}  # for each mark, who wrote it and where
        self.secrets = set()

    def as_anyone(self):
        who = self.random.choice([*self.agents, None])
        return who, who.call(command="git x", description="") if who else contextlib.nullcontext()

    def marks_on(self, remote):
        return set(MARK.findall(everything_in(self.remotes[remote])[1]))

    def edit(self, is_secret=False):
        slot = self.free_slots.pop()
        mark = b"mark-%d-end" % slot
        line = b"token = 'q7Zr%dLk9Xw4Tb8' # %s\n" % (slot, mark) if is_secret else mark + b"\n"
        who, call = self.as_anyone()
        name = self.random.choice([*FILES, f"new-{slot}.txt"])
        file = self.workspace / name
        anchor = b"line %d\n" % (slot * GAP)
        with call:
            file.write_bytes(file.read_bytes().replace(anchor, anchor + line) if name in FILES else line)
        self.edits[mark] = (who, name)
        if is_secret:
            self.secrets.add(mark)

    def secret(self):
        self.edit(is_secret=True)

    def commit(self):
        git(self.workspace, "add", "-A")
        git(self.workspace, "commit", "--allow-empty", "-m", "By the user")

    def agent_commits(self):
        self.commit()
        slot = self.free_slots.pop()
        who = self.random.choice(self.agents)
        with who.call():
            repos.commit(self.workspace, f"new-{slot}.txt", f"mark-{slot}-end\n")
        self.edits[b"mark-%d-end" % slot] = (who, f"new-{slot}.txt")

    def push_privately(self):
        git(self.workspace, "push", "private", "main")

    def save(self):
        who = self.random.choice(self.agents)
        pushes = self.random.random() < 0.7
        remote = self.random.choice(["origin", "origin", "private"])
        git(self.workspace, "config", "remote.pushDefault", remote)
        before = {name: self.marks_on(name) for name in self.remotes}
        at_risk = {mark for mark, (author, _) in self.edits.items() if author is who} - set().union(*before.values())
        action = Service().save_work(SessionOptions(self.workspace, who.log.id), SaveChoices(pushes))
        plan = action.plan()
        with_secret = {self.edits[mark][1] for mark in at_risk & self.secrets}
        assert not with_secret & self.selected_files(plan)
        # Some files are left out by hand, and a secret is sometimes chosen for a save that is not pushed.
        plan = plan.with_selection(
            lambda step: (
                self.random.random() < 0.8 and (step.selected or not pushes)
                if step.id.startswith("file ")
                else step.selected
            )
        )
        result = Service().run(action, plan, Progress())
        assert result.outcome.succeeded, [str(part.text) for part in result.parts]

        selected = self.selected_files(plan) if pushes else set()
        planned = {mark for mark, (author, name) in self.edits.items() if author is who and name in selected}
        for name in self.remotes:
            assert self.marks_on(name) == before[name] | (planned if name == remote else set())
        if planned:
            self.check_a_fresh_clone(who, remote, planned)

    @staticmethod
    def selected_files(plan):
        return {step.id.removeprefix("file ") for step in plan.walk() if step.id.startswith("file ")}

    def check_a_fresh_clone(self, who, remote, planned):
        clone = self.workspace.with_name(f"clone-{self.random.random()}")
        git(self.workspace, "clone", self.remotes[remote], clone)
        action = Service().bring_back(clone, f"closeout/{who.log.id[8:16]}")
        result = Service().run(action, action.plan(), Progress())
        assert result.outcome.succeeded, str(result.text)
        for name in {self.edits[mark][1] for mark in planned}:
            there = (clone / name).read_bytes()
            assert {mark for mark in planned if self.edits[mark][1] == name} <= set(MARK.findall(there))
            here = (self.workspace / name).read_bytes().splitlines()
            assert there.splitlines() == [line for line in here if not MARK.search(line) or line in there.splitlines()]


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=pytest.mark.thorough if n < 1 else pytest.mark.slow) for n in range(40)]
)
def test_what_reaches_a_remote_is_what_the_plan_selected_and_comes_back(seed, new_agent, workspace, tmp_path):
    repos.make(workspace)
    for name in FILES:
        repos.commit(workspace, name, "".join(f"line {n}\n" for n in range(SLOTS * GAP)), hours_ago=2)
    git(workspace, "push")
    git(tmp_path, "clone", "--bare", remote_of(workspace), "private.git")
    git(workspace, "remote", "add", "-f", "private", tmp_path / "private.git")
    play = Play(seed, workspace, tmp_path / "private.git", [new_agent(), new_agent()])
    moves = [play.edit, play.secret, play.commit, play.agent_commits, play.push_privately, play.save]
    for move in [*play.random.choices(moves, [8, 2, 1, 2, 1, 4], k=18), play.save, play.save]:
        move()
