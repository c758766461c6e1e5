"""Names and ids from spans, in forms that are safe to store."""

import hashlib
from functools import lru_cache

from spanguard.common.display import visible
from spanguard.common.text import well_formed
from spanguard.masking.masker import mask_text
from spanguard.masking.redactor import Redactor
from spanguard.store.batches.batch import CallSource

_NAME_LENGTH = 120
_LONGEST_CACHED_SOURCE = 1000


@lru_cache(maxsize=4096)
def _masked(name: str) -> str:
    # Masking comes before the cut, which could otherwise leave a part of a value unrecognisable.
    name = visible(mask_text(well_formed(name)))
    return name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 1] + "…"


def stored_name(name: str) -> str:
    """A name from a span, such as a model's, masked and bounded, and with nothing in it that reorders text."""
    return name and (_masked if len(name) <= _NAME_LENGTH else _masked.__wrapped__)(name)


@lru_cache(maxsize=1024)
def _source(names: tuple[str, ...]) -> CallSource:
    return CallSource(*map(stored_name, names))


def stored_source(names: tuple[str, ...]) -> CallSource:
    """The source with these fields, as stored names."""
    return (_source if len("".join(names)) <= _LONGEST_CACHED_SOURCE else _source.__wrapped__)(names)


def redacted_name(redactor: Redactor | None, name: str) -> str:
    """A stored name that also lacks the values that guards matched in a call, which the masker may not know."""
    return name and stored_name(redactor.name(name) if redactor else name)


def keyed_hash(key: bytes, *parts: object) -> bytes:
    """Eight bytes that stand for `parts` and tell nothing about them without the key."""
    return hashlib.blake2b(key + ascii(parts).encode(), digest_size=8).digest()


def conversation_name(key: bytes, conversation_id: str, redactor: Redactor | None = None) -> str:
    """Masking must not merge two conversations, so an id that it changes gets a hash."""
    name = redacted_name(redactor, conversation_id)
    return name if name == conversation_id else f"{name}#{keyed_hash(key, conversation_id).hex()[:8]}"


def user_hash(key: bytes, user_id: str) -> str:
    return keyed_hash(key, "user", user_id).hex() if user_id else ""
