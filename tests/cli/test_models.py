import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.proxy import run
from tests.support.tiny_models import tiny_classifier

COMMIT = "1" * 40
FILES = {"onnx/model.onnx": "model.onnx", "tokenizer.json": "tokenizer.json", "config.json": "config.json"}


class Hub(BaseHTTPRequestHandler):
    """The routes of a model hub that a download uses. It has one model, example/rude."""

    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path.startswith("/api/models/example/rude/tree/"):
            listed = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in [*FILES, "model.py"]]
            status, body = 200, json.dumps(listed).encode()
        elif self.path.startswith("/example/rude/resolve/"):
            status, body = 200, (self.server.folder / FILES[self.path.split("/", 5)[5]]).read_bytes()
        else:
            status, body = 404, b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.folder = [], tiny_classifier(tmp_path / "source", {"ok": [], "rude": ["oaf"]})
        server.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "home"),
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": "0",
            "HF_TOKEN": "",
            "NO_PROXY": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def config(tmp_path):
    guard = {"evaluator": "toxicity-detector", "options": {"model": "example/rude"}}
    path = tmp_path / "spanguard.yaml"
    path.write_text(json.dumps({"data_dir": str(tmp_path / "data"), "policies": {"chat": {"guards": [guard]}}}))
    return path


def test_serve_names_the_command_and_downloads_nothing(hub, config):
    addresses = [part for flag in ("--grpc", "--http", "--console") for part in (flag, "127.0.0.1:0")]
    done = run("serve", "--config", config, *addresses, env=hub.env)
    assert done.returncode == 2
    assert "run: spanguard models pull example/rude" in done.stderr
    assert hub.asked == []


def test_pull_fetches_what_a_config_uses_and_list_shows_it(hub, config):
    pulled = run("models", "pull", "--config", config, env=hub.env)
    assert pulled.returncode == 0, pulled.stderr
    assert {path.split("/", 5)[5] for path in hub.asked if "/resolve/" in path} == FILES.keys()
    hub.asked.clear()
    listed = run("models", "list", env=hub.env).stdout
    assert listed == pulled.stdout
    assert listed.startswith("example/rude ")
    assert hub.asked == []


def test_an_unknown_model_is_one_line(hub):
    done = run("models", "pull", "example/absent", env=hub.env)
    assert done.returncode == 2
    assert done.stderr.startswith("spanguard: cannot download 'example/absent': the hub answers 404")
    assert done.stderr.count("\n") == 1


WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["numpy", "onnxruntime", "tokenizers", "huggingface_hub"]))
from spanguard.evaluators.registry import BUILT_IN, find_evaluator
from tests.support.guarding import OneGuard
for slug in BUILT_IN:
    find_evaluator(slug)
for slug in ("refusal", "profanity-detector", "prompt-perplexity"):
    print(OneGuard(slug)("Hello.", input="Hi.").status)
OneGuard("toxicity-detector")
"""


def test_without_the_extra_only_model_guards_are_refused(pytestconfig):
    command = [sys.executable, "-c", WITHOUT_THE_EXTRA]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert done.stdout.split() == ["PASSED"] * 3
    assert "pip install 'spanguard[models]'" in done.stderr.splitlines()[-1]
