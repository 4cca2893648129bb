import math
import threading
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.places import until
from tray_app.engine.facts import LIVE, Facts, fact
from tray_app.engine.jobs import Job
from tray_app.model.problems import Unreadable
from tray_app.system import folders


class World(Facts):
    def __init__(self):
        super().__init__()
        self.disk = {"a": 1, "b": 1, "live": 0}
        self.reads = Counter()
        self.gate = threading.Event()
        self.gate.set()

    def look(self, name):
        value = self.disk[name]
        self.reads[name] += 1
        self.gate.wait(30)
        return 10 // value if name != "live" else value

    @fact()
    def a(self):
        return self.look("a")

    @fact(limit=0.2)
    def b(self):
        return self.look("b")

    @fact(max_age=LIVE)
    def live(self):
        return self.look("live")

    @fact()
    def total(self):
        self.reads["total"] += 1
        return self.a + (self.b if self.live else 0)


@given(st.lists(st.tuples(st.sampled_from(["a", "live", "read"]), st.integers(1, 3)), max_size=12))
def test_a_fact_is_never_older_than_the_last_change_to_anything_that_it_uses(moves):
    world = World()
    for name, value in [*moves, ("read", 0)]:
        if name == "read":
            world.expire()
            assert world.total == 10 // world.disk["a"] + (10 if world.disk["live"] else 0)
        elif name == "a":
            world.disk["a"] = value
            world.invalidate(World.a)
        else:
            world.disk["live"] = value - 1


def test_what_comes_out_the_same_has_nothing_else_read_again():
    world = World()
    for _ in range(3):
        world.expire()
        assert world.total == 10
    assert world.reads == {"live": 3, "a": 1, "total": 1}


def test_only_a_fact_with_a_period_of_its_own_brings_the_next_refresh_forward():
    world = World()
    assert (world.a, world.live) == (10, 0)
    assert world.next_expiry() == math.inf

    polled = fact(max_age=3)(lambda _: "answer")
    assert polled(world) == "answer"
    assert world.next_expiry() <= 3


def test_a_read_that_began_before_a_change_does_not_answer_for_it():
    world = World()
    world.gate.clear()
    world.start(World.total)
    until(lambda: world.reads["a"])
    world.disk["a"] = 2
    world.invalidate(World.a)
    reader = Job("reader", lambda: world.total)
    world.gate.set()
    assert reader.result() == 5


def test_a_read_that_hangs_is_refused_and_not_begun_again(stack):
    world = World()
    assert world.b == 10
    world.gate.clear()
    stack.callback(world.gate.set)
    for _ in range(3):
        world.invalidate(World.b)
        with pytest.raises(Unreadable):
            _ = world.b
    assert world.reads["b"] == 2


def test_a_failure_that_nobody_asks_about_is_logged_without_its_text():
    Job("forgotten", lambda: int("SECRET")).wait(30)
    logged = folders.log_file().read_text()
    assert "ERROR" in logged
    assert "closeout.forgotten: ValueError" in logged
    assert "SECRET" not in logged
    folders.log_file().unlink()
