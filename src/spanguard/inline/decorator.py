"""The `@guardrail` decorator."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Literal, TypeVar, cast

from spanguard.common.errors import UsageError
from spanguard.config.app_config import ConfigPath
from spanguard.config.policies import default_policies
from spanguard.guards.guard import Guard
from spanguard.guards.partial_text import PartialText
from spanguard.guards.policy import Policy
from spanguard.inline.arguments import RESULT_FIELDS, ModelArguments, ToolArguments
from spanguard.inline.guarded import GuardedFunction
from spanguard.inline.guarded_call import OnFailure, Rules
from spanguard.inline.policies import PolicySpec, app_policy
from spanguard.inline.refusals import refusal_for
from spanguard.inline.values import Mapper

Function = TypeVar("Function", bound=Callable[..., Any])


def guardrail(
    policy: PolicySpec = "default",
    *,
    kind: Literal["llm", "tool"] = "llm",
    on_failure: OnFailure | None = None,
    stream: Literal["buffered", "incremental"] = "buffered",
    restore: bool = False,
    input_mapper: Mapper | None = None,
    name: str | None = None,
    config: ConfigPath = None,
) -> Callable[[Function], Function]:
    """Evaluates a function's arguments before it is called, and its result before it is returned.

    `policy` is the name of one in the config, a file with one policy, a list of guards, or a policy as a dict.
    `on_failure` is "raise", "log", "ignore", "refusal" for an answer in the provider's own type, a text to return
    instead, or a function of the CheckResult whose value is returned instead. Left out, it is the policy's
    `alternate_response`, or else "raise".
    With `kind="tool"`, the arguments are a tool call and the result is a tool result.
    `restore` puts the user's masked values back into the answer.
    """
    if callable(policy):
        raise TypeError("write @guardrail() with its brackets, and put a guard of your own in a list")
    if not (on_failure is None or isinstance(on_failure, str) or callable(on_failure)):
        raise TypeError("on_failure is 'raise', 'log', 'ignore', 'refusal', a fallback text or a function")
    if callable(on_failure) and not _takes_one_value(on_failure):
        raise TypeError("a function given as on_failure takes one argument, the CheckResult")
    if input_mapper is not None and (inspect.iscoroutinefunction(input_mapper) or not _takes_one_value(input_mapper)):
        raise TypeError("input_mapper is a plain function of one value: the result, a chunk or an argument")
    if kind not in ("llm", "tool") or stream not in ("buffered", "incremental"):
        raise UsageError("kind is 'llm' or 'tool', and stream is 'buffered' or 'incremental'")
    if kind == "tool" and (restore or stream == "incremental" or on_failure == "refusal"):
        raise UsageError("restore, incremental streams and refusals are for a model's answer, not for a tool")

    def decorate(function: Function) -> Function:
        if isinstance(function, staticmethod | classmethod):
            return cast(Function, type(function)(decorate(function.__func__)))
        label = name or getattr(function, "__name__", "inline").strip("<>")
        found, signature = app_policy(policy, config, label), inspect.signature(function)
        if input_mapper is None:
            _refuse_unfilled_inputs(found)
        reader: ModelArguments | ToolArguments = ModelArguments(signature, input_mapper)
        if kind == "tool":
            reader = ToolArguments(signature, input_mapper, label)
            _refuse_unfit_for_tools(found)
        elif input_mapper is None and signature.return_annotation in (str, "str"):
            _refuse_guarding_only_tools(found)
        if stream == "incremental" and (names := PartialText(found).need_whole):
            raise UsageError(
                f"the guard '{names[0]}' needs the whole answer, so it cannot stop an incremental stream; "
                "give it `blocks: false`, or leave the stream buffered"
            )
        refusal = refusal_for(function) if on_failure == "refusal" else None
        rules = Rules(found, on_failure, input_mapper, restore)
        guarded = GuardedFunction(function, rules, reader, stream == "incremental", refusal)
        return cast(Function, functools.wraps(function)(guarded.wrapper()))

    return decorate


def _takes_one_value(function: Any) -> bool:
    try:
        inspect.signature(function).bind(None)
    except ValueError:  # some built-in functions have no signature
        pass
    except TypeError:
        return False
    return True


def _refuse_unfilled_inputs(policy: Policy) -> None:
    """Without a mapper, each parameter of a function that is a guard must be a part of the call."""
    for guard in policy.guards:
        inputs = guard.evaluators[0].evaluator.inputs if callable(guard.settings.evaluator) else {}
        for name, source in inputs.items():
            if source == "given" and name not in (*guard.settings.fields, *RESULT_FIELDS):
                raise UsageError(f"nothing gives the guard '{guard.name}' its '{name}'; name it text, input or output")


def _refuse_unfit_for_tools(policy: Policy) -> None:
    # The built-in policy is for all kinds of calls, and the user did not choose its guards.
    for guard in () if policy.settings in default_policies().values() else policy.guards:
        if reason := _why_unfit_for_tools(guard):
            raise UsageError(f"the guard '{guard.name}' could never fail on a tool: {reason}")


def _why_unfit_for_tools(guard: Guard) -> str:
    bound = guard.evaluators[0]
    if bound.evaluator.needs_trace:
        return "it needs the conversation. Put it on the model's call, which is evaluated before any tool runs"
    if bound.inputs.read.isdisjoint(("tool_call", "tool_result")):
        return "it reads neither tool calls nor their results. Give it `targets: [tool_call, tool_result]`"
    if lacking := sorted(bound.inputs.read - {"tool_call", "tool_result"} - set(bound.inputs.targets)):
        return f"it also needs the {' and the '.join(lacking)}"
    return ""


def _refuse_guarding_only_tools(policy: Policy) -> None:
    guards = policy.guards
    if guards and all(guard.evaluators[0].inputs.read == {"tool_call"} for guard in guards):
        raise UsageError(
            f"the guard '{guards[0].name}' reads tool calls, and this function returns text. "
            "If the function is a tool, add kind='tool'"
        )
