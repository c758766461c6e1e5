"""Holds a call or a trace to a limit in tokens or money."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from spanguard.evaluators.base import Condition, Environment, Evaluation, Evaluator, Section, Skip, Subject
from spanguard.genai.pricing import Prices, tokens_of
from spanguard.model.interaction import Interaction

_DEFAULT_MAX_TOKENS = 100_000


class CallBudget(Evaluator):
    """Checks the cost or tokens of a call, or of all LLM calls in a trace or agent run.

    Prices come from the config's `prices`, or else from the table in the genai-prices package. A limit that cannot
    be checked is skipped as `no_usage` or `unpriced`, unless what is known is already over a limit.
    """

    class Options(Section):
        max_cost: float | None = Field(None, ge=0, description="In US dollars.")
        max_tokens: int | None = Field(None, ge=0, description="Input and output. With no limit set, it is 100,000.")
        max_input_tokens: int | None = Field(None, ge=0, description="Cached tokens included.")
        max_output_tokens: int | None = Field(None, ge=0, description="As the provider counts them.")

    class Result(BaseModel):
        within_budget: bool
        tokens: int
        cost: float | None

    inputs = {}  # noqa: RUF012
    targets = ()
    pass_when = Condition(field="within_budget", is_true=True)

    def __init__(self, options: Options, environment: Environment) -> None:
        super().__init__(options, environment)
        self._limits = options.model_dump(exclude_none=True) or {"max_tokens": _DEFAULT_MAX_TOKENS}
        self._prices = environment.share(Prices, lambda: Prices(environment.prices))

    def evaluate(self, subject: Subject) -> Evaluation:
        calls = _counted_calls(subject.interaction)
        read, written = [call.input_tokens for call in calls], [call.output_tokens for call in calls]
        if all(count is None for count in read + written):
            raise Skip("no_usage")
        costs = [self._cost(call) for call in calls] if "max_cost" in self._limits else []
        amounts: dict[str, Sequence[float | None]] = {
            "max_cost": costs,
            "max_tokens": read + written,
            "max_input_tokens": read,
            "max_output_tokens": written,
        }
        used = {name: round(sum(filter(None, each)), 10) for name, each in amounts.items()}
        over = [
            f"{used[name]:.10g} is over {name} {limit:.10g}"
            for name, limit in self._limits.items()
            if used[name] > limit
        ]
        uncounted = any(None in amounts["max_tokens" if name == "max_cost" else name] for name in self._limits)
        if not over and (uncounted or None in costs):
            raise Skip("no_usage" if uncounted else "unpriced")
        cost = used["max_cost"] if costs and None not in costs else None
        result = self.Result(within_budget=not over, tokens=int(used["max_tokens"]), cost=cost)
        return Evaluation(result, explanation="; ".join(over), partial=uncounted or None in costs)

    def _cost(self, call: Interaction) -> float | None:
        if call.input_tokens is None and call.output_tokens is None:
            return None
        return self._prices.cost(call.model, call.response_model, call.provider, tokens_of(call))


def _counted_calls(whole: Interaction) -> list[Interaction]:
    """An agent span's own counts are the sum of its calls', so they are used only in their absence."""
    steps = whole.steps if whole.is_run else ()
    calls = [step for step in steps if step.kind == "llm" and not (step.failed and step.input_tokens is None)]
    return calls or [whole]
