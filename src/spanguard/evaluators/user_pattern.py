"""Users' regular expressions, run by RE2 in linear time."""

import re
from functools import lru_cache

import re2

from spanguard.detectors.patterns import Pattern

# What Python and JavaScript spell differently.
_FOREIGN = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(Z)|.)", re.DOTALL)


@lru_cache(maxsize=256)
def user_pattern(source: str, flags: str = "") -> Pattern:
    """Raises a ValueError that does not quote the pattern, which may hold what it is meant to catch."""
    spelled = _FOREIGN.sub(lambda m: rf"\x{{{m[1]}}}" if m[1] else r"\z" if m[2] else m[0], source)
    pattern = Pattern(f"(?{flags}){spelled}" if flags else spelled)
    try:
        pattern.occurs_in(b"")
    except (re2.error, UnicodeError) as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error.args[0])
        raise ValueError(
            f"not an RE2 pattern ({cause.partition(':')[0]}); RE2 has no lookaround and no backreferences"
        ) from None
    return pattern
