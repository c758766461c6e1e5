"""Public IP addresses. The ranges kept for documentation count, as emails at example.com do."""

import ipaddress

from spanguard.detectors.patterns import Pattern
from spanguard.detectors.pii.context import WORD_START, before
from spanguard.detectors.rules import CUED, LIKELY, Found, Rule

_V6_DOCUMENTATION = ipaddress.ip_network("2001:db8::/32")
_VERSION = Pattern(
    rf"(?:(?i:{WORD_START}(?:v|ver|versions?|versión|release|build|firmware|driver|patch|rev|revision|sdk|section|sec"
    r"|clause|chapter|paragraph|table|figure|rfc ?\d+,?|oid|ec|(?:upgrad|updat|downgrad)\w+ (?:to|from))|версия|版本|§)"
    r"(?: is)?[\s\"'.:=_]{0,6}|[a-z]Version[\s\"':=]{1,5}|\b[A-Z]\w+/|\w[=<>~]=|[a-z]-)\z"
)
_PRERELEASE = (b"-alpha", b"-beta", b"-rc", b"-dev", b"-pre", b"-SNAPSHOT")
_CUE = Pattern(
    rf"(?i){WORD_START}(?:ips?|ipv[46]|addr\w*|host|server|dns|ping|gateway|proxy|client|resolver|src|dst|login|nameserver)(?:\b|_)|://"
)


def _is_public(a: int, b: int) -> bool:
    return not (
        a in (0, 10, 127)
        or a >= 224
        or (a, b) in ((192, 168), (169, 254))
        or (a == 172 and 16 <= b < 32)
        or (a == 100 and 64 <= b < 128)
    )


def _v4(text: bytes, start: int, end: int) -> Found:
    if text.startswith((b"10.", b"192.168.", b"127."), start):  # most of those in logs
        return None
    parts = text[start:end].split(b".")
    if (
        len(parts) != 4
        or max(map(len, parts)) > 3
        or text[end : end + 1].isalpha()
        or text.startswith(_PRERELEASE, end)
    ):
        return None
    a, b, c, d = octets = list(map(int, parts))
    if not _is_public(a, b) or max(octets) > 255 or c == d == 0 or text[start:end] != b"%d.%d.%d.%d" % (a, b, c, d):
        return None
    preceding = before(text, start)
    if preceding[-1:].isalpha() and not preceding.endswith((b"IP", b"ip")):
        return None
    if _VERSION.occurs_in(preceding) and not preceding.endswith((b"TCP/", b"UDP/", b"DIRECT/")):
        return None
    # Versions and numbered headings have small parts, and object identifiers begin alike.
    if (a < 20 and b < 30 and c < 20 and d < 100 and not a == b == c == d) or (a, b) in ((1, 3), (2, 5)):
        return (start, end, CUED) if _CUE.occurs_in(preceding + text[end : end + 20]) else None
    return start, end, LIKELY


def _v6(text: bytes, start: int, end: int) -> Found:
    if text[start - 1 : start].isalnum():  # a label such as "source:" ends in letters that are hex digits
        start = text.index(b":", start) + 1
    if text.endswith(b":", start, end) and not text.endswith(b"::", start, end):
        end -= 1
    if end - start > 39 or text[end : end + 1].isalnum():
        return None
    written = text[start:end].decode()
    groups = [group for group in written.split(":") if group]
    if len(groups) < 3 or max(map(len, groups)) < 4 or written.replace(":", "").isalpha():
        return None
    try:
        address = ipaddress.IPv6Address(written)
    except ValueError:
        return None
    public = (address.is_global and not address.is_multicast) or address in _V6_DOCUMENTATION
    return (start, end, LIKELY) if public else None


_HEX = "[0-9a-fA-F]"
RULES = [
    Rule("IP_ADDRESS", r"\d+(?:\.\d+){3,}", _v4, screen=r"\d\.\d{1,3}\.\d{1,3}\.\d"),
    Rule(
        "IP_ADDRESS",
        rf"{_HEX}+(?::{_HEX}+)*::{_HEX}*(?::{_HEX}+)*|{_HEX}+(?::{_HEX}+){{7,}}",
        _v6,
        screen=rf"{_HEX}:{_HEX}{{1,4}}::|::{_HEX}{{1,4}}:{_HEX}|(?::{_HEX}{{1,4}}){{4}}:",
    ),
]
