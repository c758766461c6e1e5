"""Guards each model call of a LangChain agent or a LangGraph graph, before any tool that it asks for runs."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.runnables.config import ensure_config, merge_configs, var_child_runnable_config
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.constants import TAG_NOSTREAM
from langgraph.types import Command

from spanguard.config.app_config import ConfigPath
from spanguard.guards.decision import CheckResult
from spanguard.guards.partial_text import PartialText
from spanguard.inline.guarded_call import OnFailure, Rules
from spanguard.inline.policies import PolicySpec, app_policy
from spanguard.integrations.model_call import ModelCall


class GuardrailMiddleware(AgentMiddleware):
    """Middleware for `create_agent`. List it last, so that it sees the request as the model will.

    A blocked call ends the run with an AIMessage that has the policy's response, unless `on_failure` says otherwise.
    If a guard can block or mask the answer's text, its tokens are not streamed ahead of the verdict.
    """

    def __init__(
        self,
        policy: PolicySpec = "default",
        *,
        on_failure: OnFailure | None = None,
        restore: bool = False,
        config: ConfigPath = None,
    ) -> None:
        super().__init__()
        found = app_policy(policy, config, "agent")
        self._rules = Rules(found, "refusal" if on_failure is None else on_failure, restore=restore)
        text = PartialText(found)
        self._holds_tokens = restore or bool(text.scanners or text.need_whole)

    @property
    def name(self) -> str:
        return f"spanguard.{self._rules.policy.name}"  # an agent takes no two of one name

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], Any]) -> Any:
        call = self._begin(request.system_message, request.messages, request.tools)
        return _ending(self._run(call, lambda: handler(self._overridden(request, call))))

    async def awrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[Any]]) -> Any:
        call = self._begin(request.system_message, request.messages, request.tools)
        return _ending(await self._arun(call, lambda: handler(self._overridden(request, call))))

    def around(self, model: Runnable) -> Runnable:
        """The same for a chat model in a graph or a chain. Bind its tools first."""
        model = self._quiet(model)

        def call_of(prompt: Any) -> ModelCall:
            prompt = prompt.to_messages() if isinstance(prompt, PromptValue) else prompt
            messages = convert_to_messages([prompt] if isinstance(prompt, str) else prompt)
            return self._begin(None, messages, getattr(model, "kwargs", {}).get("tools", ()))

        def invoke(prompt: Any, **options: Any) -> Any:
            call = call_of(prompt)
            return self._run(call, lambda: model.invoke(call.request["messages"], **options))

        async def ainvoke(prompt: Any, **options: Any) -> Any:
            call = call_of(prompt)
            return await self._arun(call, lambda: model.ainvoke(call.request["messages"], **options))

        return RunnableLambda(invoke, ainvoke, name=self.name)

    def _quiet(self, model: Any) -> Any:
        """A copy that sends no tokens to callbacks and `astream_events`, if a guard could still stop them."""
        if self._holds_tokens and isinstance(model, BaseChatModel):
            return model.model_copy(update={"disable_streaming": True})
        if self._holds_tokens and isinstance(bound := getattr(model, "bound", None), Runnable):
            return model.model_copy(update={"bound": self._quiet(bound)})
        return model

    def _begin(self, system: BaseMessage | None, messages: list[BaseMessage], tools: Any) -> ModelCall:
        return ModelCall(
            self._rules, _messages_of, system=system, messages=messages, tools=list(map(_definition, tools))
        )

    def _overridden(self, request: ModelRequest, call: ModelCall) -> ModelRequest:
        """Only what the model gets is masked. The agent's state keeps the originals."""
        sent, tools, model = call.request, request.tools, self._quiet(request.model)
        if call.masks:
            pairs = zip(tools, sent["tools"], strict=True)
            tools = [tool if masked == _definition(tool) else masked for tool, masked in pairs]
        return request.override(model=model, system_message=sent["system"], messages=sent["messages"], tools=tools)

    def _run(self, call: ModelCall, ask: Callable[[], Any]) -> Any:
        if (blocked := call.check_input()) is None:
            with call, self._streaming():
                call.returned(ask())
            blocked = call.check_output()
        return call.output if blocked is None else _as_message(self._rules.fallback(blocked), blocked)

    async def _arun(self, call: ModelCall, ask: Callable[[], Awaitable[Any]]) -> Any:
        if (blocked := await call.acheck_input()) is None:
            with call, self._streaming():
                call.returned(await ask())
            blocked = await call.acheck_output()
        return call.output if blocked is None else _as_message(await self._rules.afallback(blocked), blocked)

    @contextmanager
    def _streaming(self) -> Iterator[None]:
        """With the tag, LangGraph streams the message that the node returns, and not the model's tokens."""
        tags = [TAG_NOSTREAM] if self._holds_tokens else []
        token = var_child_runnable_config.set(merge_configs(ensure_config(), {"tags": tags}))
        try:
            yield
        finally:
            var_child_runnable_config.reset(token)


def guard_model(model: Runnable, policy: PolicySpec = "default", **options: Any) -> Runnable:
    """A chat model, with its tools bound, guarded as by GuardrailMiddleware. It takes the same options."""
    return GuardrailMiddleware(policy, **options).around(model)


def _ending(response: Any) -> Any:
    """Ends the run after a fallback. An agent that wants structured output would otherwise ask again without end."""
    if not isinstance(response, AIMessage) or response.tool_calls:
        return response
    return ExtendedModelResponse(ModelResponse([response]), Command(update={"jump_to": "end"}))


def _definition(tool: Any) -> Any:
    return tool if isinstance(tool, dict) else convert_to_openai_tool(tool)


def _messages_of(response: Any) -> Any:
    return getattr(response, "result", response)


def _as_message(fallback: Any, blocked: CheckResult) -> Any:
    if not isinstance(fallback, str):
        return fallback
    return AIMessage(fallback, response_metadata={"finish_reason": "content_filter", "spanguard": str(blocked)})
