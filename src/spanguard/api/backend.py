"""What the routes and the console need of the running proxy."""

from concurrent.futures import Future
from typing import Protocol

from spanguard.api.lone_guards import LoneGuard
from spanguard.config.address import Address
from spanguard.config.settings import Settings
from spanguard.guards.policy import Policy
from spanguard.guards.policy_set import PolicySet
from spanguard.model.health import Health
from spanguard.model.interaction import Interaction
from spanguard.model.verdict import Outcome


class Backend(Protocol):
    """The running proxy. A reload replaces its settings and policies."""

    settings: Settings
    policies: PolicySet
    console_token: str | None
    addresses: dict[str, Address]

    def health(self) -> Health: ...

    def run_slow(self, policy: Policy, call: Interaction, guard: LoneGuard | None = None) -> Future[Outcome]: ...

    def publish(self, outcome: Outcome) -> None: ...
