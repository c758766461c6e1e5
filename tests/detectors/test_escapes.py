import json

from hypothesis import given
from hypothesis import strategies as st

from spanguard.detectors.escapes import Decoded, unescape


@given(st.text(st.characters(exclude_characters="\\", exclude_categories=["Cs"])), st.integers(1, 4))
def test_undoes_json_escaping_at_any_depth(text, depth):
    escaped = text
    for _ in range(depth):
        escaped = json.dumps(escaped)[1:-1]
    assert unescape(escaped) == text


def test_leaves_what_is_no_escape():
    assert unescape(r"C:\dir \u12 100%41 \ud83d") == "C:\\dir \\u12 100%41 \ufffd"


def test_places_map_back_to_whole_escapes():
    raw = r"a\\nb%40ｃ\u200bd".encode()
    decoded = Decoded(raw)
    assert decoded.text == b"a\nb@cd"
    assert [raw[slice(*decoded.raw_span(at, at + 1))].decode() for at in range(6)] == [
        "a",
        r"\\n",
        "b",
        "%40",
        "ｃ",
        "d",
    ]
