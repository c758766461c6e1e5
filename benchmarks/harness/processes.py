"""Starts real servers on loopback and reads what they cost. The readings need Linux."""

import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import psutil
import yaml

from tests.support.proxy import ANY_PORTS, COMMAND, environment, free_port

ROOT = Path(__file__).parents[2]
BUILD = ROOT / ".build"
START_TIMEOUT = 300.0


class Server:
    """A process and its children, with a scratch folder. Its output goes to `log`."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="spanguard-")
        self._popen: subprocess.Popen[bytes] | None = None
        self.folder = Path(self._scratch.name)
        self.log = self.folder / "output.log"
        self.addresses: dict[str, str] = {}  # HOST:PORT by protocol

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._scratch.cleanup()

    def write_config(self, config: Mapping[str, object]) -> Path:
        path = self.folder / "config.yaml"
        path.write_text(yaml.safe_dump(config, sort_keys=False))
        return path

    def start(self, command: Sequence[object], ready: Callable[[], bool], env: Mapping[str, str] | None = None) -> None:
        with self.log.open("ab") as log:
            self._popen = subprocess.Popen(
                [str(word) for word in command],
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=environment(env),
            )
        deadline = time.monotonic() + START_TIMEOUT
        while not ready():
            if self._popen.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{self.log.read_text()[-4000:]}")
            time.sleep(0.02)

    def stop(self) -> None:
        if self._popen is None:
            return
        self._popen.terminate()
        try:
            self._popen.wait(30)
        except subprocess.TimeoutExpired:
            self._popen.kill()
            self._popen.wait()

    def listening(self) -> bool:
        return all(accepts_connections(address) for address in self.addresses.values())

    def processes(self) -> list[psutil.Process]:
        assert self._popen is not None
        root = psutil.Process(self._popen.pid)
        return [root, *root.children(recursive=True)]

    def cpu_seconds(self) -> float:
        """User and system time, from each process's CPU clock: /proc counts only in steps of 10 ms."""
        return sum(time.clock_gettime((~process.pid << 3) | 2) for process in self.processes())

    def peak_megabytes(self) -> float:
        """The sum of each process's highest resident size. Pages that they share count once for each."""
        statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in self.processes()]
        return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) * 1024 / 1e6


def free_address() -> str:
    return f"127.0.0.1:{free_port()}"


def accepts_connections(address: str) -> bool:
    host, _, port = address.rpartition(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def built(name: str, target: str) -> Path:
    path = BUILD / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run `make {target}`")
    return path


@contextmanager
def spanguard(config: Mapping[str, object], *flags: str) -> Iterator[Server]:
    """`spanguard serve` on free ports. For one that can be killed and restarted, see tests.support.proxy."""
    with Server() as server:
        data_dir = server.folder / "data"
        addresses = data_dir / "addresses.json"
        command = [*COMMAND, "serve", "--config", server.write_config(config), "--data-dir", data_dir, *ANY_PORTS]
        server.start([*command, *flags], addresses.exists)
        server.addresses = json.loads(addresses.read_text())
        yield server


@contextmanager
def collector(config: dict, env: Mapping[str, str] | None = None) -> Iterator[Server]:
    """The real Collector. Its `otlp` receiver moves to free ports, and its own metrics are off."""
    with Server() as server:
        for protocol, settings in config["receivers"].get("otlp", {}).get("protocols", {}).items():
            settings["endpoint"] = server.addresses[protocol] = free_address()
        config["service"]["telemetry"] = {"metrics": {"level": "none"}}
        command = [built("otelcol", "collector"), "--config", server.write_config(config)]
        server.start(command, lambda: "Everything is ready" in server.log.read_text(), env)
        yield server
