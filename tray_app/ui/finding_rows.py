"""Turns findings into the rows that a list shows."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tray_app.model.actions import Action, AnyAction, Tag, Tone
from tray_app.model.findings import Finding, Group, NextStep, bulk_actions
from tray_app.model.pages import HandoffForm, OpenPath, SessionPage
from tray_app.model.text import msg, plural, tr
from tray_app.model.things import Section, TrayRow
from tray_app.ui.context import WindowContext
from tray_app.ui.kit.buttons import Choice
from tray_app.ui.kit.row_list import RowGroup
from tray_app.ui.kit.rows import Line
from tray_app.ui.kit.text import without_mnemonic
from tray_app.ui.last_words import LastWordsCache, as_lines

Follow = Callable[[NextStep], object]
_MAX_MENU_STEPS = 12
_WORDS_SHOWN = 36  # characters


def action_choice(action: AnyAction, perform: Callable[[AnyAction], object], text: str = "") -> Choice:
    return Choice(text or without_mnemonic(action.label), partial(perform, action), action.key)


def step_choice(step: NextStep, follow: Follow) -> Choice:
    act = partial(follow, step)
    if isinstance(step.remedy, Action):
        return Choice(without_mnemonic(step.remedy.label), act, step.remedy.key)
    labels: dict[type, str] = {HandoffForm: tr("Write…"), OpenPath: tr("Open"), type(None): tr("Copy command")}
    return Choice(labels.get(type(step.remedy), tr("Show")), act)


def _name_of(finding: Finding) -> object:
    target = finding.action.target if finding.action else None
    return target.name if target else finding.label


def _set_dismissed(thing: TrayRow, context: WindowContext) -> None:
    for finding in thing.findings:
        context.service.dismiss(finding, not thing.is_seen)


def _menu(thing: TrayRow, context: WindowContext, follow: Follow) -> Iterator[Choice]:
    first = thing.findings[0]
    for finding in thing.findings[:_MAX_MENU_STEPS]:
        if finding.next and finding.next != thing.step:
            choice = step_choice(finding.next, follow)
            yield choice._replace(text=f"{choice.text} · {_name_of(finding)}") if finding.label else choice
    for action in first.more:
        yield step_choice(NextStep((), action), follow)
    if first.owner:
        yield Choice(tr("Show the session"), partial(context.open, SessionPage(session=first.owner)))
    if thing.is_seen is not None:
        text = tr("Stop ignoring this") if thing.is_seen else tr("Ignore this")
        yield Choice(text, partial(_set_dismissed, thing, context))
    if first.next and first.next.remedy and first.next.command:
        yield step_choice(NextStep(first.next.command), follow)


def _line(thing: TrayRow, context: WindowContext, follow: Follow, words: LastWordsCache | None) -> Line:
    notes = [str(note) for note in thing.notes]
    if thing.is_seen:
        notes.append(tr("Ignored until it changes"))
    can_be_ignored = thing.is_seen is not None and thing.tone is not Tone.ACTIVE
    first = thing.findings[0]
    if thing.section is Section.LEFT_OFF and words and first.owner:
        notes = as_lines(words.get(first.owner), _WORDS_SHOWN) or notes
    return Line(
        key=thing.key,
        title=str(thing.title),
        note="\n".join(notes),
        icon=thing.icon,
        tone=thing.tone,
        has_name=thing.has_name,
        button=step_choice(thing.step, follow) if thing.step else None,
        menu=tuple(_menu(thing, context, follow)),
        tags=(Tag(msg("interrupted")),) if first.id == "left-off-interrupted" else (),
        has_menu_button=can_be_ignored or bool(first.more),
    )


def _stop_all(things: list[TrayRow], follow: Follow) -> Choice | None:
    def stop_each() -> None:
        for action in actions:
            follow(NextStep((), action))

    actions = bulk_actions(thing.findings[0] for thing in things)
    return Choice(tr("Stop &all"), stop_each) if len(actions) > 1 else None


def _passed_heading(things: list[TrayRow]) -> str:
    passed = sum(thing.findings[0].group is not Group.SKIPPED for thing in things)
    parts = (
        plural("{n} check passed", "{n} checks passed", passed),
        msg("{n} not checked").filled(len(things) - passed),
    )
    return " · ".join(str(part) for part in parts if part.count)


def finding_groups(
    things: Sequence[TrayRow],
    context: WindowContext,
    follow: Follow,
    dsh_runs: bool = True,
    words: LastWordsCache | None = None,
) -> Iterator[RowGroup]:
    in_order = sorted(things, key=lambda thing: thing.section.value)
    for section, in_section in itertools.groupby(in_order, lambda thing: thing.section):
        members = list(in_section)
        is_passed = section is Section.PASSED
        yield RowGroup(
            key=section.name,
            heading=_passed_heading(members) if is_passed else str(section.heading(dsh_runs)),
            lines=[_line(thing, context, follow, words) for thing in members],
            link=_stop_all(members, follow) if section is Section.LEFT else None,
            is_folded=is_passed,
        )
