"""A thread that follows one position in the queue."""

import logging
import threading
import time
from abc import ABC, abstractmethod

from spanguard.common.errors import UsageError
from spanguard.queue.base import Backlog, PositionsLostError, Queue, QueueUnavailableError, Subscription

log = logging.getLogger(__name__)


class Consumer(threading.Thread, ABC):
    """A reader's thread. After any failure it goes back to its last released position, so nothing is skipped."""

    def __init__(self, queue: Queue, subscription: Subscription) -> None:
        super().__init__(name=subscription.consumer, daemon=True)
        self.subscription = subscription
        self.reader = queue.subscribe(subscription)
        self.draining = threading.Event()
        self.problem = ""  # why it is not moving, in words that are safe to show
        self._others_go_on = queue.shared

    def backlog(self) -> Backlog:
        return self.reader.backlog()

    @abstractmethod
    def step(self, wait: float) -> bool:
        """Handles the next records. Returns whether there were any."""

    def recover(self) -> None:
        self.reader.rewind()

    def finish(self) -> None:
        """Called once the backlog is drained."""

    def hand_over(self) -> None:
        """Called in place of draining, where another process goes on from here."""
        self.reader.close()

    def run(self) -> None:
        failed = False
        while True:
            draining = self.draining.is_set()
            try:
                if failed:  # also before a hand-over, which would release what the failed step had read
                    self.recover()
                    failed = False
                if draining and self._others_go_on:
                    self.hand_over()
                    return
                had_work = self.step(0 if draining else 0.25)
                self.problem = ""
                if draining and not had_work:
                    self.finish()
                    return
                continue
            except PositionsLostError:
                log.debug("%s has a new share of the queue", self.name)
            except (QueueUnavailableError, UsageError) as error:
                self.problem = f"{self.name} waits: {error}"
                log.warning("%s", self.problem)
            except Exception as error:
                self.problem = f"{self.name} keeps failing ({type(error).__name__}); see the log"
                log.exception("%s failed and starts again from its last position", self.name)
            failed = True
            time.sleep(0.5)
