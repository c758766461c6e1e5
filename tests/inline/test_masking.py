"""Masking and going on, and history."""

import copy
import json
from dataclasses import dataclass
from typing import NamedTuple

import attrs
import msgspec
import openai
import pytest
from pydantic import BaseModel

from spanguard import GuardError, ViolationError, check, guardrail, mask
from tests.support.guards import CARD, DATABASE_URL, EMAIL, PASSWORD, TOKEN, chat

PII = {"evaluator": "pii-detector", "mask": True}
BOTH = [PII, {"evaluator": "secrets-detector", "mask": True}]
FIRST, SECOND = "[masked:EMAIL#1]", "[masked:EMAIL#2]"
OTHER = "ida.lind@mailbox.test"


def echoing(policy=PII, **options):
    seen = []

    @guardrail(policy, **options)
    def ask(*args, **kwargs):
        seen.append((args, kwargs))
        return "Fine."

    return ask, seen


@pytest.mark.parametrize(("guard", "value"), [("pii-detector", CARD), ("secrets-detector", TOKEN)])
def test_what_was_blocked_does_not_go_on_as_history(guard, value):
    messages = chat(f"Here: {value}", "Blocked.", "Try again")
    result = check([guard], messages=messages)
    assert (result.status, result.action, result.allowed, bool(result)) == ("PASSED", "mask", False, False)
    assert result.masked["messages"][1:] == messages[1:]
    assert result.masked["messages"][0]["content"].startswith("Here: [masked:")
    for policy in ([guard], "default"):
        ask, seen = echoing(policy)
        assert (ask(messages=messages), seen) == ("Fine.", [((), result.masked)])
    assert messages[0]["content"] == f"Here: {value}"


def test_history_is_left_alone_where_nothing_would_be_refused():
    messages = chat(CARD, "Noted.", "Thanks")
    assert check({"evaluator": "pii-detector", "blocks": False}, messages=messages).allowed
    ask, seen = echoing("pii-detector", on_failure="log")
    ask(messages=messages)
    assert seen[0][1]["messages"] is messages


@pytest.mark.parametrize("count", [31, 300])
def test_every_match_is_replaced_and_equal_values_get_equal_numbers(count):
    addresses = [f"user{number}@mailbox.test" for number in range(count)]
    masked = check(PII, input={"to": addresses, "again": f"Mail {addresses[1]}."}).masked
    assert masked == {"input": {"to": [f"[masked:EMAIL#{n + 1}]" for n in range(count)], "again": f"Mail {SECOND}."}}
    spellings = check(PII, input=f"{CARD} or {CARD.replace(' ', '-')}").masked["input"]
    assert spellings == "[masked:CREDIT_CARD#1] or [masked:CREDIT_CARD#1]"


def test_numbers_stay_as_a_conversation_grows_and_skip_those_in_use():
    turns = [check(PII, messages=chat(*texts)).masked["messages"] for texts in ([OTHER], [OTHER, "Hm.", EMAIL])]
    assert [each["content"] for each in turns[0] + turns[1]] == [FIRST, FIRST, "Hm.", SECOND]
    assert check(PII, messages=chat(FIRST, "Hm.", EMAIL)).masked["messages"][2]["content"] == SECOND


def test_tool_arguments_stay_valid_json():
    arguments = {"to": EMAIL, "card": int(CARD.replace(" ", "")), "note": f'a "b"\n{EMAIL}', "count": 3}
    expected = {"to": FIRST, "card": "[masked:CREDIT_CARD#1]", "note": f'a "b"\n{FIRST}', "count": 3}
    call = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": json.dumps(arguments)}}
    [masked] = check(PII, tool_calls=[call]).masked["tool_calls"]
    assert json.loads(masked["function"]["arguments"]) == expected
    message = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "pay", "input": arguments}]}
    assert check(PII, output=message).masked["output"]["content"][0]["input"] == expected


def test_a_copy_without_its_cue_is_replaced_too():
    masked = check(BOTH, messages=chat(f"Connect to {DATABASE_URL}", f"Is {PASSWORD} right?", "Yes")).masked
    assert PASSWORD not in json.dumps(masked)


class Note(BaseModel):
    text: str
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ticket:
    body: str


class Pair(NamedTuple):
    text: str
    count: int = 1


def completion(text):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
    return openai.types.chat.ChatCompletion(id="1", created=1, model="m", object="chat.completion", choices=[choice])


SHAPES = [
    str,
    str.encode,
    Ticket,
    Pair,
    completion,
    lambda text: Note(text="Hi", tags=(text,)),
    lambda text: {text: {"deep": [f"é {text}\n", 2.5, None]}},
    lambda text: {text},
    lambda text: [{"role": "user", "content": [{"type": "text", "text": each} for each in ("Hi", text)]}],
    lambda text: json.dumps({"text": f"é\n{text}"}),
]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_callers_structure_is_kept_and_never_changed(shape):
    value = shape(EMAIL)
    before, (ask, seen) = copy.deepcopy(value), echoing()
    ask(value, question=value)
    results = [mask(value), check(PII, input=value).masked["input"], guardrail(PII)(lambda: value)()]
    results += [seen[0][0][0], seen[0][1]["question"]]
    assert results == [shape(FIRST)] * 5
    assert {type(each) for each in results} == {type(value)}
    assert value == before


def test_arguments_are_passed_as_they_came():
    @guardrail(BOTH)
    def ask(first, second="", *, system=f"Use {TOKEN}", api_key=""):
        assert (first, second, system, api_key) == (FIRST, SECOND, "Use [masked:github_token#1]", TOKEN)
        return "Fine."

    assert ask(EMAIL, second=OTHER, api_key=TOKEN) == "Fine."


class Reply:
    def __init__(self, text):
        self.text = text


def test_what_cannot_be_rewritten_is_blocked():
    assert guardrail(PII, input_mapper=lambda it: it.text)(lambda: Reply(EMAIL))().text == FIRST
    with pytest.raises(ViolationError, match="could not be replaced"):
        guardrail(PII, input_mapper=lambda it: it.text[::-1])(lambda: Reply(EMAIL[::-1]))()
    with pytest.raises(TypeError):
        mask(Reply(EMAIL))


@pytest.mark.parametrize("on_failure", ["log", "ignore"])
def test_what_cannot_be_rewritten_is_blocked_though_violations_are_not(on_failure):
    guard = guardrail(PII, on_failure=on_failure, input_mapper=lambda it: it.text[::-1])
    with pytest.raises(GuardError, match="could not be replaced"):
        guard(lambda: Reply(EMAIL[::-1]))()


def test_a_blocking_guard_beside_a_masking_one_still_blocks():
    result = check([PII, "secrets-detector"], input=f"{EMAIL} {TOKEN}")
    assert (result.action, result.masked) == ("replace", None)


def test_only_the_users_own_values_are_restored():
    @guardrail([PII, "secrets-detector"], restore=True)
    def ask(messages, documents):
        assert "@" not in json.dumps([messages, documents])
        return f"{FIRST} {SECOND} [masked:github_token#1] third@mailbox.test"

    answer = ask(chat(TOKEN, "Blocked.", f"I am {EMAIL}"), [OTHER])
    assert answer == f"{EMAIL} {SECOND} [masked:github_token#1] [masked:EMAIL#3]"


def test_mask_goes_by_the_names_of_fields():
    masked = mask({"password": PASSWORD, "log": f"tried {PASSWORD}", "ok": True})
    assert masked == {"password": "[masked:password#1]", "log": "tried [masked:password#1]", "ok": True}
    assert mask(masked) == masked


def test_a_masked_answer_loses_the_tokens_that_spell_it():
    def completion(text):
        logprobs = {"content": [{"token": word, "logprob": 0.0} for word in text.split()]}
        choice = {"message": {"role": "assistant", "content": text}, "logprobs": logprobs}
        return {"object": "chat.completion", "choices": [choice]}

    answer = guardrail(PII)(lambda question: completion(CARD if "card" in question else "Hello"))
    assert answer("Which card?")["choices"][0]["logprobs"] is None
    assert check(PII, output=completion(CARD)).masked["output"]["choices"][0]["logprobs"] is None
    assert answer(f"I am {EMAIL}") == completion("Hello")


def test_keys_that_get_one_placeholder_keep_their_values():
    masked = mask({EMAIL: 1, EMAIL.upper(): 2})
    assert (list(masked.values()), "@" in json.dumps(masked)) == ([1, 2], False)


@pytest.mark.parametrize("answer", [' {\n "key": "%s"}', '[\n "%s"]', '[["%s"]]'])
def test_json_stays_valid_when_a_value_is_restored(answer):
    password = "Tr0ub\\4dor&3"
    guard = guardrail([{"evaluator": "secrets-detector", "mask": True}], restore=True)
    restored = guard(lambda question: answer % question.split()[-1])(f"my password is {password}")
    assert restored == answer % json.dumps(password)[1:-1]


def test_messages_that_come_as_an_iterator_are_read():
    ask = guardrail(PII)(lambda messages: next(messages)["content"].replace("@", " "))
    assert ask(iter([{"role": "user", "content": EMAIL}])) == "[masked:EMAIL#1]"
    assert ask(messages=iter([{"role": "user", "content": "Hi"}])) == "Hi"


@pytest.mark.parametrize("password", ["~harbor-lantern-seven", "harbor-lantern-seven~", "harbor~lantern~seven"])
def test_copies_are_replaced_wherever_they_stand_in_a_long_text(password):
    filler = " and so on " * 50
    masked = mask(
        [f"postgres://app:{password}@db/shop", f"{password}{filler}{password}", f"{filler}{password}{filler}"]
    )
    assert "lantern" not in str(masked)
    assert masked[1].count("#1]") == 2 and masked[2].count(filler) == 2


def test_a_default_that_has_no_keyword_is_masked():
    @guardrail([{"evaluator": "pii-detector", "mask": True, "targets": ["system", "input"]}])
    def ask(question, tries=1, system=f"Sign as {EMAIL}", /):
        assert (question, tries, system) == ("Hi", 1, "Sign as [masked:EMAIL#1]")
        return "Hello."

    assert ask("Hi") == "Hello."


@pytest.mark.parametrize(
    "kind",
    [attrs.make_class("Note", ["text"], slots=True, frozen=True), msgspec.defstruct("Note", ["text"], frozen=True)],
)
def test_an_object_of_attrs_or_msgspec_is_masked_in_a_copy(kind):
    note = kind(f"Write to {EMAIL}")
    echo = guardrail([{"evaluator": "pii-detector", "mask": True}])(lambda ticket: ticket)
    assert (echo(note), note) == (kind("Write to [masked:EMAIL#1]"), kind(f"Write to {EMAIL}"))
