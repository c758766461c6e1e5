"""Checks that an app asks for."""

import asyncio
from typing import Any

from spanguard.common.errors import did_you_mean
from spanguard.config.app_config import ConfigPath
from spanguard.genai.from_values import interaction_from
from spanguard.guards.decision import CheckResult
from spanguard.guards.policy import Policy
from spanguard.inline.arguments import PARTS
from spanguard.inline.masks import decided, texts_of
from spanguard.inline.policies import PolicySpec, app_policy
from spanguard.inline.spans import report
from spanguard.inline.values import plain
from spanguard.model.interaction import Interaction
from spanguard.model.verdict import Outcome, Verdict

_UNNAMED = "inline"


def check(policy: PolicySpec = "default", *, config: ConfigPath = None, **given: Any) -> CheckResult:
    """Evaluates what is given: input, output, system, documents, messages, tool_calls, tool_results, tools or fields.

    `policy` is the name of one in the config, a list of guards, or a policy as a dict. A failure is not raised.
    """
    call, found = _call(given), app_policy(policy, config, _UNNAMED)
    return _result(found, found.evaluate(call), given)


async def acheck(policy: PolicySpec = "default", *, config: ConfigPath = None, **given: Any) -> CheckResult:
    """`check`, without holding up the event loop for slow guards or long texts."""
    call, found = _call(given), app_policy(policy, config, _UNNAMED)
    return _result(found, await evaluate_async(found, call), given)


async def evaluate_async(policy: Policy, call: Interaction, on_input: Verdict | None = None) -> Outcome:
    if policy.is_quick(sum(map(len, texts_of(call)))):
        return policy.evaluate(call, on_input=on_input)
    return await asyncio.to_thread(policy.evaluate, call, on_input=on_input)


def _result(policy: Policy, outcome: Outcome, given: dict[str, Any]) -> CheckResult:
    result = decided(policy, outcome, given, _call)
    report(result.verdict, outcome.interaction, policy.build.results)
    return result


def _call(given: dict[str, Any]) -> Interaction:
    if not given:
        raise TypeError("nothing to check; give input=, output= or messages=")
    for name in given.keys() - PARTS:
        raise TypeError(f"a check has no part '{name}'{did_you_mean(name, PARTS) or '; give input= or output='}")
    parts = {name: plain(value) for name, value in given.items()}
    if not isinstance(parts.get("fields") or {}, dict):
        raise TypeError("fields is a dict of evaluator inputs by name")
    return interaction_from(**parts)
