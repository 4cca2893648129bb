"""Gives each file of a save its step, and decides whether the step is selected at first."""

from collections.abc import Iterator

from msgspec import Struct

from tray_app.features.saving.choices import Choices
from tray_app.features.saving.files import Content, FileWork
from tray_app.features.saving.risks import LARGE, Risk
from tray_app.features.saving.secret_detector import has_secret_name
from tray_app.model.actions import Appearance, LineCounts, Plan, Tag, Tone
from tray_app.model.text import Message, Size, msg, verbatim

_REST = "rest"


class FileOffer(Struct, frozen=True):
    """A file that a save offers, with all that decides how it is offered."""

    work: FileWork
    place: str  # its canonical path
    sure_risks: frozenset[Risk]
    full_risks: frozenset[Risk]
    was_kept: bool  # The user has kept an earlier version on this computer only.
    line_counts: LineCounts

    @property
    def step_id(self) -> str:
        return f"file {self.work.path}"

    def contents(self, step: Plan) -> tuple[Content, ...]:
        """Returns the versions to save, given the file's selected step."""
        return self.work.full if step.is_selected(_REST) or not self.work.sure else self.work.sure


def _risk_lines(risks: frozenset[Risk]) -> Iterator[Message]:
    if Risk.SECRET in risks:
        yield msg("It seems to hold a secret.")
    if Risk.EARLIER_SECRET in risks:
        yield msg("An earlier version, which would be saved too, seems to hold a secret.")
    if Risk.LARGE in risks:
        yield msg("It is larger than {size}, and is not in LFS.", size=Size(LARGE))
    if Risk.UNSEARCHED in risks:
        yield msg("It is too large to be searched for secrets.")


def _unsure_lines(work: FileWork) -> Iterator[Message]:
    if work.is_in_doubt:
        yield msg("It may be someone else's work.")
    if work.is_mixed:
        yield msg("Someone else's edits are mixed into it.")


def _tags(offer: FileOffer, risks: frozenset[Risk], is_kept: bool) -> Iterator[Tag]:
    """Says in short what the step's lines say."""
    work = offer.work
    if risks & {Risk.SECRET, Risk.EARLIER_SECRET}:
        yield Tag(msg("contains a secret"), Tone.DANGER)
    if Risk.LARGE in risks:
        yield Tag(msg("very large"), Tone.WARNING)
    elif Risk.UNSEARCHED in risks:
        yield Tag(msg("not searched for secrets"), Tone.WARNING)
    if not work.sure:
        yield Tag(msg("may be someone else's") if work.is_in_doubt else msg("mixed with other edits"), Tone.WARNING)
    if work.has_other_hunks:
        yield Tag(msg("other edits left out"))
    if is_kept or offer.was_kept:
        yield Tag(msg("stays here unless ticked"))


def _is_selected(offer: FileOffer, risks: frozenset[Risk], is_sure: bool, choices: Choices) -> bool:
    """A secret is selected only by its own path, and never by that of its folder."""
    if risks & {Risk.SECRET, Risk.EARLIER_SECRET}:
        return choices.include.names_exactly(offer.place)
    if choices.include.covers(offer.place):
        return True
    if Risk.LARGE in risks or offer.was_kept:
        return False
    return is_sure or (choices.with_doubt and not offer.work.is_mixed)


def is_kept_if_left_out(offer: FileOffer, choices: Choices) -> bool:
    return choices.keep_local.covers(offer.place) or has_secret_name(offer.work.path)


def file_step(offer: FileOffer, choices: Choices, has_remote: bool) -> Plan:
    """Returns the file's step. If only a part of the file is surely the session's, the rest is a step below it."""
    work = offer.work
    if work.is_withdrawn:  # The working tree may merely have been cleaned, so this is never the default.
        title = msg("Take {path} out of the earlier save, since that change is no longer here", path=work.path)
        return Plan(id=offer.step_id, title=title, selected=choices.include.names_exactly(offer.place))
    is_sure = bool(work.sure)
    risks = offer.sure_risks if is_sure else offer.full_risks
    is_left_out = choices.exclude.covers(offer.place) or (choices.keep_local.covers(offer.place) and has_remote)
    is_disowned = work.is_in_doubt and choices.not_mine.covers(offer.place)
    lines = list(_risk_lines(risks))
    steps = []
    if not is_sure:
        lines += _unsure_lines(work)
    elif work.full != work.sure:
        rest = Plan(
            id=_REST,
            title=msg("Also save the changes that may be someone else's"),
            lines=(*_unsure_lines(work), *_risk_lines(offer.full_risks - risks)),
            selected=_is_selected(offer, offer.full_risks, False, choices) and not is_disowned,
        )
        steps.append(rest)
    if offer.was_kept:
        lines.append(msg("You kept it on this computer only, and it has changed since."))
    if work.has_other_hunks:
        lines.append(msg("Parts that only someone else has changed are not saved."))
    if is_kept_if_left_out(offer, choices):
        lines.append(msg("If it is left out, it is kept on this computer only."))
    is_wanted = _is_selected(offer, risks, is_sure, choices) and (is_sure or not is_disowned)
    is_deleted = not int(work.full[-1].blob.mode)
    return Plan(
        id=offer.step_id,
        title=msg("{path} (deleted)", path=work.path) if is_deleted else verbatim(work.path),
        lines=tuple(lines),
        steps=tuple(steps),
        appearance=Appearance(
            tags=tuple(_tags(offer, risks, is_kept_if_left_out(offer, choices))),
            line_counts=offer.line_counts,
            counts_for_the_rest=not is_kept_if_left_out(offer, choices),
        ),
        selected=is_wanted and not is_left_out,
    )
