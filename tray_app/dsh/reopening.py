"""Would a given release of DSH reopen a log?"""

import re

from tray_app.dsh.events import NEWEST_FORMAT
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.profile.release import Release
from tray_app.dsh.profile.targets import desktop_dsh, next_command, next_release
from tray_app.dsh.soundness import Flaw
from tray_app.dsh.summary import Summary
from tray_app.model.text import Message, msg, shortened

_DSHS_EVENTS = re.compile(
    r"(agent|agent-preset|approval|assistant|command|compact(ion)?|deliverables|developer|feedback|goal|hook|image|job|llm"
    r"|model|permission|plan|request|sandbox|schedule|session|session-log-deepseek|steering|step|subagent|system|team|todo"
    r"|tool|tool-workflow|turn|user|web|working-directory|workspace)/.*|[\w-]+-chunks"
)
# DSH documents these for releases after the survey, up to 0.2.3. No reader may pass over them.
_ADDED_LATER = frozenset({"workspace-root/change", "action-cards/decision", "team/mode"})
_ONLY_IN_OLD_FORMATS = re.compile(r"assistant/chunk|tool/code-dispatch(-start)?|(steering|compact)/.*|[\w-]+-chunks")


def looks_like_dshs_own(event_type: str) -> bool:
    return bool(_DSHS_EVENTS.fullmatch(event_type))


def release_to_judge_by(version: int, release: Release | None) -> Release:
    """Returns the release to judge a log by. If it is not known, one that writes this format is used."""
    return release or Release("0.1" if version == 3 else "0.2")


def is_foreign(event_type: str, version: int, release: Release) -> bool:
    """Whether this type of event is a plugin's, and the release does not know it.

    Of a newer release that cannot be told. Of any other that was not surveyed, names like DSH's own pass.
    """
    if release.is_newer or event_type in release.survey.events or event_type in _ADDED_LATER:
        return False
    if version < 3 and _ONLY_IN_OLD_FORMATS.fullmatch(event_type):
        return False
    return release.version == release.survey.version or not looks_like_dshs_own(event_type)


def is_converted(version: int, release: Release) -> bool:
    """Whether the release would convert the log from format 0. Converting is stricter than reading."""
    return version == 0 and release.log_format != 0


def foreign_types(summary: Summary, release: Release) -> list[str]:
    version = summary.header.version if summary.header else 0
    types = summary.event_types if is_converted(version, release) else summary.soundness.required_types
    return sorted(kind for kind in types - release.survey.events if is_foreign(kind, version, release))


def broken_relations(summary: Summary) -> set[Flaw]:
    """Nothing counts in a log that ends with a break in its numbering, since DSH takes that for a cut-off end."""
    is_checked = summary.relations.has_steps and not summary.soundness.out_of_step
    return summary.relations.all_flaws if is_checked else set()


def is_in_doubt(summary: Summary, release: Release | None) -> bool:
    """Whether the log has something that this release may or may not accept."""
    version = summary.header.version if summary.header else 0
    if version > NEWEST_FORMAT:
        return True
    judge = release_to_judge_by(version, release)
    if judge.is_newer:
        unknown = summary.soundness.required_types - judge.survey.events - _ADDED_LATER
        return bool(unknown or broken_relations(summary) or Flaw.TURN_ORDER in summary.soundness.flaws)
    return not judge.is_strict and bool(broken_relations(summary))


def flaws(summary: Summary, release: Release | None) -> list[Flaw]:
    """Returns the flaws for which the release would refuse the log."""
    version = summary.header.version if summary.header else 0
    if release and release.log_format is not None and version > release.log_format:
        return [Flaw.NEWER_FORMAT]
    if version > NEWEST_FORMAT:
        return []
    if release and not release.is_newer and summary.soundness.required_types & _ADDED_LATER:
        return [Flaw.NEWER_FORMAT]
    judge = release_to_judge_by(version, release)
    present = set(summary.soundness.flaws)
    if not is_converted(version, judge):
        present.discard(Flaw.OLD_SOURCE)
    if judge.log_format != 0:
        present.discard(Flaw.REPEATED_ID)
    if judge.is_newer:
        present.discard(Flaw.TURN_ORDER)
    elif version == 4 and not present:  # Any other flaw breaks relations too, and its own repair restores them.
        present |= broken_relations(summary)
    if summary.header_shares_frame:
        present.add(Flaw.SHARED_FRAME)
    if foreign_types(summary, judge):
        present.add(Flaw.FOREIGN_EVENT)
    return [flaw for flaw in Flaw if flaw in present]


def causes(summary: Summary, release: Release | None) -> tuple[Message, ...]:
    """Returns the reasons why the release would not reopen the log. There are none if it would."""
    log_flaws = flaws(summary, release)
    if not log_flaws:
        return ()
    types = foreign_types(summary, release_to_judge_by(summary.header.version if summary.header else 0, release))
    texts = {
        Flaw.NEWER_FORMAT: msg("a newer DSH wrote it"),
        Flaw.SHARED_FRAME: msg("it was compressed again in a way that DSH cannot read"),
        Flaw.FORK: msg("two DSH processes wrote to it at the same time"),
        Flaw.GAP: msg("some of its events are missing"),
        Flaw.FOREIGN_EVENT: msg(
            "it holds events that DSH does not know ({types})", types=tuple(map(shortened, types[:3]))
        ),
        Flaw.NO_MESSAGE_ID: msg("a message has no id"),
        Flaw.NO_CALL_ID: msg("a tool's result names no call"),
        Flaw.TURN_ORDER: msg("its turns are out of order"),
        Flaw.REPEATED_ID: msg("two messages have the same id"),
        Flaw.CALL_WITHOUT_RESULT: msg("a tool call has no result"),
        Flaw.RESULT_WITHOUT_CALL: msg("a tool result has no call"),
        Flaw.OPEN_STEP: msg("a step of a turn never ended"),
        Flaw.EVENT_ORDER: msg("its events do not fit together"),
        Flaw.OLD_SOURCE: msg("a plugin's message cannot be converted from the old format"),
    }
    return tuple(texts[flaw] for flaw in log_flaws)


def dsh_for_log(summary: Summary | None, dsh: DshFacts) -> tuple[tuple[str, ...], Release | None]:
    """Returns the command and the release of the DSH that would open this log.

    That is the DSH that will be started next, unless the log is too new for it and the desktop app is there to open it.
    """
    release = next_release(dsh)
    if summary and flaws(summary, release) == [Flaw.NEWER_FORMAT]:
        command, app_release = desktop_dsh(dsh)
        if app_release:
            return command, app_release
    return next_command(dsh), release
