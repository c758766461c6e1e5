"""The data of the page on which a text is tried against a policy. Nothing of it is stored or counted."""

import msgspec

from spanguard.common.errors import UsageError
from spanguard.common.json_type import Json
from spanguard.console.page_request import PageRequest
from spanguard.genai.from_values import interaction_from
from spanguard.guards.policy import Policy
from spanguard.model.interaction import Interaction
from spanguard.model.verdict import Outcome

_FIELDS = ("input", "output", "system", "document", "tool_result")


def policies(request: PageRequest) -> Json:
    return {
        "policies": [
            {"name": name, "version": policy.version, "guards": [guard.name for guard in policy.guards]}
            for name, policy in request.backend.policies.policies.items()
        ]
    }


def to_try(request: PageRequest) -> tuple[Policy, Interaction]:
    known = request.backend.policies.policies
    name = request.text("policy") or next(iter(known), "")
    if name not in known:
        raise UsageError(f"policy: choose one of {', '.join(known)}")
    # Browsers send a line break in a form as CRLF, which the app's own text would not have.
    texts = {field: text.replace("\r\n", "\n") for field in _FIELDS if (text := request.text(field))}
    if not texts:
        raise UsageError(f"Give some text to check, in one of {', '.join(_FIELDS)}.")
    return known[name], interaction_from(
        input=texts.get("input"),
        output=texts.get("output"),
        system=texts.get("system"),
        documents=[texts["document"]] if "document" in texts else None,
        tool_results=[texts["tool_result"]] if "tool_result" in texts else None,
    )


def verdict(outcome: Outcome, request: PageRequest) -> Json:
    return policies(request) | {"verdict": msgspec.to_builtins(outcome.verdicts[0])}
