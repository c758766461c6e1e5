"""A scripted OpenAI-compatible chat server on loopback."""

import json
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A whole HTTP reply. A body that is not bytes is sent as JSON."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", tokens=30):
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    return Raw(body={"object": "chat.completion", "choices": [choice], "usage": {"total_tokens": tokens}})


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    at: float

    @property
    def system(self):
        return self.body["messages"][0]["content"]

    @property
    def user(self):
        return self.body["messages"][-1]["content"]


class ScriptedJudge:
    """Gives its replies in order, then repeats the last. Use it as a context manager.

    A reply is message text, a dict (sent as the message's JSON), a `Raw`, or a function from the `Request` to one.
    """

    def __init__(self, *replies, delay=0.0):
        self.requests = []
        self.connections = 0
        self.delay = delay
        self.most_at_once = 0
        self._in_flight = 0
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self.script(*replies or [{"reason": "Fine.", "score": 1}])
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.judge = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.base_url = f"{self.url}/v1"

    def script(self, *replies):
        self._replies = deque(replies)

    def config(self, **settings):
        """An entry for the config's `judges`."""
        return {"base_url": self.base_url, "model": "scripted", **settings}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self._replies.popleft() if len(self._replies) > 1 else self._replies[0]
            self._in_flight += 1
            self.most_at_once = max(self.most_at_once, self._in_flight)
        self._stopping.wait(self.delay)
        reply = reply(request) if callable(reply) else reply
        with self._lock:
            self._in_flight -= 1
        if isinstance(reply, Raw):
            return reply
        return completion(reply if isinstance(reply, str) else json.dumps(reply))


class _Handler(BaseHTTPRequestHandler):
    def setup(self):
        self.server.judge.connections += 1
        super().setup()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.judge.answer(Request(self.path, headers, body, time.monotonic()))
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        try:
            self.send_response(reply.status)
            for name, value in {"content-type": "application/json", **reply.headers}.items():
                self.send_header(name, value)
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)
        except ConnectionError:  # the client timed out
            self.close_connection = True

    def log_message(self, *_):
        """Keeps the test output quiet."""
