"""Twins are two spans for one call. When in doubt, two spans are two calls."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Hashable, Iterator
from operator import attrgetter
from typing import get_args

from spanguard.genai.dialects.dialect import Fact
from spanguard.genai.window.coverage import differences, merge
from spanguard.genai.window.step import Step
from spanguard.model.interaction import Interaction
from spanguard.model.messages import calls_in, pair_calls

# Twins start at nearly the same time, so a few neighbours are enough, and thousands of calls stay linear.
_NEIGHBOURS = 8
_FACTS = get_args(Fact)
TOKEN_COUNTS = tuple(field for field in Interaction.__struct_fields__ if field.endswith("_tokens"))
_start = attrgetter("span.start_ns")


class TwinIndex:
    """A trace's calls and tool runs, by each thing that a twin could have in common with them."""

    def __init__(self) -> None:
        self._groups: dict[Hashable, list[Step]] = defaultdict(list)  # each by start time
        self._unindexed: list[Step] = []
        self._busy_until_ns = {"llm": -1, "tool": -1}

    def add(self, step: Step) -> None:
        """Most traces need no index, as each of their calls starts after the last one has ended."""
        if step.kind not in self._busy_until_ns:
            return
        self._unindexed.append(step)
        # A span of no duration may be the report of an earlier one.
        if not self._groups and self._busy_until_ns[step.kind] < step.span.start_ns < step.span.end_ns:
            self._busy_until_ns[step.kind] = step.span.end_ns
            return
        for each in self._unindexed:
            keys = ("span", each.span.span_id), ("parent", each.span.parent_id), ("response", each.call.response_id)
            for key in ("llm", *keys) if each.kind == "llm" else ("tool",):
                insort(self._groups[key], each, key=_start)
        self._unindexed.clear()

    def keeper_for(self, step: Step) -> Step | None:
        """The twin that has been or will be evaluated in place of `step`. If none, `step` takes what they know."""
        for twin in self._twins_of(step) if self._groups else ():
            keeper = _keeper(twin)
            if keeper is step:
                continue
            if keeper.state == "waiting":
                is_covered = _rank(keeper, step) > _rank(step, keeper)
            else:
                is_covered = _sides(keeper) >= _sides(step)
            if is_covered:
                step.state, step.kept = "twin", keeper
                keeper.twin_instruments = (*keeper.twin_instruments[-_NEIGHBOURS:], _instrument(step))
                return keeper
            absorb(step.call, keeper.call)
            if keeper.state != "waiting" and keeper.call.input_tokens is not None:
                for field in TOKEN_COUNTS:  # they were counted with the earlier verdict
                    setattr(step.call, field, None)
        return None

    def _twins_of(self, step: Step) -> Iterator[Step]:
        groups, span = self._groups, step.span
        if step.kind == "tool":
            yield from (other for other in _near(step, groups["tool"]) if _is_same_run(step, other))
        if step.kind != "llm":
            return
        if step.call.response_id:
            yield from _agreeing(step, groups["response", step.call.response_id])
        for key in (("span", span.parent_id), ("parent", span.span_id)):
            if key[1]:
                yield from (other for other in _near(step, groups.get(key, [])) if _is_same_call(step, other))
        yield from (other for other in _near(step, groups["llm"]) if _is_same_exchange(step, other))
        if span.parent_id:
            yield from _twins_among_siblings(step, groups["parent", span.parent_id])


def _around(step: Step, group: list[Step]) -> list[Step]:
    middle = bisect_left(group, step.span.start_ns, key=_start)
    return group[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS]


def _near(step: Step, group: list[Step]) -> Iterator[Step]:
    return (other for other in _around(step, group) if other is not step and _overlap(step, other))


def _agreeing(step: Step, same_response_id: list[Step]) -> Iterator[Step]:
    """A cache or a mock can repeat an id, so what both spans say must agree too."""
    return (other for other in _near(step, same_response_id) if _agree(step.call, other.call))


def _report_of(step: Step, siblings: list[Step]) -> Step | None:
    """Logfire ends a streamed call's span at once, and repeats it with the answer in a span of no duration."""
    for other in _around(step, siblings) if step.call.missing == ("output",) else ():
        is_later_instant = step.span.end_ns <= other.span.start_ns == other.span.end_ns
        if is_later_instant and not other.has_silent_twin and _completes(other.call, step.call):
            other.has_silent_twin = True
            return other
    return None


def _twins_among_siblings(step: Step, siblings: list[Step]) -> Iterator[Step]:
    if report := _report_of(step, siblings):
        yield report
    near = _near(step, siblings)
    if _is_silent(step.call):
        for other in near:
            if not other.has_silent_twin and _could_speak_for(other.call, step.call):
                other.has_silent_twin = True
                yield other
                return
    else:  # a client's own span, which still waits, may have fuller token counts
        silent = [other for other in near if other.state == "waiting" and _could_speak_for(step.call, other.call)]
        if len(silent) == 1 and may_be_layers(step, silent[0]):
            yield silent[0]


def _overlap(one: Step, other: Step) -> bool:
    a, b = one.span, other.span
    return a.start_ns == b.start_ns or (a.start_ns < b.end_ns and b.start_ns < a.end_ns)


def _is_silent(call: Interaction) -> bool:
    return "input" in call.missing and not call.output


def _asked(call: Interaction) -> str:
    """Libraries agree on text and on the names of tools, but not on how to write JSON or to group messages."""
    return "".join(message.text.strip() for message in call.new_turn() if message.role != "system")


def _earlier_calls(call: Interaction) -> int:
    return len(calls_in(call.input[: call.new_turn_start()]))


def _answer(call: Interaction) -> tuple[str, list[str]]:
    return "".join(m.text.strip() for m in call.output), [c.name for m in call.output for c in m.tool_calls]


def _agree(one: Interaction, other: Interaction) -> bool:
    if one.partial or other.partial:
        return True
    if one.output and other.output and _answer(one) != _answer(other):
        return False
    return "input" in one.missing + other.missing or _asked(one) == _asked(other)


def _have_other_ids(one: Interaction, other: Interaction) -> bool:
    return bool(one.response_id and other.response_id and one.response_id != other.response_id)


def _is_same_call(step: Step, other: Step) -> bool:
    """For a parent and its child, which may be the parent's own events, evaluated when it was overdue."""
    are_its_events = other.span.from_log and other.span.parent_id == step.span.span_id and _is_silent(step.call)
    return are_its_events or _is_same_request(step.call, other.call)


def _is_same_request(one: Interaction, other: Interaction) -> bool:
    if "input" in one.missing or "input" in other.missing:
        has_same_answer = bool(one.output) and _answer(one) == _answer(other)
        are_halves = {one.missing, other.missing} in _HALVES and not _have_other_ids(one, other)
        has_silent = _is_silent(one) or _is_silent(other)
        return has_same_answer or are_halves or (has_silent and _are_of_one_model(one, other))
    if _have_other_ids(one, other) and _answer(one) != _answer(other):
        return False
    return _asked(one) == _asked(other) and _earlier_calls(one) == _earlier_calls(other)


_HALVES = ({("input",), ("output",)}, {("input",), ("input", "output")})


def _is_same_exchange(step: Step, other: Step) -> bool:
    """For spans of any other kinship, which takes two instruments that say the same on both sides."""
    one, two = step.call, other.call
    if one.missing or two.missing or _have_other_ids(one, two) or not may_be_layers(step, other):
        return False
    return _answer(one) == _answer(two) and _asked(one) == _asked(two)


def _is_same_run(step: Step, other: Step) -> bool:
    """A framework, an MCP client and the server may each have a span for one tool call."""
    one, two = calls_in(step.call.output), calls_in(other.call.output)
    if not (one and two and one[0].name == two[0].name):
        return False
    if one[0].id and two[0].id:
        return one[0].id == two[0].id and may_be_layers(step, other)
    arguments = one[0].arguments, two[0].arguments
    return may_be_layers(step, other) and (not all(arguments) or bool(pair_calls(one, two)))


def may_be_layers(step: Step, other: Step) -> bool:
    """One lies within the other. Two spans of one instrument are parallel calls, unless one is the other's parent."""
    a, b = step.span, other.span
    if a.parent_id == b.span_id or b.parent_id == a.span_id:
        return True
    outer, inner = (a, b) if a.end_ns - a.start_ns >= b.end_ns - b.start_ns else (b, a)
    is_nested = outer.start_ns <= inner.start_ns and inner.end_ns <= outer.end_ns
    keeper = _keeper(other)
    is_taken = keeper is not step and _instrument(step) in (_instrument(keeper), *keeper.twin_instruments)
    return is_nested and _instrument(step) != _instrument(other) and not is_taken


def _instrument(step: Step) -> tuple[str, str]:
    return step.call.library, step.span.name


def _completes(report: Interaction, call: Interaction) -> bool:
    return not report.missing and (report.library, report.model, report.input) == (call.library, call.model, call.input)


def _are_of_one_model(one: Interaction, other: Interaction) -> bool:
    models = {one.model, one.response_model} & {other.model, other.response_model}
    return any(models) and one.failed == other.failed and not _have_other_ids(one, other)


def _could_speak_for(call: Interaction, silent: Interaction) -> bool:
    return _is_silent(silent) and not _is_silent(call) and _are_of_one_model(call, silent)


def _sides(step: Step) -> set[str]:
    """Those that it has content for."""
    call = step.call
    return {"input", "output"}.difference(call.missing, () if call.output else ("output",))


def _rank(step: Step, other: Step) -> tuple[object, ...]:
    """The one with content, then the outer one. Ids break a tie, so that every worker decides alike."""
    span = step.span
    is_parent = other.span.parent_id == span.span_id
    content = len(_sides(step)), not step.call.partial
    return content, not step.is_copy, is_parent, span.end_ns - span.start_ns, span.trace_id, span.span_id


def mark_twins_in_other_traces(own: list[Step], foreign: list[Step], *, has_reports: bool) -> None:
    """Marks those of a worker's own steps that a span of another trace and library stands for.

    Every worker sees every request, so those who own the two traces decide alike.
    """
    if has_reports:
        own = _without_reported_roots(own, foreign)
    by_id: dict[str, list[Step]] = defaultdict(list)
    for step in sorted((*own, *foreign), key=_start):
        if step.kind == "llm" and step.call.response_id:
            by_id[step.call.response_id].append(step)
    for step in own:
        others = _agreeing(step, by_id[step.call.response_id]) if step.kind == "llm" else ()
        if twin := next((each for each in others if _replaces(each, step)), None):
            step.state, step.judged_as = "twin", twin.call


def is_redundant(step: Step) -> bool:
    """Whether a span of another trace stands for it, and has all that it has."""
    return step.state == "twin" and not (step.judged_as and differences(step.call, step.judged_as))


def _without_reported_roots(own: list[Step], foreign: list[Step]) -> list[Step]:
    """Outside any span, a streamed call and its report each start a trace. Marks those that it leaves out."""
    roots = sorted((s for s in (*own, *foreign) if s.kind == "llm" and not s.span.parent_id), key=_start)
    reported = {step.span.trace_id: step for step in roots if _report_of(step, roots)}
    for step in own:
        root = reported.get(step.span.trace_id)
        # The root itself, or its client's own span without content.
        if root and (step is root or (step.kind == "llm" and _could_speak_for(root.call, step.call))):
            step.state = "twin"
    return [step for step in own if step.state != "twin"]


def _replaces(twin: Step, step: Step) -> bool:
    if twin.span.trace_id == step.span.trace_id or twin.call.library == step.call.library or _is_silent(twin.call):
        return False
    return set(twin.call.missing) <= set(step.call.missing) and _rank(twin, step) > _rank(step, twin)


def _keeper(step: Step) -> Step:
    keeper = step
    while keeper.kept is not None:
        keeper = keeper.kept
    while step.kept is not None:  # shorten the path, or a long chain of twins would be walked again and again
        step.kept, step = keeper, step.kept
    return keeper


def absorb(call: Interaction, twin: Interaction) -> Interaction | None:
    """Gives `call` all that only its twin knows, and returns the content among that."""
    more = differences(twin, call)
    for side in call.missing:
        if side not in twin.missing and getattr(twin, side):
            setattr(call, side, getattr(twin, side))
            call.missing = tuple(other for other in call.missing if other != side)
            call.partial |= twin.partial
    if more and (left := differences(twin, call)):
        merge(call, left)
    for label in _FACTS:
        setattr(call, label, getattr(call, label) or getattr(twin, label))
    # Counts go together, as two libraries may account differently.
    if _known_counts(twin) > _known_counts(call):
        for field in TOKEN_COUNTS:
            setattr(call, field, getattr(twin, field))
    return more


def _known_counts(call: Interaction) -> int:
    return sum(1 for field in TOKEN_COUNTS if getattr(call, field))
