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


def result_of_a_call_that_never_started(log):
    neutralise(first(log, "tool/call"))


def call_with_other_arguments(log):
    first(log, "tool/call")["data"]["arguments"] = "{}"


def call_of_another_tool(log):
    first(log, "tool/call")["data"]["name"] = "other"


def turn_ends_inside_a_compaction(log):
    first(log, "session/title").update(type="compaction/start", data={"compactionId": "c", "turn": 1})


def append(log, kind, data):
    last = log.events[-1]
    log.frames[-1].append({"type": kind, "seq": last["seq"] + 1, "time": last["time"], "data": data})


def step_never_ended_before_a_pruning(log):
    seq = log.last("user/message")["seq"]
    pruned = {"shadowedRange": {"start": seq, "end": seq}, "shadowedSeqs": [seq], "shadowedTokenCount": 1}
    append(log, "compaction/prune", pruned)
    step_never_ended(log)


REPAIRABLE = {
    fault.__name__: fault
    for fault in (
        first_call_without_result,
        call_never_started,
        result_twice,
        step_never_ended,
        step_never_ended_before_a_pruning,
    )
}
ALL = REPAIRABLE | {
    fault.__name__: fault
    for fault in (
        step_out_of_order,
        title_of_no_prompt,
        command_done_but_never_run,
        result_of_a_call_that_never_started,
        call_with_other_arguments,
        call_of_another_tool,
        turn_ends_inside_a_compaction,
    )
}
