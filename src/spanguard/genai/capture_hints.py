"""How to make each library record what is said."""

from spanguard.genai.dialects import semconv
from spanguard.genai.dialects.registry import DIALECTS

_BY_DIALECT = {dialect.name: dialect.capture_hint for dialect in DIALECTS}


def capture_hint(dialect: str, library: str) -> str:
    """The setting that turns on content capture for spans of this dialect and instrumentation scope."""
    return _BY_DIALECT.get(dialect) or semconv.DIALECT.capture_hint
