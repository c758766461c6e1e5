"""Evaluators by slug. A module is imported only when one of its evaluators is used."""

import pkgutil
import re
from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from spanguard.common.errors import UsageError, did_you_mean
from spanguard.evaluators.base import Evaluator
from spanguard.evaluators.custom import load_custom
from spanguard.evaluators.judge import RUBRICS_FILE

ENTRY_POINT_GROUP = "spanguard.evaluators"

_CLASSES = {
    "pii-detector": "builtin.pii:PiiDetector",
    "secrets-detector": "builtin.secrets:SecretsDetector",
    "prompt-injection": "builtin.injection:PromptInjection",
    "agent-hijack": "builtin.agent_hijack:AgentHijack",
    "toxicity-detector": "builtin.toxicity:ToxicityDetector",
    "sexism-detector": "builtin.toxicity:SexismDetector",
    "profanity-detector": "builtin.profanity:ProfanityDetector",
    "refusal": "builtin.refusal:Refusal",
    "tone-detection": "builtin.tone:ToneDetection",
    "semantic-similarity": "builtin.similarity:SemanticSimilarity",
    "answer-relevancy": "builtin.similarity:AnswerRelevancy",
    "context-relevance": "builtin.similarity:ContextRelevance",
    "topic-adherence": "builtin.similarity:TopicAdherence",
    "prompt-perplexity": "builtin.prompt_perplexity:PromptPerplexity",
    "perplexity": "builtin.counts:Perplexity",
    "char-count": "builtin.counts:CharCount",
    "word-count": "builtin.counts:WordCount",
    "char-count-ratio": "builtin.counts:CharCountRatio",
    "word-count-ratio": "builtin.counts:WordCountRatio",
    "json-validator": "builtin.json_validator:JsonValidator",
    "sql-validator": "builtin.sql_validator:SqlValidator",
    "regex-validator": "builtin.regex_validator:RegexValidator",
    "placeholder-regex": "builtin.regex_validator:PlaceholderRegex",
    "html-comparison": "builtin.html_comparison:HtmlComparison",
    "unsafe-html": "builtin.unsafe_html:UnsafeHtml",
    "ban-list": "builtin.terms:BanList",
    "competitor-check": "builtin.terms:CompetitorCheck",
    "repetition": "builtin.repetition:Repetition",
    "gibberish": "builtin.gibberish:Gibberish",
    "system-prompt-leak": "builtin.prompt_leak:SystemPromptLeak",
    "data-exfiltration": "builtin.exfiltration:DataExfiltration",
    "tool-allow-list": "builtin.tool_allow_list:ToolAllowList",
    "tool-flow": "builtin.tool_flow:ToolFlow",
    "tool-loop": "builtin.tool_loop:ToolLoop",
    "agent-tool-error-detector": "builtin.tool_error:ToolErrorDetector",
    "agent-tool-trajectory": "builtin.tool_trajectory:ToolTrajectory",
    "budget": "builtin.budget:CallBudget",
    "rubric": "judge.rubric:OwnRubric",
    "remote": "builtin.remote:Remote",
}
_RUBRICS = re.findall(r"(?m)^([\w-]+):$", RUBRICS_FILE.read_text("utf-8"))  # its keys; parsing it would slow each start
BUILT_IN = (*_CLASSES, *_RUBRICS)


@cache
def _plugins() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP) if point.name not in BUILT_IN}


def evaluator_slugs() -> list[str]:
    """Those built in, and those that installed packages add."""
    return sorted([*BUILT_IN, *_plugins()])


def is_user_code(slug: str | Callable[..., Any]) -> bool:
    """Whether finding this evaluator would run code that does not ship with spanguard."""
    return not isinstance(slug, str) or (slug not in BUILT_IN and (":" in slug or slug in _plugins()))


def find_evaluator(slug: str | Callable[..., Any], base_dir: Path | None = None) -> type[Evaluator]:
    """The evaluator for a function, a slug, an entry point name or an import path (`module:name`).

    An import path runs code, so it is followed only with `base_dir`, the folder of the config that names it.
    Leave that out for a slug that came over the network.
    """
    found: type[Evaluator]
    if not isinstance(slug, str):
        found = load_custom(getattr(slug, "__name__", type(slug).__name__), slug, None)
    elif slug in _CLASSES:
        found = pkgutil.resolve_name(f"spanguard.evaluators.{_CLASSES[slug]}")
    elif slug in _RUBRICS:
        found = pkgutil.resolve_name("spanguard.evaluators.judge.rubric:built_in_rubric")(slug)
    elif slug in _plugins():
        found = load_custom(slug, f"{_plugins()[slug].module}:{_plugins()[slug].attr}", None)
    elif ":" in slug and base_dir is not None:
        found = load_custom(slug, slug, base_dir)
    else:
        raise UsageError(f"unknown evaluator '{slug}'{did_you_mean(slug, evaluator_slugs())}")
    return found
