"""Text that stays data until it is shown, so that one report serves both languages.

Values are other people's text (titles, paths, branch names). They are made inert here, in the one
place that they all pass through.
"""

import gettext
import re
import time
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Literal

from msgspec import Struct

from tray_app.model.assets import RESOURCES
from tray_app.model.paths import without_long_prefix

Language = Literal["en", "zh"]
BRIEF = 20  # characters of a title that shares its line with other things

# Control characters, line separators, direction overrides and bytes that were not text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_catalog = gettext.NullTranslations()


def use_language(language: Language) -> None:
    global _catalog
    if language == "zh":
        _catalog = gettext.translation("closeout", RESOURCES / "locale", ["zh_CN"])
    else:
        _catalog = gettext.NullTranslations()


def printable(text: str) -> str:
    """Replaces the characters that could disturb a terminal or a label."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def escaped(json_text: str) -> str:
    """The same JSON, with nothing in it that a terminal would act on."""
    return _UNPRINTABLE.sub(lambda match: match[0] if match[0] == "\n" else f"\\u{ord(match[0]):04x}", json_text)


def shortened(text: object, length: int = 60) -> str:
    text = str(text)
    return text if len(text) <= length else text[: length - 1] + "…"


class Message(Struct, frozen=True):
    """A template and its values. It is translated when it is converted to a string."""

    template: str
    values: tuple[tuple[str, object], ...] = ()
    plural_template: str | None = None
    count: int = 0

    def filled(self, n: int = 0, /, **values: object) -> "Message":
        """Returns a copy with these values and the count `n`, for a template that was declared without them."""
        return Message(self.template, (*self.values, *values.items()), self.plural_template, n or self.count)

    @property
    def pattern(self) -> str:
        """The translated template, with its placeholders not yet filled."""
        if self.plural_template is None:
            return _catalog.gettext(self.template)
        return _catalog.ngettext(self.template, self.plural_template, self.count)

    def __str__(self) -> str:
        return self.pattern.format(n=self.count, **{name: _shown(value) for name, value in self.values})


def msg(template: str, /, **values: object) -> Message:
    return Message(template, tuple(values.items()))


def plural(one: str, many: str, count: int = 0, /, **values: object) -> Message:
    """Makes a message with a singular and a plural form. The templates have the count as `{n}`."""
    return Message(one, tuple(values.items()), many, count)


def verbatim(value: object) -> Message:
    """Makes a message that shows a value as it is, without translation."""
    return Message("{value}", (("value", value),))


def first_few(lines: Sequence[Message], count: int, total: int = 0) -> tuple[Message, ...]:
    """`total` tells how many lines there are, if `lines` has only the first of them."""
    more = [msg("… and {count} more", count=(total or len(lines)) - count)] if len(lines) > count else []
    return (*lines[:count], *more)


def tr(template: str, /, **values: object) -> str:
    """Translate at once, for text that is shown right away."""
    return str(Message(template, tuple(values.items())))


class Ago(Struct, frozen=True):
    """A moment, shown relative to whenever it is shown."""

    ms: float
    when_old: str = "%Y-%m-%d %H:%M"

    def __str__(self) -> str:
        minutes = int(time.time() - self.ms / 1000) // 60
        if minutes < -1 or minutes >= 48 * 60:
            return clock(self.ms, self.when_old)
        if minutes < 1:
            return tr("just now")
        return tr("{count} min ago", count=minutes) if minutes < 60 else tr("{count} h ago", count=minutes // 60)


class Day(Struct, frozen=True):
    """A moment, shown with the name of its day while that is in the last week."""

    ms: float

    def __str__(self) -> str:
        import datetime

        date = clock(self.ms, "%Y-%m-%d")
        weekdays = (
            tr("Monday"),
            tr("Tuesday"),
            tr("Wednesday"),
            tr("Thursday"),
            tr("Friday"),
            tr("Saturday"),
            tr("Sunday"),
        )
        days = (datetime.date.today() - datetime.timedelta(days=ago) for ago in range(7))
        names = {day.isoformat(): weekdays[day.weekday()] for day in days}
        names |= zip(names, (tr("Today"), tr("Yesterday")), strict=False)
        return tr("{day}, {time}", day=names.get(date, date), time=clock(self.ms, "%H:%M"))


class Size(Struct, frozen=True):
    bytes: int

    def __str__(self) -> str:
        if self.bytes >= 1 << 30:
            return f"{self.bytes / (1 << 30):.1f} GB"
        return f"{self.bytes / (1 << 20):.1f} MB" if self.bytes >= 1 << 20 else f"{max(1, self.bytes >> 10)} KB"


def clock(ms: float, pattern: str = "%Y-%m-%d %H:%M") -> str:
    try:
        return time.strftime(pattern, time.localtime(ms / 1000))
    except (OverflowError, OSError, ValueError):
        return tr("at an unknown time")


def _shown(value: object) -> str:
    """Formats a value for a message. Tuples become lists with commas, and the home folder becomes `~`."""
    if isinstance(value, tuple):
        return tr(", ").join(map(_shown, value))
    if isinstance(value, PurePath):
        path = Path(without_long_prefix(value))
        home = Path.home()
        value = Path("~", path.relative_to(home)) if path.is_relative_to(home) and home.name else path
    return printable(str(value))
