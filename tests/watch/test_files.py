import sys
import time

import pytest

from tests.support.places import until
from tray_app.watch.files import FileWatcher, Interest
from tray_app.watch.observer import BATCH


@pytest.fixture
def changes(home, stack):
    seen = []
    stack.callback((watcher := FileWatcher(lambda _, path: seen.append(path))).stop)
    watcher.interests = [Interest("topic", home, recursive=True)]
    watcher.keep_up()
    until(lambda: seen)
    return seen


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the system decides what it merges")
def test_writes_without_pause_to_several_files_arrive_once_in_each_batch(changes, home):
    began = time.monotonic()
    with (home / "a").open("wb", buffering=0) as one, (home / "b").open("wb", buffering=0) as other:
        for _ in range(200):
            one.write(b"x"), other.write(b"x")
            time.sleep(0.002)
    (home / "last").touch()
    until(lambda: str(home / "last") in changes)
    batches = (time.monotonic() - began) / BATCH + 1
    assert 1 <= changes.count(str(home / "a")) <= batches + 1  # and its creation


def test_a_burst_loses_no_file_not_even_in_a_folder_that_is_too_new_to_be_watched(changes, home):
    paths = [home / f"{number % 30}" / f"{number}" for number in range(3000)]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    until(lambda: set(map(str, paths)) <= set(changes))
