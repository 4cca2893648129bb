"""Opens DSH's page in the browser, or brings the desktop app to the front."""

from tray_app.dsh import companion, desktop_app
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.dsh.launches import LaunchKind
from tray_app.dsh.session_facts import named_log
from tray_app.features.hosts.launching import port_of
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, Touches, done
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg
from tray_app.system import programs


class OpenDsh(Action[Plan], frozen=True):
    """Opens DSH, on this session if one is given and DSH allows that."""

    dsh: DshFacts
    pid: int | None = None
    session: str | None = None

    @property
    def label(self) -> Message:
        return msg("Open")

    def plan(self) -> Plan:
        return Plan(title=msg("Open DSH"), touches=Touches(programs=("browser",)), consent=Consent.NONE)

    def _open_page(self, host: Host, port: int, session: str | None) -> Message:
        plain_address = f"http://127.0.0.1:{port}"
        try:
            address = companion.command(host, "address", port=port, session=session)
        except companion.CompanionUnavailable:
            programs.open_in_browser(plain_address)
            text = msg("Opened {address}. If it asks you to log in, use the link that DSH printed as it started.")
            return text.filled(address=plain_address)
        programs.open_in_browser(address)
        return msg("DSH's page is at {address}", address=plain_address)

    def run(self, plan: Plan, progress: Progress) -> Result:
        dsh = self.dsh.fresh()
        log = named_log(dsh, self.session) if self.session else None
        for host in dsh.hosts_for(log) if log else reversed(dsh.hosts):
            if self.pid not in (None, host.pid):
                continue
            if host.launch.kind is LaunchKind.DESKTOP:  # Its page only lets the app's own window in.
                desktop_app.open_app(host.launch.command)
                if log:
                    return done(
                        msg("Opened the desktop app. Choose {session} there.", session=dsh.session_name(log.id))
                    )
                return done(msg("Opened the desktop app."))
            port = port_of(host)
            if port:
                return done(self._open_page(host, port, log.id if log else None))
        raise Refused(msg("no DSH with a web page is running; `closeout start` starts one"))
