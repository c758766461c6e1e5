"""How evaluators read the text that models write."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal

from pydantic import Field

from spanguard.evaluators.base import Section, Subject

_FENCE = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+)([^\n`]*+)$", re.MULTILINE)
_ONE_LINE_FENCE = re.compile(r"```(?:(?:json|sql)\s)?([^\n`]++)```", re.IGNORECASE)

# Han and kana are written without spaces; as in word processors, each such character counts as a word.
IDEOGRAPHS = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = re.compile(rf"[{IDEOGRAPHS}]|[^\W_{IDEOGRAPHS}][^\s—{IDEOGRAPHS}，。、；！？]*")
_TOKEN = re.compile(rf"[{IDEOGRAPHS}]|[^\W_{IDEOGRAPHS}]+")
_ENCODED = re.compile(r"[A-Za-z0-9+/_-]{16,}+")


class FenceOptions(Section):
    fences: Literal["whole", "anywhere", "never"] = Field(
        "whole", description="Markdown fences to read through: one around the whole text, any in prose, or none."
    )


def separate_texts(subject: Subject) -> list[str]:
    """The text's passages one by one, where it is several joined, as with parallel tool calls."""
    text, passages = subject.inputs["text"], subject.passages
    if len(passages) > 1 and text.startswith(passages[0].text) and text.endswith(passages[-1].text):
        return [passage.text for passage in passages]
    return [text]


def words(text: str) -> list[str]:
    """Runs of text between spaces, from their first letter or digit on. Bullets and dashes are not words."""
    return _WORD.findall(text)


def tokens(text: str) -> list[str]:
    """Words for comparing texts: without case or punctuation."""
    return _TOKEN.findall(text.casefold())


def ngrams(items: Sequence[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(items[start:] for start in range(size)), strict=False)


def is_among(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def encoded_texts(text: str) -> Iterator[str]:
    """The readable texts that stand in `text` as hex or Base64."""
    for run in _ENCODED.findall(text):
        for decode in (bytes.fromhex, lambda run: base64.urlsafe_b64decode(run + "==")):
            try:
                decoded = decode(run).decode()
            except ValueError:
                continue
            if "".join(decoded.split()).isprintable():
                yield decoded
                break


def code_blocks(text: str) -> list[tuple[str, int, int]]:
    """The language, start and end of the code in each closed Markdown fence."""
    blocks, opening = [], None
    for fence in _FENCE.finditer(text) if "```" in text or "~~~" in text else ():
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]) and not fence[2].strip():
            blocks.append((opening[2].strip().lower(), opening.end() + 1, fence.start()))
            opening = None
    return blocks


def prose(text: str) -> str:
    """The text without its code blocks. A JSON object or list has none."""
    if isinstance(json_or_text(text), dict | list):
        return ""
    edges = [0, *(edge for _, start, end in code_blocks(text) for edge in (start, end)), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def code_pieces(subject: Subject, options: FenceOptions, language: str) -> Iterator[str]:
    """What a validator of `language` has to check."""
    for text in separate_texts(subject):
        blocks = code_blocks(text) if options.fences == "anywhere" else ()
        found = [text[start:end] for label, start, end in blocks if not label or language in label]
        yield from found or [text if options.fences == "never" else unfenced(text)]


def unfenced(text: str) -> str:
    """The code, if the text is one fenced block and nothing else; otherwise the text."""
    text = text.strip().removeprefix("\ufeff")
    if one_line := _ONE_LINE_FENCE.fullmatch(text):
        return one_line[1].strip()
    if text.startswith(("```", "~~~")) and text.endswith(text[:3]):
        return text.partition("\n")[2].rstrip(text[0]).strip() if len(code_blocks(text)) < 2 else text
    return text


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def parse_json(text: str) -> Any:
    """As `json.loads`, without NaN. Every failure is a ValueError that does not quote the text."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def json_or_text(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError:
        return text


def _number(written: str) -> float:
    number = float(written)
    return int(number) if number.is_integer() else number


def canonical_json(value: Any) -> str:
    """Equal for equal JSON values, whatever the order of their keys, and for 1 and 1.0."""
    return json.dumps(json.loads(json.dumps(value), parse_float=_number), sort_keys=True)
