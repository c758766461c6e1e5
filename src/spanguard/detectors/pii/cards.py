"""Payment cards: an issuer's prefix, one of its lengths and the Luhn check digit."""

from collections.abc import Iterator
from itertools import islice

from spanguard.detectors.context import REACH, before, is_cut_among_groups
from spanguard.detectors.patterns import WORD_START, Pattern, Span
from spanguard.detectors.pii.numbers import (
    NOT_DIGITS,
    NUMBER_START,
    labelled_otherwise,
    rows_beside,
    stands_alone,
)
from spanguard.detectors.rules import CERTAIN, CUED, CUT, Hit, Rule

# The prefixes that go with each length.
_LONG = ("4", "35", "62", "6011", "64", "65", "220")  # Visa, JCB, UnionPay, Discover, Mir
_ISSUERS = {
    14: ("300", "301", "302", "303", "304", "305", "309", "36", "38", "39"),  # Diners
    15: ("34", "37", "1800", "2131"),  # American Express, early JCB
    # Also Mastercard, Maestro, RuPay, Elo, Verve, Troy, Uzcard, Humo and Napas.
    16: (*_LONG, *map(str, (*range(222, 273), *range(51, 56))), "50", "60", "63", "67", "8600", "9704", "9792", "9860"),
    19: _LONG,
}
# Barcodes, timestamps and ids have these forms too, so they need a word such as "card".
_MAESTRO = ("50", "56", "57", "58", "6", "0604")
_CUED_ISSUERS = (
    dict.fromkeys(range(12, 20), _MAESTRO)
    | {
        13: ("4", *_MAESTRO),
        15: ("1", *_MAESTRO),  # UATP
        16: ("5", "6", "30", "36", "38", "81", "82", *_MAESTRO),
        17: (*_LONG[1:], *_MAESTRO),
        18: (*_LONG[1:], *_MAESTRO),
    }
)
_CUE_WORDS = (
    rf"(?i){WORD_START}(?:cc|ccn|pan|visa|amex|maestro|diners|discover|jcb|unionpay|credit|debit|charged to"
    r"|cart[eaã]o?|tarjeta)"
    r"(?:\b|_)|card|karte|kaart|karta|kortnummer|карт|卡|カード|카드|بطاقة|कार्ड"
)
_CUE = Pattern(_CUE_WORDS)
# A list's heading, or what follows its first number: a security code or an expiry date.
_SIGN_OF_CARDS = Pattern(rf"{_CUE_WORDS}|cv[vc]|\d{{13}}[ |,;\t]+(?:0[1-9]|1[0-2]) ?[/|] ?(?:20)?[2-4]\d(?:[^\d/]|\z)")

# A part of a path or of a longer id, or the id of a thing.
_IN_AN_ID = Pattern(
    r"(?:/(?:[\w-]{1,14}|[\w-]*[A-Za-z][\w-]*)/|[a-z]{2}[_-]"
    r"|[a-z]+:[a-z]+:|[._](?:user|customer|tenant|key|event|account|cart|run|thread|channel): "
    r"|(?i:\b(?:job|task|item|product|request|trace|span|batch|shipment|entity|object|record|row|device"
    r"|post)s?)[ :=#\"']{1,4}|(?i:\b(?:user|message|event|tenant|channel|thread|node)) #?)\z"
)
_IN_A_LIST_OF_IDS = Pattern(r"(?:(?:\b|_)(?i:id)|[a-z]Id)s?(?i: in ?|[\"']?[:=] ?)[(\[][\d\"', ]*\z")

_GAP = r"(?:[ .+/_-]|  | - )"
_UNBROKEN = r"[02-9]\d{11,}|1\d{14,}|\d{8,}\z"  # a timestamp in milliseconds is none of these
_GROUPED = rf"\d{{4}}(?:{_GAP}\d{{3,7}}\b)+(?:{_GAP}\d\d?\b)?"
_NO_YEAR = r"(?:[03-9]\d|1[0-8]|2[1-9])\d\d"
_GAPS_AS_SPACES = bytes.maketrans(b".+/_-", b"     ")
_GROUP = Pattern(r"\d+")
_LAYOUTS = (
    (4, 4, 4, 4, 3),
    (4, 4, 4, 4),
    (4, 6, 5),
    (4, 6, 4),
    (4, 4, 4, 3),
    (4, 4, 4, 2),
    (4, 4, 4, 1),
    (4, 4, 5),
    (4, 5, 6),
    (4, 4, 4),
)
_DIGITS = b"0123456789"
_LONG_NUMBER = Pattern(r"\b\d{13,19}\b")
_DIGITS_ALIKE = bytes.maketrans(_DIGITS, b"0" * 10)
_LEAD = 8  # bytes
_NEIGHBOURS, _MOST_COMPARED = 8, 10_000
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")


def _passes_luhn(digits: bytes) -> bool:
    """Every long number comes here, so this avoids python-stdnum's loop over digits and its import."""
    return (sum(digits[::-2]) + sum(digits[-2::-2].translate(_DOUBLED)) - ord("0") * len(digits)) % 10 == 0


def _is_barcode(digits: bytes) -> bool:
    return (sum(digits[::2]) + 3 * sum(digits[1::2])) % 10 == 0


def _score(text: bytes, start: int, end: int, digits: bytes, *, needs_cue: bool = False) -> float:
    if not 12 <= len(digits) <= 19 or not _passes_luhn(digits) or not stands_alone(text, start, end):
        return 0
    number, preceding = digits.decode(), before(text, start)
    usual = number.startswith(_ISSUERS.get(len(number), ()))
    usual = usual or (len(number) == 13 and number[0] == "4" and not _is_barcode(digits))
    needs_cue = needs_cue or _IN_AN_ID.occurs_in(preceding[-24:]) or _IN_A_LIST_OF_IDS.occurs_in(preceding)
    if usual and not needs_cue and not labelled_otherwise(preceding):
        return CERTAIN
    if not usual and not number.startswith(_CUED_ISSUERS[len(number)]):
        return 0
    if labelled_otherwise(preceding):  # "card id" is a card, "card order" is not
        return CUED if usual and _CUE.occurs_in(preceding[-11:]) else 0
    return CUED if _CUE.occurs_in(preceding + text[end : end + 24]) else 0


def _is_in_table(text: bytes, start: int, end: int) -> bool:
    """In a list of cards, the rows beside one pass the check too."""
    rows = rows_beside(text, start, end) if b" " in text[start:end] else []
    return bool(rows) and not any(_passes_luhn(row.translate(None, NOT_DIGITS)) for row in rows)


def _starts_of_ids(text: bytes) -> set[int]:
    """The numbers of which under a quarter of their neighbours pass the check. All cards do, and a tenth of ids."""
    # The numbers of one list, column or field have the same length and the same bytes before them.
    lists: dict[bytes, dict[int, bool]] = {}
    for start, end in islice(_LONG_NUMBER.spans(text), _MOST_COMPARED):
        layout = text[max(0, start - _LEAD) : end].translate(_DIGITS_ALIKE)
        lists.setdefault(layout, {})[start] = _passes_luhn(text[start:end])
    ids, sign = set(), _SIGN_OF_CARDS.search(text)
    for numbers in lists.values():
        if sign and sign[0] < min(numbers) + REACH:  # among tokens or made-up cards, the one that passes is a leak
            continue
        passes = list(numbers.values())
        for index, start in enumerate(numbers):
            near = passes[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 1]
            if near.count(True) * 4 < len(near):
                ids.add(start)
    return ids


def _begins_with_card(run: bytes) -> bool:
    groups = [run[start:end] for start, end in _GROUP.spans(run)]
    numbers = (b"".join(groups[: len(each)]) for each in _LAYOUTS[:4] if tuple(map(len, groups[: len(each)])) == each)
    return any(_passes_luhn(each) and each.decode().startswith(_ISSUERS[len(each)]) for each in numbers)


def _has_cut_layout(run: bytes, sizes: tuple[int, ...]) -> bool:
    # Only American Express and Diners Club have a second group of six. Other such pairs are ranges.
    second_sizes = (4, 5, 6) if run.startswith((b"34", b"36", b"37", b"38")) else (4, 6)
    return sizes[1] in second_sizes and sum(sizes) < 16 and run[0] in b"3456"


def _is_cut(text: bytes, start: int, end: int) -> bool:
    return (
        is_cut_among_groups(text, start, end)
        and stands_alone(text, start, end)
        and not labelled_otherwise(before(text, start))
    )


class _Cards(Rule):
    """A run of groups may hold several cards, or a card and its expiry date."""

    def find(self, text: bytes, settled: set[Span]) -> Iterator[Hit]:
        ids = None
        for start, end in self.pattern.spans(text):
            run = text[start:end].removeprefix(b"_")
            start = end - len(run)
            if not run.isdigit():
                yield from self._in_groups(text, start, run)
            elif score := _score(text, start, end, run):
                ids = _starts_of_ids(text) if ids is None else ids
                if start not in ids or (score := _score(text, start, end, run, needs_cue=True)):
                    yield Hit(start, end, self.type, score)
            elif len(run) < 16 and _is_cut(text, start, end) and _CUE.occurs_in(before(text, start)):
                yield Hit(start, end, self.type, CUT)

    def _in_groups(self, text: bytes, offset: int, run: bytes) -> Iterator[Hit]:
        sizes = tuple(map(len, run.translate(_GAPS_AS_SPACES).split()))
        end = offset + len(run)
        digits = run.translate(None, NOT_DIGITS)
        if sizes in _LAYOUTS and (
            score := _score(text, offset, end, digits, needs_cue=_is_in_table(text, offset, end))
        ):
            yield Hit(offset, end, self.type, score)
        elif len(sizes) > 4 or (len(sizes) == 4 and sizes[1] == 6):
            yield from self._in_long_run(text, offset, run, sizes)
        elif _has_cut_layout(run, sizes) and _is_cut(text, offset, end):
            yield Hit(offset, end, self.type, CUT)

    def _in_long_run(self, text: bytes, offset: int, run: bytes, sizes: tuple[int, ...]) -> Iterator[Hit]:
        # In a row of four-digit numbers a tenth of all places pass the check. So a card must be near
        # the start of the run or follow another card, and within such a row it needs a cue or a second card.
        groups = list(_GROUP.spans(run))
        first = 0
        while first < len(groups):
            for layout in _LAYOUTS[:4]:
                last = first + len(layout) - 1
                if sizes[first : last + 1] == layout:
                    start, end = offset + groups[first][0], offset + groups[last][1]
                    has_same_gap = text[end : end + 2].rstrip(_DIGITS) == text[start + 4 : start + 6].rstrip(_DIGITS)
                    goes_on = sizes[last + 1 : last + 2] == (4,) and has_same_gap
                    in_row = (goes_on and not _begins_with_card(text[end : end + 32])) or (
                        first == 1 and run[4] == run[9]
                    )
                    digits = text[start:end].translate(None, NOT_DIGITS)
                    if score := _score(text, start, end, digits, needs_cue=in_row):
                        yield Hit(start, end, self.type, score)
                        first = last + 1
                        break
            else:
                if first:
                    return
                first = 1


RULES = [
    _Cards(
        "CREDIT_CARD",
        rf"(?:\b|_)(?:{_UNBROKEN}|{_GROUPED})",
        screen=rf"{NUMBER_START}(?:{_UNBROKEN}|{_NO_YEAR}{_GAP}\d{{4,}})(?:\b|_)",
    )
]
