"""The records of trial plugins, and of requests for one."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.home import chosen_home
from tray_app.dsh.profile.targets import TRIAL_PREFIX
from tray_app.engine import stored
from tray_app.engine.facts import Files, fact
from tray_app.model.problems import Unreadable, cause_of
from tray_app.model.text import Message
from tray_app.system import folders
from tray_app.system.files import canonical, entries


class Plugin(Struct, frozen=True):
    name: str
    version: str
    spec: str  # what pnpm is given
    digest: str = ""  # This hash of a local folder or archive ensures that what is kept is what was tried.


class TrialStep(Struct, frozen=True):
    """The step that is in progress. If it is interrupted, the next run finishes or undoes it."""

    kind: Literal["building", "swapping", "committing", "discarding"]
    plugin: str = ""  # It is part of version 1, as "committing" is. Neither is written now.


class Trial(stored.Versioned, frozen=True):
    """A copy of the user's profile in which plugins are tried."""

    id: str
    home: str
    base: str  # the name of the user's own profile
    session: str | None
    started_at: float
    home_before: tuple[str, ...]  # the entries of DSH's home before the trial, apart from DSH's own
    plugins: tuple[Plugin, ...] = ()
    step: TrialStep | None = None

    @property
    def profile(self) -> str:
        return TRIAL_PREFIX + self.id

    @property
    def dir(self) -> Path:
        return Path(self.home, "profiles", self.profile)

    @property
    def base_dir(self) -> Path:
        return self.dir.with_name(self.base)

    @property
    def work_dir(self) -> Path:
        """The folder in which changes are prepared.

        It lies beside the profiles, so that relative links stay valid and a rename is enough to move it.
        """
        return self.dir.with_name(f"{self.profile}-work")

    @property
    def record(self) -> Path:
        return folder() / f"trial-{self.id}.json"


class TrialRequest(stored.Versioned, frozen=True):
    """A request to try a plugin, which waits for the user's consent."""

    id: str
    home: str
    spec: str
    session: str | None
    profile: str = ""

    @property
    def record(self) -> Path:
        return folder() / f"request-{self.id}.json"


class Trials(Struct):
    trials: list[Trial] = []
    requests: list[TrialRequest] = []
    problems: list[Message] = []


def folder() -> Path:
    return folders.data() / "trials"


def lock_file() -> Path:
    return folders.data() / "trials.lock"


def _load_record(path: Path) -> Trial | TrialRequest | None:
    """Loads a record as the type that its file name starts with. Any other file gives None."""
    prefix = path.name.partition("-")[0]
    if prefix == "trial":
        return stored.load(path, Trial)
    if prefix == "request":
        return stored.load(path, TrialRequest)
    return None


def read_trials(homes: list[Path]) -> Trials:
    """Reads the trials and requests of these homes, or of all homes if the list is empty."""
    records = Trials()
    wanted_homes = set(map(canonical, homes))
    for entry in sorted(entries(folder()), key=lambda entry: entry.name):
        try:
            record = _load_record(Path(entry.path))
        except (Unreadable, OSError) as error:
            records.problems.append(cause_of(error))
            continue
        if record is None or (wanted_homes and canonical(record.home) not in wanted_homes):
            continue
        if isinstance(record, Trial):
            records.trials.append(record)
        else:
            records.requests.append(record)
    return records


@fact(files=lambda _: [Files(folder())])
def on_record(dsh: DshFacts) -> Trials:
    """Returns the trials and requests of the chosen home, or of all homes if none was chosen."""
    return read_trials(dsh.homes if chosen_home(dsh.settings) else [])
