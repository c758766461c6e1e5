"""Finds an evaluator's inputs in a call."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from spanguard.common.errors import UsageError, did_you_mean
from spanguard.config.policies import FieldSource
from spanguard.evaluators.base import Source
from spanguard.guards.call_context import CallContext
from spanguard.model.interaction import Interaction, Kind, Message, Passage, Side, Target, ToolCall
from spanguard.model.messages import calls_in
from spanguard.model.parts import NAMES

_SYNONYM_GROUPS = (
    (*NAMES["output"], "text"),
    NAMES["reference"],
    NAMES["input"],
    ("prompts", "trajectory_prompts"),
    ("completions", "trajectory_completions"),
)
_SYNONYMS = {name: group for group in _SYNONYM_GROUPS for name in group}
# Not the same thing, so they are used only when the call has nothing better.
_STAND_INS = {"context": NAMES["reference"], "instructions": NAMES["input"]}

_TARGET_SIDES: dict[Target, Side] = {
    "system": "input",
    "input": "input",
    "tool_result": "input",
    "output": "output",
    "tool_call": "output",
}
_SIDES_BY_KIND: dict[Kind, dict[Target, Side]] = {
    "tool": {"tool_call": "input", "tool_result": "output"},
    "retriever": {"input": "input", "document": "output"},
}
_SOURCE_TARGETS: dict[Source, Target] = {
    "system": "system",
    "input": "input",
    "prompts": "input",
    "output": "output",
    "completions": "output",
    "tool_calls": "tool_call",
    "tool_input": "tool_call",
    "tool_output": "tool_result",
}
_ROLE_TARGETS: dict[str, Target] = {"system": "system", "user": "input", "assistant": "output", "tool": "tool_result"}


class Resolved:
    """An evaluator's inputs for one call, and the names of those that it lacks."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self.values: dict[str, str] = {}
        self.absent: list[str] = []
        self.partial = False


class Inputs:
    """The sources of a guard's inputs: a given field, else its `fields`, else a given synonym, else the call."""

    def __init__(
        self,
        sources: Mapping[str, Source],
        fields: Mapping[str, FieldSource],
        targets: Sequence[Target],
    ) -> None:
        for name in fields:
            if name not in sources:
                raise UsageError(f"the evaluator has no input '{name}'{did_you_mean(name, sources)}")
        self._sources = sources
        self._fields = fields
        self.targets = targets
        self.main_target: Target = targets[0] if targets else "output"
        self._target_names = [name for name, source in sources.items() if source == "targets"]
        self.reads_only_targets = not fields
        unmapped = {source for name, source in sources.items() if name not in fields}
        self.read: set[Target] = {
            *(targets if "targets" in unmapped or not sources else ()),
            *(_SOURCE_TARGETS[source] for source in unmapped if source in _SOURCE_TARGETS),
            *(_ROLE_TARGETS[source.role] for source in fields.values() if source.role),
        }

    def lacks_content(self, call: Interaction) -> bool:
        """Whether the telemetry is without a side of the call that the guard reads."""
        missing = [side for side in call.missing if side == "input" or not call.failed]
        if not missing:
            return False
        sides = _SIDES_BY_KIND.get(call.kind, _TARGET_SIDES)
        return any(sides.get(target) in missing for target in self.read)

    def are_expected(self, names: Collection[str]) -> bool:
        """Whether these inputs should have been there. A call may simply have no answer or no tool call."""
        return all(self._sources[name] in ("given", "context") or self._is_attribute(name) for name in names)

    def passages(self, context: CallContext) -> list[Passage]:
        """The call's texts in the guard's targets, history included, or the texts that `fields` puts in their place."""
        call = context.call
        own = [passage for passage in context.passages if passage.target in self.targets]
        for name in self._target_names:
            text = _given(call, [name])
            if name in self._fields:
                own, text = [], self._mapped(name, context) if text is None else text
            elif text is None and not own:
                text = _given(call, _SYNONYMS.get(name, ()))
            if text is not None and all(passage.text != text for passage in own):
                own.append(Passage(self.main_target, text))
        return own

    def resolve(self, context: CallContext, *, with_history: bool) -> Resolved:
        call = context.call
        resolved = Resolved(
            [it for it in self.passages(context) if not it.reasoning and (with_history or not it.history)]
        )
        for name, source in self._sources.items():
            value = _given(call, [name])
            if value is not None and source == "targets":
                resolved.passages = [passage for passage in resolved.passages if passage.text == value][:1]
            if value is None:
                value = self._mapped(name, context) if name in self._fields else self._found(name, context, resolved)
            if value is None:
                resolved.absent.append(name)
            else:
                resolved.values[name] = value
        return resolved

    def _is_attribute(self, name: str) -> bool:
        return name in self._fields and self._fields[name].attribute is not None

    def _found(self, name: str, context: CallContext, resolved: Resolved) -> str | None:
        call, source = context.call, self._sources[name]
        if source == "targets":
            if resolved.passages:
                return "\n".join(passage.text for passage in resolved.passages)
            return "" if _is_blank(call, self.targets) else None
        value = _given(call, _SYNONYMS.get(name, ()))
        if value is None:
            value = _SOURCES[source](context)
        if value is None:
            value = _given(call, _STAND_INS.get(name, ()))
        if value is None and source == "context":
            value = _joined([message.text for message in call.input if message.role != "assistant"])
            resolved.partial = True
        return value

    def _mapped(self, name: str, context: CallContext) -> str | None:
        source, call = self._fields[name], context.call
        if source.role:
            return _latest(context, _ROLE_TARGETS[source.role])
        if source.attribute is None:
            return source.value
        value = None if call.attributes is None else call.attributes.get(source.attribute)
        return value if value is None or isinstance(value, str) else _json(value)


def _given(call: Interaction, names: Sequence[str]) -> str | None:
    fields = call.fields
    return next((fields[name] for name in names if name in fields), None) if fields else None


def _is_blank(call: Interaction, targets: Sequence[Target]) -> bool:
    """An empty answer or question is a text to evaluate. A turn that only calls tools has none."""
    messages = [*(call.input[-1:] if "input" in targets else ()), *(call.output if "output" in targets else ())]
    if call.missing or call.failed:
        return False
    return any(m.role in ("user", "assistant") and not (m.text or m.tool_calls or m.tool_results) for m in messages)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _joined(texts: Sequence[str]) -> str | None:
    return "\n\n".join(dict.fromkeys(filter(None, texts))) or None


def _texts(passages: Sequence[Passage], *targets: Target) -> list[str]:
    return [passage.text for passage in passages if passage.target in targets and not passage.reasoning]


def _latest(context: CallContext, target: Target) -> str | None:
    texts = _texts(context.passages, target)
    return texts[-1] if texts else None


def _output(context: CallContext) -> str | None:
    call = context.call
    text = _joined([message.text for message in call.output if message.role != "tool"])
    return "" if text is None and _is_blank(call, ["output"]) else text


def _context(context: CallContext) -> str | None:
    call = context.call
    texts = _texts(context.passages, "document", "tool_result")
    for step in call.steps:
        # What came after the answer cannot have been its source.
        is_later = call.span and step.span and call.kind == "llm" and step.span.start_ns > call.span.end_ns
        if step.kind in ("tool", "retriever") and not is_later:
            texts += _texts(step.passages(), "document", "tool_result")
    return _joined(texts)


def _conversation(call: Interaction) -> list[Message]:
    return call.conversation() if call.kind == "llm" or call.is_run else [*call.input, *call.output]


def _as_item(call: ToolCall) -> dict[str, Any]:
    try:
        return {"name": call.name, "input": json.loads(call.arguments or "{}")}
    except (ValueError, RecursionError):
        return {"name": call.name, "input": call.arguments}


def _prompts(context: CallContext) -> str | None:
    texts = [message.text for message in _conversation(context.call) if message.role == "user" and message.text]
    return _json(texts) if texts else None


def _completions(context: CallContext) -> str | None:
    texts = [
        text
        for message in _conversation(context.call)
        if message.role == "assistant"
        for text in (message.text, *(_json(_as_item(call)) for call in message.tool_calls))
        if text
    ]
    return _json(texts) if texts and (context.call.output or context.call.kind != "llm") else None


def _tool_calls(context: CallContext) -> str | None:
    call = context.call
    made = call.own_tool_calls()
    is_known = made or call.output or (call.is_run and any(step.output for step in call.steps))
    return _json([_as_item(each) for each in made]) if is_known else None


_SOURCES: dict[Source, Callable[[CallContext], str | None]] = {
    "system": lambda context: _joined(_texts(context.passages, "system")),
    "input": lambda context: _latest(context, "input"),
    "output": _output,
    "context": _context,
    "prompts": _prompts,
    "completions": _completions,
    "tool_calls": _tool_calls,
    "tool_input": lambda context: _tool_exchange(context.call)[0],
    "tool_output": lambda context: _tool_exchange(context.call)[1],
    "given": lambda _: None,
}


def _tool_exchange(call: Interaction) -> tuple[str | None, str | None]:
    """The latest tool result, with the arguments that led to it. A result from an earlier turn was evaluated then."""
    messages = _conversation(call)
    calls = calls_in(messages)
    results = [each for each in call.passages() if each.target == "tool_result" and not each.history]
    if not results:
        is_failed_tool = call.kind == "tool" and call.failed
        return (calls[-1].arguments if calls else "" if is_failed_tool else None), ("" if is_failed_tool else None)
    text = results[-1].text
    ids = {each.id for message in messages for each in message.tool_results if each.text == text and each.id}
    causes = [each for each in calls if each.id in ids] or calls
    return (causes[-1].arguments if causes else ""), text
