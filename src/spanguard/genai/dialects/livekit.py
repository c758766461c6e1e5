"""LiveKit Agents' own keys, with and without their later `pii` prefix. Its requests follow the GenAI conventions."""

from spanguard.genai.dialects.dialect import Dialect, whole_key


def _keys(name: str) -> tuple[str, str]:
    return f"lk.pii.{name}", f"lk.{name}"


DIALECT = Dialect(
    name="livekit",
    markers=(whole_key("lk.function_tool.name"),),
    kinds={"lk.function_tool.name": lambda _: "tool"},
    input=_keys("chat_ctx"),
    output=_keys("response.text"),
    tool_name=("lk.function_tool.name",),
    tool_id=("lk.function_tool.id",),
    tool_input=_keys("function_tool.arguments"),
    tool_output=_keys("function_tool.output"),
)
