"""The HTTP Retry-After header."""

import email.utils
import time


def retry_after_seconds(header: str | None) -> float | None:
    """The delay that a header in seconds or as a date asks for."""
    if not header:
        return None
    try:
        return max(0.0, float(header))
    except ValueError:
        date = email.utils.parsedate_tz(header)
        return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None
