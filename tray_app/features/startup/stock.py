"""What goes wrong on a DSH's own stock profile. The user's profile is not blamed for that."""

from pathlib import Path

from msgspec import Struct

from tray_app import __version__
from tray_app.dsh import throw_away
from tray_app.dsh.profile import start_output
from tray_app.dsh.profile.examination import Examination
from tray_app.engine import stored
from tray_app.features.startup.observing import Observation, Start, observe
from tray_app.model.actions import Progress
from tray_app.model.text import msg
from tray_app.system import headless
from tray_app.system.files import modified_at

_PAGE_TIMED_OUT = "The page never finished loading."  # as page.mjs reports it
TURN_TIMED_OUT = "the turn did not complete"  # as turn.mjs reports it


class StockFaults(Struct, frozen=True):
    rows: frozenset[str] = frozenset()
    presets: frozenset[str] = frozenset()
    use_errors: dict[str, str] = {}
    tools_fail: bool = False
    page_fails: bool = False
    has_timed_out: bool = False  # The computer may only have been busy, so this result is not kept.


class _Cache(stored.Document):
    """The stock faults of the DSH that was last asked about."""

    file = stored.OwnFile.STOCK
    installation: str = ""
    faults: StockFaults = StockFaults()


def _observe_stock(dsh: tuple[str, ...], patches: tuple[Path, ...], progress: Progress) -> Observation:
    with throw_away.throw_away_folder() as root:
        start = Start(root=root, dsh=dsh, profile="web", cwd=root, patches=patches, browser=headless.find_browser())
        return observe(start, progress)


def measure_stock_faults(dsh: tuple[str, ...], patches: tuple[Path, ...], progress: Progress) -> StockFaults | None:
    """Starts DSH in an empty home. The patches are only used if it cannot start without them."""
    progress.say(msg("Checking whether a fresh DSH has the same problem…"))
    seen = _observe_stock(dsh, (), progress)
    if not seen.is_up and patches:
        seen = _observe_stock(dsh, patches, progress)
    if not seen.is_up:
        return None
    reports = seen.reports
    errors = reports.use_errors.values()
    return StockFaults(
        rows=frozenset([*start_output.rows_in_trouble(seen.output), *(part.row for part in reports.failed_parts)]),
        presets=frozenset(preset for preset, error in (reports.preset_errors or {}).items() if error),
        use_errors=reports.use_errors,
        tools_fail=not start_output.tools_work(seen.output),
        page_fails=bool(reports.page_error),
        has_timed_out=not reports.is_done or reports.page_error == _PAGE_TIMED_OUT or TURN_TIMED_OUT in errors,
    )


def stock_faults(examination: Examination, progress: Progress) -> StockFaults:
    """Returns the stock faults of this profile's DSH. They are measured once for each installation."""
    target = examination.target
    changed_at = [modified_at(file) for file in (Path(target.dsh[-1]), *target.patches)]
    installation = ascii((__version__, target.dsh, examination.release.version, changed_at, headless.find_browser()))
    cached = _Cache.read()
    if cached.installation == installation:
        return cached.faults
    faults = measure_stock_faults(target.dsh, target.patches, progress)
    if faults and not faults.has_timed_out:
        _Cache(installation, faults).save_if_possible()
    return faults or StockFaults()
