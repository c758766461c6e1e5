import json
import math

import pytest

from tests.support.guarding import OneGuard


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("This is a sample text with several words.", 8),
        ("  don't\tstop\n\nwell-known 3.14 ", 4),
        ("- one\n- two — three | four", 4),
        ("Привет, как дела?", 3),
        ("आप कैसे हैं", 3),
        ("你好，世界 ok", 5),
        ("wait—what", 2),
        ("...", 0),
    ],
)
def test_counts_words(text, count):
    assert OneGuard("word-count")(text).result == {"word_count": count}


def test_counts_code_points():
    assert OneGuard("char-count")("héllo 👋").result == {"char_count": 7}


@pytest.mark.parametrize("slug", ["word-count", "char-count", "word-count-ratio", "char-count-ratio"])
def test_a_runaway_answer_fails_by_default(slug):
    guard = OneGuard(slug)
    assert guard("At nine.", input="When do you open?").status == "PASSED"
    assert guard("At nine. " * 2000, input="When do you open?").status == "FAILED"


def test_ratios():
    fields = {"numerator_text": "one two", "denominator_text": "one two six ten"}
    assert OneGuard("word-count-ratio")(fields=fields).result == {"word_ratio": 0.5}
    assert OneGuard("char-count-ratio")(fields=fields).result == {"char_ratio": 7 / 15}


def test_a_ratio_to_nothing_is_skipped():
    assert OneGuard("word-count-ratio")("Yes.", input="?").skip_reason == "missing_field:denominator_text"


@pytest.mark.parametrize(
    "logprobs", [[-1, -3.0], {"content": [{"logprob": -1}, {"logprob": -3}]}, {"token_logprobs": [None, -1, -3]}]
)
def test_perplexity(logprobs):
    verdict = OneGuard("perplexity")(fields={"logprobs": json.dumps(logprobs)})
    assert (verdict.status, verdict.result) == ("PASSED", {"perplexity_score": pytest.approx(math.e**2)})


@pytest.mark.parametrize(
    ("logprobs", "status"),
    [("[-9999]", "FAILED"), ("[]", "SKIPPED"), ("[0.9]", "ERROR"), ("[NaN]", "ERROR"), ('["a"]', "ERROR")],
)
def test_perplexity_of_odd_input(logprobs, status):
    assert OneGuard("perplexity")(fields={"logprobs": logprobs}).status == status
