"""What `spanguard queue retry` and `spanguard queue drop` do, with or without a running proxy."""

import contextlib
import time
from collections.abc import Collection

from spanguard.common.errors import UsageError
from spanguard.config.settings import Settings
from spanguard.queue.base import EXPORT_PREFIX
from spanguard.queue.inspection import queued, skip_backlog
from spanguard.queue.side_store import SideStore
from spanguard.service.data_dir import DataDirInUseError, claim_data_dir
from spanguard.service.delivery.destination import Destination
from spanguard.service.delivery.mask_pool import MaskPool
from spanguard.service.delivery.retrier import Retrier
from spanguard.service.logs import configure_logging


def retry_rejected(settings: Settings, store: SideStore, names: Collection[str], wait: float) -> None:
    """Marks the data, so that what is not sent within `wait` seconds goes when the proxy can send it."""
    try:
        lock = claim_data_dir(settings.data_dir)
    except DataDirInUseError:
        store.mark_for_retry(names)
        _wait_until_sent(store, names, wait)
        return
    with lock:
        configured = [name for name in names if name in settings.exporters]
        for name in configured:
            if "masked" in store.traits(name) and not settings.exporters[name].mask:
                raise UsageError(f"the proxy masked what it sent to '{name}'; add --mask")
            if "without content" in store.traits(name) and settings.exporters[name].content == "keep":
                raise UsageError(f"the proxy sent no content to '{name}'; add --drop-content")
        store.mark_for_retry(names)
        configure_logging(settings.log)
        masks = MaskPool(settings, settings.exporters)
        for name in configured:
            Retrier(Destination(name, settings.exporters[name], "retry", store, masks), store).start()
        _wait_until_sent(store, configured, wait)


def _wait_until_sent(store: SideStore, names: Collection[str], wait: float) -> None:
    deadline = time.monotonic() + wait
    while time.monotonic() < deadline and any(map(store.has_marked, names)):
        time.sleep(0.1)


def drop_backlog(settings: Settings, store: SideStore, name: str) -> int:
    """Deletes the destination's data in the side store, and that in the queue if the proxy is stopped."""
    items = store.drop(name)
    with contextlib.suppress(DataDirInUseError), claim_data_dir(settings.data_dir):
        items += sum(each.items for each in queued(settings.data_dir) if each.consumer == EXPORT_PREFIX + name)
        skip_backlog(settings.data_dir, name)
    while store.shrink():
        pass
    return items
