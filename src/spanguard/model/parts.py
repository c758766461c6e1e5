"""The parts of a call, and the names under which arguments, fields and dataset columns give them."""

from typing import Literal

from spanguard.model.interaction import Target

Part = Literal[
    "input", "output", "system", "documents", "messages", "tool_calls", "tool_results", "tools", "reference"
]  # fmt: skip

# In order of preference. They mean the same in an argument, a field, an evaluator's input and a column.
NAMES: dict[Part, tuple[str, ...]] = {
    "input": ("input", "prompt", "question", "query"),
    "output": ("output", "completion", "answer", "response"),
    "system": ("system", "system_prompt", "instructions"),
    "documents": ("context", "documents", "docs"),
    "messages": ("messages", "history", "chat_history"),
    "tool_calls": ("tool_calls",),
    "tool_results": ("tool_results",),
    "tools": ("tools", "tool_definitions"),
    "reference": ("reference", "ground_truth"),
}
# Headers of other tools' datasets. In a function's signature these words may mean anything.
COLUMN_NAMES: dict[Part, tuple[str, ...]] = {
    "input": (
        *("user_input", "user_message", "user_prompt", "inputs", "request", "instruction", "input_text", "text_input"),
        *("model_input", "user", "human", "body", "params"),
    ),
    "output": (
        *("actual_output", "app_response", "reply", "outputs", "prediction", "output_text", "model_output"),
        *("model_responses", "chosen", "rejected", "preferred_output", "non_preferred_output"),
        *("chosen_response", "rejected_response", "generation", "generated_text"),
        *("responses", "completions", "multi_responses", "output_messages", "assistant", "bot", "ai", "result"),
    ),
    "system": ("system_message", "system_instruction"),
    "documents": ("contexts", "retrieved_contexts", "retrieved_context", "retrieval_context", "document"),
    "messages": ("chat", "conversation", "conversations", "contents", "turns", "input_messages"),
    "tool_calls": ("executed_tool_calls", "tool_call", "tools_called"),
    "tool_results": ("tool_result",),
    "tools": ("functions",),
    "reference": (
        *("expected_output", "expected_response", "expected_answer", "expected", "ideal", "ground_truths"),
        *("reference_output", "reference_outputs", "reference_answer", "reference_response"),
    ),
}
# These name no side: they are the question among arguments, and the answer in a result.
TEXT_NAMES = ("text", "message")

PART_OF_NAME: dict[str, Part] = {name: part for part, names in NAMES.items() for name in names}
PART_OF_TARGET: dict[Target, Part] = {
    "system": "system",
    "input": "input",
    "output": "output",
    "tool_call": "tool_calls",
    "tool_result": "tool_results",
    "document": "documents",
    "tool_definition": "tools",
}
