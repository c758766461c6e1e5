"""The table from a destination's answer to what happens to the data. Nothing else reads an answer's code.

The rule: no sender is worse off than if it had sent to the destination directly, and acknowledged data is
deleted only when the destination has refused that very data, or the user has asked for it.
"""

import math
import re
from typing import NamedTuple

from spanguard.model.telemetry import Signal
from spanguard.otlp import sender
from spanguard.otlp.sender import Answer


class Handling(NamedTuple):
    """What delivery does about one kind of answer."""

    reason: str  # its name in the metrics
    # The request is at fault, so it leaves the line at once. Otherwise it keeps its place, and the line pauses.
    blames_data: bool = False
    # What was sent can be the cause, so a merged batch that keeps failing goes back to its requests.
    unmerges: bool = True
    # A request above this size that keeps failing is cut into smaller ones, even while nothing else is taken.
    cuts_above: float = math.inf
    # The request is sent once more with its invalid UTF-8 replaced, on which some servers fail.
    mends_text: bool = False
    # It can be about one tenant, whose data may then leave a full line to the others.
    may_be_tenant: bool = False
    # More requests make it worse, so it is never searched for items at fault, nor tried again in a hurry.
    is_rate_limit: bool = False
    # Failures alone, each after other data was taken, that show this very data to be refused. Caps may then delete it.
    strikes_to_refuse: float = math.inf

    @property
    def may_refuse(self) -> bool:
        return self.strikes_to_refuse < math.inf


LARGE = 256 << 10

TAKEN = Handling("taken")
INVALID = Handling("invalid", blames_data=True, mends_text=True, strikes_to_refuse=2)
TOO_LARGE = Handling("too_large", blames_data=True, cuts_above=0, strikes_to_refuse=1)
ERROR = Handling("error", cuts_above=0, mends_text=True, strikes_to_refuse=6)
UNAVAILABLE = Handling("unavailable", cuts_above=LARGE, strikes_to_refuse=10)
THROTTLED = Handling("throttled", cuts_above=LARGE, may_be_tenant=True, is_rate_limit=True, strikes_to_refuse=10)
DENIED = Handling("denied", may_be_tenant=True, strikes_to_refuse=10)
NO_ROUTE = Handling("no_route", may_be_tenant=True, strikes_to_refuse=10)
UNREACHABLE = Handling("unreachable", unmerges=False)

# Any other code is an ERROR: 500, 504, INTERNAL, UNKNOWN, DEADLINE_EXCEEDED, a timeout, a broken reply.
_CODES: dict[Handling, tuple[int | str, ...]] = {
    TAKEN: (sender.OK,),
    INVALID: (400, 422, "INVALID_ARGUMENT"),
    TOO_LARGE: (413, sender.TOO_LARGE),
    UNAVAILABLE: (502, 503, "UNAVAILABLE", "CANCELLED", "ABORTED", "OUT_OF_RANGE", "DATA_LOSS"),
    THROTTLED: (402, 429, "RESOURCE_EXHAUSTED"),
    DENIED: (401, 403, 407, 415, 508, "UNAUTHENTICATED", "PERMISSION_DENIED", "FAILED_PRECONDITION"),
    NO_ROUTE: (*range(300, 400), 404, 405, 410, 501, "UNIMPLEMENTED", "NOT_FOUND", sender.WEB_PAGE),
    UNREACHABLE: (sender.UNREACHABLE,),
}
_BY_CODE = {
    f"HTTP {code}" if isinstance(code, int) else code: handling for handling, codes in _CODES.items() for code in codes
}
# gRPC has one code for a quota and for a message's size. These are the words of its servers for the second.
_ABOUT_SIZE = re.compile(r"larger than|too large|maximum (\w+ ){0,3}size|items in one request", re.IGNORECASE)


def handling_of(answer: Answer) -> Handling:
    if answer.code == "RESOURCE_EXHAUSTED" and not answer.delay and _ABOUT_SIZE.search(answer.detail):
        return TOO_LARGE
    return _BY_CODE.get(answer.code, ERROR)


def may_lack_signal(handling: Handling, signal: Signal) -> bool:
    """Many destinations take only traces, so having no route for another signal does not mean that one is down."""
    return handling == NO_ROUTE and signal != "traces"
