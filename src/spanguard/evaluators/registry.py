"""Evaluators by slug. A module is imported only when one of its evaluators is used."""

import pkgutil

from spanguard.evaluators.base import Evaluator
from spanguard.model.errors import UsageError, did_you_mean

BUILT_IN = {
    "pii-detector": "pii:PiiDetector",
    "secrets-detector": "secrets:SecretsDetector",
    "prompt-injection": "injection:PromptInjection",
}


def find_evaluator(slug: str) -> type[Evaluator]:
    if slug not in BUILT_IN:
        raise UsageError(f"unknown evaluator '{slug}'{did_you_mean(slug, BUILT_IN)}")
    found: type[Evaluator] = pkgutil.resolve_name(f"spanguard.evaluators.{BUILT_IN[slug]}")
    return found
