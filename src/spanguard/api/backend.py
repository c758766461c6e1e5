"""What the routes need of the running proxy."""

from collections.abc import Sequence
from typing import Protocol

from spanguard.config.settings import Settings
from spanguard.guards.policy_set import PolicySet
from spanguard.model.verdict import Outcome


class Backend(Protocol):
    settings: Settings
    policies: PolicySet  # replaced on reload

    def publish(self, outcomes: Sequence[Outcome]) -> None: ...
