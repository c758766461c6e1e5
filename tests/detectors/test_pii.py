import json
from itertools import product

import pytest

from spanguard.detectors.catalogue import PII_TYPES, rule_set
from spanguard.detectors.escapes import unescape
from tests.support.pii_examples import CLEAN, FOUND, unmarked

find = rule_set(PII_TYPES).find
CASES = [(type, marked) for type, examples in FOUND.items() for marked in examples]


def test_every_type_has_an_example():
    assert set(FOUND) == PII_TYPES


@pytest.mark.parametrize(("type", "marked"), CASES)
def test_finds_the_value_at_its_exact_place(type, marked):
    text, places = unmarked(marked)
    assert [hit[:3] for hit in find(text)] == [(*place, type) for place in places]


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_finds_the_same_values_inside_nested_json(depth):
    for type, marked in CASES:
        text, places = unmarked(marked)
        escaped = "é\n" + text
        for _ in range(depth):
            escaped = json.dumps([escaped])
        found = [(hit.type, unescape(escaped[hit.start : hit.end])) for hit in find(escaped)]
        assert found == [(type, text[start:end]) for start, end in places], marked


def test_finds_the_same_values_in_a_long_text():
    padding = "Nothing of note is said here.\n" * 40
    for type, marked in CASES:
        text, places = unmarked(f"{padding}{marked}\n{padding}")
        assert [hit[:3] for hit in find(text)] == [(*place, type) for place in places], marked


@pytest.mark.parametrize("text", CLEAN)
def test_passes_over_near_misses(text):
    assert [(hit.type, text[hit.start : hit.end]) for hit in find(text + "\n")] == []


@pytest.mark.parametrize(
    ("text", "types"),
    [
        ("Ana,ana@mailbox.test,4155550132,Leeds", ["EMAIL", "PHONE"]),
        ("502 966 605 | ana@mailbox.test", ["PHONE", "EMAIL"]),
        ("4155550132,ana@mailbox.test,1798902312", ["EMAIL"]),
    ],
)
def test_a_number_beside_an_email_address_is_a_phone_unless_it_is_an_id_or_a_time(text, types):
    assert [hit.type for hit in find(text)] == types


def test_a_number_like_a_chinese_id_of_no_county_is_none():
    assert find("14344920580424651X") == []


def test_half_an_emoji_does_not_shift_offsets():
    text = "thanks \ud83d write to ines.varga@mailbox.test"
    assert [text[hit.start : hit.end] for hit in find(text)] == ["ines.varga@mailbox.test"]


@pytest.mark.parametrize("gap", [" ", "  ", "/", " - ", ",", "\n"])
def test_cards_side_by_side_are_each_found(gap):
    forms = ["4111-1111-1111-1111", "4539 8012 7745 6318", "4111111111111111", "3782 822463 10005"]
    for cards in (*product(forms, repeat=2), *product(forms, repeat=3)):
        text = gap.join(cards)
        assert [text[hit.start : hit.end] for hit in find(text)] == list(cards)


@pytest.mark.parametrize("layout", ["\n".join, ", ".join, lambda ids: json.dumps([{"number": each} for each in ids])])
def test_an_id_that_passes_the_check_by_chance_is_no_card_among_its_like(layout):
    card, ids = "4539801277456318", [str(4539801277456311 + step) for step in range(30)]
    assert sum(bool(find(each)) for each in ids) == 3
    assert find(layout(ids)) == []
    for text in (layout(ids) + f"\nI paid with {card}", layout([*ids, card]) + " is my card", layout(ids + [card] * 3)):
        assert text.rindex(card) in {hit.start for hit in find(text)}


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("card_number\n", "{}\n"),
        ("name,card_number\n", "Bo,{}\n"),
        ("| card |\n|---|\n", "| {} |\n"),
        ('{"cards": [', '"{}", '),
        ("[", '{{"number": "{}", "cvv": "123"}}, '),
        ("", "{}|12|2029|123\n"),
        ("", "{},12/29\n"),
    ],
)
def test_a_real_card_is_found_in_a_list_of_made_up_ones(heading, row):
    card = "4556737586899855"
    text = heading + row.format("4539801277456311") * 20 + row.format(card)
    assert [text[hit.start : hit.end] for hit in find(text) if hit.type == "CREDIT_CARD"] == [card]
