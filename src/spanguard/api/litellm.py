"""LiteLLM's generic guardrail API, which it calls with each request, each response and each round of a stream."""

import asyncio
import time
from collections.abc import Hashable
from functools import partial
from typing import Any, Literal

from aiohttp import web
from msgspec.structs import replace
from pydantic import AliasPath, BaseModel, ConfigDict, Field

from spanguard.api.backend import Backend
from spanguard.api.check import Label, for_publishing, policy_named, tenant_of
from spanguard.api.dispatch import Dispatcher
from spanguard.api.http import json_response
from spanguard.common.cache import Cache
from spanguard.genai.from_values import interaction_from
from spanguard.genai.shapes.json_text import as_text
from spanguard.guards.decision import CheckResult
from spanguard.guards.partial_text import PartialText
from spanguard.guards.policy import Policy
from spanguard.inline.arguments import all_sent
from spanguard.inline.masks import Masks, UnmaskableError, spliced
from spanguard.inline.rewriting import rewritten
from spanguard.model.interaction import Interaction, Message
from spanguard.model.telemetry import Tenant
from spanguard.model.verdict import Outcome

PATH = "/beta/litellm_basic_guardrail_api"

_REMEMBERED_BYTES = 128 << 20
_STREAM_ENDED_SECONDS = 2.0


class _Body(BaseModel):
    """The fields that are read. LiteLLM adds others from version to version."""

    model_config = ConfigDict(hide_input_in_errors=True)

    input_type: Literal["request", "response"]
    texts: list[str] | None = None
    structured_messages: list[Any] | None = None
    tools: list[Any] | None = None
    tool_calls: list[Any] | None = None
    additional_provider_specific_params: dict[str, Any] | None = None  # what the operator wrote in LiteLLM's config
    policy: str = Field("default", validation_alias=AliasPath("additional_provider_specific_params", "policy"))
    litellm_call_id: Label = ""
    litellm_trace_id: Label = ""
    model: Label = ""
    user_id: Label = Field("", validation_alias=AliasPath("request_data", "user_api_key_end_user_id"))


class LiteLlmRoute:
    """The route's handler. It remembers requests, as a response comes without one and guards may need it."""

    def __init__(self, backend: Backend, dispatcher: Dispatcher) -> None:
        self._backend = backend
        self._dispatcher = dispatcher
        self._requests = Cache(_REMEMBERED_BYTES)  # as they were passed on
        self._unpublished: dict[Hashable, asyncio.TimerHandle] = {}

    async def handle(self, request: web.Request) -> web.Response:
        started_ns, tenant = time.time_ns(), tenant_of(self._backend, request)
        body, size = await self._dispatcher.parse(request, _Body)
        policy = policy_named(self._backend, body.policy)
        key = (tenant, policy.name, body.litellm_call_id) if body.litellm_call_id else None
        is_request = body.input_type == "request"
        asked, asked_size = (None if is_request else self._requests.get(key)) or (None, 0)

        call = await self._dispatcher.read(size, partial(_call, body, asked, tenant))
        outcome = await self._dispatcher.evaluate(policy, call, size + asked_size)
        answer = partial(_answer, policy, outcome, body, asked)
        rewritten_size = size if outcome.to_mask or not is_request else 0
        result, reply, passed_on = await self._dispatcher.rewrite(rewritten_size, answer)

        if is_request and key and passed_on:
            self._requests.put(key, (passed_on, size), 2 * size)
        self._publish(for_publishing(outcome, result, request, started_ns), None if is_request else key)
        return json_response(reply)

    def _publish(self, outcome: Outcome, response: Hashable) -> None:
        """Nothing marks a stream's last round, so a response is reported when no more of it has come for a while."""
        if earlier := self._unpublished.pop(response, None):
            earlier.cancel()
        if response is None or outcome.verdicts[0].would_block:
            self._backend.publish(outcome)
        else:
            loop = asyncio.get_running_loop()
            self._unpublished[response] = loop.call_later(_STREAM_ENDED_SECONDS, self._ended, outcome, response)

    def _ended(self, outcome: Outcome, response: Hashable) -> None:
        del self._unpublished[response]
        self._backend.publish(outcome)


def _call(body: _Body, asked: Interaction | None, tenant: Tenant) -> Interaction:
    call = _request(body, tenant) if body.input_type == "request" else _response(body, asked)
    return replace(
        call,
        dialect="inline",
        is_inline=True,
        tenant=tenant,
        service="litellm",
        model=body.model,
        conversation_id=body.litellm_trace_id,
        user_id=body.user_id,
    )


def _request(body: _Body, tenant: Tenant) -> Interaction:
    messages = body.structured_messages or None
    tool_calls = None if messages else body.tool_calls
    call = interaction_from(messages=messages, tools=body.tools, tool_calls=tool_calls, tenant=tenant)
    # Some endpoints have texts and no messages.
    read = dict.fromkeys(passage.text for passage in call.passages())
    others = [text for text in body.texts or () if text not in read]
    joined = "\n".join(read) if others else ""
    typed = [Message("user", as_text(text)) for text in others if text not in joined]
    if messages:
        return all_sent(replace(call, input=[*call.input, *typed]))
    return replace(call, input=typed)


def _response(body: _Body, asked: Interaction | None) -> Interaction:
    calls = interaction_from(tool_calls=body.tool_calls).output
    output = [*(Message("assistant", as_text(text)) for text in body.texts or ()), *calls]
    return replace(asked or Interaction(missing=("input",)), output=output)


def _answer(
    policy: Policy, outcome: Outcome, body: _Body, asked: Interaction | None
) -> tuple[CheckResult, dict[str, Any], Interaction | None]:
    """The result, the reply to LiteLLM, and the call as it goes on."""
    call, masks = outcome.interaction, Masks()
    result, reply = CheckResult.of(policy, outcome.verdicts[0]), {}
    if result.action == "mask":
        masks.add(outcome.to_mask, call)
        reply = _changes(body, masks)
        call = _call(_as_written_back(body, reply), asked, call.tenant)
        try:
            masks.verify(call if body.input_type == "request" else Interaction(output=call.output))
        except UnmaskableError as error:  # as in a response's tool call, which LiteLLM takes no rewrite of
            result = CheckResult.refused(policy, result.verdict, str(error))
    if result.action == "replace":
        return result, {"action": "BLOCKED", "blocked_reason": result.response}, None
    if body.input_type == "response":
        guards = PartialText(policy)
        reply["stream_holdback_chars"] = [_held_back(text, guards, masks) for text in body.texts or ()]
    return result, {"action": "GUARDRAIL_INTERVENED" if result.action == "mask" else "NONE", **reply}, call


def _changes(body: _Body, masks: Masks) -> dict[str, Any]:
    """Messages are sent back only if texts will not do, as LiteLLM then has to convert them for the provider."""
    changes = {"texts": [spliced(text, masks.splices(text)) for text in body.texts or ()]}
    if body.input_type == "request":
        if (tools := masks.applied(body.tools)) != body.tools:
            changes["tools"] = tools
        if (messages := masks.applied(body.structured_messages)) != _with_texts(body, changes["texts"]):
            changes["structured_messages"] = messages
    return changes


def _with_texts(body: _Body, texts: list[str]) -> Any:
    """The messages as LiteLLM makes them when it gets only texts."""
    changed = dict(zip(body.texts or (), texts, strict=True))
    return rewritten(
        body.structured_messages, lambda it, key: changed.get(it, it) if key in ("content", "text") else it
    )


def _as_written_back(body: _Body, changes: dict[str, Any]) -> _Body:
    return body.model_copy(update={"structured_messages": _with_texts(body, changes["texts"])} | changes)


def _held_back(text: str, guards: PartialText, masks: Masks) -> int:
    """How much of the masked text LiteLLM must keep until the next round. After the last it sends all."""
    splices = masks.splices(text)
    cut = 0 if guards.need_whole else guards.undecided_from(text) if guards.scanners else len(text)
    cut = guards.outside(cut, [(each.start, each.end) for each in splices])
    return len(spliced(text, splices)) - len(spliced(text[:cut], [each for each in splices if each.end <= cut]))
