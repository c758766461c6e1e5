"""The proxy's log: one line an event, as text or JSON."""

import json
import logging
import time
import traceback
from datetime import UTC, datetime

from spanguard.config.settings import LogSettings

_REPEAT_AFTER_SECONDS = 300


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        message = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's text can quote telemetry; its type and place cannot.
            frames = traceback.extract_tb(error.__traceback__)[-4:]
            message += f" ({type(error).__name__} at {' < '.join(f'{f.name}:{f.lineno}' for f in reversed(frames))})"
        if self._as_json:
            return json.dumps({"time": moment, "level": record.levelname.lower(), "message": message})
        return f"{moment} {record.levelname:<7} {''.join(c if c.isprintable() else ' ' for c in message)}"


class _NoRepeats(logging.Filter):
    """A fault that lasts is logged every few minutes, not on every attempt."""

    def __init__(self) -> None:
        super().__init__()
        self._last_logged: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING or hasattr(record, "is_change"):
            return True
        message, now = record.getMessage(), time.monotonic()
        if now < self._last_logged.get(message, -_REPEAT_AFTER_SECONDS) + _REPEAT_AFTER_SECONDS:
            return False
        if len(self._last_logged) > 1000:
            self._last_logged.clear()
        self._last_logged[message] = now
        return True


def configure_logging(settings: LogSettings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(settings.format == "json"))
    handler.addFilter(_NoRepeats())
    # Libraries log URLs, headers and text below this level.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("spanguard").setLevel(settings.level.upper())
