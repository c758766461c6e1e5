"""Where a route's work runs: on the event loop if it is quick, in a thread if the text is long, else in a worker."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from aiohttp import web

from spanguard.api.backend import Backend
from spanguard.api.http import Body, BusyError, parse_body, read_body
from spanguard.api.lone_guards import LoneGuard
from spanguard.guards.policy import Policy
from spanguard.masking.redactor import Redactor
from spanguard.model.interaction import Interaction
from spanguard.model.verdict import Outcome

Result = TypeVar("Result")

_READ_ON_THE_LOOP = 256 << 10
_MASKED_ON_THE_LOOP = 16 << 10


class Dispatcher:
    """Runs the work of all routes, so that `api.max_concurrent` bounds them together."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._timeout = backend.settings.api.timeout
        self._room = threading.BoundedSemaphore(backend.settings.api.max_concurrent)

    async def off_loop(self, work: Callable[[], Result]) -> Result:
        """Runs work in a daemon thread of its own, so that it waits for no other task and delays no exit.

        Raises BusyError or TimeoutError. Work that ran out of time keeps its place until it ends.
        """
        if not self._room.acquire(blocking=False):
            raise BusyError
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()
        future.add_done_callback(lambda _: self._room.release())

        def serve() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=serve, name="check", daemon=True).start()
        return await asyncio.wait_for(asyncio.wrap_future(future), self._timeout)

    async def parse(self, request: web.Request, model: type[Body]) -> tuple[Body, int]:
        """A request's body, and its size."""
        raw = await read_body(request, self._backend.settings.api)
        return await self.read(len(raw), partial(parse_body, raw, model)), len(raw)

    async def read(self, size: int, work: Callable[[], Result]) -> Result:
        """Reads a body of this size."""
        return work() if size <= _READ_ON_THE_LOOP else await self.off_loop(work)

    async def rewrite(self, size: int, work: Callable[[], Result]) -> Result:
        """Masks a body of this size."""
        return work() if size <= _MASKED_ON_THE_LOOP else await self.off_loop(work)

    async def evaluate(
        self, policy: Policy, call: Interaction, size: int | None = None, *, guard: LoneGuard | None = None
    ) -> Outcome:
        """`size` bounds the call's text. `guard` is what `policy` was made of, if it is not one of the config's."""
        if policy.lane == "slow":
            return await asyncio.wrap_future(self._backend.run_slow(policy, call, guard))
        if size is not None and policy.is_quick(size):
            return policy.evaluate(call)
        try:
            return await self.off_loop(partial(policy.evaluate, call))
        except TimeoutError:
            verdict = policy.undecided(f"no verdict within {self._timeout:g} s (api.timeout)", "TimeoutError")
            return Outcome(call, [verdict], Redactor(call))
        except BusyError:
            return policy.evaluate(call, shed="fast")
