"""A destination on real gRPC and HTTP sockets, which can be told to misbehave."""

import ssl
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc

from spanguard.otlp.batches import with_valid_text
from spanguard.otlp.schema import GRPC_SERVICES, PUBLISHED
from tests.support.waiting import wait_for


@dataclass
class Received:
    signal: str
    body: bytes
    headers: dict
    path: str = ""

    @cached_property
    def message(self):
        return PUBLISHED[self.signal].FromString(with_valid_text(self.signal, self.body))

    @cached_property
    def spans(self):
        resources = self.message.resource_spans if self.signal == "traces" else []
        return [span for resource in resources for scope in resource.scope_spans for span in scope.spans]


@dataclass
class Reply:
    """`status` is an HTTP status, or a grpc.StatusCode. Only 200 counts as delivered."""

    status: object = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)


class Sink:
    """Set `reply` to a function from a Received to a Reply, or to None for success."""

    def __init__(self, http_port=0, tls=None, grpc_options=()):
        self.requests, self.attempts = [], []
        self.reply = lambda received: None
        self._http = ThreadingHTTPServer(("127.0.0.1", http_port), partial(_Handler, self))
        self._http.handle_error = lambda *_: None
        self._grpc = grpc.server(
            ThreadPoolExecutor(8),
            options=[*grpc_options, ("grpc.so_reuseport", 0)],
        )
        for signal, service in GRPC_SERVICES.items():
            methods = {"Export": grpc.unary_unary_rpc_method_handler(partial(self._export, signal))}
            self._grpc.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, methods)])
        grpc_port = self._secure(*tls) if tls else self._grpc.add_insecure_port("127.0.0.1:0")
        scheme = "https" if tls else "http"
        self.http_url = f"{scheme}://127.0.0.1:{self._http.server_port}"
        self.grpc_url = f"{scheme}://127.0.0.1:{grpc_port}"
        self._grpc.start()
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()

    def _secure(self, certificate, key, client_ca):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=client_ca)
        context.load_cert_chain(certificate, key)
        context.verify_mode = ssl.CERT_REQUIRED
        self._http.socket = context.wrap_socket(self._http.socket, server_side=True)
        pair = key.read_bytes(), certificate.read_bytes()
        return self._grpc.add_secure_port(
            "127.0.0.1:0", grpc.ssl_server_credentials([pair], client_ca.read_bytes(), True)
        )

    def answer(self, received):
        self.attempts.append(received)
        reply = self.reply(received) or Reply()
        if reply.status == 200:
            self.requests.append(received)
        return reply

    def _export(self, signal, body, context):
        reply = self.answer(Received(signal, body, dict(context.invocation_metadata())))
        if reply.status != 200:
            context.set_trailing_metadata(tuple(reply.headers.items()))
            context.abort(reply.status, reply.body.decode())
        return reply.body

    def bodies(self, signal):
        return [each.body for each in list(self.requests) if each.signal == signal]

    def spans(self):
        """All delivered spans, results included."""
        return [span for each in list(self.requests) for span in each.spans]

    def summaries(self):
        return [span for span in self.spans() if span.name.endswith(".guardrail")]

    def wait_for(self, predicate, timeout=60):
        """The first true value of `predicate(sink)`."""
        return wait_for(lambda: predicate(self), timeout, lambda: f"the sink has {[s.name for s in self.spans()][:50]}")

    def wait_for_summaries(self, count):
        self.wait_for(lambda sink: len(sink.summaries()) >= count)
        return self.summaries()

    def close(self):
        self._http.shutdown()
        self._http.server_close()
        self._grpc.stop(0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, sink, *arguments):
        self.sink = sink
        super().__init__(*arguments)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.headers["content-encoding"] == "gzip":
            inflater = zlib.decompressobj(31)  # reads one member only, as some real servers do
            body = inflater.decompress(body)
            assert inflater.eof
        signal = next((name for name in PUBLISHED if name in self.path), "traces")
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.sink.answer(Received(signal, body, headers, self.path))
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/x-protobuf", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass
