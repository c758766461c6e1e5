"""The error that every engine of the store raises."""

from spanguard.common.errors import UsageError


class StoreError(UsageError):
    """A store cannot be opened, read or written."""
