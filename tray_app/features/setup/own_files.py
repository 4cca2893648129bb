"""The files that Closeout writes into its own folders. $CLOSEOUT_HOME may name a folder that holds others too."""

import re
from pathlib import Path

from tray_app.engine.stored import OwnFile
from tray_app.system import folders, private_folders

_HEX = "[0-9a-f]"
_ONLY_DRAFTS = ""

# A layout lists folders, inner ones first. Each has a regular expression for the names of Closeout's files in it.
Layout = list[tuple[Path, str]]


def _own_files(folder: str) -> Layout:
    return [(file.path.parent, re.escape(file.path.name)) for file in OwnFile if file.startswith(folder)]


def caches() -> Layout:
    return [
        (private_folders.root(), rf"({'|'.join(private_folders.KINDS)})-{_HEX}{{8}}\.lock"),
        (folders.cache() / "drafts", _ONLY_DRAFTS),
        *_own_files("cache"),
        (folders.cache(), r"sessions-\d+\.sqlite(-journal|-wal|-shm)?|writable"),
    ]


def records() -> Layout:
    data = folders.data()
    return [
        (folders.log(), r"closeout\.log(\.[12])?"),
        *((profile, r"\d+\.json|restoring") for profile in data.glob(f"snapshots/*-{_HEX * 8}")),
        (data / "snapshots", _ONLY_DRAFTS),
        *((home, rf"{_HEX}{{24}}(\.decisions)?\.json") for home in data.glob(f"work/{_HEX * 24}")),
        (data / "work", _ONLY_DRAFTS),
        (data / "trials", rf"(trial|request)-{_HEX}{{8}}\.json"),
        (data / "locks", rf"{_HEX}{{8}}|start|documents|decisions|saved-in|pushes"),
        *_own_files("data"),
        (data, r"(tray|settings|trials|resume)\.lock|tray\.sock"),
        (folders.config(), r"settings(\.unreadable-\d+)?\.json"),
    ]
