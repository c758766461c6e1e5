"""Errors that a person can act on."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UsageError(Exception):
    """A mistake in a config, a file or a command. Shown as one line, never as a traceback."""


class NotFoundError(UsageError):
    """What a request names is not there."""


class StoreError(UsageError):
    """The stored findings, datasets or runs cannot be opened, read or written."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence ending that names the choice nearest to `word`."""
    nearest = difflib.get_close_matches(word, list(choices), n=1, cutoff=0)
    return f"; did you mean '{nearest[0]}'?" if nearest else ""


@contextmanager
def located(where: object) -> Iterator[None]:
    """Puts a place, such as a file or a key in it, before a usage error. An empty one adds nothing."""
    try:
        yield
    except UsageError as error:
        raise (UsageError(f"{where}: {error}") if where else error) from None
