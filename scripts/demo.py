"""Opens the tray on a throw-away home, where real DSH has played a day with the scripted model. Linux and macOS."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import places, week
from tests.support.mock_model import MockModel
from tests.support.places import until
from tests.support.web_host import WebHost, free_port
from tray_app.features.setup import companion_files


def main(root: Path) -> None:
    for name in ("DSH_HOME", "BSK_HOME", "CLOSEOUT_HOME", "XDG_CONFIG_HOME"):
        os.environ[name] = str(root / name.lower())
    home = Path(os.environ["DSH_HOME"])
    home.mkdir()
    companion_files.install(home)
    week.make_project(root / "project")
    command = [sys.executable, "-m", "tray_app.ui"]
    with MockModel() as model, WebHost(places.NEWEST, home, root / "project", model) as host:
        tray = subprocess.Popen([*command, "--login"], env=os.environ | host.model_environment)
        try:
            until((root / "closeout_home" / "data" / "relay.json").exists)
            week.monday(host, free_port())
            subprocess.run(command, check=True)  # A second start opens the popup of the first.
            print(f"DSH has played a day in {root / 'project'}. Try End the day. Quit Closeout to remove it all.")
            tray.wait()
        finally:
            tray.terminate()
            subprocess.run([*places.CLOSEOUT, "quit", "--yes", "--force"], capture_output=True, timeout=60)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory(prefix="closeout-demo-", ignore_cleanup_errors=True) as folder,
        contextlib.suppress(KeyboardInterrupt),
    ):
        main(Path(folder).resolve())
