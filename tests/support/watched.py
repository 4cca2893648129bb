"""The tray's service without a tray."""

from tests.support.places import until
from tray_app.dsh.facts import DshFacts
from tray_app.service import TrayService


class Watched:
    def __init__(self):
        self.state = None
        self.notices = []
        self.holds = []
        self.service = TrayService(self)
        self.monitor = self.service.watch.monitor
        self.service.start()
        until(lambda: self.state and self.monitor.watcher._updating and self.monitor.watcher._updating.is_done)

    def publish(self, state):
        self.state = state

    def notify(self, notice):
        self.notices.append(notice)

    def ask_about_quit(self, hold):
        self.holds.append(hold)

    def shows(self, badge, count=0):
        return until(lambda: self.state.badge == (badge, count), 40)

    def finds(self, kind):
        return until(lambda: [finding for finding in self.state.report.findings if finding.id == kind], 40)

    def dismiss_first(self):
        self.service.dismiss(self.state.report.findings[0], True)

    @property
    def session_count(self):
        return len(self.monitor.facts.peek(DshFacts.listing).logs)
