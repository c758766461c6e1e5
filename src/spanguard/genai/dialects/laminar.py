"""Laminar's observed functions. Its model calls use the GenAI conventions or indexed messages."""

from spanguard.genai.dialects.dialect import Dialect, common_kind, whole_key

DIALECT = Dialect(
    name="laminar",
    markers=(whole_key("lmnr.span.type"),),
    kinds={"lmnr.span.type": common_kind},
    any_input=("lmnr.span.input",),
    any_output=("lmnr.span.output",),
    facts={
        "conversation_id": ("lmnr.association.properties.session_id",),
        "user_id": ("lmnr.association.properties.user_id",),
    },
    capture_hint="Set LMNR_TRACE_CONTENT=true.",
)
