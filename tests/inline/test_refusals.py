"""Refusals in the providers' own types, read by the providers' own code."""

import asyncio
from collections.abc import Iterator

import anthropic
import openai
import pydantic
import pytest
from anthropic.lib.streaming import MessageStream
from openai.lib.streaming.responses import ResponseStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent

from spanguard import UsageError, guardrail
from tests.support.guards import TOKEN, chat
from tests.support.judge import ScriptedJudge
from tests.support.scripted_agent import PREAMBLE, respond

POLICY = {"guards": ["secrets-detector"], "alternate_response": "No."}
guard = guardrail(POLICY, on_failure="refusal")


@pytest.fixture(scope="module")
def server():
    with ScriptedJudge(respond) as running:
        yield {"base_url": running.base_url, "api_key": "none"}


def test_openai_chat(server):
    create = guard(openai.OpenAI(**server).chat.completions.create)
    create_async = guard(openai.AsyncOpenAI(**server).chat.completions.create)
    replies = [
        create(model=f"says:{TOKEN}", messages=chat("Hi")),
        asyncio.run(create_async(model="m", messages=chat(TOKEN))),
    ]
    for reply in replies:
        [choice] = ChatCompletion.model_validate(reply.model_dump()).choices
        assert (choice.message.content, choice.finish_reason) == ("No.", "content_filter")
    with create(model="echo", messages=chat(TOKEN), stream=True) as stream:
        assert [chunk.choices[0].delta.content for chunk in stream] == ["No."]


def test_a_refusal_ends_an_incremental_stream(server):
    @guardrail(on_failure="refusal", stream="incremental")
    def ask(question) -> Iterator[ChatCompletionChunk]:
        return openai.OpenAI(**server).chat.completions.create(
            model=f"says:{TOKEN}", messages=chat(question), stream=True
        )

    *before, last = [chunk.choices[0] for chunk in ask("Hi")]
    assert before and PREAMBLE.startswith("".join(each.delta.content for each in before))
    assert (last.finish_reason, last.delta.role) == ("content_filter", None)
    assert [chunk.choices[0].finish_reason for chunk in ask(TOKEN)] == ["content_filter"]


def test_a_refusal_after_reasoning_is_an_item_of_its_own():
    def ended(kind, construct_type, opening, piece):
        def ask() -> Iterator[kind]:
            events = [*opening, *map(piece, (PREAMBLE, PREAMBLE, f"{TOKEN} {PREAMBLE}"))]
            return (construct_type(type_=kind, value=event) for event in events)

        return guardrail(POLICY, on_failure="refusal", stream="incremental")(ask)()

    def thinking(text):
        return {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": text}}

    def summary(text):
        return {"type": "response.reasoning_summary_text.delta", "output_index": 0, "delta": text}

    start = {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": {"output_tokens": 0}}}
    block = {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}
    events = ended(anthropic.types.RawMessageStreamEvent, anthropic._models.construct_type, [start, block], thinking)
    thought, said = MessageStream(events, anthropic.NOT_GIVEN).get_final_message().content
    assert (thought.thinking.startswith(PREAMBLE), TOKEN in thought.thinking, said.text) == (True, False, "No.")

    item = {"type": "response.output_item.added", "output_index": 0, "item": {"type": "reasoning", "summary": []}}
    events = ended(
        ResponseStreamEvent,
        openai._models.construct_type,
        [{"type": "response.created", "response": {"id": "r", "output": []}}, item],
        summary,
    )
    state = ResponseStreamState(input_tools=[], text_format=openai.omit)
    read = [each for event in events for each in state.handle_event(event)]
    assert [(it.output_index, it.snapshot) for it in read if it.type == "response.output_text.delta"] == [(1, "No.")]


def test_structured_outputs_and_betas(server):
    class Answer(pydantic.BaseModel):
        text: str

    client, claude = openai.OpenAI(**server), anthropic.Anthropic(**server)
    asked = {"model": "m", "messages": chat(TOKEN)}
    message = guard(client.chat.completions.parse)(**asked, response_format=Answer).choices[0].message
    response = guard(client.responses.parse)(model="m", input=TOKEN, text_format=Answer)
    assert (message.parsed, message.content, response.output_parsed, response.output_text) == (None, "No.") * 2
    assert guard(claude.messages.parse)(**asked, max_tokens=9, output_format=Answer).parsed_output is None
    create = guard(claude.beta.messages.create)
    assert isinstance(create(**asked, max_tokens=9), anthropic.types.beta.BetaMessage)
    assert isinstance(next(create(**asked, max_tokens=9, stream=True)), anthropic.types.beta.BetaRawMessageStartEvent)


def test_openai_responses(server):
    create = guard(openai.OpenAI(**server).responses.create)
    assert create(model="m", input=TOKEN).output_text == "No."
    state = ResponseStreamState(input_tools=[], text_format=openai.omit)
    events = [each for event in create(model="m", input=TOKEN, stream=True) for each in state.handle_event(event)]
    assert [event.snapshot for event in events if event.type == "response.output_text.delta"] == ["No."]
    assert events[-1].response.output_text == "No."


def test_anthropic(server):
    create = guard(anthropic.Anthropic(**server).messages.create)
    streamed = MessageStream(create(model="m", max_tokens=9, messages=chat(TOKEN), stream=True), anthropic.NOT_GIVEN)
    for message in (create(model="m", max_tokens=9, messages=chat(TOKEN)), streamed.get_final_message()):
        assert (message.content[0].text, message.stop_reason) == ("No.", "refusal")


def test_a_function_must_say_which_type_it_returns():
    with pytest.raises(UsageError, match="return annotation"):
        guard(lambda question: None)
