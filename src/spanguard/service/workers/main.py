"""The program that a WorkerProcess runs."""

import contextlib
import fcntl
import gc
import logging
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection

from spanguard.common.errors import UsageError
from spanguard.service.allocator import keep_freed_memory
from spanguard.service.logs import configure_logging


def _die_with_parent() -> None:
    """On Linux, SIGIO ends the process when the parent's pipe closes, even inside code that never returns."""
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)


def _serve(connection: Connection) -> None:
    sending = threading.Lock()  # a worker may report from several threads

    def send(kind: str, value: object) -> None:
        with sending:
            connection.send((kind, value))

    factory, log_settings, *arguments = connection.recv()
    configure_logging(log_settings)
    worker = factory(*arguments)
    worker.report = lambda report: send("report", report)
    gc.freeze()
    gc.set_threshold(50_000)
    send("answer", None)
    while True:
        method, *arguments = connection.recv()
        send("answer", getattr(worker, method)(*arguments))


def main() -> None:
    _die_with_parent()
    keep_freed_memory()
    os.nice(5)  # receiving and forwarding come first
    # A terminal or a service manager signals the whole group, and the parent needs its workers to drain.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    connection = Connection(int(sys.argv[2]))
    os.set_inheritable(connection.fileno(), False)
    try:
        _serve(connection)
    except UsageError as error:
        with contextlib.suppress(OSError):  # the parent may have found the same mistake and left
            connection.send(("usage_error", str(error)))
    except (EOFError, BrokenPipeError, ConnectionResetError):
        pass
    except BaseException:
        logging.getLogger("spanguard.worker").exception("the %s worker failed", sys.argv[1])
    os._exit(1)  # without waiting for a guard's threads


if __name__ == "__main__":
    main()
