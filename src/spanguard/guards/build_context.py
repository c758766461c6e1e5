"""What all guards that are built from one config share."""

from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

from spanguard.config.policies import ResultSettings
from spanguard.evaluators.base import Environment
from spanguard.guards.fingerprints import Fingerprinter
from spanguard.guards.pool import Pool
from spanguard.guards.prefilter import Prefilter


@dataclass
class BuildContext:
    """The settings, models and threads of one config's guards."""

    environment: Environment
    fingerprinter: Fingerprinter
    results: ResultSettings
    load_slow: bool  # if not, slow evaluators are not built and users' code is not imported
    unconcealing: frozenset[str]  # users' evaluators that are known to conceal no matches
    prefilter: Prefilter = field(default_factory=Prefilter)
    pools: WeakSet[Pool[Any]] = field(default_factory=WeakSet)

    def close(self) -> None:
        """Lets idle threads end. It does not wait, and checks that are under way still finish."""
        pools = list(self.pools)
        for pool in pools:
            pool.close()
        if not any(pool.is_busy for pool in pools):
            for resource in list(self.environment.shared.values()):
                getattr(resource, "close", lambda: None)()
