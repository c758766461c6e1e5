"""Evaluators by slug. A module is imported only when one of its evaluators is used."""

import pkgutil
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from spanguard.evaluators.base import Evaluator
from spanguard.evaluators.custom import load_custom
from spanguard.model.errors import UsageError, did_you_mean

ENTRY_POINT_GROUP = "spanguard.evaluators"

_CLASSES = {
    "pii-detector": "pii:PiiDetector",
    "secrets-detector": "secrets:SecretsDetector",
    "prompt-injection": "injection:PromptInjection",
    "toxicity-detector": "toxicity:ToxicityDetector",
    "sexism-detector": "toxicity:SexismDetector",
    "profanity-detector": "profanity:ProfanityDetector",
    "refusal": "refusal:Refusal",
    "tone-detection": "tone:ToneDetection",
    "semantic-similarity": "similarity:SemanticSimilarity",
    "answer-relevancy": "similarity:AnswerRelevancy",
    "context-relevance": "similarity:ContextRelevance",
    "topic-adherence": "similarity:TopicAdherence",
    "prompt-perplexity": "prompt_perplexity:PromptPerplexity",
    "perplexity": "counts:Perplexity",
    "char-count": "counts:CharCount",
    "word-count": "counts:WordCount",
    "char-count-ratio": "counts:CharCountRatio",
    "word-count-ratio": "counts:WordCountRatio",
    "json-validator": "json_validator:JsonValidator",
    "sql-validator": "sql_validator:SqlValidator",
    "regex-validator": "regex_validator:RegexValidator",
    "placeholder-regex": "regex_validator:PlaceholderRegex",
    "html-comparison": "html_comparison:HtmlComparison",
    "unsafe-html": "unsafe_html:UnsafeHtml",
    "ban-list": "terms:BanList",
    "competitor-check": "terms:CompetitorCheck",
    "repetition": "repetition:Repetition",
    "gibberish": "gibberish:Gibberish",
    "system-prompt-leak": "prompt_leak:SystemPromptLeak",
    "data-exfiltration": "exfiltration:DataExfiltration",
    "tool-allow-list": "tool_allow_list:ToolAllowList",
    "tool-loop": "tool_loop:ToolLoop",
    "agent-tool-error-detector": "tool_error:ToolErrorDetector",
    "agent-tool-trajectory": "tool_trajectory:ToolTrajectory",
    "budget": "budget:CallBudget",
    "rubric": "judge.rubric:OwnRubric",
    "remote": "remote:Remote",
}
_RUBRICS = (  # their texts are in judge/rubrics.yaml
    "faithfulness",
    "hallucination",
    "answer-completeness",
    "answer-correctness",
    "context-precision",
    "context-recall",
    "instruction-adherence",
    "conciseness",
    "coherence",
    "uncertainty-detector",
    "conversation-quality",
    "intent-change",
    "agent-efficiency",
    "agent-flow-quality",
    "agent-goal-completeness",
    "agent-goal-accuracy",
)
BUILT_IN = (*_CLASSES, *_RUBRICS)


@cache
def _plugins() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP) if point.name not in BUILT_IN}


def evaluator_slugs() -> list[str]:
    """Those built in, and those that installed packages add."""
    return sorted([*BUILT_IN, *_plugins()])


def find_evaluator(slug: str, base_dir: Path | None = None) -> type[Evaluator]:
    """The evaluator with this slug, entry point name or import path (`module:name`).

    An import path runs code, so it is followed only with `base_dir`, the folder of the config that names it.
    Leave that out for a slug that came over the network.
    """
    found: type[Evaluator]
    if slug in _CLASSES:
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
