import threading

from tests.support.places import until
from tray_app.engine import jobs
from tray_app.engine.jobs import Job


def test_jobs_that_hang_hold_up_no_other(stack):
    gate = threading.Event()
    stack.callback(gate.set)
    hanging = [Job("hang", gate.wait) for _ in range(50)]
    assert Job("quick", lambda: 1, limit=20).result() == 1
    assert not any(job.is_done for job in hanging)


def test_a_thread_is_used_again_and_ends_when_no_work_comes(monkeypatch):
    monkeypatch.setattr(jobs, "_threads", jobs._Threads())
    monkeypatch.setattr(jobs, "LINGER", 0.5)
    used = {Job("where", threading.current_thread).result() for _ in range(200)}
    assert len(used) < 100
    until(lambda: not any(thread.is_alive() for thread in used))


def test_no_job_is_lost_to_a_thread_that_is_just_ending(monkeypatch):
    monkeypatch.setattr(jobs, "_threads", jobs._Threads())
    monkeypatch.setattr(jobs, "LINGER", 0.00001)
    assert [Job("echo", lambda n=n: n, limit=20).result() for n in range(2000)] == list(range(2000))
