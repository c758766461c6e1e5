"""One HTTP/2 request at a time, with its trailers, which HTTP client libraries leave out."""

import http.client
import select
import socket
import ssl
import time
import urllib.request
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error

from spanguard.config.address import Address

_MAX_REPLY_BYTES = 4 << 20
_LAST_STREAM = 1 << 30


@dataclass
class Reply:
    headers: dict[str, str] = field(default_factory=dict)  # and trailers
    body: bytes = b""
    ended: bool = False


class _Protocol(H2Connection):
    last_served_stream: int | None = None

    def _receive_goaway_frame(self, frame: Any) -> tuple[list[Any], list[events.Event]]:
        """h2 would read nothing more, but a server that is going away still answers what it has taken."""
        self.last_served_stream = frame.last_stream_id
        return [], []


def _connect(address: Address, tls: ssl.SSLContext | None, timeout: float) -> socket.socket:
    """Through the proxy that the environment names, if any, as gRPC's own clients do."""
    direct = address.is_loopback or urllib.request.proxy_bypass(str(address))
    proxy = urlsplit("" if direct else urllib.request.getproxies().get("https", ""))
    host, port = (proxy.hostname, proxy.port or 80) if proxy.hostname else (address.host, address.port)
    client = http.client.HTTPConnection(host, port, timeout)
    if proxy.hostname:
        login = b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode()).decode()
        client.set_tunnel(
            address.host, address.port, {"Proxy-Authorization": f"Basic {login}"} if proxy.username else {}
        )
    client.connect()
    return tls.wrap_socket(client.sock, server_hostname=address.host) if tls else client.sock


class Connection:
    """For one thread. Methods raise OSError or H2Error, after which it must be closed."""

    def __init__(self, address: Address, tls: ssl.SSLContext | None, timeout: float) -> None:
        self._timeout = timeout
        self._socket = _connect(address, tls, timeout)
        self._protocol = _Protocol(H2Configuration(header_encoding="latin-1"))
        self._protocol.initiate_connection()

    def is_reusable(self) -> bool:
        """Reads what came while it was idle, such as pings or a goodbye."""
        waiting = select.poll()
        waiting.register(self._socket, select.POLLIN)
        try:
            while waiting.poll(0):
                self._exchange(Reply(), 0, time.monotonic() + 0.1)
        except (OSError, H2Error):
            return False
        protocol = self._protocol
        is_idle = not protocol.open_outbound_streams and protocol.highest_outbound_stream_id < _LAST_STREAM
        return is_idle and protocol.last_served_stream is None

    def request(self, headers: Sequence[tuple[str, str]], body: bytes) -> Reply:
        protocol, deadline = self._protocol, time.monotonic() + self._timeout
        stream, reply, unsent = protocol.get_next_available_stream_id(), Reply(), memoryview(body)
        protocol.send_headers(stream, headers)
        while not reply.ended:
            while (
                unsent
                and (room := min(protocol.local_flow_control_window(stream), protocol.max_outbound_frame_size)) > 0
            ):
                protocol.send_data(stream, bytes(unsent[:room]), end_stream=len(unsent) <= room)
                unsent = unsent[room:]
            self._exchange(reply, stream, deadline)
            if protocol.last_served_stream is not None and protocol.last_served_stream < stream:
                raise ConnectionError("the server is going away")
        return reply

    def _exchange(self, reply: Reply, stream: int, deadline: float) -> None:
        self._socket.settimeout(max(0.001, deadline - time.monotonic()))
        self._socket.sendall(self._protocol.data_to_send())
        received = self._socket.recv(65536)
        if time.monotonic() > deadline:
            raise TimeoutError("timed out")
        if not received or received.startswith(b"HTTP/1."):
            raise ConnectionError("the server speaks only HTTP/1" if received else "the server closed the connection")
        for event in self._protocol.receive_data(received):
            if getattr(event, "stream_id", None) == stream:
                self._note(event, reply)

    def _note(self, event: events.Event, reply: Reply) -> None:
        if isinstance(event, events.ResponseReceived | events.TrailersReceived):
            reply.headers.update((str(name), str(value)) for name, value in event.headers)
        elif isinstance(event, events.DataReceived):
            reply.body = (reply.body + event.data)[:_MAX_REPLY_BYTES]
            self._protocol.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, events.StreamEnded):
            reply.ended = True
        elif isinstance(event, events.StreamReset) and not reply.ended:
            raise ConnectionError(f"the server reset the stream (code {event.error_code})")

    def close(self) -> None:
        self._socket.close()
