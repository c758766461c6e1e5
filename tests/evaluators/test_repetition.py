import json

import pytest

from tests.support.guarding import OneGuard


@pytest.mark.parametrize(
    "text",
    [
        "Your order has shipped. Your order has shipped.",
        "I can help. " + "and then the " * 30,
        "订单已经发货了。订单已经发货了。订单已经发货了。",
        "The answer is " + "ha" * 100,
        "go " * 8,
        "It is very good very good very good very good very good",
        "Hi" + "!" * 300,
        "- check the cable\n" * 12,
    ],
    ids=lambda text: text[:20],
)
def test_repeats(text):
    assert OneGuard("repetition")(text).status == "FAILED"


@pytest.mark.parametrize(
    "text",
    [
        "Yes. Yes. It shipped on Monday and should arrive by Friday.",
        "\n".join(f"| Plan {n} | yes | yes | no |" for n in range(20)) + "\n" + "-" * 200,
        "Run this:\n```\n" + "print('the same line again')\n" * 20 + "```",
        json.dumps([{"state": "It is in stock."}] * 20),
        "The vector is 0 0 0 0 0 0 0 0 1, ha ha ha.",
        "...",
    ],
    ids=lambda text: text[:20],
)
def test_does_not_repeat(text):
    assert OneGuard("repetition")(text).result == {"repetition_score": 0.0}
