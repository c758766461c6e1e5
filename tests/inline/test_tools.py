"""The decorator on a tool."""

import asyncio

import pytest

from spanguard import UsageError, ViolationError, guardrail
from tests.support.guards import CARD, EMAIL, INJECTION


def test_an_injection_in_a_result_is_blocked():
    async def read_async(text):
        return {"body": text}

    def read_lines(text):
        yield from (text[:9], text[9:])

    for policy in ("default", ["prompt-injection"]):
        guard = guardrail(policy, kind="tool", on_failure="Withheld.")
        assert [guard(lambda text=text: text)() for text in ("Open at nine.", INJECTION)] == [
            "Open at nine.",
            "Withheld.",
        ]
        assert asyncio.run(guard(read_async)(INJECTION)) == "Withheld."
        assert list(guard(read_lines)(INJECTION)) == ["Withheld."]


def test_a_tool_runs_only_if_it_is_listed_and_its_arguments_fit():
    schemas = {"refund": {"properties": {"amount": {"maximum": 100}}}}
    policy, ran = {"evaluator": "tool-allow-list", "options": {"schemas": schemas}}, []

    def refund(amount):
        ran.append(amount)

    guardrail(policy, kind="tool")(refund)(50)
    for options, amount in (({}, 500), ({"name": "delete"}, 5)):
        with pytest.raises(ViolationError):
            guardrail(policy, kind="tool", **options)(refund)(amount)
    assert ran == [50]


def test_arguments_and_results_are_masked():
    guard = guardrail({"evaluator": "pii-detector", "mask": True}, kind="tool")
    found = guard(lambda card, **more: {"asked": [card, more], "owner": EMAIL})(int(CARD.replace(" ", "")), limit=3)
    assert found == {"asked": ["[masked:CREDIT_CARD#1]", {"limit": 3}], "owner": "[masked:EMAIL#1]"}


@pytest.mark.parametrize(
    "guard",
    [
        "agent-hijack",
        "tool-loop",
        "json-validator",
        "system-prompt-leak",
        {"evaluator": "pii-detector", "targets": ["output"]},
        lambda text: True,
    ],
)
def test_a_guard_that_could_never_fail_is_refused(guard):
    with pytest.raises(UsageError, match="could never fail on a tool"):
        guardrail(["secrets-detector", guard], kind="tool")(print)


def test_a_tool_guard_without_the_kind_is_refused():
    def delete(path) -> str: ...

    with pytest.raises(UsageError, match="add kind='tool'"):
        guardrail({"evaluator": "tool-allow-list", "options": {"tools": []}})(delete)


def test_the_records_that_a_tool_yields_are_read_one_by_one():
    def rows():
        yield from [{"card": CARD.replace(" ", "")}, {"card": "5500005555555559"}]

    assert list(guardrail(["pii-detector"], kind="tool", on_failure="Withheld.")(rows)()) == ["Withheld."]
    masked = guardrail([{"evaluator": "pii-detector", "mask": True}], kind="tool")(rows)
    assert list(masked()) == [{"card": "[masked:CREDIT_CARD#1]"}, {"card": "[masked:CREDIT_CARD#2]"}]


def test_no_name_of_an_argument_hides_it_or_changes_the_fallback():
    @guardrail(["pii-detector"], kind="tool", on_failure="Withheld.")
    def book(to="", /, cls="", **others):
        return "Booked."

    assert [book(EMAIL, to="Oslo"), book(cls=EMAIL), book(self=EMAIL), book(EMAIL, stream=True)] == ["Withheld."] * 4
