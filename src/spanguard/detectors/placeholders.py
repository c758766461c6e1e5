"""What stands in the place of a masked value: `[masked:EMAIL]`, or with a key `[masked:EMAIL#kcfbjdaolhpeabgc]`."""

import hmac
from collections.abc import Iterable

from spanguard.detectors.patterns import Pattern
from spanguard.detectors.rules import Rule

# For a whole text that could not be read.
UNREADABLE = "[masked]"

# Hashes are spelled in letters, so that no part of one can be taken for a number.
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")
_HASH = r"(?:#[a-p]{16}|#\d{1,9})?"
is_placeholder = Pattern(rf"\A\[masked(?::\w+)?{_HASH}\]\z").occurs_in


def placeholder(type: str, value: bytes = b"", key: bytes | None = None) -> bytes:
    if key is None:
        return f"[masked:{type}]".encode()
    digest = hmac.digest(key, value, "sha256")[:8].hex().translate(_AS_LETTERS)
    return f"[masked:{type}#{digest}]".encode()


def numbered_placeholder(type: str, number: int) -> str:
    return f"[masked:{type}#{number}]"


def placeholder_rules(types: Iterable[str]) -> list[Rule]:
    """Rules that count a placeholder as the value it replaced."""
    return [Rule(type, rf"\[masked:{type}{_HASH}\]", screen=rf"\[masked:{type}") for type in types]
