"""The last resort for a model call in no known dialect: its string attributes."""

import re2

from spanguard.genai.shapes.messages import Reading
from spanguard.genai.spans import Attributes, recorded

# Standard and well-known attributes that describe a call and hold none of its content.
_NOT_CONTENT = re2.compile(
    r"^(?:http|url|server|client|network|net|db|rpc|code|thread|process|error|exception|otel|user|enduser|user_agent"
    r"|session|service|metadata|litellm|logfire|pydantic_ai|traceloop|langfuse|langsmith|hidden_params|tag)\b"
    r"|(?i:tool|function|schema|param|config|setting|header|template|metadata|description|usage|token|cost|reason"
    r"|stop|format|mime|error|status|fingerprint|model|version|name$|[._]ids?$|type$|role$|path$)"
)
_OUTPUT_WORD = re2.compile(
    r"(?i)(?:output|response|completion|answer|reply|result)s?(?:[._](?:text|body|content|json|value|data|messages?))?$"
)
_INPUT_WORD = re2.compile(
    r"(?i)(?:input|request|prompt|message|question|query)s?(?:[._](?:text|body|content|json|value|data))?$"
)


def read_unknown(attributes: Attributes) -> tuple[Reading, Reading, Reading]:
    """What the keys call input, what they call output, and other prose."""
    found = Reading(partial=True), Reading(partial=True), Reading(partial=True)
    for key in sorted(attributes):
        if _NOT_CONTENT.search(key) or not isinstance(content := recorded(attributes[key]), bytes | list | dict):
            continue
        if _OUTPUT_WORD.search(key):
            found[1].read(content, "assistant")
        elif _INPUT_WORD.search(key):
            found[0].read(content, "user")
        elif isinstance(content, bytes) and (b" " in content or b"@" in content or not content.isascii()):
            found[2].read(content, "user")
    return found
