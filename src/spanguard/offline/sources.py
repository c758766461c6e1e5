"""The files that a user's task or evaluator depends on, so that no result outlives a change to them."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

_LARGEST_HASHED = 8 << 20
_NOT_THE_USERS = (
    *(os.path.join(sysconfig.get_path(name), "") for name in ("stdlib", "purelib", "platlib")),  # noqa: PTH118
    *(f"{Path(__file__).parents[1]}{os.sep}", "/proc/", "/sys/", "/dev/"),
)


def signature(path: str) -> str:
    try:
        facts = Path(path).stat()
        if facts.st_size > _LARGEST_HASHED or not Path(path).is_file():
            return f"{facts.st_size} {facts.st_mtime_ns}"
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return "absent"


class Sources:
    """Collects the user's modules, and the files that Python code opens for reading while it watches."""

    _watching: "set[Sources]" = set()  # noqa: RUF012
    _is_hooked = False

    def __init__(self) -> None:
        self._read: set[str] = set()
        self._ignored: set[str] = set()
        self._reported: set[str] = set()

    def ignore(self, path: Path) -> None:
        self._ignored.add(str(path.absolute()))

    def add_modules(self) -> None:
        for module in list(sys.modules.values()):
            if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
                self._note(file, 0)

    @contextmanager
    def watch(self) -> Iterator[None]:
        if not Sources._is_hooked:
            Sources._is_hooked = True
            sys.addaudithook(_on_event)
        Sources._watching.add(self)
        try:
            yield
        finally:
            Sources._watching.discard(self)

    def new(self) -> list[tuple[str, str]]:
        """The files since the last call, with their signatures. What the code also writes is its output."""
        if len(self._read) == len(self._reported):
            return []
        paths = self._read.copy() - self._reported
        self._reported |= paths
        return [(path, signature(path)) for path in paths - self._ignored]

    def _note(self, name: str, flags: int) -> None:
        if name.endswith(".pyc"):
            with suppress(ValueError):
                name = source_from_cache(name)
        path = str(Path(name).absolute())
        if not path.startswith(_NOT_THE_USERS) and "site-packages" not in path and path.isprintable():
            (self._ignored if flags & (os.O_WRONLY | os.O_RDWR) else self._read).add(path)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], str | os.PathLike):
        for sources in list(Sources._watching):
            sources._note(os.fsdecode(arguments[0]), arguments[2])
