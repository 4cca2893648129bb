"""Which DSH release will be started, and what that release brings along."""

import contextlib
import functools
import math
import os
import re
import time
from pathlib import Path

import msgspec
from msgspec import Struct

from tray_app.dsh.desktop_app import DesktopApp, app_with_launcher, run_dsh
from tray_app.dsh.profile.faults import Rejected
from tray_app.engine import stored
from tray_app.model.assets import RESOURCES
from tray_app.model.problems import Problem
from tray_app.system.files import modified_at

FAMILIES = ("0.1", "0.2")
_SEMVER = re.compile(r"\d+\.\d+\.\d+(-[\w.]+)?")


class OwnBundle(Struct, frozen=True):
    """One of DSH's own bundles: the package of each row by id, and the rows that it switches off or on."""

    rows: dict[str, str]
    disabled: dict[str, bool]


class Survey(Struct, frozen=True):
    """What a real release contains and how it behaves, as measured by scripts/survey_release.py."""

    version: str
    packages: frozenset[str]
    bundles: dict[str, OwnBundle]
    without_row: dict[str, str]  # what happens to a start without each row
    without_key: dict[str, dict[str, str]]  # the same for each needed key of a row's config
    inactive: frozenset[str]  # rows that fail in the wheel's own stock profile
    has_working_page: bool  # whether the wheel's own page loads in a browser
    log_format: int
    events: frozenset[str]  # the event types that it knows
    services: dict[str, list[str]]  # the services that each row provides


@functools.cache
def _survey(family: str) -> Survey:
    return msgspec.json.decode((RESOURCES / "releases" / f"{family}.json").read_bytes(), type=Survey)


@functools.cache
def _order(version: str) -> tuple[object, ...]:
    """Returns a key that sorts versions. A version without a tag, such as 0.2.1, comes after 0.2.1-rc.2."""
    numbers, _, tag = version.partition("-")
    return [int(number) for number in numbers.split(".")], not tag, [part.zfill(8) for part in tag.split(".")]


class Release(Struct, frozen=True):
    family: str
    version: str | None = None
    installed_at: Path | None = None  # where its packages are ordinary files, as with npm
    is_wheel: bool = False

    @property
    def survey(self) -> Survey:
        return _survey(self.family)

    @property
    def is_newer(self) -> bool:
        """Whether it came after the newest release that was surveyed, so that the survey may not hold for it."""
        if self.version is None or self.family != FAMILIES[-1]:
            return False
        return _order(self.version) > _order(self.survey.version)

    @property
    def is_surveyed_wheel(self) -> bool:
        return self.is_wheel and self.version == self.survey.version

    @property
    def is_fully_known(self) -> bool:
        return self.installed_at is not None or self.is_surveyed_wheel

    @property
    def log_format(self) -> int | None:
        """The newest log format that it reads, or None for a release that is too new to know."""
        if re.match(r"0\.(0\.|1\.[01]\b)", self.version or ""):
            return 0
        return None if self.is_newer else self.survey.log_format

    @property
    def is_strict(self) -> bool:
        """Whether it refuses to start if any plugin fails. 0.1 does; later releases continue without the plugin."""
        return self.family == "0.1"


def _from_npm(program: Path) -> tuple[str, Path] | None:
    """Returns the version and the folder of the npm package that this program belongs to, if there is one."""
    # This import loads YAML, which a home without a profile never needs.
    from tray_app.dsh.profile.documents import dig, read_object

    for package in (program.parent.parent, program.parent / "node_modules" / "@deepseek-ai" / "dsh"):
        try:
            manifest = read_object(package / "package.json")
        except Rejected:
            continue
        if dig(manifest, "name") == "@deepseek-ai/dsh":
            return str(dig(manifest, "version")), package
    return None


def _site_packages_of(program: Path) -> list[Path]:
    """Returns the folders in which the wheel of this program may be installed."""
    if program.parent.name == "runtime":
        return [program.parent.parent.parent]
    is_pips_launcher = program.stat().st_size < 1 << 20 and b"from deepseek_harness" in program.read_bytes()
    if not is_pips_launcher:  # It may be the wrapper of some other installation.
        return []
    prefix = program.parent.parent
    return [*prefix.glob("lib/python*/site-packages"), prefix / "Lib/site-packages"]


def _from_wheel(program: Path) -> str | None:
    """Returns the version of the wheel that this program belongs to, in npm's spelling."""
    records: list[Path] = []
    for site in _site_packages_of(program):
        records += site.glob("deepseek_harness_runtime_bin-*.dist-info")
    if len(records) != 1:
        return None
    _, _, version = records[0].stem.partition("-")
    return re.sub(r"rc(\d+)", r"-rc.\1", version)


class _PrintedVersions(stored.Document):
    file = stored.OwnFile.VERSIONS
    by_program: dict[str, tuple[float, str]] = {}  # each with the time at which its program was last changed


_answers: dict[tuple[tuple[str, ...], float], tuple[str, float]] = {}  # each with the time at which it was given
_RETRY_AFTER = 60.0  # seconds


def _printed_version(command: tuple[str, ...], changed_at: float) -> str:
    """Runs DSH with `--version`. That reads no home, but the wheel's launcher insists on being given one.

    A failure is only remembered for a while, since the computer may just have been busy.
    """
    version, asked_at = _answers.get((command, changed_at), ("", -math.inf))
    if not version and time.monotonic() - asked_at > _RETRY_AFTER:
        with contextlib.suppress(Problem):
            version = run_dsh([*command, "--version"], 15, {"DSH_HOME": os.devnull}).output.strip()
        _answers[command, changed_at] = (version, time.monotonic())
    return version


def _version_of_app(command: tuple[str, ...], executable: Path) -> str:
    """The app keeps its manifest in an archive, and is slow to ask. So its answer is kept until it is updated."""
    known = _PrintedVersions.read().by_program
    changed_at = max(modified_at(executable), modified_at(DesktopApp(executable).resources / "app.asar"))
    known_at, version = known.get(str(executable), (0, ""))
    if known_at != changed_at:
        version = _printed_version(command, changed_at)
        if _SEMVER.fullmatch(version):
            _PrintedVersions(known | {str(executable): (changed_at, version)}).save_if_possible()
    return version


def identify(command: tuple[str, ...]) -> Release | None:
    """Returns the release that a command starts, or None if that cannot be told."""
    if not command:
        return None
    program = Path(os.path.realpath(command[-1]))
    if not program.is_file():
        return None
    version, installed_at = _from_npm(program) or (_from_wheel(program), None)
    is_wheel = version is not None and installed_at is None
    app = app_with_launcher(program)
    if app:
        version = _version_of_app(command, app.executable)
    elif version is None:  # Only a `dsh` that the user named, or has on the PATH, comes without a manifest.
        version = _printed_version(command, program.stat().st_mtime)
    if not version or not _SEMVER.fullmatch(version):
        return None
    return Release("0.1" if version.startswith(("0.0.", "0.1.")) else "0.2", version, installed_at, is_wheel)
