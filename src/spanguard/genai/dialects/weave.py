"""Weave's own keys. Content comes in OpenInference's `input.value` and `output.value`."""

from spanguard.genai.dialects.dialect import Dialect, common_kind, whole_key

DIALECT = Dialect(
    name="weave",
    markers=(whole_key("weave.span.kind"),),
    kinds={"weave.span.kind": common_kind},
    facts={"conversation_id": ("wandb.thread_id",)},
)
