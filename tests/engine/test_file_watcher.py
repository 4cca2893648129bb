import threading

import pytest
from watchdog.observers.api import BaseObserver

from tests.support import places
from tests.support.places import until
from tray_app.engine.facts import Files
from tray_app.engine.file_watcher import FileWatcher


@pytest.fixture
def watcher(home, stack):
    seen = []
    watcher = FileWatcher(lambda _, path: seen.append(path))
    stack.callback(watcher.stop)
    watcher.seen = seen
    watcher.keep_up = lambda: watcher.watch([("key", Files(home, recursive=True))])
    watcher.keep_up()
    until(lambda: not watcher.misses_changes)
    return watcher


def test_a_burst_loses_no_file_not_even_in_a_folder_that_is_too_new_to_be_watched(watcher, home):
    paths = [home / f"{number % 30}" / f"{number}" for number in range(1000)]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    until(lambda: set(map(str, paths)) <= set(watcher.seen))


def test_only_the_update_job_touches_the_watches_while_a_folder_comes_and_goes(watcher, home):
    class Owned(dict):
        def __iter__(self):
            threads.add(threading.current_thread().name)
            return super().__iter__()

        def items(self):
            return ((key, self[key]) for key in self)

    def is_followed(name):
        watcher.keep_up()
        home.mkdir(exist_ok=True)
        (home / name).write_text("x")
        return str(home / name) in watcher.seen

    threads = set()
    watcher._watches = Owned(watcher._watches)
    until(lambda: is_followed("first"))
    for number in range(5):
        until(lambda: places.is_removed(home) or watcher.keep_up())
        until(lambda: is_followed(f"{number}"))  # noqa: B023
    assert threads == {"file-watcher"}
    assert isinstance(watcher._watches, Owned)


def test_a_folder_that_comes_just_before_its_parent_is_watched_is_still_followed(home, stack, monkeypatch):
    def schedule(*arguments, **options):
        (home / "late").mkdir(exist_ok=True)
        return real(*arguments, **options)

    def is_followed():
        watcher.watch([("key", Files(home / "late"))])
        (home / "late" / "file").write_text("x")
        return str(home / "late" / "file") in seen

    seen = []
    real = BaseObserver.schedule
    monkeypatch.setattr(BaseObserver, "schedule", schedule)
    watcher = FileWatcher(lambda _, path: seen.append(path))
    stack.callback(watcher.stop)
    watcher.watch([("key", Files(home / "late"))])
    until(lambda: seen)
    until(is_followed)
