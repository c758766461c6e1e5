"""Builds the policy that an app names or spells out."""

import json
import os
import threading
import weakref
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from spanguard.common.errors import UsageError, did_you_mean
from spanguard.config.app_config import AppConfig, ConfigPath, config_path
from spanguard.config.policies import PolicySettings, default_policies
from spanguard.config.validation import validated
from spanguard.evaluators.registry import evaluator_slugs
from spanguard.guards.policy import Policy
from spanguard.guards.policy_set import PolicySet
from spanguard.inline.values import UnreadableError, plain
from spanguard.masking.redactor import masked_text

GuardSpec = str | Mapping[str, Any] | Callable[..., Any]
PolicySpec = GuardSpec | Collection[GuardSpec] | os.PathLike[str]

_building = threading.RLock()


@dataclass(frozen=True)
class _PolicyKey:
    """A policy that an app spells out. Equal ones are built once."""

    text: str
    functions: tuple[Hashable, ...]
    written: dict[str, Any] = field(compare=False)


def app_policy(spec: PolicySpec, config: ConfigPath, name: str) -> Policy:
    """Built once for each spelling. `name` is for a policy that has none. Its threads end when it is dropped."""
    if isinstance(spec, os.PathLike) or (isinstance(spec, str) and spec.lower().endswith((".yaml", ".yml"))):
        return _main_policy(config_path(spec))
    if isinstance(spec, str):
        return _named(spec, config_path(config))
    if isinstance(spec, list) and all(isinstance(each, str) for each in spec):
        return _of_slugs(tuple(spec), name, config_path(config))
    written = {**spec} if isinstance(spec, Mapping) and "evaluator" not in spec else {"guards": spec}
    name = str(written.pop("name", name))
    return _spelled_out(_policy_key(written), name, config_path(config))


def _policy_key(written: dict[str, Any]) -> _PolicyKey:
    functions: list[Hashable] = []

    def copied(value: Any) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        if callable(value):
            functions.append(_identity(value))
            return value
        if isinstance(value, Mapping):
            return {key: copied(each) for key, each in value.items()}
        try:
            return list(map(copied, value)) if isinstance(value, list | tuple) else plain(value)
        except UnreadableError:
            raise UsageError(f"a policy holds what YAML could, and functions; not a {type(value).__name__}") from None

    guards = written.get("guards", ())
    if isinstance(guards, str | Mapping) or not isinstance(guards, Collection):
        guards = [guards]
    written = copied(written | {"guards": list(map(_guard, guards, range(1, len(guards) + 1)))})
    return _PolicyKey(json.dumps(written, default=lambda _: None), tuple(functions), written)


def _identity(function: Any) -> Any:
    try:
        hash(function)
    except TypeError:
        return id(function)  # the key keeps it alive
    return function


def _guard(spec: Any, number: int) -> Any:
    written = {"evaluator": spec} if callable(spec) else spec
    if not isinstance(written, Mapping) or not callable(function := written.get("evaluator")):
        return written
    name = getattr(function, "__name__", "<lambda>")
    return {"name": f"guard-{number}" if name == "<lambda>" else name, **written}


@lru_cache(maxsize=256)
def _main_policy(path: str) -> Policy:
    names = list(AppConfig(path).section("policies"))
    if len(names) > 1:
        raise UsageError(f"{path} has several policies; give the name of one, and the file as config=")
    return _named(names[0] if names else "default", path)


@lru_cache(maxsize=256)
def _named(name: str, path: str) -> Policy:
    config = AppConfig(path)
    if name in (written := config.section("policies")):
        return _build(name, config.settings(policies={name: written[name] or {}}).policies[name], config)
    defaults = {} if written else default_policies()
    if name in defaults:
        return _build(name, defaults[name], config)
    if name in evaluator_slugs():
        return _build(name, validated(PolicySettings, {"guards": [name]}), config)
    place = path or "the default config (set SPANGUARD_CONFIG to use a file)"
    shown, known = masked_text(name)[:100], list(map(str, written or defaults))
    hint = did_you_mean(shown, [*known, *evaluator_slugs()]) or f"; it has {', '.join(known)}"
    raise UsageError(f"{place} has no policy '{shown}'{hint}")


@lru_cache(maxsize=64)
def _of_slugs(slugs: tuple[str, ...], name: str, path: str) -> Policy:
    return _build(name, validated(PolicySettings, {"guards": list(slugs)}), AppConfig(path))


@lru_cache(maxsize=64)
def _spelled_out(key: _PolicyKey, name: str, path: str) -> Policy:
    return _build(name, validated(PolicySettings, key.written), AppConfig(path))


def _build(name: str, policy: PolicySettings, config: AppConfig) -> Policy:
    keys = ["results", "prices"]
    if any(guard.allow_fingerprints for guard in policy.guards):
        keys += ["fingerprint_key", "data_dir"]
    with _building:
        settings = config.settings(*keys).model_copy(update={"policies": {name: policy}})
        policies = PolicySet(settings, lane="fast")
        if policies.has_slow:
            policies = PolicySet(settings.model_copy(update={"judges": config.settings("judges").judges}))
    built = policies.policies[name]
    weakref.finalize(built, built.build.close).atexit = False
    return built
