"""A guard of your own: `evaluator: own_checks:cites_sources`."""

import re


def cites_sources(output: str, *, at_least: int = 1) -> dict[str, object]:
    """Counts citations such as [1] in the answer."""
    count = len(set(re.findall(r"\[\d+\]", output)))
    return {"pass": count >= at_least, "score": count, "reason": f"{count} sources are cited"}
