"""The requests that the tray and the command share."""

from tray_app.service.plugins import PluginRequests
from tray_app.service.profiles import ProfileRequests
from tray_app.service.quitting import QuitRequests
from tray_app.service.running import RunningRequests
from tray_app.service.saved import SavedRequests
from tray_app.service.sessions import SessionRequests
from tray_app.service.setup import SetupRequests


class Service(
    QuitRequests, RunningRequests, SessionRequests, SavedRequests, ProfileRequests, PluginRequests, SetupRequests
):
    """The requests of every area, in one class.

    Any method may read from the disk, so none may be called on the UI thread. Only `run` changes anything.
    """
