"""Which DSH release will be started, and what that release brings along."""

import functools
import os
import re
from pathlib import Path

import msgspec
from msgspec import Struct

from tray_app.dsh.profile.faults import Rejected
from tray_app.model.assets import RESOURCES
from tray_app.model.problems import Problem
from tray_app.system import programs

FAMILIES = ("0.1", "0.2")
_SEMVER = re.compile(r"\d+\.\d+\.\d+(-[\w.]+)?")


class OwnBundle(Struct, frozen=True):
    rows: dict[str, str]
    disabled: dict[str, bool]


class Survey(Struct, frozen=True):
    """Measured on a real release by scripts/survey_release.py."""

    version: str
    packages: frozenset[str]
    bundles: dict[str, OwnBundle]
    without_row: dict[str, str]
    without_key: dict[str, dict[str, str]]
    inactive: frozenset[str]  # rows that fail in the wheel's own stock profile
    log_format: int
    events: frozenset[str]  # the types that it knows
    services: dict[str, list[str]]  # that each row gives


@functools.cache
def _survey(family: str) -> Survey:
    return msgspec.json.decode((RESOURCES / "releases" / f"{family}.json").read_bytes(), type=Survey)


class Release(Struct, frozen=True):
    family: str
    version: str | None = None
    installed_at: Path | None = None  # where its packages are ordinary files, as with npm

    @property
    def survey(self) -> Survey:
        return _survey(self.family)

    @property
    def is_fully_known(self) -> bool:
        return self.installed_at is not None or self.version == self.survey.version

    @property
    def log_format(self) -> int | None:
        """The newest that it reads; None for a release too new to know."""
        if re.match(r"0\.(0\.|1\.[01]\b)", self.version or ""):
            return 0
        return self.survey.log_format if (self.version or self.family).startswith(self.family) else None

    @property
    def is_strict(self) -> bool:
        """0.1 refuses to start if any plugin fails; later releases carry on without it."""
        return self.family == "0.1"


def _from_npm(program: Path) -> tuple[str, Path] | None:
    from tray_app.dsh.profile.documents import (  # with YAML, which a home without a profile does without
        dig,
        read_object,
    )

    for package in (program.parent.parent, program.parent / "node_modules" / "@deepseek-ai" / "dsh"):
        try:
            manifest = read_object(package / "package.json")
        except Rejected:
            continue
        if dig(manifest, "name") == "@deepseek-ai/dsh":
            return str(dig(manifest, "version")), package
    return None


def _from_wheel(program: Path) -> str | None:
    sites = [program.parent.parent.parent]
    if program.parent.name != "runtime":  # pip's own launcher, unless it is some other installation's wrapper
        is_pips = program.stat().st_size < 1 << 20 and b"from deepseek_harness" in program.read_bytes()
        sites = [*program.parent.parent.glob("lib/python*/site-packages"), program.parent.parent / "Lib/site-packages"]
        sites *= is_pips
    records = [record for site in sites for record in site.glob("deepseek_harness_runtime_bin-*.dist-info")]
    return re.sub(r"rc(\d+)", r"-rc.\1", records[0].stem.partition("-")[2]) if len(records) == 1 else None


@functools.lru_cache(maxsize=8)
def _asked(command: tuple[str, ...], _changed_at: float) -> str:
    """`--version` reads no home, but the wheel's launcher insists on being given one."""
    try:
        return programs.run([*command, "--version"], timeout=15, env={"DSH_HOME": os.devnull}).output.strip()
    except Problem:
        return ""


def identify(command: tuple[str, ...]) -> Release | None:
    if not command or not (program := Path(os.path.realpath(command[-1]))).is_file():
        return None
    version, installed_at = _from_npm(program) or (_from_wheel(program), None)
    if version is None:  # Only a `dsh` that the user named, or has on the PATH, comes without a manifest.
        version = _asked(command, program.stat().st_mtime)
    if not version or not _SEMVER.fullmatch(version):
        return None
    return Release("0.1" if version.startswith(("0.0.", "0.1.")) else "0.2", version, installed_at)
