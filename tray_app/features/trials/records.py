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
    digest: str = ""  # of a local folder or archive, so that what is kept is what was tried


class TrialStep(Struct, frozen=True):
    """What was under way, for the next run to finish or undo."""

    kind: Literal["building", "swapping", "committing", "discarding"]
    plugin: str = ""


class Trial(stored.Versioned, frozen=True):
    id: str
    home: str
    base: str  # the name of the user's own profile
    session: str | None
    started_at: float
    home_before: tuple[str, ...]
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
        """Beside the profiles, so that relative links hold and a rename is enough to move it."""
        return self.dir.with_name(f"{self.profile}-work")

    @property
    def record(self) -> Path:
        return folder() / f"trial-{self.id}.json"


class TrialRequest(stored.Versioned, frozen=True):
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


def read_trials(homes: list[Path]) -> Trials:
    """Those of these homes; with none, all."""
    found = Trials()
    wanted = set(map(canonical, homes))
    for entry in sorted(entries(folder()), key=lambda entry: entry.name):
        shape = {"trial": Trial, "request": TrialRequest}.get(entry.name.partition("-")[0])
        try:
            record = stored.load(Path(entry.path), shape) if shape else None
        except (Unreadable, OSError) as error:
            found.problems.append(cause_of(error))
            continue
        if isinstance(record, Trial) and (not wanted or canonical(record.home) in wanted):
            found.trials.append(record)
        elif isinstance(record, TrialRequest) and (not wanted or canonical(record.home) in wanted):
            found.requests.append(record)
    return found


@fact(files=lambda _: [Files(folder())])
def on_record(dsh: DshFacts) -> Trials:
    return read_trials(dsh.homes if chosen_home(dsh.settings) else [])
