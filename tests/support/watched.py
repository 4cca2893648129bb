"""A monitor without a tray."""

from tests.support.places import until
from tray_app.watch.monitor import Monitor


class Watched:
    def __init__(self):
        self.state, self.notices = None, []
        self.monitor = Monitor(self)
        self.monitor.start()
        until(lambda: self.state and self.monitor._files._upkeep and self.monitor._files._upkeep.done.is_set())

    def publish(self, state):
        self.state = state

    def notify(self, notice):
        self.notices.append(notice)

    def shows(self, badge, count=0):
        return until(lambda: self.state.badge == (badge, count), 15)

    def finds(self, kind):
        return until(lambda: [finding for finding in self.state.report.findings if finding.id == kind], 40)
