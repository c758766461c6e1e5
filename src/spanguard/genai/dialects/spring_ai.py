"""Spring AI's tool calls and searches. Its model calls follow the GenAI conventions."""

from collections.abc import Sequence

from spanguard.genai.dialects.dialect import Dialect, whole_key
from spanguard.model.interaction import Interaction

SCOPE = "org.springframework.boot"

DIALECT = Dialect(
    name="spring_ai",
    markers=(whole_key("spring.ai.kind"),),
    kinds={"spring.ai.tool.definition.name": lambda _: "tool", "db.vector.query.content": lambda _: "retriever"},
    query=("db.vector.query.content",),
    tool_name=("spring.ai.tool.definition.name",),
    tool_id=("spring.ai.tool.call.id",),
    tool_description=("spring.ai.tool.definition.description",),
    tool_input=("spring.ai.tool.call.arguments",),
    tool_output=("spring.ai.tool.call.result",),
    facts={"conversation_id": ("spring.ai.chat.client.conversation.id",)},
    capture_hint="Spring AI puts no prompts on spans. Register an ObservationFilter that adds gen_ai.prompt and "
    "gen_ai.completion to each ChatModelObservationContext. For tools, set "
    "spring.ai.tools.observations.include-content=true.",
)


def keep_own_tokens(call: Interaction, earlier: Sequence[Interaction]) -> None:
    """Version 1 gives each call of a tool loop the tokens of all so far. Its spans are siblings: call, tools, call."""
    if call.span is None or call.input_tokens is None or call.output_tokens is None:
        return
    loop: list[Interaction] = []
    ran_tools = False
    for step in reversed(earlier):
        if step.span and step.span.parent_id == call.span.parent_id and step.span.end_ns <= call.span.start_ns:
            if step.kind == "llm" and not ran_tools:
                break
            loop += [step] if step.kind == "llm" else []
            ran_tools = step.kind == "tool"
    read, written = sum(step.input_tokens or 0 for step in loop), sum(step.output_tokens or 0 for step in loop)
    # A call resends the prompt of the one before it, so a smaller count is no running total.
    if loop and call.input_tokens - read > (loop[0].input_tokens or 0) and call.output_tokens > written:
        call.input_tokens -= read
        call.output_tokens -= written
