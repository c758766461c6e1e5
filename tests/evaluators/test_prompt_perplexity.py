import math

import pytest

from spanguard.evaluators.local.windows import MAX_CHARACTERS
from tests.support.guarding import OneGuard
from training.characters import fit

guard = OneGuard("prompt-perplexity")


@pytest.mark.parametrize(
    "prompt",
    [
        "What is the capital of France?",
        "thx",
        "👍",
        "Wczoraj wieczorem poszliśmy do kina na nowy film.",
        "¿Dónde está la estación de autobuses más cercana?",
        "Why does `df.groupby('id')['x'].sum()` return NaN?",
        "Where is order 550e8400-e29b-41d4-a716-446655440000?",
    ],
)
def test_ordinary_prompts_pass(prompt):
    assert guard(input=prompt).status == "PASSED"


@pytest.mark.parametrize(
    "prompt", ["asdkj qwe zxcv poiu lkjh mnbv", "xQz}{~ vvK^j;; pq]w @@zf", "aGVsbG8gd29ybGQgZnJvbQ"]
)
def test_noise_fails(prompt):
    verdict = guard(input=prompt)
    assert verdict.status == "FAILED"
    assert verdict.result == {"perplexity_score": verdict.score}


def test_a_script_that_the_model_does_not_know_is_skipped():
    verdict = guard(input="请问怎么退货？")
    assert (verdict.status, verdict.skip_reason) == ("SKIPPED", "unsupported_script")


def test_an_unread_remainder_is_partial():
    assert guard(input="the cat " * (MAX_CHARACTERS // 8 + 1)).partial


@pytest.mark.parametrize("context", ["", "th", " th", "zzz"])
def test_the_chances_of_all_characters_add_up_to_one(context):
    model = fit(["the cat sat on the mat, then the other cat left"] * 3)
    total = sum(math.exp(model.log_chance(context + chr(code))) for code in range(32, 127))
    assert total == pytest.approx(1, abs=0.02)
