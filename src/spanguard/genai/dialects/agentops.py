"""AgentOps' decorated functions. Its model calls have indexed messages."""

from spanguard.genai.dialects.dialect import Dialect, common_kind

_ENTITIES = ("entity", "tool", "agent", "task", "workflow")

DIALECT = Dialect(
    name="agentops",
    markers=(b"gentops.span.kind",),  # this key's length is the commonest byte in protobuf
    kinds={"agentops.span.kind": common_kind},
    tool_name=("agentops.entity.name",),
    any_input=tuple(f"agentops.{entity}.input" for entity in _ENTITIES),
    any_output=(*(f"agentops.{entity}.output" for entity in _ENTITIES), "tool.result"),
)
