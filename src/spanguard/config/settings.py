"""The whole config."""

import os
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from spanguard.config.api import ApiSettings
from spanguard.config.assembly import AssemblySettings
from spanguard.config.console import AlertSettings, ConsoleSettings, StoreSettings
from spanguard.config.judges import JudgeSettings
from spanguard.config.policies import PolicySettings, ResultSettings, default_policies
from spanguard.config.prices import PriceSettings
from spanguard.config.queue import QueueSettings
from spanguard.config.section import Duration, PathSetting, Section
from spanguard.config.transport import ExporterSettings, ReceiverSettings


class WorkerSettings(Section):
    count: int = Field(1, ge=1, le=64)  # processes for each lane
    slow_max_lag: Duration = 300.0  # slow guards skip calls that have waited longer
    stall_timeout: Duration = Field(120.0, gt=0)  # a worker that is silent this long on fast work is replaced


class LogSettings(Section):
    format: Literal["text", "json"] = "text"
    level: Literal["debug", "info", "warning", "error"] = "info"


class MetricSettings(Section):
    export: bool = False  # also send the proxy's own metrics to the destinations
    interval: Duration = Field(60.0, gt=0)


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "spanguard"


class Settings(Section):
    receivers: ReceiverSettings = Field(default_factory=ReceiverSettings)
    exporters: dict[str, ExporterSettings] = Field(default_factory=dict)
    policies: dict[str, PolicySettings] = Field(default_factory=default_policies)
    results: ResultSettings = Field(default_factory=ResultSettings)
    judges: dict[str, JudgeSettings] = Field(default_factory=dict)
    assembly: AssemblySettings = Field(default_factory=AssemblySettings)
    queue: QueueSettings = Field(default_factory=QueueSettings)
    workers: WorkerSettings = Field(default_factory=WorkerSettings)
    console: ConsoleSettings = Field(default_factory=ConsoleSettings)
    store: StoreSettings = Field(default_factory=StoreSettings)
    alerts: dict[str, AlertSettings] = Field(default_factory=dict)
    prices: dict[str, PriceSettings] = Field(default_factory=dict)
    api: ApiSettings = Field(default_factory=ApiSettings)
    log: LogSettings = Field(default_factory=LogSettings)
    metrics: MetricSettings = Field(default_factory=MetricSettings)
    data_dir: PathSetting = Field(default_factory=_default_data_dir)
    fingerprint_key: SecretStr | None = None
    shutdown_timeout: Duration = 8.0  # Docker kills after 10 s

    # Set by the loader. Relative paths in evaluator options start at `base_dir`.
    source: Path | None = Field(None, exclude=True)
    # Set by the proxy for the fast lane, which imports no user's code: the evaluators found to conceal no matches.
    unconcealing: frozenset[str] = Field(frozenset(), exclude=True)

    @model_validator(mode="after")
    def _a_fleet_shares_its_key(self) -> Self:
        if self.queue.kafka and not self.fingerprint_key:
            raise ValueError("queue.kafka needs fingerprint_key, any long random text, so that all workers hash alike")
        return self

    @model_validator(mode="after")
    def _alerts_have_a_store(self) -> Self:
        if self.alerts and not self.store.enabled:
            raise ValueError("alerts fire from the store; set store.enabled to true, or remove alerts")
        return self

    @property
    def tenant_headers(self) -> set[str]:
        return {name for exporter in self.exporters.values() for name in exporter.forward_headers}

    @property
    def base_dir(self) -> Path:
        return self.source.parent if self.source else Path()
