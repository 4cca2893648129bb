"""Gives each file of a push its tick box, and decides which are ticked at first."""

from collections.abc import Iterator, Sequence

from tray_app.features.saving.choices import Choices
from tray_app.features.saving.offers import Offer
from tray_app.features.saving.push_choices import PushChoices
from tray_app.features.saving.risks import Risk
from tray_app.git.programs_run import Program
from tray_app.model.actions import Appearance, Plan, Tag, Tone
from tray_app.model.text import first_few, msg, plural, verbatim

OWN_EDITS = "own-edits"
NEW_PROGRAMS = "new-programs"
_IN_SIGHT = 3  # files that need a decision; any others are behind the row


def _tick_by_itself(offer: Offer, choices: Choices, remembered: PushChoices) -> bool | None:
    """Returns None for a file that goes with the user's own edits. A secret is ticked only by its own path."""
    if choices.exclude.covers(offer.place) or choices.keep_local.covers(offer.place):
        return False
    if choices.include.names_exactly(offer.place) or (
        choices.include.covers(offer.place) and offer.risk is not Risk.SECRET
    ):
        return True
    if offer.key in remembered.ticks:
        return remembered.ticks[offer.key]
    if offer.risk or choices.not_mine.covers(offer.place):
        return False
    return offer.is_agents or None


def _file_step(offer: Offer, is_ticked: bool, is_in_sight: bool = False) -> Plan:
    delta = offer.delta
    title = verbatim(delta.path) if delta.new.exists else msg("{path} (deleted)", path=delta.path)
    tone = Tone.DANGER if offer.risk is Risk.SECRET else Tone.WARNING
    return Plan(
        id=offer.step_id,
        title=msg("{files} (in {where})", files=title, where=offer.source.name) if offer.source.name else title,
        lines=(offer.risk.value,) if offer.risk else (),
        appearance=Appearance(tags=(Tag(offer.risk.value, tone),) if offer.risk else (), is_folded=not is_in_sight),
        selected=is_ticked,
    )


def file_steps(offers: Sequence[Offer], choices: Choices, remembered: PushChoices) -> Iterator[Plan]:
    ticks = {offer: _tick_by_itself(offer, choices, remembered) for offer in offers}
    own_edits = [offer for offer in offers if ticks[offer] is None]
    if own_edits:
        yield Plan(
            id=OWN_EDITS,
            title=msg("Include my own edits"),
            appearance=Appearance(note=verbatim(first_few([verbatim(offer.delta.path) for offer in own_edits], 3))),
            steps=tuple(_file_step(offer, True) for offer in own_edits),
            selected=choices.with_doubt or (choices.pushes is None and remembered.includes_own_edits),
        )
    in_sight = [offer for offer in offers if offer.risk and offer.risk is not Risk.KEPT][:_IN_SIGHT]
    for offer in (*in_sight, *(offer for offer in offers if offer not in in_sight and ticks[offer] is not None)):
        yield _file_step(offer, bool(ticks[offer]), offer in in_sight)


def generated_step(path: str, count: int, is_ticked: bool) -> Plan:
    return Plan(
        id=f"generated {path}",
        title=plural("{path} (generated, {n} file)", "{path} (generated, {n} files)", count, path=path),
        appearance=Appearance(is_folded=True),
        selected=is_ticked,
    )


def program_steps(programs: Sequence[Program], choices: Choices, remembered: PushChoices) -> Iterator[Plan]:
    new = [program for program in programs if program.fingerprint and program.fingerprint not in remembered.programs]
    if new:
        yield Plan(
            id=NEW_PROGRAMS,
            title=msg("Let git run these programs, which are new or have changed"),
            lines=tuple(verbatim(program.name) for program in new),
            selected=choices.allows_programs,
        )
