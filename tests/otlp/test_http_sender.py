import contextlib
import gc
import socket
import threading
import time
import tracemalloc

import pytest

from spanguard.config.address import Address
from spanguard.config.overrides import Overrides
from spanguard.config.transport import ExporterSettings
from spanguard.otlp.connections import proxy_for
from spanguard.otlp.senders import open_sender
from tests.support.sink import Reply


def test_retries_keep_no_copies_of_the_batch(sink):
    sink.reply = lambda _: sink.attempts.clear() or Reply(503)
    sender = open_sender(ExporterSettings(endpoint=sink.http_url, compression="none"))
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(30):
            assert sender.send("traces", [bytes(500_000)] * 2, {}).code == "HTTP 503"
        assert tracemalloc.get_traced_memory()[0] < 8_000_000
    finally:
        tracemalloc.stop()
        gc.enable()


def drip(first):
    yield first
    for _ in range(600):
        time.sleep(0.05)
        yield b"x"


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (drip(b"HTTP/1.1 200 OK\r\nx-slow: "), "timed out"),
        (drip(b"HTTP/1.1 200 OK\r\ncontent-length: 600\r\n\r\n"), "timed out"),
        ([b"HTTP/1.1 200 OK\r\ncontent-length: 600\r\n\r\nab"], "broken reply"),
        ([b"\x00\x01 nonsense\r\n"], "broken reply"),
        ([], "broken reply"),
        ([b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n"], "OK"),
        ([b"HTTP/1.0 202 Accepted\r\n\r\n"], "OK"),
    ],
)
def test_an_attempt_ends_by_its_deadline_whatever_the_reply(reply, code):
    def serve():
        with contextlib.suppress(OSError), listener.accept()[0] as connection:
            connection.recv(65536)
            for piece in reply:
                connection.sendall(piece)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        endpoint, timeout = f"http://127.0.0.1:{listener.getsockname()[1]}", 0.3 if code == "timed out" else 20
        sender = open_sender(ExporterSettings(endpoint=endpoint, compression="none", timeout=timeout))
        assert sender.send("traces", [b""], {}).code == code


def test_a_late_answer_to_one_request_is_not_taken_for_that_of_the_next():
    def serve():
        with contextlib.suppress(OSError), listener.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 102 Processing\r\n\r\n")
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        endpoint = f"http://127.0.0.1:{listener.getsockname()[1]}"
        sender = open_sender(ExporterSettings(endpoint=endpoint, compression="none", timeout=1))
        assert "OK" not in [sender.send("traces", [b""], {}).code for _ in range(2)]


def test_a_urls_login_and_query_are_sent_also_through_the_environments_proxy(sink, monkeypatch):
    monkeypatch.setenv("http_proxy", sink.http_url.replace("//", "//relay:pass@"))
    sender = open_sender(ExporterSettings(endpoint="http://me:p%40ss@apm.invalid/otlp?team=1"))
    assert sender.send("logs", [b""], {}).code == "OK"
    (request,) = sink.requests
    assert (request.path, request.headers["host"]) == ("http://apm.invalid/otlp/v1/logs?team=1", "apm.invalid")
    assert request.headers["authorization"] == "Basic bWU6cEBzcw=="
    assert request.headers["proxy-authorization"] == "Basic cmVsYXk6cGFzcw=="


@pytest.mark.parametrize(("host", "direct"), [("10.1.2.3", True), ("11.1.2.3", False), ("apm.corp.invalid", True)])
def test_no_proxy_takes_names_and_ranges(monkeypatch, host, direct):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", ".corp.invalid, 10.0.0.0/8")
    assert (proxy_for(Address(host, 4317), "https") is None) == direct


def test_the_standard_variables_take_any_case_and_a_timeout_of_0(sink, monkeypatch):
    values = {"ENDPOINT": sink.grpc_url, "PROTOCOL": "GRPC", "COMPRESSION": "DEFLATE", "TIMEOUT": "0"}
    for name, value in values.items():
        monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)
    assert open_sender(Overrides().load().exporters["otel"]).send("traces", [b""], {}).code == "OK"
