import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanguard.common.errors import UsageError
from spanguard.config.masking import MaskSettings
from spanguard.masking.masker import Masker, mask_text
from tests.support import fake_secrets
from tests.support.pii_examples import FOUND, unmarked

rng = random.Random(3)
KEY = fake_secrets.fill("ghp_{a36}", rng)
JWT = fake_secrets.jwt(rng)
# Each text, and the part of it that must not survive.
PLANTED = {
    "ana.ruiz@example.com": "ana.ruiz",
    "4539 8012 7745 6318": "8012 7745",
    "+44 7700 900412": "900412",
    "DE89370400440532013000": "0532013000",
    "postgres://svc:Tr4il-mix-88@db.test/app": "Tr4il",
    KEY: KEY[4:],
    JWT: JWT[-20:],
}
FRAGMENTS = [*(unmarked(marked)[0] for examples in FOUND.values() for marked in examples), *PLANTED]
FRAGMENTS += [
    "password=",
    "password",
    "token",
    "phone",
    "Tr4il-mix-88",
    "x://u:",
    "@h",
    *"\\\"',:[]{} \n%",
    "%22",
    "&quot;",
]

fragments = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=5).map("".join)
numbers = st.sampled_from([4539801277456318, -4539801277456318, 4539801277456318.0, 4155550132, 415.555013, 1e300, 7])
json_values = st.recursive(
    fragments | numbers | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["phone", "password", "ssn", "api_key", "a"]), inner, max_size=3)
        | inner.map(json.dumps)
    ),
    max_leaves=6,
)


def test_values_become_typed_placeholders():
    assert mask_text(f"ana@example.com, {KEY}") == "[masked:EMAIL], [masked:github_token]"
    assert mask_text("postgres://svc:Tr4il-mix-88@db.test/app") == "postgres://svc:[masked:url_password]@db.test/app"


@given(json_values, st.booleans(), st.sampled_from([None, 1]))
def test_valid_json_stays_valid(value, ensure_ascii, indent):
    masked = mask_text(json.dumps([value], ensure_ascii=ensure_ascii, indent=indent))
    assert len(json.loads(masked)) == 1


@given(
    st.text(), st.sampled_from(sorted(PLANTED)), st.text(), st.lists(st.sampled_from([json.dumps, repr]), max_size=3)
)
def test_no_planted_value_survives(before, value, after, writings):
    text = f"{before}.\n{value}\n{after}"
    for write in writings:
        text = write(text)
    assert PLANTED[value] not in mask_text(text)


@given(st.lists(st.sampled_from(FRAGMENTS[:-20]), max_size=4).map(".\n\n".join), st.sampled_from([None, "k"]))
def test_masking_twice_changes_nothing_more(text, key):
    masker = Masker(MaskSettings(hash_key=key))
    masked = masker.mask(text)
    assert masked != "[masked]"
    assert masker.mask(masked) == masked


def test_a_number_in_nested_json_becomes_a_string_at_its_own_depth():
    text = json.dumps(
        {"path": "C:\\", "arguments": json.dumps({"card": 4539801277456318, "n": 2}), "phone": 4155550132}
    )
    masked = json.loads(mask_text(text))
    assert json.loads(masked["arguments"]) == {"card": "[masked:CREDIT_CARD]", "n": 2}
    assert masked["phone"] == "[masked:PHONE]"


def test_a_value_is_masked_where_it_is_repeated_without_its_cue():
    masked = mask_text("Password: Tr4il-mix-88\nPhone: 4155550132\nSaved Tr4il-mix-88 for 4155550132, not 41555501329.")
    assert masked.endswith("Saved [masked:password] for [masked:PHONE], not 41555501329.")


@pytest.mark.parametrize("marker", ["", "...", "… [truncated]"])
@pytest.mark.parametrize(
    "cut",
    ["ana.ruiz@exam", "ana.ruiz@example.c", "ana.ruiz@", "4539 8012 7745 63", "453980127745", "536-22-18",
     "+44 7700 900", "DE89 3704 0044 05", KEY[:20], JWT[:40], "Tr4il-m"],
)  # fmt: skip
def test_a_value_cut_by_a_length_limit_is_masked(cut, marker):
    lead = {"Tr4il-m": "postgres://svc:", "453980127745": "card "}.get(cut, "")
    text = f'[{{"role":"user","parts":[{{"type":"text","content":"as you asked, here it is: {lead}'
    masked = mask_text(text + cut + marker)
    assert masked.startswith(text + "[masked:")
    assert cut[-4:] not in masked[len(text) :]


@pytest.mark.parametrize("marker", ["", "...", "… [truncated]", '"}]'])
@pytest.mark.parametrize(
    "value",
    ["4539 8012 7745 6318", "4539-8012-7745-6318", "3714 496353 98431", "+1 (415) 867-2931", "+33 6 12 34 56 78",
     "GB82 WEST 1234 5698 7654 32", "ana.ruiz@mail-box.co.uk"],
)  # fmt: skip
def test_a_value_that_can_be_recognised_is_masked_wherever_it_is_cut(value, marker):
    text = '[{"content":"as you asked, and as we agreed on the phone last week, here it is: '
    # With no sign of a cut, a full stop ends a sentence.
    cuts = [value[:end] + marker for end in range(12, len(value)) if value[end - 1] + marker != '."}]']
    assert [cut for cut in cuts if value[:9] in mask_text(text + cut)] == []


@pytest.mark.parametrize("end", ["3000-15000", "4096 16384", "3000-5000 ", "root@server ...", "+1234567 "])
def test_a_range_or_a_word_at_the_end_of_a_text_is_no_cut_value(end):
    text = f"Here is the summary of what we went through in the meeting on Monday: {end}"
    assert mask_text(text) == text


def test_keyed_hashes_keep_equal_values_equal():
    mask = Masker(MaskSettings(hash_key="one")).mask
    assert mask("Ana@Example.com") == mask("ana%40example.com") != mask("bo@example.com")
    assert mask("4539 8012 7745 6318") == mask("4539801277456318")
    assert mask("ana@example.com") != Masker(MaskSettings(hash_key="two")).mask("ana@example.com")


def test_entities_choose_what_is_masked():
    masker = Masker(MaskSettings(entities=["credit-card", "secrets"]))
    assert (
        masker.mask(f"a@example.com 4539801277456318 {KEY}")
        == "a@example.com [masked:CREDIT_CARD] [masked:github_token]"
    )
    with pytest.raises(UsageError, match="did you mean 'EMAIL'"):
        Masker(MaskSettings(entities=["emial"]))
    with pytest.raises(UsageError, match="empty"):
        Masker(MaskSettings(entities=[]))


def test_a_placeholder_announces_no_number():
    text = "| [masked:PHONE] | 7654321 |"
    assert Masker().mask(text) == text


def test_a_failure_gives_nothing_away(monkeypatch):
    monkeypatch.setattr(Masker, "replace", lambda *_: 1 / 0)
    assert Masker().mask("write to ana@example.com") == "[masked]"
