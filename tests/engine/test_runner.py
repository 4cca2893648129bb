import threading
from collections import Counter
from functools import partial

from hypothesis import given, settings
from hypothesis import strategies as st

from tray_app.engine.runner import Runner
from tray_app.engine.steps import carry_out
from tray_app.model.actions import Action, Outcome, Plan, Progress, Result, Target
from tray_app.model.problems import Refused
from tray_app.model.text import verbatim


class Gated(Action, frozen=True):
    number: int
    gate: threading.Event
    how: list

    @property
    def key(self):
        return str(self.number)

    @property
    def target(self):
        return Target(self.number, verbatim(self.number))

    def plan(self):
        return Plan(title=verbatim(""))

    def run(self, plan, progress):
        assert self.gate.wait(30)
        if self.how == ["fail"]:
            raise Refused(verbatim("no"))
        return Result(Outcome.STOPPED, verbatim(""))


MOVES = st.one_of(
    st.tuples(st.just("stop"), st.lists(st.integers(0, 3), max_size=5)),
    st.tuples(st.sampled_from(["exit", "fail"]), st.integers(0, 3)),
    st.tuples(st.just("abort"), st.none()),
)


@settings(max_examples=200)
@given(st.lists(MOVES, max_size=14))
def test_every_order_of_exit_abort_and_overlap_gives_each_stop_one_outcome(moves):
    delivered = []
    expected = Counter()
    under_way = {}
    abandoned = []
    runner = Runner()

    def start(target):
        action = Gated(target, threading.Event(), [])
        under_way.setdefault(target, (action.gate, action.how))
        work = partial(carry_out, action, action.plan(), Progress())
        runner.start(action, work, lambda result: delivered.append((result.target.id, result.outcome)))

    for move, argument in [*moves, *(("exit", target) for target in range(4))]:
        if move == "stop":
            list(map(start, argument))
        elif move == "abort":
            runner.abandon()
            expected.update((target, "failed") for target in under_way)
            abandoned += under_way.values()
            under_way.clear()
        elif argument in under_way:
            for gate, _ in abandoned:  # an abandoned stop that ends late must not speak for a newer one
                gate.set()
            gate, how = under_way.pop(argument)
            how.append(move)
            gate.set()
            expected[argument, "stopped" if move == "exit" else "refused"] += 1
            with runner._changed:
                assert runner._changed.wait_for(lambda: len(delivered) >= expected.total(), 30)
    for gate, _ in abandoned:
        gate.set()
    assert runner.wait(30)
    assert Counter(delivered) == expected
