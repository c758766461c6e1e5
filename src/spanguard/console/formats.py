"""Numbers and times as people read them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from markupsafe import Markup, escape

from spanguard.common.display import NOTHING, counted, percent, visible
from spanguard.store.records import MOST_COUNTED

_PLACEHOLDER = re.compile(r"\[masked(?::[\w#.-]{1,80})?\]")


def number(value: float | None) -> str:
    if value is None:
        return NOTHING
    return f"{value:,.0f}" if value == int(value) or abs(value) >= 100 else f"{value:.3g}"


def capped(count: int, most: int = MOST_COUNTED) -> str:
    return f"{number(count)}+" if count >= most else number(count)


def times(count: int) -> str:
    return "once" if count == 1 else counted(count, "time")


def change(now: float | None, before: float | None) -> str:
    """Such as "up 12%". It is empty if there is nothing to compare."""
    if now is None or not before:
        return ""
    ratio = now / before - 1
    return "unchanged" if abs(ratio) < 0.005 else f"{'up' if ratio > 0 else 'down'} {abs(ratio):,.0%}"


def compact(value: float) -> str:
    for limit, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= limit * 0.9995:
            return f"{value / limit:.3g}{suffix}"
    return number(value)


def dollars(amount: float | None) -> str:
    if amount is None:
        return NOTHING
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:,.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def size(count: int) -> str:
    for limit, unit in ((1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")):
        if count >= limit:
            return f"{count / limit:.1f} {unit}"
    return f"{count} B"


def duration(seconds: float) -> str:
    for limit, unit in ((86400, "d"), (3600, "h"), (60, "min"), (1, "s")):
        if seconds >= limit:
            return f"{seconds / limit:.3g} {unit}"
    if seconds < 1e-4:
        return "<0.1 ms" if seconds else "0 ms"
    return f"{seconds * 1000:.{0 if seconds >= 0.01 else 1}f} ms"


def moment(seconds: float) -> Markup:
    """In UTC. The page's script rewrites it in the reader's time zone."""
    at = datetime.fromtimestamp(int(seconds), UTC)
    return Markup('<time datetime="{}">{}</time>').format(at.isoformat(), f"{at:%b %d, %H:%M:%S} UTC")


def sentence(message: str) -> Markup:
    """A message as the log has it, with a capital and with its commands as code."""
    escaped = str(escape(message[:1].upper() + message[1:]))
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escaped))


def field_time(seconds: int | None) -> str:
    """The value of a form's time field, in UTC. The page's script turns it into the reader's time."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}" if seconds else ""


def evidence(text: str, highlight: Sequence[int] = (0, 0), has_match: bool = True) -> Markup:
    """Escaped text in which a finding's own match is marked, and other masked values stand back."""
    start, end = highlight
    # A finding of format 1 has no highlight.
    if has_match and not end and len(found := list(_PLACEHOLDER.finditer(text))) == 1:
        start, end = found[0].span()
    if not end:
        return _with_placeholders(text)
    match = Markup("<mark>{}</mark>").format(visible(text[start:end]))
    return _with_placeholders(text[:start]) + match + _with_placeholders(text[end:])


def _with_placeholders(text: str) -> Markup:
    return Markup(_PLACEHOLDER.sub(r'<span class="masked">\g<0></span>', str(escape(visible(text)))))


_NUMBERS = (number, capped, compact, counted, times, change, percent, dollars, size, duration)
FILTERS = {each.__name__: each for each in (*_NUMBERS, moment, sentence, field_time, evidence, visible)}
