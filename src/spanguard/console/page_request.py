"""One request as a view sees it: checked parameters, the store and the proxy's state."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from spanguard.api.backend import Backend
from spanguard.common.errors import NotFoundError, UsageError
from spanguard.common.text import well_formed
from spanguard.genai.pricing import Prices
from spanguard.store.period import DEFAULT_PERIOD, Period
from spanguard.store.store import Store, Sums

Choice = TypeVar("Choice", bound=str)

_LAST_SECOND = 99_999_999_999
_TRACEPARENT = re.compile(r"(?:traceparent\W+)?[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}\W*", re.IGNORECASE)


def trace_id_in(text: str) -> bytes | None:
    """The trace id that a text is, or that it holds if it is a W3C `traceparent`."""
    traceparent = _TRACEPARENT.fullmatch(text)
    return _from_hex(traceparent[1] if traceparent else text, 32)


def _from_hex(text: str, digits: int) -> bytes | None:
    """Some APMs show ids with dashes or without their leading zeros."""
    try:
        return int(text.replace("-", ""), 16).to_bytes(digits // 2)
    except (ValueError, OverflowError):
        return None


@dataclass
class PageRequest:
    """A request to a view."""

    backend: Backend
    prices: Prices
    origin: str  # the scheme, host and port by which the browser reached us
    given: Mapping[str, Any]  # from the path, the query and the body
    open_store: Callable[[], Store]  # gives the same one each time
    now: float

    @property
    def store(self) -> Store:
        """Opened on use, so that views without it work whatever state it is in."""
        if not self.backend.settings.store.enabled:
            raise NotFoundError("The store is turned off. Set store.enabled to true to keep findings and counts.")
        return self.open_store()

    def with_defaults(self, **defaults: str) -> "PageRequest":
        return replace(self, given={**self.given, **{name: self.text(name) or it for name, it in defaults.items()}})

    def text(self, name: str) -> str | None:
        """None if it is absent or blank, as an unused field of a form is."""
        value = self.given.get(name)
        if value is None:
            return None
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise UsageError(f"{name}: should be text")
        return well_formed(str(value).strip()) or None

    def required(self, name: str, what: str) -> str:
        if (value := self.text(name)) is None:
            raise UsageError(f"{name}: give {what}")
        return value

    def choice(self, name: str, choices: Collection[Choice]) -> Choice | None:
        value = self.text(name)
        if value is None:
            return None
        for choice in choices:
            if choice.lower() == value.lower():
                return choice
        raise UsageError(f"{name}: choose one of {', '.join(choices)}")

    def number(self, name: str, most: int = 1 << 62) -> int | None:
        value = self.text(name)
        if value is not None and not (value.isascii() and value.isdigit() and len(value) < 20 and int(value) <= most):
            raise UsageError(f"{name}: should be a whole number up to {most}")
        return None if value is None else int(value)

    def numbers(self, name: str) -> list[int]:
        values = self.given.get(name, [])
        each = (replace(self, given={name: value}) for value in (values if isinstance(values, list) else [values]))
        return [request.number(name) or 0 for request in each]

    def hex(self, name: str, digits: int) -> bytes | None:
        value = self.text(name)
        found = _from_hex(value or "", digits)
        if value and found is None:
            raise UsageError(f"{name}: should be {digits} hexadecimal digits")
        return found

    def trace_id(self, name: str) -> bytes | None:
        return trace_id_in(self.text(name) or "") or self.hex(name, 32)

    def moment(self, name: str) -> int | None:
        """Seconds since the epoch, given as such or in ISO 8601, which is UTC unless it says otherwise."""
        value = self.text(name)
        if value is None or value.isdigit():
            return self.number(name, most=_LAST_SECOND)
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            raise UsageError(f"{name}: write a time such as 2027-01-31T09:00:00Z") from None
        return min(max(int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()), 0), _LAST_SECOND)

    @property
    def period(self) -> Period:
        return Period.named(self.text("period") or DEFAULT_PERIOD, self.now)

    @property
    def sums(self) -> Sums:
        return self.store.sums(self.period, self.text("service"))
