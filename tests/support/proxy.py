"""Runs the real `spanguard` command."""

import json
import os
import socket
import subprocess
import sys

import grpc
import httpx
import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from spanguard.otlp.schema import GRPC_SERVICES
from tests.support.waiting import wait_for

COMMAND = [sys.executable, "-m", "spanguard"]
ANY_PORTS = ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0", "--console", "127.0.0.1:0"]


def environment(extra=None):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("OTEL_", "SPANGUARD_"))}
    return {**inherited, **(extra or {})}


def run(*arguments, env=None, **options):
    """Runs a command to its end."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment(env), **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Proxy:
    """`spanguard serve` on free ports, with `config` written to a file. It can be started again after a stop."""

    def __init__(self, folder, config=None, *flags, env=None, prefix=()):
        folder.mkdir(parents=True, exist_ok=True)
        self.config_file, self.data_dir, self._log = folder / "spanguard.yaml", folder / "data", folder / "log"
        self.write_config(config or {})
        files = ["--config", self.config_file, "--data-dir", self.data_dir]
        self._command = [*map(str, [*prefix, *COMMAND, "serve", *files, *ANY_PORTS, *flags])]
        self._env = environment(env)
        self.process = None
        self.client = httpx.Client(timeout=60, verify=False)

    def write_config(self, config):
        self.config_file.write_text(yaml.safe_dump(json.loads(json.dumps(config, default=str)), sort_keys=False))

    def start(self):
        addresses = self.data_dir / "addresses.json"
        addresses.unlink(missing_ok=True)
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._env)
        wait_for(lambda: addresses.exists() or self.process.poll() is not None, 120, self.log)
        assert self.process.poll() is None, self.log()
        found = {name: at.replace("0.0.0.0", "127.0.0.1") for name, at in json.loads(addresses.read_text()).items()}
        self.grpc_address = found.get("grpc")
        self.http_url, self.console_url = f"http://{found.get('http')}", f"http://{found.get('console')}"
        return self

    def log(self):
        return self._log.read_text()

    def wait_for_log(self, text):
        wait_for(lambda: text in self.log(), explain=self.log)

    def post(self, body, signal="traces", headers=None):
        headers = {"content-type": "application/x-protobuf", **(headers or {})}
        return self.client.post(f"{self.http_url}/v1/{signal}", content=body, headers=headers)

    def send(self, body, signal="traces", headers=None):
        """Posts, and insists on an acknowledgement."""
        response = self.post(body, signal, headers)
        assert response.status_code == 200, response.content

    def export(self, body, signal="traces", **options):
        with grpc.insecure_channel(self.grpc_address) as channel:
            return channel.unary_unary(f"/{GRPC_SERVICES[signal]}/Export")(body, timeout=60, **options)

    def metric(self, name, **labels):
        """The sum of the series of `spanguard_NAME` that have these labels."""
        families = text_string_to_metric_families(self.client.get(f"{self.console_url}/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == f"spanguard_{name}"]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def workers(self):
        return psutil.Process(self.process.pid).children()

    def stop(self):
        """Drains. Returns the exit code."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()
        self.client.close()
