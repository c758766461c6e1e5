"""Finds and builds the guard that a caller of the Traceloop routes names."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from spanguard.common.errors import UsageError
from spanguard.config.policies import GuardSettings
from spanguard.config.settings import Settings
from spanguard.evaluators.registry import evaluator_slugs, find_evaluator, is_user_code
from spanguard.guards.policy import Policy
from spanguard.guards.policy_set import PolicySet

_MOST_KEPT = 32
# Options with these words name a file, a download or an account, which are for the operator to choose.
_OPERATORS_WORDS = ("model", "embedder", "judge", "file", "path", "url")


class LoneGuard(NamedTuple):
    """A guard that runs outside any policy."""

    slug: str
    options: str  # the caller's, as JSON


def policy_builder(settings: Settings, policies: PolicySet, *, load: bool) -> Callable[[LoneGuard], Policy]:
    """Without `load`, users' code is not imported, so what depends on it is left for the worker to refuse."""
    return lru_cache(_MOST_KEPT)(partial(_policy_of, settings, policies, load))


def _policy_of(settings: Settings, policies: PolicySet, load: bool, asked: LoneGuard) -> Policy:
    guard, options = guard_named(asked.slug, settings), json.loads(asked.options)
    if guard is None:
        raise UsageError(f"there is no evaluator or guard '{asked.slug[:100]}'")
    is_known = load or not is_user_code(guard.evaluator)
    is_closed = is_known and find_evaluator(guard.evaluator, settings.base_dir).config_only
    if is_closed and asked.slug in evaluator_slugs() and guard not in settings.api.evaluators:
        raise UsageError(f"'{asked.slug}' is set up in the config; give it a name under api.evaluators")
    if guard.evaluator == "context-relevance":
        options.pop("model", None)  # for the SDK, the name of one of its vendor's judges
    for key in options:
        if is_closed or any(word in key.lower().split("_") for word in _OPERATORS_WORDS):
            raise UsageError(f"the option '{key}' can be set only in spanguard's config, under api.evaluators")
    return policies.guard_alone(guard.model_copy(update={"options": guard.options | options}), asked.slug, load=load)


def guard_named(slug: str, settings: Settings) -> GuardSettings | None:
    """A guard of a policy comes last, so that its allow list never weakens the SDK's built-in guard of that name."""
    for guard in settings.api.evaluators:
        if guard.label == slug and guard.enabled:
            return guard
    if slug in evaluator_slugs():
        return GuardSettings(evaluator=slug)
    found = [
        guard
        for name, policy in settings.policies.items()
        for guard in policy.guards
        if guard.enabled and slug in (guard.label, f"{name}.{guard.label}")
    ]
    if any(guard != found[0] for guard in found):
        raise UsageError(f"several policies have a guard '{slug}'; ask for POLICY.{slug}")
    return found[0] if found else None
