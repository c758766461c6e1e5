"""Numbers and times as people read them."""

import re
from datetime import UTC, datetime

from markupsafe import Markup, escape

from spanguard.store.findings import MOST_COUNTED

NOTHING = "–"
_PLACEHOLDER = re.compile(r"\[masked(?::[\w#.-]{1,80})?\]")
# Invisible characters that reorder or hide text are part of some attacks, so evidence shows them.
_INVISIBLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]")


def number(value: float | None) -> str:
    if value is None:
        return NOTHING
    return f"{value:,.0f}" if value == int(value) or abs(value) >= 100 else f"{value:.3g}"


def capped(count: int) -> str:
    return number(count) + "+" * (count >= MOST_COUNTED)


def compact(value: float) -> str:
    for limit, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= limit * 0.9995:
            return f"{value / limit:.3g}{suffix}"
    return number(value)


def percent(share: float | None) -> str:
    """Never rounds something to nothing, or nearly all to all."""
    if share is None:
        return NOTHING
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{min(share * 100, 100 if share == 1 else 99.9):.1f}".removesuffix(".0") + "%"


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
    return f"{seconds * 1000:.3g} ms" if seconds >= 1e-5 or not seconds else "<0.01 ms"


def moment(seconds: float) -> Markup:
    """In UTC. The page's script rewrites it in the reader's time zone."""
    at = datetime.fromtimestamp(int(seconds), UTC)
    return Markup('<time datetime="{}">{}</time>').format(at.isoformat(), f"{at:%b %d, %H:%M:%S} UTC")


def evidence(text: str) -> Markup:
    """Escaped text in which the placeholders of masked values stand out."""
    visible = _INVISIBLE.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)
    return Markup(_PLACEHOLDER.sub(r"<mark>\g<0></mark>", str(escape(visible))))


FILTERS = {
    each.__name__: each for each in (number, capped, compact, percent, dollars, size, duration, moment, evidence)
}
