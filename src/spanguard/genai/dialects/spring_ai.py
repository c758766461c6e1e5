"""Spring AI's tool calls and vector searches. Its model calls follow the GenAI conventions."""

from spanguard.genai.dialects.dialect import Dialect, whole_key

DIALECT = Dialect(
    name="spring_ai",
    markers=(whole_key("db.vector.query.response.documents"),),
    kinds={
        "spring.ai.tool.definition.name": lambda _: "tool",
        "db.vector.query.response.documents": lambda _: "retriever",
    },
    tool_name=("spring.ai.tool.definition.name",),
    tool_id=("spring.ai.tool.call.id",),
    tool_input=("spring.ai.tool.call.arguments",),
    tool_output=("spring.ai.tool.call.result",),
    query=("db.vector.query.content",),
    documents=("db.vector.query.response.documents",),
    facts={"conversation_id": ("spring.ai.chat.client.conversation.id",)},
    capture_hint="Spring AI puts no prompts on spans. Register an ObservationFilter that adds gen_ai.prompt and "
    "gen_ai.completion to each ChatModelObservationContext.",
)
