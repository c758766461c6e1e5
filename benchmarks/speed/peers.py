"""The other proxies, each taking gRPC and sending gzipped HTTP protobuf in batches."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from benchmarks.harness.processes import ROOT, Server, built, collector, free_address
from spanguard.detectors.catalogue import ALL_TYPES, rule_set

# What someone would write by hand for the redaction processor.
COMMON_PATTERNS = (
    r"[\w.+-]+@[\w-]+\.[\w.]+",
    r"\b(?:\d{4}[ -]?){3}\d{4}\b",
    r"\b\d{3}-\d{2}-\d{4}\b",
    r"\+\d[\d ()-]{7,16}\d",
    r"\b[A-Z]{2}\d{2}[A-Z0-9 ]{11,30}",
    r"\b(?:\d{1,3}\.){3}\d{1,3}\b",
    r"AKIA[A-Z2-7]{16}",
    r"gh[pousr]_\w{36}",
    r"sk-[\w-]{20,}",
    r"eyJ[\w-]+\.[\w-]+\.[\w-]+",
)


def spanguard_patterns() -> list[str]:
    """The masker's patterns that apply to any text. Those that wait for a cue word are left out."""
    return list(dict.fromkeys(rule.pattern.source for rule in rule_set(ALL_TYPES).rules if not rule.cue))


def _collector_config(destination: str, **queue: object) -> dict:
    sending_queue = {"queue_size": 10_000, "block_on_overflow": True, **queue}
    return {
        "receivers": {"otlp": {"protocols": {"grpc": {"max_recv_msg_size_mib": 64}}}},
        "processors": {"batch": {"timeout": "200ms", "send_batch_size": 2048}},
        "exporters": {"otlp_http": {"endpoint": destination, "compression": "gzip", "sending_queue": sending_queue}},
        "service": {
            "pipelines": {"traces": {"receivers": ["otlp"], "processors": ["batch"], "exporters": ["otlp_http"]}}
        },
    }


def persistent_collector(destination: str) -> AbstractContextManager[Server]:
    """It acknowledges before it stores and does not sync its file, so it does less than spanguard."""
    config = _collector_config(destination, storage="file_storage")
    config["extensions"] = {"file_storage": {"directory": "."}}
    config["service"]["extensions"] = ["file_storage"]
    return collector(config)


def redacting_collector(destination: str, patterns: Sequence[str]) -> AbstractContextManager[Server]:
    config = _collector_config(destination)
    blocked = [pattern.replace("$", "$$") for pattern in patterns]
    config["processors"]["redaction"] = {"allow_all_keys": True, "blocked_values": blocked, "summary": "silent"}
    config["service"]["pipelines"]["traces"]["processors"].insert(0, "redaction")
    return collector(config)


@contextmanager
def rotel(destination: str) -> Iterator[Server]:
    agent = next(built("peers", "peers").glob("lib/*/site-packages/rotel/rotel-agent"))
    with Server() as server:
        server.addresses = {"grpc": free_address(), "http": free_address()}
        options = {
            "--otlp-grpc-endpoint": server.addresses["grpc"],
            "--otlp-http-endpoint": server.addresses["http"],
            "--otlp-exporter-endpoint": destination,
            "--otlp-exporter-protocol": "http",
            "--otlp-exporter-compression": "gzip",
            "--batch-max-size": 2048,
        }
        server.start([agent, "start", *(f"{name}={value}" for name, value in options.items())], server.listening)
        yield server


@contextmanager
def bare_grpc_server() -> Iterator[Server]:
    with Server() as server:
        server.addresses = {"grpc": free_address()}
        server.start([sys.executable, ROOT / "peers/bare_grpc_server.py", server.addresses["grpc"]], server.listening)
        yield server
