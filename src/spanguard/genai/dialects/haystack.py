"""Haystack's pipeline components and agent steps."""

from spanguard.genai.dialects.dialect import Dialect, SpanKind


def _component_kind(class_name: str) -> SpanKind:
    if class_name.endswith("Generator") and "Image" not in class_name:
        return "llm"
    return "retriever" if class_name.endswith(("Retriever", "Ranker")) else "chain"


DIALECT = Dialect(
    name="haystack",
    markers=(b"ystack.",),  # from its rarest letter, which is the quickest to find
    kinds={
        "haystack.component.type": _component_kind,
        "haystack.agent.step.llm.input": lambda _: "llm",
        "haystack.tool.name": lambda _: "tool",
        "haystack.agent.max_steps": lambda _: "agent",
        "haystack.pipeline.max_runs_per_component": lambda _: "chain",
    },
    tool_name=("haystack.tool.name",),
    tool_input=("haystack.agent.step.tool.input",),
    tool_output=("haystack.agent.step.tool.output",),
    any_input=("haystack.component.input", "haystack.agent.step.llm.input", "haystack.agent.input"),
    any_output=("haystack.component.output", "haystack.agent.step.llm.output", "haystack.agent.output"),
    response_bodies=("haystack.component.output", "haystack.agent.step.llm.output"),
    capture_hint="Set HAYSTACK_CONTENT_TRACING_ENABLED=true.",
)
