"""What Mastra adds to the GenAI conventions: the input and output of spans other than model calls."""

from spanguard.genai.dialects.dialect import Dialect

_SPAN_TYPES = ("agent_run", "tool_call", "mcp_tool_call", "workflow_run")

DIALECT = Dialect(
    name="mastra",
    any_input=(*(f"mastra.{span_type}.input" for span_type in _SPAN_TYPES), "mastra.input"),
    any_output=(*(f"mastra.{span_type}.output" for span_type in _SPAN_TYPES), "mastra.output"),
    facts={
        "conversation_id": ("mastra.metadata.threadId", "mastra.metadata.sessionId"),
        "user_id": ("mastra.metadata.userId",),
    },
)
