"""Whether a dataset's columns give the guards and the task what they need."""

from collections.abc import Sequence

from spanguard.common.errors import UsageError
from spanguard.evaluators.base import Scanner, Source
from spanguard.guards.guard import Guard
from spanguard.offline.columns import Columns
from spanguard.offline.dataset import RECORDED, Dataset
from spanguard.offline.names import TARGET_FIELDS, field_named, likely_field, listed, map_flag
from spanguard.offline.tasks import Task

_SOURCE_FIELDS: dict[Source, tuple[str, ...]] = {
    "system": ("system", "messages"),
    "input": ("input", "messages"),
    "prompts": ("input", "messages"),
    "output": ("output", "messages"),
    "completions": ("output", "messages"),
    "context": ("context", "tool_results", "reference"),
    "tool_calls": ("tool_calls", "messages"),
    "tool_input": ("tool_calls", "tool_results", "messages"),
    "tool_output": ("tool_results", "messages"),
}


def check_needs(guards: Sequence[Guard], columns: Columns, present: set[str]) -> list[str]:
    """Raises for a field that is needed and absent. Returns notes on guards that have nothing to read."""
    columns.check_mapping()
    if "target" in present:
        return []  # marked findings, each of which is one text for one guard
    idle: list[tuple[Guard, str]] = []
    for guard in guards:
        for check in guard.evaluators:
            read = [TARGET_FIELDS[target] for target in check.inputs.targets]
            for name, source in check.evaluator.inputs.items():
                written = guard.settings.fields.get(name)
                if (written and not written.attribute) or (name in columns.given and field_named(name) in present):
                    continue
                needed = (field_named(name),) if written else _SOURCE_FIELDS.get(source, (field_named(name),))
                if source == "targets" and not written:
                    needed = (*sorted(read, key=lambda field: field != "output"), "messages", "text")
                elif source in ("input", "output") and not present.isdisjoint(("input", "output")):
                    needed += ("text",)
                if not present.isdisjoint(needed):
                    continue
                may_idle = source == "targets" and not written and isinstance(check.evaluator, Scanner)
                if not may_idle or needed[0] == "output":
                    raise _missing(needed[0], f"the guard '{guard.name}'", columns)
                idle.append((guard, needed[0]))
    if idle and len({guard for guard, _ in idle}) == len(guards):
        raise _missing(idle[0][1], f"the guard '{idle[0][0].name}'", columns)
    return [f"{guard.name} had nothing to read, as no column gives '{field}'." for guard, field in idle]


def check_task(task: Task, data: Dataset, columns: Columns) -> None:
    """Raises for a field that the task cannot be called without."""
    if data.is_recording and (field := task.lacking(RECORDED)):
        raise UsageError(f"the task needs '{field}', and a recording gives {listed(RECORDED)}")
    holders = [str(column).partition(".")[0] for column in columns.seen]
    if field := task.lacking([*columns.seen, *holders, *data.fields, *(["input"] if "text" in data.fields else [])]):
        raise _missing(field, "the task", columns)


def _missing(field: str, reader: str, columns: Columns) -> UsageError:
    """It suggests only a column whose name speaks for it."""
    likely = [column for column, given in columns.seen.items() if not given and likely_field(column) == field]
    advice = f"did you mean {map_flag(likely[0], field)}?" if likely else f"name its column with --map COLUMN={field}."
    task = " Or produce the outputs with --task." if field == "output" else ""
    return UsageError(f"{reader} needs '{field}', and the columns are {listed(columns.seen)}; {advice}{task}")
