"""The Langfuse SDKs."""

from spanguard.genai.dialects.dialect import Dialect, common_kind

DIALECT = Dialect(
    name="langfuse",
    # Spans written by hand may have no type. The first letters are left off, as `f` is quicker to find than `l`.
    markers=(b"fuse.observation.",),
    kinds={"langfuse.observation.type": common_kind},
    any_input=("langfuse.observation.input",),
    any_output=("langfuse.observation.output",),
    facts={
        "model": ("langfuse.observation.model.name",),
        "conversation_id": ("langfuse.session.id",),
        "user_id": ("langfuse.user.id",),
        "prompt_key": ("langfuse.observation.prompt.name",),
        "prompt_version": ("langfuse.observation.prompt.version",),
    },
    response_bodies=("langfuse.observation.usage_details",),
    capture_hint="Set LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED=true, and remove the client's mask function.",
)
