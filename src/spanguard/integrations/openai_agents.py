"""Guards each model call of an OpenAI Agents SDK run, before any tool that it asks for runs.

The SDK's own guardrails see only a run's first input, its last output, or one tool call without the conversation.
"""

import copy
import dataclasses
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from agents import (
    FunctionTool,
    GuardrailFunctionOutput,
    InputGuardrail,
    InputGuardrailResult,
    InputGuardrailTripwireTriggered,
    Model,
    ModelProvider,
    OutputGuardrail,
    OutputGuardrailResult,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Session,
)
from agents.run import CallModelData, ModelInputData

from spanguard.config.app_config import ConfigPath
from spanguard.guards.decision import CheckResult
from spanguard.inline.guarded_call import Rules
from spanguard.inline.incremental import IncrementalStream
from spanguard.inline.policies import PolicySpec, app_policy
from spanguard.inline.streams import close_async
from spanguard.integrations.model_call import ModelCall

_TOOLS = 3  # their position among the arguments of a model's methods


class _Request:
    """One request of a guarded run, until its response has passed."""

    call: ModelCall

    def __init__(self, rules: Rules, agent: Any, given: ModelInputData, session: Session | None) -> None:
        self._rules, self._agent, self._given, self._session = rules, agent, given, session
        self._checked: list[dict[str, Any]] | None = None
        self.has_passed = False

    async def check(self, tools: list[Any]) -> None:
        """Again if there are other tools, since those of MCP servers are known only when the model is called."""
        if (offered := [_definition(tool) for tool in tools if isinstance(tool, FunctionTool)]) == self._checked:
            return
        given = self._given
        self.call = ModelCall(self._rules, _as_response, system=given.instructions, messages=given.input, tools=offered)
        if (blocked := await self.call.acheck_input()) is not None:
            if self._session is not None:
                # Unanswered, what was blocked would be part of every later turn, and block that too.
                await self._session.add_items([{"role": "assistant", "content": blocked.response}])
            guardrail, output = _tripped(InputGuardrail, blocked)
            raise InputGuardrailTripwireTriggered(InputGuardrailResult(guardrail, output))
        self._checked = offered

    async def ask(self, method: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Calls a method of the model with its tools checked and masked."""
        is_named = "tools" in kwargs
        tools = kwargs["tools"] if is_named else args[_TOOLS]
        await self.check(tools)
        masked = iter(self.call.request["tools"])
        tools = [_redefined(tool, next(masked)) if isinstance(tool, FunctionTool) else tool for tool in tools]
        if is_named:
            return method(*args, **kwargs | {"tools": tools})
        return method(*args[:_TOOLS], tools, *args[_TOOLS + 1 :], **kwargs)

    async def conclude(self) -> None:
        if (blocked := await self.call.acheck_output()) is not None:
            guardrail, output = _tripped(OutputGuardrail, blocked)
            result = OutputGuardrailResult(guardrail, blocked.response, self._agent, output)
            raise OutputGuardrailTripwireTriggered(result)
        self.has_passed = True


_request: ContextVar[_Request] = ContextVar("spanguard_request")


def guardrails(
    policy: PolicySpec = "default",
    *,
    restore: bool = False,
    run_config: RunConfig | None = None,
    session: Session | None = None,
    config: ConfigPath = None,
) -> dict[str, Any]:
    """Keyword arguments for `Runner.run`, which cover handoffs too. Give `run_config` and `session` here.

    A blocked call raises the SDK's InputGuardrailTripwireTriggered or OutputGuardrailTripwireTriggered, whose
    `guardrail_result.output.output_info` is the CheckResult.
    """
    rules = Rules(app_policy(policy, config, "agent"), restore=restore)
    run_config = run_config or RunConfig()
    own_filter = run_config.call_model_input_filter

    async def check_request(data: CallModelData) -> ModelInputData:
        given = own_filter(data) if own_filter else data.model_data
        request = _Request(rules, data.agent, await given if inspect.isawaitable(given) else given, session)
        await request.check(data.agent.tools)
        _request.set(request)
        _guarded_model(run_config.model or data.agent.model)
        return ModelInputData(input=request.call.request["messages"], instructions=request.call.request["system"])

    provider = _guarded_provider(run_config.model_provider)
    return {
        "run_config": dataclasses.replace(run_config, call_model_input_filter=check_request, model_provider=provider),
        **({} if session is None else {"session": session}),
    }


def _guarded_provider(provider: ModelProvider) -> ModelProvider:
    copied = copy.copy(provider)
    vars(copied)["get_model"] = lambda name: _guarded_model(provider.get_model(name))
    return copied


def _guarded_model(model: Any) -> Any:
    """No hook comes before a response's events or may change its tool calls, so the model's methods are wrapped.

    That is done in place, because the SDK goes by the model's class. They pass the calls of other runs on."""
    if isinstance(model, Model):
        for name, checked in (("get_response", _checked_response), ("stream_response", _checked_events)):
            if getattr(method := getattr(model, name), "func", None) is not _ask:
                vars(model)[name] = partial(_ask, method, checked)
    return model


def _ask(method: Callable[..., Any], checked: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if (request := _request.get(None)) is None or request.has_passed:
        return method(*args, **kwargs)
    return checked(request, partial(request.ask, method, args, kwargs))


async def _checked_response(request: _Request, ask: Callable[[], Awaitable[Any]]) -> Any:
    pending = await ask()
    with request.call:
        response = await pending
        request.call.returned(response.output)
    await request.conclude()
    response.output = request.call.output
    return response


async def _checked_events(request: _Request, ask: Callable[[], Awaitable[Any]]) -> AsyncIterator[Any]:
    events = await ask()
    call, response = request.call, None
    live = IncrementalStream(call)
    with call:
        try:
            async for event in events:
                if event.type in ("response.completed", "response.incomplete") and event.response.output:
                    response = event.response.output
                # The SDK goes on writing into an item that it has announced.
                for each in live.feed(copy.deepcopy(event) if event.type == "response.output_item.added" else event):
                    yield each
                if live.is_blocked:
                    break
        finally:
            await close_async(events)
    call.ended(live, response)
    await request.conclude()
    for each in call.output:
        yield each


def _definition(tool: FunctionTool) -> dict[str, Any]:
    return {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.params_json_schema,
    }


def _redefined(tool: FunctionTool, definition: dict[str, Any]) -> FunctionTool:
    if definition != _definition(tool):
        tool = copy.copy(tool)
        tool.description, tool.params_json_schema = definition["description"], definition["parameters"]
    return tool


def _as_response(items: list[Any]) -> dict[str, Any]:
    return {"object": "response", "model": "", "output": items}


def _tripped(kind: Any, blocked: CheckResult) -> tuple[Any, GuardrailFunctionOutput]:
    output = GuardrailFunctionOutput(output_info=blocked, tripwire_triggered=True)
    return kind(lambda *_: output, name=blocked.verdict.policy), output
