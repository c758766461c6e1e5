"""The contract between an evaluator and the runner, with the types that an evaluator declares itself by."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

from msgspec import Struct
from pydantic import BaseModel, ConfigDict, create_model

from spanguard.config.judges import JudgeSettings
from spanguard.config.policies import Condition as Condition
from spanguard.config.prices import PriceSettings
from spanguard.config.section import Section as Section
from spanguard.model.interaction import Interaction, Passage, Target
from spanguard.model.verdict import Lane
from spanguard.model.verdict import Match as Match

# Where an input comes from, unless the caller gives it or the guard's `fields` maps it.
Source = Literal[
    "targets",  # the new turn's text in the guard's targets
    "system",
    "input",  # the latest user text
    "output",
    "context",  # the trace's documents and tool results, else the prompt (then partial)
    "prompts",  # a JSON list of all user texts in the conversation or trajectory
    "completions",  # a JSON list of all assistant texts and tool calls in it
    "tool_calls",  # a JSON list of {name, input}
    "tool_input",
    "tool_output",
    "given",  # telemetry has no such thing, as with a reference answer
]

Shared = TypeVar("Shared")
_making = threading.RLock()


@dataclass(frozen=True)
class Environment:
    """What evaluators built from one config share."""

    judges: Mapping[str, JudgeSettings] = field(default_factory=dict)
    base_dir: Path = Path()  # relative paths and import paths in options start here
    shared: dict[Any, Any] = field(default_factory=dict)  # models and clients, closed with the config
    prices: Mapping[str, PriceSettings] = field(default_factory=dict)
    count_placeholders: bool = False  # the texts were saved masked, so a placeholder stands for a value

    def share(self, key: Hashable, make: Callable[[], Shared]) -> Shared:
        """The one instance under this key, which is made on first use."""
        with _making:
            if key not in self.shared:
                self.shared[key] = make()
            instance: Shared = self.shared[key]
        return instance


class Subject(Struct):
    """What an evaluator is asked about."""

    inputs: Mapping[str, str]  # every name in the evaluator's `inputs`
    passages: Sequence[Passage]  # the new turn's texts in the guard's targets
    interaction: Interaction


class Evaluation(Struct):
    """An evaluator's answer."""

    result: BaseModel
    score: float | None = None
    explanation: str = ""  # the runner masks it, and every string in `result`
    matches: Sequence[Match] = ()  # what to show if the guard fails
    partial: bool = False  # some of the text was not read


class OpenResult(BaseModel):
    """The result of user code or a remote service, whose fields are known only once it has run."""

    model_config = ConfigDict(extra="allow")


class Skip(Exception):  # noqa: N818
    """Raised by an evaluator that gives no result. Its policy then cannot pass, unless `unread` is false."""

    def __init__(self, reason: str, *, unread: bool = True) -> None:
        super().__init__(reason)
        self.reason = str(reason)
        self.unread = unread


class Evaluator(ABC):
    """Scores typed inputs. The first line of a subclass's docstring is its entry in the catalogue.

    A constructor raises UsageError for what it cannot work with, and calls no judge or service.
    `evaluate` may be called from several threads at once.
    """

    version: ClassVar[int] = 1
    Options: ClassVar[type[Section]] = Section
    Result: ClassVar[type[BaseModel]]
    config_only: ClassVar[bool] = False  # its options name a host or a prompt, so API callers may not set them
    interruptible: ClassVar[bool] = False  # after a timeout, an exception is raised in its thread
    conceals: bool = False  # the text of its matches is shown nowhere

    # Defaults for the catalogue. An instance may replace them to suit its options.
    inputs: Mapping[str, Source] = {"text": "targets"}
    targets: Sequence[Target] = ("output",)
    pass_when: Condition
    lane: Lane = "fast"
    needs_trace: bool = False  # it reads `interaction.steps`, so it cannot judge a tool or a text alone
    score_floor: float = 0.0  # it reports a score below this as 0

    def __init__(self, options: Any, environment: Environment) -> None:
        self.options = options
        self.lane = self.lane_for(options)

    @classmethod
    def lane_for(cls, options: Any) -> Lane:
        """The lane with these options, known without loading a model."""
        return cls.lane

    @abstractmethod
    def evaluate(self, subject: Subject) -> Evaluation: ...


class Measure(Evaluator):
    """An evaluator whose result is its score alone, in the field that its `pass_when` names."""

    def __init_subclass__(cls) -> None:
        if "pass_when" in vars(cls) and "Result" not in vars(cls):
            fields: dict[str, Any] = {cls.pass_when.field: (float, ...)}
            cls.Result = create_model("Result", **fields)

    def scored(self, score: float, explanation: str = "", *, partial: bool = False) -> Evaluation:
        return Evaluation(self.Result(**{type(self).pass_when.field: score}), score, explanation, partial=partial)


class Scanner(Evaluator):
    """An evaluator that finds places in text. The runner also shows it history, without failing on that."""

    # RE2 patterns, of which at least one matches any text in which `scan` finds something. The prefilter
    # tests all guards' screens in one pass, and skips `scan` where none matches. With none, every text is scanned.
    screen: Sequence[str] = ()
    cacheable: bool = False  # `scan` depends only on the passage's text and target, so a resent text is scanned once
    reads_history: bool = True
    masks_history: bool = False  # it finds PII or secrets, which an inline check never passes on in history
    # The most characters that a match of several words has. With None, it cannot scan a stream as that comes.
    hold_back: int | None = None

    def may_find(self, target: Target, utf8: bytes) -> bool:
        """Takes the place of an empty `screen`: False spares the text a `scan`. It must be quick and never raise."""
        return True

    @abstractmethod
    def scan(self, passage: Passage, interaction: Interaction) -> Sequence[Match]: ...

    @abstractmethod
    def conclude(self, matches: Sequence[Match]) -> Evaluation:
        """The result for these matches. It depends on nothing else, so the empty case is computed once."""

    def evaluate(self, subject: Subject) -> Evaluation:
        return self.conclude([m for passage in subject.passages for m in self.scan(passage, subject.interaction)])
