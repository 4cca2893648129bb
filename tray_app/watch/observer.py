"""watchdog's observer, made to take file events in batches.

A busy agent appends to its log fifty times a second. Handed singly through watchdog's threads, those events cost
several times as much as the refreshes that they cause.
"""

import errno
import sys
from collections.abc import Callable

from watchdog.observers.api import BaseObserver

BATCH = 0.75  # seconds

if sys.platform == "linux":
    from watchdog.observers.inotify import InotifyEmitter
    from watchdog.observers.inotify_c import CallbackId, InotifyFD, Mask, WatchCallback, WatchDescriptor

    _BACKLOG = 500  # so many events in one read mean that the kernel may hold more

    class _Inotify(InotifyFD):
        """Rests after each read. Meanwhile the kernel queues events, and merges a run of writes to one file."""

        def __init__(self, ran_out: Callable[[], None]) -> None:
            super().__init__()
            self._ran_out = ran_out

        def run(self) -> None:
            while self.should_keep_running():
                events, written = self.read_events(), set()
                for event in events:
                    if event not in written:
                        self.handle_event(event)
                    if event.is_modify:
                        written.add(event)
                if len(events) < _BACKLOG:
                    self.stopped_event.wait(BATCH)

        def add_callback(self, path: bytes, mask: Mask, callback: WatchCallback, id_: CallbackId) -> WatchDescriptor:
            try:
                return super().add_callback(path, mask, callback, id_)
            except OSError as error:
                if error.errno == errno.ENOSPC:  # for a new subfolder, watchdog would go on without its events
                    self._ran_out()
                raise

    class _Observer(BaseObserver):
        def __init__(self, ran_out: Callable[[], None]) -> None:
            self._inotify = _Inotify(ran_out)
            super().__init__(InotifyEmitter, inotify_fd=self._inotify)
            self._inotify.start()

        def on_thread_stop(self) -> None:
            super().on_thread_stop()
            self._inotify.stop()


def start_observer(ran_out: Callable[[], None]) -> BaseObserver:
    """`ran_out` is called whenever the system refuses one more watch."""
    observer: BaseObserver
    if sys.platform == "linux":
        observer = _Observer(ran_out)
    elif sys.platform == "win32":
        from watchdog.observers import winapi
        from watchdog.observers.read_directory_changes import WindowsApiObserver

        # Its time-out is how long it gathers events. Access times change with Closeout's own reading.
        changes = winapi.WATCHDOG_FILE_NOTIFY_FLAGS & ~winapi.FILE_NOTIFY_CHANGE_LAST_ACCESS
        observer = WindowsApiObserver(timeout=BATCH, notify_filter=changes)
    else:
        from watchdog.observers import Observer

        observer = Observer()
    observer.start()
    return observer
