"""`POST /v1/policies/{name}/check`."""

import random
import time
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Annotated, Any, Self

from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from spanguard.api.backend import Backend
from spanguard.api.dispatch import Dispatcher
from spanguard.api.http import ApiError, json_response
from spanguard.common.errors import did_you_mean
from spanguard.common.text import well_formed
from spanguard.genai.from_values import interaction_from
from spanguard.guards.decision import Action, CheckResult
from spanguard.guards.policy import Policy
from spanguard.inline.arguments import PARTS
from spanguard.inline.masks import decided
from spanguard.model.interaction import Interaction, SpanRef
from spanguard.model.telemetry import Tenant
from spanguard.model.verdict import Outcome, Status
from spanguard.otlp.intake import client_of

_LABELS = ("service", "model", "prompt_key", "prompt_version", "conversation_id", "user_id")
_ids = random.Random()  # os.urandom would hand the interpreter to a busy thread
_propagator = TraceContextTextMapPropagator()

Content = str | list[Any] | dict[str, Any] | None
Label = Annotated[str, Field(max_length=256), BeforeValidator(lambda value: well_formed(str(value or "")))]


class CheckRequest(BaseModel):
    """Guards judge the parts that are given. The other keys only label the check in traces and the console."""

    # A misspelt key would leave its text unread.
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    input: Content = Field(None, description="The user's text")
    output: Content = Field(None, description="The model's answer: text, or a provider's message or response")
    system: Content = Field(None, description="The system prompt")
    documents: Content = Field(None, description="Retrieved texts")
    messages: list[Any] | None = Field(None, description="The conversation, in OpenAI's or Anthropic's shape")
    tool_calls: Content = Field(None, description="Calls that the model asks for, each with name and arguments")
    tool_results: Content = Field(None, description="What tools returned")
    tools: Content = Field(None, description="The definitions of the tools that the model is offered")
    fields: dict[str, Any] | None = Field(None, description="Evaluator inputs by name, such as reference")
    attributes: dict[str, Any] | None = Field(None, description="For guards whose fields name a span attribute")
    service: Label = ""
    model: Label = ""
    prompt_key: Label = ""
    prompt_version: Label = ""
    conversation_id: Label = ""
    user_id: Label = ""

    @model_validator(mode="after")
    def _has_something_to_check(self) -> Self:
        if all(getattr(self, part) is None for part in PARTS):
            raise ValueError(f"give at least one of {', '.join(PARTS)}")
        return self


class GuardReply(Struct, omit_defaults=True):
    name: str
    status: Status
    result: Mapping[str, Any] | None
    skip_reason: str = ""
    error: str = ""


class CheckReply(Struct, omit_defaults=True, kw_only=True):
    status: Status
    action: Action
    response: str | None = None
    masked: dict[str, Any] | None = None
    guards: list[GuardReply]


async def check(backend: Backend, dispatcher: Dispatcher, request: web.Request) -> web.Response:
    started_ns = time.time_ns()
    policy, tenant = policy_named(backend, request.match_info["name"]), tenant_of(backend, request)
    given, size = await dispatcher.parse(request, CheckRequest)
    parts, call = await dispatcher.read(size, partial(_read, given, tenant))
    outcome = await dispatcher.evaluate(policy, call, size)
    decide = partial(decided, policy, outcome, parts, lambda masked: interaction_from(**masked, tenant=tenant))
    result = await dispatcher.rewrite(size if outcome.to_mask else 0, decide)
    backend.publish(for_publishing(outcome, result, request, started_ns))
    return json_response(_reply(result))


def policy_named(backend: Backend, name: str) -> Policy:
    policies = backend.policies.policies
    if name not in policies:
        raise ApiError(404, f"there is no policy '{name[:100]}'{did_you_mean(name[:100], policies)}")
    return policies[name]


def tenant_of(backend: Backend, request: web.Request) -> Tenant:
    return client_of(request.headers, sorted(backend.settings.tenant_headers)).tenant


def for_publishing(outcome: Outcome, result: CheckResult, request: web.Request, started_ns: int) -> Outcome:
    """The outcome with the verdict that the caller got, and a span that stands for the check."""
    call = outcome.interaction
    call.span = _span(request, call.service, started_ns)
    return replace(outcome, verdicts=[result.verdict])


def _read(given: CheckRequest, tenant: Tenant) -> tuple[dict[str, Any], Interaction]:
    parts = {part: value for part in PARTS if (value := getattr(given, part)) is not None}
    call = interaction_from(**parts, tenant=tenant)
    labels = {label: getattr(given, label) for label in _LABELS}
    return parts, replace(call, dialect="inline", is_inline=True, attributes=given.attributes, **labels)


def _span(request: web.Request, service: str, started_ns: int) -> SpanRef:
    """A new span in the caller's trace, or in a trace of its own."""
    span = SpanRef(_ids.randbytes(16), _ids.randbytes(8), name="check", flags=trace.TraceFlags.SAMPLED)
    if "traceparent" in request.headers:
        caller = trace.get_current_span(_propagator.extract(request.headers, Context())).get_span_context()
        if caller.is_valid:
            span.trace_id, span.parent_id = caller.trace_id.to_bytes(16), caller.span_id.to_bytes(8)
            span.flags, span.trace_state = int(caller.trace_flags), caller.trace_state.to_header().encode()
    span.resource = _resource(service or "spanguard")
    span.start_ns = span.arrival_ns = started_ns
    span.end_ns = time.time_ns()
    return span


@lru_cache(maxsize=256)
def _resource(service: str) -> bytes:
    resource = Resource()
    resource.attributes.add(key="service.name").value.string_value = service
    return resource.SerializeToString()


def _reply(result: CheckResult) -> CheckReply:
    guards = []
    for guard in result.guards:
        error = f"{guard.error_type}: {guard.error_message}" if guard.error_type else ""
        guards.append(GuardReply(guard.name, guard.status, guard.result, guard.skip_reason, error))
    return CheckReply(
        status=result.status, action=result.action, response=result.response, masked=result.masked, guards=guards
    )
