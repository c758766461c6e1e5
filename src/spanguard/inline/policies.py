"""Builds the policy that an app names or spells out."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from spanguard.config.policies import PolicySettings, ResultSettings, default_policies
from spanguard.config.validation import validated
from spanguard.evaluators.registry import evaluator_slugs
from spanguard.guards.evidence import masked_text
from spanguard.guards.policy import Policy
from spanguard.guards.policy_set import PolicySet
from spanguard.inline.app_config import AppConfig, ConfigPath, config_path
from spanguard.model.errors import UsageError, did_you_mean

GuardSpec = str | Mapping[str, Any] | Callable[..., Any]
PolicySpec = GuardSpec | Sequence[GuardSpec]

# Evaluators are found by import path, so a function that is handed over gets a name here.
FUNCTIONS = SimpleNamespace()

_building = threading.Lock()


@dataclass(frozen=True)
class AppPolicy:
    policy: Policy
    results: ResultSettings


def app_policy(spec: PolicySpec, config: ConfigPath, name: str) -> AppPolicy:
    """Built once for each spelling. `name` is for a policy that has none."""
    if isinstance(spec, str):
        return _named(spec, config_path(config))
    if isinstance(spec, Mapping) and "evaluator" not in spec:
        written = {**spec, "guards": [_guard(each) for each in spec.get("guards", ())]}
    else:
        written = {"guards": [_guard(each) for each in (spec if isinstance(spec, Sequence) else [spec])]}
    return _spelled_out(json.dumps(written, default=str), name, config_path(config))


def _guard(spec: GuardSpec) -> Any:
    written = {"evaluator": spec} if callable(spec) else spec
    if not isinstance(written, Mapping) or not callable(function := written.get("evaluator")):
        return written
    # A bound method is a new object each time it is named.
    key = f"function_{id(getattr(function, '__self__', None))}_{id(getattr(function, '__func__', function))}"
    setattr(FUNCTIONS, key, function)
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    return {"name": name, **written, "evaluator": f"{__name__}:FUNCTIONS.{key}"}


@lru_cache(maxsize=256)
def _named(name: str, path: str) -> AppPolicy:
    config = AppConfig(path)
    if name in (written := config.section("policies")):
        return _build(name, config.settings(policies={name: written[name] or {}}).policies[name], config)
    defaults = {} if written else default_policies()
    if name in defaults:
        return _build(name, defaults[name], config)
    if name in evaluator_slugs():
        return _build(name, validated(PolicySettings, {"guards": [name]}), config)
    place = path or "the default config (set SPANGUARD_CONFIG to use a file)"
    shown = masked_text(name, None)[:100]
    raise UsageError(f"{place} has no policy '{shown}'{did_you_mean(shown, map(str, written or defaults))}")


@lru_cache(maxsize=256)
def _spelled_out(written: str, name: str, path: str) -> AppPolicy:
    return _build(name, validated(PolicySettings, json.loads(written)), AppConfig(path))


def _build(name: str, policy: PolicySettings, config: AppConfig) -> AppPolicy:
    keys = ["results", "prices"]
    if any(guard.allow_fingerprints for guard in policy.guards):
        keys += ["fingerprint_key", "data_dir"]
    with _building:
        settings = config.settings(*keys).model_copy(update={"policies": {name: policy}})
        policies = PolicySet(settings, lane="fast")
        if policies.has_slow:
            policies = PolicySet(settings.model_copy(update={"judges": config.settings("judges").judges}))
    return AppPolicy(policies.policies[name], settings.results)
