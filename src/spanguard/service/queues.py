"""Opens the queue engine that the config names."""

import logging
from collections.abc import Callable

from spanguard.common.errors import UsageError
from spanguard.config.settings import Settings
from spanguard.genai.markers import may_concern_window
from spanguard.queue.base import Queue, QueueUnavailableError
from spanguard.queue.embedded import EmbeddedQueue

log = logging.getLogger(__name__)


def open_queue(
    settings: Settings, kept_elsewhere: Callable[[], int] = lambda: 0, *, needs_brokers: bool = False
) -> Queue:
    if settings.queue.kafka is None:
        return EmbeddedQueue(settings.data_dir, settings.queue.max_size, kept_elsewhere)
    try:
        from spanguard.queue.kafka.engine import KafkaQueue
    except ModuleNotFoundError:
        raise UsageError("queue.kafka needs the kafka extra: pip install '.[kafka]'") from None
    queue = KafkaQueue(settings.queue.kafka, settings.tenant_headers, may_concern_window)
    try:
        queue.cluster.layout()
    except QueueUnavailableError as error:
        if needs_brokers:
            raise
        log.warning("starting without the brokers, so senders are asked to retry: %s", error)
    return queue
