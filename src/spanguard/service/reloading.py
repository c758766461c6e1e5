"""Reloads the policies when their file changes."""

import logging
import threading

from spanguard import metrics
from spanguard.common.errors import UsageError
from spanguard.config.overrides import Overrides
from spanguard.service.backend import ProxyState

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5


class Reloader(threading.Thread):
    """The thread that watches the file. It compares content, since a ConfigMap update leaves times alone."""

    def __init__(self, overrides: Overrides) -> None:
        super().__init__(name="reload", daemon=True)
        self.asked = threading.Event()
        self._overrides = overrides
        self._loaded = self._content()
        metrics.CONFIG_OK.set(1)

    def _content(self) -> bytes | None:
        try:
            return self._overrides.config.read_bytes() if self._overrides.config else None
        except OSError:
            return None

    def watch(self, backend: ProxyState) -> None:
        self._backend = backend
        self.start()

    def run(self) -> None:
        previous = self._loaded
        while True:
            asked = self.asked.wait(_POLL_SECONDS)
            self.asked.clear()
            content = self._content()
            # A file that is being written can be empty or cut short, so it must read the same twice.
            if asked or (content == previous and content != self._loaded):
                self._loaded = content
                self._reload(emptied=content is not None and not content.strip())
            previous = content

    def _reload(self, emptied: bool) -> None:
        try:
            if emptied:
                raise UsageError(f"{self._overrides.config} is empty")
            needs_restart = self._backend.reload(self._overrides.load())
        except Exception as error:
            cause = error if isinstance(error, UsageError) else type(error).__name__
            log.error("the config was not reloaded, and the old policies stay: %s", cause)
            metrics.RELOADS.labels("failed").inc()
            metrics.CONFIG_OK.set(0)
            return
        log.info("reloaded policies: %s", ", ".join(self._backend.policies.policies) or "none")
        if needs_restart:
            log.warning("changes to %s take effect at the next start", ", ".join(needs_restart))
        metrics.RELOADS.labels("ok").inc()
        metrics.CONFIG_OK.set(1)
