"""Words for telemetry in transit."""

from typing import Literal, get_args

Signal = Literal["traces", "logs", "metrics"]
SIGNALS: tuple[Signal, ...] = get_args(Signal)

# The (name, value) pairs of a request's forwarded headers, sorted by name.
Tenant = tuple[tuple[str, str], ...]
