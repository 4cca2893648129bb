"""Saves one workspace. That changes nothing in it, and runs no program that it names."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import logs_by_id
from tray_app.engine.jobs import in_parallel
from tray_app.engine.steps import NOTHING_TO_DO, NoOp, step
from tray_app.features.attribution import DISK_LIMIT
from tray_app.features.saving.contents import MAX_FILES, MAX_SIZE, Contents, read_contents
from tray_app.features.saving.workspaces import Workspace, Workspaces, is_gone
from tray_app.features.store import SessionName, Store
from tray_app.model.actions import Action, Appearance, Consent, Outcome, Plan, Progress, Result, Target, Touches
from tray_app.model.details import Details
from tray_app.model.text import Message, Size, first_few, msg, plural, verbatim
from tray_app.model.views import session_titles
from tray_app.system import error_log

FOLDERS_STAY = msg("Your folders do not change.")
_LISTED = 200
_MAX_SESSIONS = 50  # that a save names


class Saved(Details, frozen=True):
    repo: Path
    id: str
    commit: str
    files: list[str]
    branch: str | None = None
    pushed: bool = False


class SaveDetails(Details, frozen=True):
    saved: list[Saved]

    @classmethod
    def of(cls, parts: Iterable[Result]) -> Self:
        """Gives each workspace one entry: its push, or else its save."""
        return cls(
            list({part.details.repo: part.details for part in parts if isinstance(part.details, Saved)}.values())
        )


def _notes(contents: Contents) -> Iterator[Message]:
    if contents.is_partial:
        text = msg(
            "Only the files that sessions changed are saved. A folder is saved whole if it is a workspace, is not your "
            "home folder, and has at most {count} files and {size}."
        )
        yield text.filled(count=MAX_FILES, size=Size(MAX_SIZE))
    if contents.has_stash_or_branches:
        yield msg("Stashes and other branches are not saved. They stay in the repository.")
    if contents.generated:
        yield msg(
            "Generated folders are left out: {names}", names=first_few(list(map(verbatim, contents.generated)), 4)
        )
    yield from first_few([msg("Cannot be saved: {cause}", cause=cause) for cause in contents.problems], 12)


def _file_count(contents: Contents) -> Message:
    """Counts the files in the same way for the plan and for its result."""
    listed = contents.note.listed
    if listed and set(listed) != contents.sizes.keys():
        return plural("{n} changed file", "{n} changed files", len(listed))
    return plural("{n} file", "{n} files", len(contents.sizes))


class SavePlan(Plan, frozen=True, kw_only=True):
    contents: Contents

    @property
    def is_new(self) -> bool:
        return self.contents.is_new or bool(self.contents.problems)


class SaveFolder(Action[SavePlan], frozen=True):
    """The save takes what is there when it runs, so a job that keeps writing does not stop it."""

    dsh: DshFacts
    workspace: Workspace
    runs_at_once: bool = False  # Nothing comes between its plan and its run.
    checks_itself = True

    @property
    def label(self) -> Message:
        return msg("Save")

    @property
    def key(self) -> str:
        return f"save {self.workspace.folder}"

    @property
    def target(self) -> Target:
        return Target(str(self.workspace.folder), verbatim(self.workspace.folder.name or self.workspace.folder))

    def sessions(self, contents: Contents) -> list[SessionName]:
        """Returns the sessions that have worked here since the last save, or else the newest one."""
        since = contents.previous.note.at if contents.previous else 0
        worked = [session for session, log in self.workspace.logs.items() if log.written_at >= since]
        ids = (worked or list(self.workspace.logs)[:1])[:_MAX_SESSIONS]
        logs = list(filter(None, map(logs_by_id(self.dsh).get, ids)))
        titles = {session.log.id: session.summary.title for session in self.dsh.readers.store.read(logs).sessions}
        return [SessionName(session, titles.get(session) or "") for session in ids]

    def plan(self) -> SavePlan:
        contents = read_contents(self.workspace, self.dsh)
        listed = contents.note.listed
        count = _file_count(contents)
        size = sum(contents.sizes.get(path, 0) for path in contents.new)
        about = session_titles([session.title for session in self.sessions(contents)]) if contents.is_new else None
        note = verbatim(" · ".join(str(part) for part in (count, Size(size) if size >> 20 else None, about) if part))
        return SavePlan(
            title=msg("Save {dir} on this computer: {files}", dir=self.workspace.folder, files=count),
            lines=tuple(_notes(contents)),
            touches=Touches(paths=(Store.of(self.workspace.folder).path,)),
            consent=Consent.NONE,
            verb=msg("&Save"),
            appearance=Appearance(
                title=self.target.name,
                note=note,
                more=first_few(list(map(verbatim, listed[: _LISTED + 1])), _LISTED, len(listed)),
            ),
            contents=contents,
        )

    def run(self, plan: SavePlan, progress: Progress) -> Result:
        progress.say(msg("Saving {name}…", name=self.target.name))
        contents = plan.contents if self.runs_at_once else read_contents(self.workspace, self.dsh.fresh())
        problems = list(contents.problems)
        save = contents.previous if contents.sizes or contents.note.deleted else None
        if contents.is_new:
            note = replace(contents.note, sessions=self.sessions(contents))
            save = Store.of(self.workspace.folder).add(note, contents.sizes, problems, progress)
        details = Saved(self.workspace.folder, save.id, save.commit, save.note.listed) if save else None
        if problems:
            text = plural("{n} file could not be saved", "{n} files could not be saved", len(problems))
            was_foreseen = problems == plan.contents.problems
            return Result(
                Outcome.FAILED, text, lines=first_few(problems, 12), details=details, was_foreseen=was_foreseen
            )
        if save is None:
            return NOTHING_TO_DO
        text = msg("{files} saved", files=_file_count(contents))
        lines = (msg("Only the files that sessions changed are saved here."),) if contents.is_partial else ()
        return Result(Outcome.DONE, text if contents.is_new else msg("already saved"), lines=lines, details=details)


def not_read(subject: object, cause: Message, is_foreseen: bool = False) -> Plan:
    """Returns a step that only fails. One that is foreseen does not keep DSH running."""
    result = Result(Outcome.FAILED, cause, Target(str(subject), msg("Not checked")))
    return step(NoOp(f"unchecked {subject}", result, is_foreseen))


def save_steps(workspaces: Workspaces, dsh: DshFacts, run_at_once: bool = False) -> Iterator[Plan]:
    """Yields a step for each workspace that has files to save, and one for whatever could not be read."""
    saves = [SaveFolder(dsh, workspace, run_at_once) for workspace in workspaces.found.values()]
    for save, job in zip(saves, in_parallel("save", (save.plan for save in saves), DISK_LIMIT), strict=True):
        try:
            plan = job.result()
        except Exception as error:
            cause = msg("{what}: {cause}", what=save.workspace.folder, cause=error_log.explain(error, "save"))
            yield not_read(save.workspace.folder, cause)
            continue
        if plan.contents.sizes or plan.contents.note.deleted or plan.contents.problems:
            yield step(save, plan)
    yield from (not_read(cause, cause) for cause in workspaces.problems)
    yield from (not_read(folder, is_gone(folder), is_foreseen=True) for folder in workspaces.gone)
