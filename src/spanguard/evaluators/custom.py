"""Users' own functions and classes as evaluators."""

import inspect
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace
from pydantic import BaseModel, create_model

from spanguard.common.errors import UsageError
from spanguard.common.user_code import import_callable, wait_for
from spanguard.config.policies import Condition
from spanguard.config.section import Section
from spanguard.evaluators.base import Environment, Evaluation, Evaluator, Match, OpenResult, Scanner, Source, Subject
from spanguard.masking.masker import error_line, is_sensitive
from spanguard.model.interaction import Interaction, Passage
from spanguard.model.parts import NAMES
from spanguard.model.verdict import Lane, Severity

_SOURCES: dict[str, Source] = {
    **dict.fromkeys(NAMES["reference"], "given"),
    **dict.fromkeys(NAMES["input"], "input"),
    **dict.fromkeys(NAMES["output"], "output"),
    **{source: source for source in get_args(Source) if source not in ("targets", "given")},
    "text": "targets",
}

_SHORTEST_VALUE = 4


def load_custom(slug: str, named: str | Callable[..., Any], base_dir: Path | None) -> type[Evaluator]:
    """A function or class, or the one at `module:name`, as an evaluator of the slow lane."""
    try:
        target = import_callable(named, base_dir) if isinstance(named, str) else named
        is_evaluator = isinstance(target, type) and issubclass(target, Evaluator)
        return _from_evaluator(slug, target) if is_evaluator else _from_callable(slug, target)  # type: ignore[arg-type]
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load the evaluator '{slug}': {error_line(error)}") from None


def open_evaluation(values: Mapping[str, Any]) -> Evaluation:
    """Result fields as an evaluation. `score` and `reason` are also shown on the span."""
    score, reason = values.get("score"), values.get("reason")
    if any(isinstance(value, float) and not math.isfinite(value) for value in values.values()):
        raise ValueError("the result holds NaN or infinity")
    is_number = isinstance(score, int | float) and not isinstance(score, bool)
    return Evaluation(
        OpenResult(**values), float(values["score"]) if is_number else None, reason if isinstance(reason, str) else ""
    )


class _Contained(Evaluator):
    """A user's evaluator, kept in the slow lane. What it returns is validated, so a mistake is its own ERROR."""

    slug: str
    lane = "slow"
    interruptible = True

    @classmethod
    def lane_for(cls, options: Any) -> Lane:
        return "slow"

    def __init__(self, options: Any, environment: Environment) -> None:
        try:
            super().__init__(options, environment)
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            raise UsageError(f"the evaluator '{self.slug}' did not start: {error_line(error)}") from None
        self.lane = "slow"

    def evaluate(self, subject: Subject) -> Evaluation:
        return _valid(super().evaluate(subject))  # type: ignore[safe-super]


class _ContainedScanner(_Contained, Scanner):
    """A user's scanner, contained in the same way."""

    def scan(self, passage: Passage, interaction: Interaction) -> Sequence[Match]:
        return _valid_matches(super().scan(passage, interaction))  # type: ignore[safe-super]

    def conclude(self, matches: Sequence[Match]) -> Evaluation:
        return _valid(super().conclude(matches))  # type: ignore[safe-super]


def _valid(evaluation: Evaluation) -> Evaluation:
    if not (isinstance(evaluation, Evaluation) and isinstance(evaluation.explanation, str | None)):
        raise TypeError("return an Evaluation whose explanation is text")
    return replace(evaluation, explanation=evaluation.explanation or "", matches=_valid_matches(evaluation.matches))


def _valid_matches(matches: Sequence[Match]) -> list[Match]:
    valid = []
    for match in matches:
        if not (isinstance(match.passage, Passage) and isinstance(match.type, str) and isinstance(match.hint, str)):
            raise TypeError("a Match takes a Passage, and text as its type and hint")
        if match.severity not in get_args(Severity):
            raise ValueError(f"a Match's severity is one of {', '.join(get_args(Severity))}")
        start, end = operator.index(match.start), operator.index(match.end)
        if not 0 <= start <= end:
            raise ValueError("a Match starts at 0 or later, and does not end before it starts")
        match = replace(match, start=start, end=end, sources=_valid_matches(match.sources))
        valid.append(replace(match, type="match") if _tells_value(match) else match)
    return valid


def _tells_value(match: Match) -> bool:
    """A type is shown as it is, in findings and in placeholders."""
    is_quoted = len(value := match.value) >= _SHORTEST_VALUE and value in match.type
    return is_quoted or is_sensitive(match.type)


def _from_evaluator(slug: str, own: type[Evaluator]) -> type[Evaluator]:
    defaults = {"slug": slug, "Result": OpenResult, "pass_when": Condition(field="pass", is_true=True)}
    lacking = {name: value for name, value in defaults.items() if not hasattr(own, name)}
    if inspect.isabstract(own):
        raise TypeError(f"{own.__name__} does not define {', '.join(sorted(own.__abstractmethods__))}")
    container = _ContainedScanner if issubclass(own, Scanner) else _Contained
    return type(own.__name__, (container, own), {**lacking, "__doc__": own.__doc__})


def _from_callable(slug: str, target: Callable[..., Any]) -> type[Evaluator]:
    """A function takes inputs and options as parameters. A class takes options, and is then called with inputs."""
    is_class = isinstance(target, type)
    if is_class:
        if "__call__" not in dir(target):
            raise TypeError(f"{target.__name__} needs a __call__ method")
        settable, called_with = _parameters(target), _parameters(target.__call__)[1:]  # type: ignore[operator]
    else:
        called_with = _parameters(target)
        settable = [each for each in called_with if _is_option(each) and each.kind is not each.POSITIONAL_ONLY]
    fields: dict[str, Any] = {
        each.name: (
            Any if each.annotation is each.empty else each.annotation,
            ... if each.default is each.empty else each.default,
        )
        for each in settable
    }
    sources = {each.name: _SOURCES.get(each.name, "given") for each in called_with if not _is_option(each)}
    if len(sources) == 1 and sources.keys().isdisjoint(_SOURCES):  # a lone input of no known name is the text
        sources = dict.fromkeys(sources, "targets")
    by_position = [each.name for each in called_with if each.kind is each.POSITIONAL_ONLY and each.name in sources]

    options_model: type[Section] = create_model("Options", __base__=Section, **fields)

    class Own(Evaluator):
        __doc__ = target.__doc__
        Options = options_model
        inputs = sources

        def __init__(self, options: Section, environment: Environment) -> None:
            super().__init__(options, environment)
            self._call = target(**dict(options)) if is_class else partial(target, **dict(options))

        def evaluate(self, subject: Subject) -> Evaluation:
            named = {name: subject.inputs[name] for name in self.inputs if name not in by_position}
            returned = self._call(*(subject.inputs[name] for name in by_position), **named)
            return _as_evaluation(wait_for(returned) if inspect.isawaitable(returned) else returned)

    return _from_evaluator(slug, Own)


def _parameters(target: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = inspect.signature(target, eval_str=True).parameters.values()
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def _is_option(parameter: inspect.Parameter) -> bool:
    has_default = parameter.default is not parameter.empty
    return parameter.kind is parameter.KEYWORD_ONLY or (has_default and parameter.name not in _SOURCES)


def _as_evaluation(returned: object) -> Evaluation:
    match returned:
        case bool():
            return open_evaluation({"pass": returned})
        case int() | float():
            return open_evaluation({"pass": returned >= 0.5, "score": float(returned)})
        case Mapping():
            return open_evaluation(returned)
        case BaseModel():
            return open_evaluation(returned.model_dump(mode="json", by_alias=True))
    raise TypeError(f"the evaluator returned {type(returned).__name__}; return a bool, a number or a dict")
