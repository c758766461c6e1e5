"""Finds an agent that goes round in circles."""

from collections import Counter

from pydantic import BaseModel, Field

from spanguard.evaluators.base import Condition, Evaluation, Evaluator, Section, Subject
from spanguard.evaluators.builtin.text import canonical_json, is_among, json_or_text
from spanguard.model.interaction import Interaction
from spanguard.model.messages import ToolCall, calls_in


class ToolLoop(Evaluator):
    """Finds the same tool call, or cycle of calls, made again and again with the same arguments.

    It counts from the user's last message, or over a whole trace or agent run. A call that was not made before
    starts the count again, so running the same tests after each new edit is no loop.
    """

    class Options(Section):
        max_repeats: int = Field(3, ge=1, description="How often one call may be made with nothing new in between.")
        ignore: list[str] = Field(
            default_factory=list, description="Tools that poll by design; `*` stands for any text."
        )

    class Result(BaseModel):
        has_loop: bool
        repeat_count: int

    inputs = {}  # noqa: RUF012
    targets = ("tool_call",)
    needs_trace = True
    pass_when = Condition(field="has_loop", is_false=True)

    def evaluate(self, subject: Subject) -> Evaluation:
        earlier, new = _earlier_and_new_calls(subject.interaction)
        seen = set()
        repeats: Counter[tuple[str, str]] = Counter()
        most, name = 0, ""
        for position, call in enumerate([*earlier, *new] if new else ()):
            if is_among(call.name, self.options.ignore):
                continue
            key = call.name, canonical_json(json_or_text(call.arguments or "{}"))
            if key not in seen:
                seen.add(key)
                repeats.clear()
            repeats[key] += 1
            if position >= len(earlier) and repeats[key] > most:
                most, name = repeats[key], call.name
        looping = most > self.options.max_repeats
        explanation = f"'{name[:100]}' was called {most} times with the same arguments" if looping else ""
        return Evaluation(self.Result(has_loop=looping, repeat_count=most), most, explanation)


def _earlier_and_new_calls(interaction: Interaction) -> tuple[list[ToolCall], list[ToolCall]]:
    own = interaction.own_tool_calls()
    if interaction.is_run:
        return [], own
    if own and not interaction.new_turn_start():  # the app resends no history
        return interaction.tool_calls()[: -len(own)], own
    asked = [at for at, each in enumerate(interaction.input) if each.role == "user" and not each.tool_results]
    return calls_in(interaction.input[asked[-1] if asked else 0 :]), own
