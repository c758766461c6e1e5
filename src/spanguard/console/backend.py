"""What the console needs of the running proxy."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

from spanguard.config.address import Address
from spanguard.config.settings import Settings
from spanguard.model.health import Health

if TYPE_CHECKING:
    from spanguard.guards.policy_set import PolicySet


class Backend(Protocol):
    @property
    def settings(self) -> Settings: ...

    @property
    def policies(self) -> "PolicySet": ...

    @property
    def console_token(self) -> str | None: ...

    @property
    def addresses(self) -> Mapping[str, Address]: ...

    def health(self) -> Health: ...
