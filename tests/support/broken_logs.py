"""Recorded logs whose events no longer fit together. DSH 0.2 refuses each; tests/end_to_end/test_repair.py shows it."""

import copy


def neutralise(row):
    kept = {"type": "feedback/record", "seq": row["seq"], "time": row["time"], "data": {"text": "noted"}}
    row.clear()
    row.update(kept)


def first(log, kind):
    return next(row for row in log.events if row["type"] == kind)


def first_call_without_result(log):
    neutralise(first(log, "tool/result"))


def call_never_started(log):
    neutralise(first(log, "tool/call"))
    neutralise(first(log, "tool/result"))


def result_twice(log):
    log.last("tool/result")["data"] = copy.deepcopy(first(log, "tool/result")["data"])


def step_never_ended(log):
    neutralise(first(log, "step/end"))


def step_out_of_order(log):
    first(log, "step/start")["data"]["step"] = 7


def title_of_no_prompt(log):
    first(log, "session/title")["data"]["messageSeqs"] = [1]


def command_done_but_never_run(log):
    row = first(log, "session/title")
    row.update(type="command/done", data={"commandId": "none", "kind": "success"})


REPAIRABLE = {
    fault.__name__: fault for fault in (first_call_without_result, call_never_started, result_twice, step_never_ended)
}
ALL = REPAIRABLE | {
    fault.__name__: fault for fault in (step_out_of_order, title_of_no_prompt, command_done_but_never_run)
}
