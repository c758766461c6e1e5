"""Imports users' functions, and awaits them from threads."""

import importlib
import operator
import os
import sys
import threading
import time
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from spanguard.common.errors import did_you_mean

Result = TypeVar("Result")

_MOST_LOOPS = 32
_ANSWERS_WITHIN = 0.5  # seconds
_starting = threading.Lock()
_loop_threads: dict[tuple[int, int], "_LoopThread"] = {}
_this_thread = threading.local()  # `held_loops` counts the loops that stand still until the thread's work is done


def import_callable(path: str, folder: Path | None) -> Callable[..., Any]:
    """The function or class at `module:name` or `file.py:name`, in `folder` or else among installed packages."""
    module_name, _, name = path.rpartition(":")
    if folder is not None and module_name.endswith(".py"):
        folder, module_name = (folder / module_name).parent, Path(module_name).stem
    module = _import(module_name, folder)
    if not hasattr(module, first := name.partition(".")[0]):
        raise NameError(f"{module_name} has no '{first}'{did_you_mean(first, vars(module))}")
    target: Callable[..., Any] = operator.attrgetter(name)(module)
    if not callable(target):
        raise TypeError(f"{name} is not a function or a class")
    return target


def _import(name: str, folder: Path | None) -> ModuleType:
    if folder is not None:
        folder = folder.resolve()
        if str(folder) not in sys.path:
            sys.path.append(str(folder))  # last, so that no file there shadows a library
        importlib.invalidate_caches()
        file = folder / f"{name.replace('.', '/')}.py"
        if file.is_file() and not (file.parent / "__init__.py").exists():
            return _run_file(file, file.read_bytes())
    return importlib.import_module(name)


@cache
def _run_file(file: Path, source: bytes) -> ModuleType:
    """Runs a file under a name of its own, so that it can be called anything, and a reload sees its edits."""
    module = ModuleType(f"spanguard_user_{file.stem}_{zlib.crc32(bytes(file) + source):08x}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    exec(compile(source, file, "exec"), module.__dict__)
    return module


def message_of(error: BaseException) -> str:
    """What an exception from users' code says, not yet masked."""
    try:
        if isinstance(error, SystemExit):
            return f"it called sys.exit({', '.join(map(repr, error.args))})"
        return str(error) or ("it was cancelled" if type(error).__name__ == "CancelledError" else "no message")
    except Exception:  # a thread that died of this would print the traceback, unmasked
        return "no message"


def handed_over(work: Callable[[], Result]) -> Callable[[], Result]:
    """Work for another thread, which this one will wait for. So it must not await on a loop that this one holds."""
    held_loops = getattr(_this_thread, "held_loops", 0)

    def run() -> Result:
        _this_thread.held_loops = held_loops
        return work()

    return run


def wait_for(pending: Awaitable[Result]) -> Result:
    """Awaits on one lasting event loop, since a kept async client belongs to the loop that first used it.

    A spare loop stands in while that one is blocked past a time limit, or is itself waiting for this call.
    """
    import asyncio

    async def result(claim: threading.Lock) -> Result:
        if not claim.acquire(blocking=False):  # it has moved to another loop
            raise asyncio.CancelledError
        return await pending

    for number in range(getattr(_this_thread, "held_loops", 0), _MOST_LOOPS):
        if (thread := _loop_thread(number)).is_blocked():
            continue
        future = asyncio.run_coroutine_threadsafe(result(claim := threading.Lock()), thread.loop)
        try:
            # In short waits, so that a time limit can interrupt this thread and so cancel the coroutine.
            while not (thread.is_blocked() and claim.acquire(blocking=False)):
                with suppress(TimeoutError):
                    future.exception(0.2)
                if future.done():
                    return future.result()
        finally:
            if future.cancel():
                thread.probe()
    raise TimeoutError(f"not run, because {_MOST_LOOPS} earlier calls still block their event loops")


def is_loop_blocked() -> bool:
    """Whether async code holds the lasting loop. What had begun there cannot move to a spare one."""
    (thread := _loop_thread(0)).probe()
    return thread.is_blocked()


class _LoopThread:
    """An event loop that runs in a thread of its own."""

    def __init__(self, number: int) -> None:
        import asyncio

        self.loop = asyncio.new_event_loop()
        self._answered, self._due = threading.Event(), 0.0
        self._answered.set()
        threading.Thread(target=self._serve, args=(number,), name=__name__, daemon=True).start()

    def probe(self) -> None:
        if self._answered.is_set():
            self._due = time.monotonic() + _ANSWERS_WITHIN
            self._answered.clear()
            self.loop.call_soon_threadsafe(self._answered.set)

    def is_blocked(self) -> bool:
        """Whether the last probe got no answer in time."""
        return not self._answered.wait(self._due - time.monotonic())

    def _serve(self, number: int) -> None:
        _this_thread.held_loops = number + 1
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # they end only the coroutine that raised them
                self.loop.run_forever()


def _loop_thread(number: int) -> _LoopThread:
    key = os.getpid(), number  # a forked child has no thread to run its parent's
    with _starting:
        return _loop_threads.get(key) or _loop_threads.setdefault(key, _LoopThread(number))
