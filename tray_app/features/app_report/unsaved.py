"""Which workspaces End the day covers, and what is unsaved in them."""

from collections.abc import Iterator

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.engine.jobs import attempt
from tray_app.features import left_off, saving, work
from tray_app.model.findings import Finding


def covered_workspaces(dsh: DshFacts) -> "saving.Workspaces":
    """Returns where sessions have worked lately, without the folders that the user never saves or knows to be gone."""
    workspaces = saving.all_workspaces_to_save(dsh)
    known_gone = left_off.recorded(dsh).gone_folders
    gone = {folder: session for folder, session in workspaces.gone.items() if str(folder) not in known_gone}
    return replace(workspaces, gone=gone)


def unsaved_findings(dsh: DshFacts) -> Iterator[Finding]:
    attempt(lambda: dsh.sessions, None)  # Two first reads of a large log at once would need twice the memory.
    yield from work.unsaved_findings(covered_workspaces(dsh), dsh)
