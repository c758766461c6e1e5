"""Measures how much of a text is not words."""

import re
import unicodedata
from collections import Counter

from spanguard.evaluators.base import Condition, Evaluation, Measure, Subject
from spanguard.evaluators.builtin.text import prose, separate_texts

_FEWEST_CHARS = 8  # less than this may be an abbreviation or a code
_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm", "йцукенгшщз", "фывапролджэ", "ячсмить")
_KEY_RUNS = {row[at : at + 4] for keys in _ROWS for row in (keys, keys[::-1]) for at in range(len(keys) - 3)}
_IN_REAL_WORDS = {"erty", "wert", "rewq", "trew", "poiu", "прол", "апро", "ролд", "мить", "смит", "укен", "неку"}
_UNWORDLIKE = re.compile(
    "|".join(sorted(_KEY_RUNS - _IN_REAL_WORDS))
    + r"|q[^uaieow]|[bcfghjkpvwz]x|x[bdfgjkqrvwz]|[cfgjkpvwxz]q|j[bcfghjpqwxz]|v[bfghpwxz]|[cwx]j|[fgjpw]v|f[zk]"
)
_ONE_SOUND = re.compile(r"t?sch|[cstpgk]h|[scr]z|ck|ng|[pt][fz]|st|([^aeiouy])\1")
_CONSONANTS = re.compile(r"[^aeiouy]{5}|^[^aeiouyr]{4,}$")
_PART = re.compile(r"[A-Z]?[a-z]++|[A-Z]++(?![a-z])")
_NOT_PROSE = re.compile(r"`[^`\n]*+`|\bhttps?://\S++")
_MISDECODED = re.compile("[\ufffd\0-\x08\x0e-\x1a\x80-\x9f\ue000-\uf8ff]|[ÃÂÐÑ][\xa0-\xbf]|â€")
_CODE = re.compile(r"\W?(?=[\w-]{0,40}\d)[\w-]{1,40}+\W{0,2}", re.ASCII)
_HEX = frozenset("0123456789abcdef")
_SYMBOLS = frozenset("!@#$%^&*~;?")
_EAST_ASIAN = frozenset({"CJK", "HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "HANGUL", "IDEOGRAPHIC", "HALFWIDTH"})


class Gibberish(Measure):
    """Scores the share of text that is keyboard mashing, random letters, symbol soup or wrongly decoded.

    Code, URLs, JSON and ids in a sentence are left out. Random letters are recognised in the Latin alphabet only.
    Real words in a senseless order pass; `coherence` is for those.
    """

    pass_when = Condition(field="gibberish_score", lt=0.3)

    def evaluate(self, subject: Subject) -> Evaluation:
        score = max(map(_gibberish_share, separate_texts(subject)))
        return self.scored(score, f"{score:.0%} of the text is not words")


def _gibberish_share(text: str) -> float:
    chunks = Counter(_NOT_PROSE.sub(" ", prose(text)).split())
    codes = [chunk for chunk in chunks if _CODE.fullmatch(chunk)]
    if len(codes) < len(chunks) - len(codes):  # among words, a mix of letters and digits names something
        chunks -= Counter({code: chunks[code] for code in codes})
    bad = sum(_bad_chars(chunk) * count for chunk, count in chunks.items())
    return bad / sum(len(chunk) * count for chunk, count in chunks.items()) if bad >= _FEWEST_CHARS else 0.0


def _bad_chars(chunk: str) -> int:
    if not chunk.isalpha():
        if len(chunk) > 40 and not chunk.isascii():  # a sentence without spaces is not lost to one bad character
            return min(4 * len(_MISDECODED.findall(chunk)), len(chunk))
        symbols = [char for char in chunk if char in _SYMBOLS]
        if _MISDECODED.search(chunk) or (len(set(symbols)) >= 3 and 3 * len(symbols) >= len(chunk)):
            return len(chunk)
    if not chunk.isascii():
        is_mashed = not _PART.search(chunk) and len(chunk) < 40 and _UNWORDLIKE.search(chunk.lower())
        return len(chunk) if is_mashed or _mixes_scripts(chunk) else 0
    parts = _PART.findall(chunk)
    if len(parts) >= 4 and chunk.isalnum() and len(chunk) < 2.8 * len(parts) and len(set(chunk.lower()) - _HEX) > 3:
        return len(chunk)  # case and digits change at random
    return sum(map(len, filter(_is_unwordlike, parts)))


def _is_unwordlike(written: str) -> bool:
    if len(written) <= (5 if written.isupper() else 3):  # it may be an abbreviation
        return False
    word = written.lower()
    if len(word) >= 12 and len(set(word)) <= 2:
        return True
    return bool(_UNWORDLIKE.search(word) or _CONSONANTS.search(_ONE_SOUND.sub("c", word)))


def _mixes_scripts(chunk: str) -> bool:
    names = {unicodedata.name(char, "").partition(" ")[0] for char in set(chunk) if char.isalpha()}
    scripts = {"CJK" if name in _EAST_ASIAN else name for name in names - {"MODIFIER", "FULLWIDTH", "MICRO"}}
    return len(scripts) >= (4 if len(chunk) > 20 else 3)
