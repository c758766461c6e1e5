"""Settings from flags and from the standard OpenTelemetry variables, laid over the file's."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from spanguard.common.errors import UsageError
from spanguard.config.address import Address
from spanguard.config.loader import load_settings
from spanguard.config.masking import MaskSettings
from spanguard.config.settings import Settings
from spanguard.config.transport import ExporterSettings
from spanguard.config.validation import validated
from spanguard.model.telemetry import SIGNALS, Signal

_PREFIX = "OTEL_EXPORTER_OTLP_"


@dataclass(frozen=True)
class Overrides:
    """A config file, and the flags that take the place of its settings."""

    config: Path | None = None
    grpc: str | None = None
    http: str | None = None
    console: str | None = None
    data_dir: Path | None = None
    forward: str | None = None
    forward_protocol: str | None = None
    mask: bool = False
    log_format: str | None = None
    drop_content: bool = False

    def load(self) -> Settings:
        settings = load_settings(self.config)
        receivers = {**_address("grpc", "--grpc", self.grpc), **_address("http", "--http", self.http)}
        console = _address("listen", "--console", self.console)
        return settings.model_copy(
            update={
                "receivers": settings.receivers.model_copy(update=receivers),
                "console": settings.console.model_copy(update=console),
                "log": settings.log.model_copy(update={"format": self.log_format or settings.log.format}),
                "data_dir": self.data_dir or settings.data_dir,
                "exporters": self._exporters(settings),
            }
        )

    def _exporters(self, settings: Settings) -> dict[str, ExporterSettings]:
        if self.forward:
            values = {"endpoint": self.forward, "protocol": self.forward_protocol}
            exporters = {"forward": validated(ExporterSettings, values, "--forward")}
        elif self.forward_protocol:
            raise UsageError("--forward-protocol goes with --forward")
        else:
            exporters = settings.exporters or _exporters_from_environment()
        if self.drop_content:
            exporters = {name: each.model_copy(update={"content": "drop"}) for name, each in exporters.items()}
        if not self.mask:
            return exporters
        return {name: each.model_copy(update={"mask": each.mask or MaskSettings()}) for name, each in exporters.items()}


def _address(key: str, flag: str, written: str | None) -> dict[str, Address | None]:
    """The setting that a flag gives, if it was given."""
    try:
        return {} if written is None else {key: Address.parse(written)}
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None


def _exporters_from_environment() -> dict[str, ExporterSettings]:
    """One destination named `otel`, or one for each signal where their variables differ."""
    by_signal = {signal: values for signal in SIGNALS if (values := _values_from_environment(signal))}
    where = f"{_PREFIX}*"
    if len(by_signal) == len(SIGNALS) and all(values == by_signal["traces"] for values in by_signal.values()):
        return {"otel": validated(ExporterSettings, by_signal["traces"], where)}
    return {
        f"otel-{signal}": validated(ExporterSettings, {**values, "signals": [signal]}, where)
        for signal, values in by_signal.items()
    }


def _timeout(milliseconds: str) -> str:
    """0 means no limit. An attempt must end at some time, or one lost connection would hold its data for ever."""
    return "1h" if milliseconds == "0" else milliseconds and f"{milliseconds}ms"


def _values_from_environment(signal: Signal) -> dict[str, Any]:
    def variable(name: str) -> str:
        return (os.environ.get(f"{_PREFIX}{signal.upper()}_{name}") or os.environ.get(_PREFIX + name) or "").strip()

    endpoint = variable("ENDPOINT")
    if not endpoint:
        return {}
    if "://" not in endpoint:
        endpoint = f"{'http' if variable('INSECURE').lower() == 'true' else 'https'}://{endpoint}"
    pairs = [pair.partition("=") for pair in variable("HEADERS").split(",") if pair.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise UsageError(f"{_PREFIX}HEADERS: write name=value pairs, separated by commas")
    files = {"ca_file": "CERTIFICATE", "cert_file": "CLIENT_CERTIFICATE", "key_file": "CLIENT_KEY"}
    values = {
        "endpoint": endpoint,
        "signal_endpoints": {signal: endpoint} if os.environ.get(f"{_PREFIX}{signal.upper()}_ENDPOINT") else None,
        "protocol": variable("PROTOCOL").lower().replace("http/json", "http/protobuf"),
        "headers": {unquote(name).strip(): unquote(value) for name, _, value in pairs},
        "compression": variable("COMPRESSION").lower().replace("deflate", "gzip"),  # every OTLP server takes gzip
        "timeout": _timeout(variable("TIMEOUT")),
        "tls": {key: variable(name) for key, name in files.items() if variable(name)},
    }
    return {key: value for key, value in values.items() if value}
