"""The files that Closeout writes into its own folders. $CLOSEOUT_HOME may name a folder that holds others too."""

from pathlib import Path

from tray_app.system import folders, private_folders

_HEX = "[0-9a-f]"
_ONLY_DRAFTS = ""

# A layout lists folders, inner ones first. Each has a regular expression for the names of Closeout's files in it.
Layout = list[tuple[Path, str]]


def caches() -> Layout:
    return [
        (private_folders.root(), rf"({'|'.join(private_folders.KINDS)})-{_HEX}{{8}}\.lock"),
        (folders.cache() / "drafts", _ONLY_DRAFTS),
        (
            folders.cache(),
            r"sessions-\d+\.sqlite(-journal|-wal|-shm)?|(ancestry|agent-windows|stock|versions)\.json|writable",
        ),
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
        (data / "locks", rf"{_HEX}{{8}}|start|decisions|saved-in|pushes"),
        (
            data,
            r"(rehearsals|seen|homes|runs|window|relay|moved|saved-in|starts|disabled|pushes|left-off|brought-back)\.json",
        ),
        (data, r"(tray|settings|trials|resume)\.lock|tray\.sock"),
        (folders.config(), r"settings(\.unreadable-\d+)?\.json"),
    ]
