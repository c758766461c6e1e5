"""What the catalogue says of each evaluator. It reads classes and builds nothing, so no model loads."""

import inspect
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from spanguard.evaluators.registry import find_evaluator

_JSON_TYPES = {"string": "text", "boolean": "bool", "object": "mapping"}

_PAGE_START = """\
# Evaluators

<!-- Written by `spanguard evaluators --format markdown`. Edit the evaluators, not this page. -->

Each evaluator has default targets and a default condition, so `- evaluator: SLUG`, with any required options, is a
complete guard. [Policies](policies.md) shows how to change them. `spanguard evaluators SLUG` prints one entry.

Evaluators in the slow lane use a [local model](models.md), a [judge](judges.md) or
[your own code or service](custom-evaluators.md). The accuracy of a judge depends on the model that you choose and is
unmeasured. [Detection](detection.md) has figures for the detectors that were measured.

An input is read from its source, unless the caller gives it or the guard's `fields` maps it.

| Source | Text |
|---|---|
| `targets` | The new turn's text in the guard's targets |
| `system`, `input`, `output` | The system prompt, the latest user message, the answer |
| `context` | The trace's retrieved documents and tool results; without any, the prompt, and the result is partial |
| `prompts`, `completions` | JSON lists of the user's and the assistant's turns in the conversation or trace |
| `tool_calls` | A JSON list of `{name, input}` |
| `tool_input`, `tool_output` | The latest tool call's arguments and result |
| `given` | Not in telemetry: it comes from a dataset column, an API call or `fields`, or else the guard is skipped |
"""


class Option(BaseModel):
    name: str
    type: str
    required: bool
    default: Any
    description: str

    @property
    def default_text(self) -> str:
        return "required" if self.required else "" if self.default in (None, "", [], {}) else json.dumps(self.default)


class CatalogueEntry(BaseModel):
    slug: str
    summary: str
    details: str
    version: int
    lane: str
    uses_judge: bool
    targets: list[str]
    inputs: dict[str, str]
    options: list[Option]
    result: dict[str, str]
    pass_when: dict[str, Any]

    @property
    def runs_in(self) -> str:
        return f"{self.lane}, judge" if self.uses_judge else self.lane

    def facts(self) -> dict[str, str]:
        tests = {name: value for name, value in self.pass_when.items() if name != "field"}
        condition = " ".join(
            name if name.startswith("is_") else f"{name} {value}".removesuffix(".0") for name, value in tests.items()
        )
        reads_targets = "targets" in self.inputs.values() or not self.inputs
        facts = {
            "Lane": self.runs_in,
            "Targets": ", ".join(self.targets) if reads_targets else "",
            "Inputs": ", ".join(f"`{name}` from {source}" for name, source in self.inputs.items()),
            "Result": ", ".join(f"`{name}` ({kind})" for name, kind in self.result.items()) or "whatever it returns",
            "Passes when": f"`{self.pass_when['field']}` {condition}",
        }
        return {label: text for label, text in facts.items() if text}


def describe(slug: str, base_dir: Path | None = None) -> CatalogueEntry:
    evaluator = find_evaluator(slug, base_dir)
    summary, _, details = inspect.cleandoc(evaluator.__doc__ or "").partition("\n")
    return CatalogueEntry(
        slug=slug,
        summary=summary,
        details=" ".join(details.split()),
        version=evaluator.version,
        lane=evaluator.lane,
        uses_judge=getattr(evaluator, "uses_judge", False),
        targets=list(evaluator.targets),
        inputs=dict(evaluator.inputs),
        options=sorted(_fields(evaluator.Options), key=lambda field: not field.required),
        result={field.name: field.type for field in _fields(evaluator.Result)},
        pass_when=evaluator.pass_when.model_dump(mode="json", exclude_none=True),
    )


def _fields(model: type[BaseModel]) -> Iterator[Option]:
    schema = model.model_json_schema()
    for name, each in schema.get("properties", {}).items():
        default = each.get("default")
        yield Option(
            name=name,
            type=_type(each),
            required=name in schema.get("required", ()),
            default=None if isinstance(default, dict) and not any(default.values()) else default,
            description=each.get("description", ""),
        )


def _type(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return ", ".join(map(str, schema["enum"]))
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(_type(each) for each in schema["anyOf"] if each.get("type") != "null"))
    kind: str = schema.get("type", "object" if "$ref" in schema else "any")
    return "list" if kind == "array" else _JSON_TYPES.get(kind, kind)


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def markdown_section(entry: CatalogueEntry) -> str:
    lines = [f"## {entry.slug}", "", f"{entry.summary} {entry.details}".strip(), ""]
    lines += [f"- {label}: {text}" for label, text in entry.facts().items()]
    if entry.options:
        lines += ["", "| Option | Type | Default | Meaning |", "|---|---|---|---|"]
        lines += [_row(f"`{each.name}`", each.type, each.default_text, each.description) for each in entry.options]
    return "\n".join(lines) + "\n"


def markdown_page(entries: Sequence[CatalogueEntry]) -> str:
    rows = [_row(f"[`{entry.slug}`](#{entry.slug})", entry.runs_in, entry.summary) for entry in entries]
    index = "\n".join(["| Evaluator | Lane | What it does |", "|---|---|---|", *rows, ""])
    return "\n".join([_PAGE_START, index, *map(markdown_section, entries)])
