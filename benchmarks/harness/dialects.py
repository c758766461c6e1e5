"""One LLM call, written the way each family of instrumentation libraries writes it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

MODEL = "demo-large"

Attributes = dict[str, str | int]


@dataclass(frozen=True)
class Call:
    response_id: str
    messages: list[tuple[str, str]]  # role and text
    answer: str


@dataclass(frozen=True)
class Written:
    attributes: Attributes
    events: list[tuple[str, Attributes]] = field(default_factory=list)
    logs: list[tuple[str, dict[str, Any]]] = field(default_factory=list)  # event name and body


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _usage(call: Call) -> tuple[int, int]:
    return sum(len(text) for _, text in call.messages) // 4, len(call.answer) // 4


def _chat(call: Call) -> Attributes:
    input_tokens, output_tokens = _usage(call)
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "demo",
        "gen_ai.request.model": MODEL,
        "gen_ai.response.id": call.response_id,
        "gen_ai.usage.input_tokens": input_tokens,
        "gen_ai.usage.output_tokens": output_tokens,
        "server.address": "llm.example.com",
    }


def _plain_messages(call: Call) -> list[dict[str, str]]:
    return [{"role": role, "content": text} for role, text in call.messages]


def _numbered(template: str, messages: list[tuple[str, str]]) -> Attributes:
    return {
        template.format(index, key): value
        for index, message in enumerate(messages)
        for key, value in zip(("role", "content"), message, strict=True)
    }


def _with_parts(role: str, text: str) -> dict[str, Any]:
    part = {"type": "tool_call_response", "response": text} if role == "tool" else {"type": "text", "content": text}
    return {"role": role, "parts": [part]}


def _genai(call: Call) -> Written:
    content = {
        "gen_ai.input.messages": _json([_with_parts(*message) for message in call.messages]),
        "gen_ai.output.messages": _json([_with_parts("assistant", call.answer) | {"finish_reason": "stop"}]),
    }
    return Written(_chat(call) | content)


def _span_events(call: Call) -> Written:
    events: list[tuple[str, Attributes]] = [
        (f"gen_ai.{role}.message", {"content": _json([{"text": text}])}) for role, text in call.messages
    ]
    events.append(("gen_ai.choice", {"finish_reason": "end_turn", "message": _json([{"text": call.answer}])}))
    return Written(_chat(call), events=events)


def _log_records(call: Call) -> Written:
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": call.answer}}
    logs = [(f"gen_ai.{role}.message", {"content": text}) for role, text in call.messages]
    return Written(_chat(call), logs=[*logs, ("gen_ai.choice", choice)])


def _openllmetry(call: Call) -> Written:
    input_tokens, output_tokens = _usage(call)
    return Written(
        {
            "llm.request.type": "chat",
            "gen_ai.system": "demo",
            "gen_ai.request.model": MODEL,
            "gen_ai.response.id": call.response_id,
            "gen_ai.usage.prompt_tokens": input_tokens,
            "gen_ai.usage.completion_tokens": output_tokens,
            **_numbered("gen_ai.prompt.{}.{}", call.messages),
            **_numbered("gen_ai.completion.{}.{}", [("assistant", call.answer)]),
        }
    )


def _openinference(call: Call) -> Written:
    input_tokens, output_tokens = _usage(call)
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": call.answer}}
    return Written(
        {
            "openinference.span.kind": "LLM",
            "llm.model_name": MODEL,
            "llm.token_count.prompt": input_tokens,
            "llm.token_count.completion": output_tokens,
            "input.mime_type": "application/json",
            "input.value": _json({"model": MODEL, "messages": _plain_messages(call)}),
            "output.mime_type": "application/json",
            "output.value": _json({"id": call.response_id, "choices": [choice]}),
            **_numbered("llm.input_messages.{}.message.{}", call.messages),
            **_numbered("llm.output_messages.{}.message.{}", [("assistant", call.answer)]),
        }
    )


def _vercel(call: Call) -> Written:
    messages = [{"role": role, "content": [{"type": "text", "text": text}]} for role, text in call.messages]
    attributes = _chat(call) | {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.model.id": MODEL,
        "ai.prompt.messages": _json(messages),
        "ai.response.text": call.answer,
    }
    del attributes["gen_ai.operation.name"]
    return Written(attributes)


def _langfuse(call: Call) -> Written:
    usage = dict(zip(("prompt_tokens", "completion_tokens"), _usage(call), strict=True))
    return Written(
        {
            "langfuse.observation.type": "generation",
            "langfuse.observation.model.name": MODEL,
            "langfuse.observation.usage_details": _json(usage),
            "langfuse.observation.input": _json(_plain_messages(call)),
            "langfuse.observation.output": _json({"role": "assistant", "content": call.answer}),
        }
    )


DIALECTS: dict[str, Callable[[Call], Written]] = {
    "GenAI attributes": _genai,
    "GenAI span events": _span_events,
    "GenAI log records": _log_records,
    "OpenLLMetry, numbered keys": _openllmetry,
    "OpenInference": _openinference,
    "Vercel AI SDK": _vercel,
    "Langfuse": _langfuse,
}
