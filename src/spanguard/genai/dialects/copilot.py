"""GitHub Copilot Chat, after its published docs. It follows the conventions, and repeats each call as an event."""

from spanguard.genai.dialects.dialect import Declaration, Dialect, Reporter
from spanguard.genai.dialects.events import CALL_DETAILS
from spanguard.genai.spans import text_at

_ID = ("gen_ai.response.id",)

REPORTER = Reporter(
    name="copilot",
    marker=b"copilot-chat",
    conversation=_ID,  # the only id that its event and its span share
    events={CALL_DETAILS: Declaration(role="usage", key=_ID, keeps_all=True)},
    other_spans=Declaration(
        role="traced", applies=lambda attributes: text_at(attributes, "gen_ai.operation.name") == "chat", key=_ID
    ),
)
DIALECT = Dialect(name="copilot", capture_hint="Set COPILOT_OTEL_CAPTURE_CONTENT=true.")
