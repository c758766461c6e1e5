"""A place to listen on."""

import ipaddress
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic_core import CoreSchema, core_schema


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, written: object) -> Self | None:
        """None for `off`."""
        if written == "off" or written is False:
            return None
        if isinstance(written, cls):
            return written
        host, colon, port = str(written).strip().rpartition(":")
        if not (colon and port.isascii() and port.isdigit() and int(port) < 65536) or "/" in host:
            raise ValueError("write HOST:PORT, such as 127.0.0.1:4317, or off")
        return cls(host.strip("[]") or "0.0.0.0", int(port))

    @classmethod
    def of_url(cls, url: str) -> Self:
        parts = urlsplit(url)
        return cls(parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80))

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(cls.parse, serialization=core_schema.to_string_ser_schema())
