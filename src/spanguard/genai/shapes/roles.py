"""The four roles of a message, under the names that providers and frameworks give them."""

from typing import Any

ROLES = {
    **dict.fromkeys(("system", "developer", "instruction"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "chatbot", "bot", "agent", "tool-call", "function-call"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython", "observation", "functionexecutionresult"), "tool"),
    **dict.fromkeys(("tool-response", "tool-result", "tool-output", "function-response", "function-result"), "tool"),
}


def role_named(name: str) -> str | None:
    """It also takes an enum's member, such as `MessageRole.TOOL_CALL`."""
    return ROLES.get(name) or ROLES.get(name.lower().rpartition(".")[2].replace("_", "-"))


def role_of_part(part: dict[str, Any], role: str) -> str:
    """The Responses API lists a model's calls and reasoning beside the messages."""
    kind = str(part.get("type"))
    return "assistant" if kind.endswith("_call") or kind in ("reasoning", "mcp_approval_request") else role


def framework_message(value: dict[str, Any]) -> dict[str, Any] | None:
    """LangChain's three ways to serialize a message, AutoGen's and Pydantic AI's, and Haystack's private fields."""
    if "parts" in value and value.get("kind") in ("request", "response"):
        return {**value, "role": "user" if value["kind"] == "request" else "assistant"}
    if "_role" in value:
        return {**value, "role": value["_role"]}
    path, fields, kind = value.get("id"), value.get("kwargs"), value.get("type")
    if "lc" in value and isinstance(path, list) and path and isinstance(fields, dict):
        kind = path[-1]
    elif isinstance(value.get("data"), dict):
        fields = value["data"]
    else:
        fields = value
    role = ROLES.get(str(kind).lower().removesuffix("chunk").removesuffix("message"), fields.get("role"))
    if role is None or "content" not in fields:
        return None
    return {**fields, "role": role}
