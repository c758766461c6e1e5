"""JSON as telemetry holds it: perhaps cut short, perhaps not quite JSON, perhaps only text."""

import json
from typing import Any

import msgspec
import re2
from pydantic_core import from_json

from spanguard.common.text import well_formed
from spanguard.genai.shapes.reprs import read_repr

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=str).encode

# An escaped backslash and a whole pair come first, so that only a lone half is left for the last branch.
_SURROGATE_ESCAPES = re2.compile(rb"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\ud[89a-f][0-9a-f]{2}")
_LONE_ESCAPE_LENGTH = 6
# What libraries put where they cut a text or a list short.
_TRUNCATION = re2.compile(
    r"(?i)(?:(?:…|\.\.\.) ?)?[\[<(](?:…|\.\.\.)? ?(?:[\w ]{0,20}truncated[\w :,.=]{0,50}|\d+ more \w+)[\]>)]"
    r"(?:…|\.\.\.)?\s*$|(?:…|\.\.\.) ?truncated$"
)
_LONGEST_MARKER = 100
MARKER_ENDS = ("]", ">", ")", "]\n", "…", "...", "truncated", "TRUNCATED")
_DATA_URL = re2.compile(rb"data:(?:image|audio|video|font|application)/[\w.+-]+(?:;[\w-]+=[\w.-]+)*;base64,[\w+/=-]*")


def parse(text: bytes | str) -> tuple[Any, bool]:
    """The value that `text` spells and whether it was cut short. Text that is not JSON is its own value."""
    try:
        value = _decode(text)
    except (ValueError, RecursionError):
        return _salvage(as_str(text))
    return (value if value is None or isinstance(value, (dict, list, str)) else as_str(text)), False


def as_str(text: bytes | str) -> str:
    return text if isinstance(text, str) else text.decode("utf-8", "replace")


def _salvage(text: str) -> tuple[Any, bool]:
    if not text.lstrip().startswith(("[", "{", '"')):
        return text, False
    if text.startswith(("[{'", "{'")):  # some libraries record `str(messages)`
        value = read_repr(text)
        return (text, not text.endswith(("]", "}"))) if value is None else (value, False)
    repaired = without_marker(text).encode()
    if rb"\ud" in repaired or rb"\uD" in repaired:
        repaired = _SURROGATE_ESCAPES.sub(_replace_lone_surrogate, repaired)
    try:
        # The standard library also takes NaN, and raw line breaks in strings.
        return json.loads(repaired, strict=False), is_truncated(text)
    except (ValueError, RecursionError):
        pass
    if _ends_early(repaired) and not text.startswith('"'):
        try:
            if value := from_json(repaired, allow_partial="trailing-strings"):
                return value, True
        except ValueError:
            return text, True
    return text, text.startswith('[{"') and '"role"' in text


def without_marker(text: str) -> str:
    """Without the truncation marker at its end."""
    if not text.endswith(MARKER_ENDS):
        return text
    end = text[-_LONGEST_MARKER:]
    found = ("more " in end or "trunc" in end.lower()) and _TRUNCATION.search(end)
    return text[: -len(found.group())] if found else text


def is_truncated(text: str) -> bool:
    return len(without_marker(text)) < len(text)


def _replace_lone_surrogate(found: Any) -> bytes:
    escape: bytes = found.group()
    return rb"\ufffd" if len(escape) == _LONE_ESCAPE_LENGTH else escape


def _ends_early(data: bytes) -> bool:
    """A partial parser stops quietly at any fault, so it may only be given what is sound up to its end."""
    try:
        _decode(data)
    except (ValueError, RecursionError) as error:
        return "truncated" in str(error)
    return False


def as_text(value: Any) -> str:
    """A string as it is and anything else as JSON, without inline files."""
    if isinstance(value, str):
        return without_data_urls(well_formed(value))
    return "" if value is None else without_data_urls(as_str(value if isinstance(value, bytes) else as_json(value)))


def as_json(value: Any) -> bytes:
    try:
        return _encode(value)
    except (UnicodeEncodeError, TypeError):  # half a surrogate pair, or a key that is no string
        return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)).encode()


def as_list(value: Any) -> list[Any]:
    """One item may stand in the place of a list."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def first_of(source: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None


def all_of(source: dict[str, Any], keys: tuple[str, ...]) -> list[Any]:
    """The different values under these keys, without the empty ones."""
    found: list[Any] = []
    for key in keys:
        if key in source and source[key] not in (None, "", [], {}, *found):
            found.append(source[key])
    return found


def label_of(source: dict[str, Any], keys: tuple[str, ...]) -> str:
    value = first_of(source, keys)
    return value if isinstance(value, str) else ""


def without_data_urls(text: str) -> str:
    if ";" in text and ";base64," in text:  # one character is found much faster than several
        return str(_DATA_URL.sub(b"", text.encode()), "utf-8")
    return text
