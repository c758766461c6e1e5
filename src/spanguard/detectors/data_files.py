"""Reads the word lists and patterns that ship in a package's data/ folder."""

from collections.abc import Iterator
from importlib.resources import files


def entries(package: str, name: str) -> Iterator[tuple[str, str]]:
    """The `key: value` lines of data/NAME.txt. A line that starts with `#` is a comment."""
    for line in (files(package) / "data" / f"{name}.txt").read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            key, _, value = line.partition(": ")
            yield key, value
