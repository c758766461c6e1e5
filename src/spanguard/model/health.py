"""The state of the pipeline at one moment."""

from msgspec import Struct


class DestinationHealth(Struct):
    name: str
    place: str
    delivered: int  # spans, log records and metrics since the start
    rejected: int
    backlog_bytes: int
    lag_seconds: float
    problem: str  # empty while it works


class LaneHealth(Struct):
    name: str
    backlog_bytes: int
    lag_seconds: float
    restarts: int


class Health(Struct):
    accepted: int  # spans, log records and metrics since the start
    refused: int  # requests
    queue_bytes: int
    queue_capacity: int  # 0 when a broker holds the queue
    destinations: list[DestinationHealth]
    lanes: list[LaneHealth]
