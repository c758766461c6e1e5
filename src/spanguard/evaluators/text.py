"""How evaluators read the text that models write."""

import json
import re
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")
_FENCE = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+)([^\n`]*+)$", re.MULTILINE)
_ONE_LINE_FENCE = re.compile(r"```(?:(?:json|sql)\s)?([^\n`]++)```", re.IGNORECASE)

# Han and kana are written without spaces; as in word processors, each such character counts as a word.
IDEOGRAPHS = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = re.compile(rf"[{IDEOGRAPHS}]|[^\W_{IDEOGRAPHS}][^\s—{IDEOGRAPHS}，。、；！？]*")


def well_formed(text: str) -> str:
    """With U+FFFD for each half of a character, which JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def words(text: str) -> list[str]:
    """Runs of text between spaces, from their first letter or digit on. Bullets and dashes are not words."""
    return _WORD.findall(text)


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
