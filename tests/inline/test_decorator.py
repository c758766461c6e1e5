import asyncio
import gc
import inspect
import json
import pickle
import re
import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from types import SimpleNamespace

import anthropic.types
import openai
import pytest
from pydantic import AnyUrl, BaseModel, SecretStr

from spanguard import GuardError, UsageError, ViolationError, acheck, check, guardrail
from tests.support.guards import EMAIL, INJECTION, TOKEN, chat
from tests.support.waiting import wait_for


def returning(value, policy="pii-detector", **options):
    return guardrail(policy, **{"on_failure": "blocked", **options})(lambda question="Hi": value)


def crashes(text):
    raise RuntimeError("out of order")


def test_failing_input_spares_the_call():
    asked = []
    ask = guardrail()(lambda question: asked.append(question) or "Fine.")
    assert ask("Hello") == "Fine."
    with pytest.raises(ViolationError) as raised:
        ask(f"I am {EMAIL}")
    assert asked == ["Hello"]
    assert EMAIL not in f"{raised.value} {raised.value!r}"
    assert pickle.loads(pickle.dumps(raised.value)).result.status == "FAILED"


async def async_handler(result):
    await asyncio.sleep(0)
    return f"{result.status}: {len(result.output)}"


@pytest.mark.parametrize(
    ("on_failure", "expected"),
    [
        (None, "Not that."),
        ("Mine.", "Mine."),
        ("", ""),
        ("log", EMAIL),
        ("ignore", EMAIL),
        (lambda result: result.response.upper(), "NOT THAT."),
        (async_handler, f"FAILED: {len(EMAIL)}"),
    ],
)
def test_on_failure_for_sync_and_async_functions_inside_a_loop(on_failure, expected, caplog):
    guard = guardrail({"guards": ["pii-detector"], "alternate_response": "Not that."}, on_failure=on_failure)

    @guard
    async def answer_async(question):
        return EMAIL

    async def both():
        return guard(lambda question: EMAIL)("Hi"), await answer_async("Hi")

    assert inspect.iscoroutinefunction(answer_async)
    assert asyncio.run(both()) == (expected, expected)
    assert len(caplog.records) == (2 if on_failure == "log" else 0)
    assert EMAIL not in caplog.text


def test_failing_input_is_logged_once(caplog):
    assert returning("Fine.", on_failure="log")(EMAIL) == "Fine."
    assert len(caplog.records) == 1


def test_a_crash_is_not_a_violation():
    with pytest.raises(GuardError, match="crashes ended in RuntimeError: out of order"):
        returning("Fine.", [crashes], on_failure="raise")()
    assert returning("Fine.", [crashes])() == "blocked"
    assert returning("Fine.", [crashes], on_failure="ignore")() == "Fine."
    assert returning("Fine.", {"guards": [crashes], "on_error": "allow"})() == "Fine."


def test_logging_lets_violations_through_but_not_crashes():
    with pytest.raises(GuardError):
        returning(EMAIL, ["pii-detector", crashes], on_failure="log")()
    assert returning("Fine.", {"guards": [crashes], "alternate_response": "No."}, on_failure="log")() == "No."
    for policy in ({"guards": [crashes], "on_error": "allow"}, {"evaluator": crashes, "blocks": False}):
        assert returning("Fine.", policy, on_failure="log")() == "Fine."


@pytest.mark.parametrize("high_risk", [False, True])
@pytest.mark.parametrize("answer", ["{}", "{"])
def test_under_fail_when_all_the_output_counts_too(answer, high_risk):
    policy = {"guards": [{"evaluator": "pii-detector", "high_risk": high_risk}, "json-validator"], "fail_when": "all"}
    allowed = check(policy, input=EMAIL, output=answer).allowed
    assert (returning(answer, policy)(EMAIL) == answer) == allowed == (answer == "{}" and not high_risk)


def test_the_ways_to_give_a_policy(tmp_path):
    file = tmp_path / "one.yaml"
    file.write_text("policies: {mine: {guards: [pii-detector]}}")
    allowing = {"evaluator": "pii-detector", "options": {"allow": {"help@shop.test"}}}
    lambdas = [lambda text: True, lambda text: "@mailbox" not in text]
    named = {"name": "mine", "guards": "pii-detector"}
    for policy in (file, str(file), named, allowing, lambdas, {"pii-detector"}):
        assert [check(policy, output=text).allowed for text in ("Fine.", EMAIL)] == [True, False]
    assert check(allowing, output="help@shop.test").allowed
    assert check(named, output="Hi").verdict.policy == "mine"
    file.with_stem("two").write_text("policies: {a: {guards: [pii-detector]}, b: {guards: [pii-detector]}}")
    with pytest.raises(UsageError, match="several policies"):
        check(file.with_stem("two"), output="Hi")


def test_a_new_function_for_each_check_is_neither_mixed_up_nor_kept():
    def guard_for(word):
        return lambda text: text == word

    kept = returning("a", [guard_for("a")])
    first = guard_for("b")
    assert not check([first], output="a")
    first = weakref.ref(first)
    assert all(check([guard_for(str(number))], output=str(number)) for number in range(64))
    assert kept() == "a"
    wait_for(lambda: gc.collect() >= 0 and first() is None)


def test_a_guard_that_only_watches_never_blocks():
    ask = returning("Fine.", ["secrets-detector", {"evaluator": "prompt-injection", "blocks": False}])
    assert (ask(INJECTION), ask(TOKEN)) == ("Fine.", "blocked")


def test_each_guard_runs_once_on_the_side_that_it_reads():
    seen = []

    def on_input(question):
        return not seen.append(question)

    def on_both(question, answer):
        return not seen.append((question, answer))

    assert returning("Fine.", [on_input, on_both, "json-validator"], on_failure="ignore")("Hi") == "Fine."
    assert seen == ["Hi", ("Hi", "Fine.")]


def test_slow_guards_leave_the_loop_free():
    loop_ran = threading.Event()

    async def both():
        asyncio.get_running_loop().call_soon(loop_ran.set)
        return await acheck([lambda text: loop_ran.wait(10)], output="Fine.")

    assert asyncio.run(both()).status == "PASSED"


class Order(BaseModel):
    notes: list[str]
    day: date = date(2026, 1, 1)
    link: AnyUrl = AnyUrl("https://shop.test")
    key: SecretStr = SecretStr(TOKEN)


class Lazy(BaseModel):
    chunks: Iterable[str]


def holding_itself(text):
    value = {"text": text}
    value["parent"] = value
    return value


@dataclass
class Ticket:
    body: str


class Opaque:
    def __init__(self, text):
        self.text = text


def openai_response(**message):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
    return openai.types.chat.ChatCompletion(id="1", created=1, model="m", object="chat.completion", choices=[choice])


def anthropic_response(*content):
    usage = {"input_tokens": 1, "output_tokens": 1}
    return anthropic.types.Message(id="1", model="m", role="assistant", type="message", usage=usage, content=content)


def tool_call(text):
    return {"id": "1", "type": "function", "function": {"name": "mail", "arguments": json.dumps({"to": text})}}


SHAPES = [
    (lambda text: text.encode(), "output"),
    (lambda text: {"deep": [{"down": text}]}, "output"),
    (lambda text: (text, 3), "output"),
    (lambda text: Order(notes=[text]), "output"),
    (Ticket, "output"),
    (holding_itself, "output"),
    (lambda text: SimpleNamespace(text=text), "output"),
    (lambda text: {"role": "system", "content": text}, "output"),
    (lambda text: openai_response(content=text), "output"),
    (lambda text: openai_response(content=text).choices[0].message, "output"),
    (lambda text: openai_response(tool_calls=[tool_call(text)]), "tool_call"),
    (lambda text: anthropic_response({"type": "text", "text": text}), "output"),
    (lambda text: anthropic_response({"type": "text", "text": text}).content, "output"),
    (lambda text: anthropic_response({"type": "tool_use", "id": "1", "name": "m", "input": {"to": text}}), "tool_call"),
]


@pytest.mark.parametrize(("shape", "target"), SHAPES)
def test_results_are_mapped(shape, target):
    clean = shape("Fine.")
    assert returning(clean)() is clean
    assert returning(shape(EMAIL), on_failure=lambda result: result.guards[0].findings[0].target)() == target


def test_a_response_is_judged_by_its_text():
    for response in (openai_response(content="one two"), anthropic_response({"type": "text", "text": "one two"})):
        assert returning(response, {"evaluator": "word-count", "pass_when": {"eq": 2}})() is response


@pytest.mark.parametrize(
    ("arguments", "blocked"),
    [
        ({"ticket": Ticket(EMAIL)}, True),
        ({"state": {"question": EMAIL, "database": Opaque("")}}, True),
        ({"order": Order(notes=["Hi"])}, False),
        ({"messages": chat("Hi", "Hello.", EMAIL)}, True),
        ({"messages": chat(EMAIL, "{"), "user": "u1"}, True),
        ({"messages": chat(EMAIL, "Hello."), "question": "Thanks"}, False),
        ({"messages": chat(EMAIL, "Hello.", "Thanks")}, False),
        ({"question": EMAIL, "history": chat("Hi", "Hello.")}, True),
        ({"note": EMAIL, "turns": chat("Hi", "Hello.", "Thanks")}, True),
        ({"system": EMAIL, "question": "Hi"}, False),
        ({"docs": [INJECTION], "question": "Hi"}, True),
        ({"api_key": TOKEN, "session": Opaque(""), "question": "Hi"}, False),
    ],
)
def test_arguments_are_mapped(arguments, blocked):
    assert (guardrail(on_failure="blocked")(lambda **_: "Fine.")(**arguments) == "blocked") == blocked


def test_what_cannot_be_read_needs_a_mapper():
    for result in (Opaque(EMAIL), {"chunks": iter([EMAIL])}, Lazy(chunks=iter([EMAIL]))):
        with pytest.raises(TypeError, match="input_mapper"):
            returning(result)()
    assert returning("Fine.", {"guards": ["pii-detector"], "on_skip": "block"})(Opaque(EMAIL)) == "blocked"
    mapper = {"input_mapper": lambda value: value.text}
    assert returning(Opaque(EMAIL), **mapper)() == "blocked"
    assert returning("Fine.", **mapper)(Opaque(EMAIL)) == "blocked"
    assert returning(EMAIL, **mapper)(Opaque("Hi")) == "blocked"
    assert returning("Fine.", **mapper)(Opaque("Hi")) == "Fine."
    assert returning("Fine.", "prompt-injection", input_mapper=lambda _: {"documents": [INJECTION]})() == "blocked"


def test_a_mapper_for_one_side_does_not_hide_the_other():
    on_output = {"evaluator": "pii-detector", "targets": ["output"]}
    for mapper in (lambda value: {"input": str(value)}, lambda value: getattr(value, "text", "")):
        assert returning(EMAIL, on_output, input_mapper=mapper)(Opaque("Hi")) == "blocked"
    ticket = {"body": "Hi", "from": EMAIL}
    assert returning("Fine.", input_mapper=lambda value: value["body"])(ticket) == "blocked"
    assert returning("Fine.", input_mapper=lambda value: {"input": value["body"]})(ticket) == "Fine."


def test_a_mapper_can_name_evaluator_inputs():
    ask = returning(Opaque("{"), "json-validator", input_mapper=lambda value: {"text": value.text})
    assert ask() == "blocked"


def test_unread_arguments_are_reported_once(caplog):
    ask = returning("Fine.")
    assert [ask(Opaque(EMAIL)), ask(Opaque(EMAIL))] == ["Fine."] * 2
    assert ["input_mapper" in record.message for record in caplog.records] == [True]


def test_a_default_system_prompt_is_read():
    assert guardrail(on_failure="blocked")(lambda question, system=TOKEN: "Fine.")("Hi") == "blocked"


def test_methods_keep_their_signature():
    class Bot:
        @guardrail(on_failure="blocked")
        def answer(self, question: str) -> str:
            return question

        @guardrail(on_failure="blocked")
        @staticmethod
        def echo(question):
            return question

    assert (Bot().echo("Hi"), Bot.echo(EMAIL)) == ("Hi", "blocked")
    assert (Bot().answer("Hi"), Bot().answer(question=EMAIL)) == ("Hi", "blocked")
    assert list(inspect.signature(Bot().answer).parameters) == ["question"]


def test_an_app_needs_only_its_own_part_of_the_config(tmp_path):
    (tmp_path / "spanguard.yaml").write_text("""
exporters: {apm: {endpoint: "${env:NOT_SET_HERE}"}}
judges: {default: {base_url: "${env:NOT_SET_HERE}", model: m}}
policies:
  mine: {match: {service: other}, sample: 0, guards: [pii-detector]}
  judged: {guards: [coherence]}
""")
    assert check("mine", input=EMAIL).action == "replace"
    with pytest.raises(UsageError, match="NOT_SET_HERE"):
        guardrail("judged")(print)
    with pytest.raises(UsageError, match="no policy 'mien'; did you mean 'mine'"):
        guardrail("mien")(print)


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda: guardrail(print), TypeError),
        (lambda: guardrail(on_failure=3), TypeError),
        (lambda: guardrail([lambda asked, said: False])(print), UsageError),
        (lambda: returning(EMAIL, on_failure=PermissionError)(), PermissionError),
        (lambda: guardrail(on_failure=lambda: "No."), TypeError),
        (lambda: guardrail(input_mapper=lambda arguments, result: result), TypeError),
        (lambda: check({"evaluator": "regex-validator", "options": {"regex": re.compile("a")}}, output=""), UsageError),
        (lambda: check("A text in the wrong place"), TypeError),
        (lambda: check(ouput=EMAIL), TypeError),
        (lambda: check(fields=EMAIL), TypeError),
        (lambda: check([], input="Hi"), UsageError),
        (lambda: check(input="Hi", config="absent.yaml"), UsageError),
    ],
)
def test_mistakes_are_refused(mistake, error):
    with pytest.raises(error):
        mistake()


def test_odd_values_are_read_whole():
    @dataclass
    class Unfinished:
        text: str
        later: str = field(init=False)

    for value in ({1: EMAIL, "1": "Hi"}, Unfinished(EMAIL)):
        assert check(["pii-detector"], output=value).status == "FAILED"


def test_a_guard_need_not_be_hashable():
    @dataclass(frozen=True)
    class Lacks:
        words: list

        def __call__(self, text):
            return text not in self.words

    assert [check([Lacks([word])], output="a").status for word in "ab"] == ["FAILED", "PASSED"]
