"""Makes what spans supply safe to store."""

import hashlib
from functools import lru_cache

LABEL_LENGTH = 120


def masked(text: str, length: int) -> str:
    """The masked start of a text, as valid UTF-8."""
    from spanguard.detectors.masker import mask_text

    # Masking comes before the cut, which could otherwise leave a part of a value unrecognisable.
    text = mask_text(text.encode(errors="replace").decode())
    return text if len(text) <= length else text[: length - 1] + "…"


_masked_name = lru_cache(maxsize=4096)(masked)


def label(name: str) -> str:
    """A name from a span, such as a model's, masked and bounded."""
    if not name:
        return ""
    return (_masked_name if len(name) <= LABEL_LENGTH else masked)(name, LABEL_LENGTH)


def keyed_hash(key: bytes, *parts: object) -> bytes:
    """Eight bytes that stand for `parts` and tell nothing about them without the key."""
    return hashlib.blake2b(key + ascii(parts).encode(), digest_size=8).digest()


def user_hash(key: bytes, user_id: str) -> str:
    return keyed_hash(key, "user", user_id).hex() if user_id else ""
