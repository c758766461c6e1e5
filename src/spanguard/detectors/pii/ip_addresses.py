"""Public IP addresses. The ranges kept for documentation count, as emails at example.com do."""

import ipaddress

from spanguard.detectors.context import before
from spanguard.detectors.patterns import WORD_START, Pattern
from spanguard.detectors.rules import CUED, LIKELY, Found, Rule

_V6_DOCUMENTATION = ipaddress.ip_network("2001:db8::/32")
_VERSION = Pattern(
    rf"(?:(?i:{WORD_START}(?:v|ver|versions?|versión|release|build|firmware|driver|patch|rev|revision|sdk|section|sec"
    r"|linux|kernel|jvm|vm|jdk|jre|java|openjdk|temurin|corretto|zulu|windows|chrome|clause|chapter|paragraph"
    r"|table|figure|rfc ?\d+,?|oid|ec|(?:upgrad|updat|downgrad)\w+ (?:to|from))|версия|版本|§)"
    r"(?: is)?[\s\"'.:=_]{0,6}|[a-z]Version[\s\"':=]{1,5}|\b[A-Z]\w+/|\w[=<>~]=|[a-z]-|\.jar:|/(?:lib"
    r"|repository|\.m2|jars?|packages)/\S*)\z"
)
_VERSION_ENDING = Pattern(
    r"\A(?:\+\d|-(?i:alpha|beta|rc|dev|pre|snapshot|lts|jre|generic|microsoft|android|b\d|\d+[.-][a-z])|_\d"
    r"|\.(?i:jar|war|zip|tar|dll|whl|nupkg|rpm|deb|final|release|ga|el\d|amzn|x86))"
)
_CUE = Pattern(
    rf"(?i){WORD_START}(?:ips?|ipv[46]|addr\w*|host|server|dns|ping|gateway|proxy|client|resolver|src|dst|login"
    r"|nameserver)(?:\b|_)|://"
)


def _is_public(a: int, b: int) -> bool:
    """Of the addresses that the pattern lets through."""
    return not (a >= 224 or (a, b) == (169, 254) or (a == 100 and 64 <= b < 128))


def _v4(text: bytes, start: int, end: int) -> Found:
    written = text[start:end].lstrip(b"_IPip")
    start, parts = end - len(written), written.split(b".")
    if text[start - 1 : start] == b"." and text[max(start - 2, 0) : start - 1].isdigit():
        return None
    if (
        len(parts) != 4
        or max(map(len, parts)) > 3
        or text[end : end + 1].isalpha()
        or _VERSION_ENDING.occurs_in(text[end : end + 16])
    ):
        return None
    a, b, c, d = octets = list(map(int, parts))
    if not _is_public(a, b) or max(octets) > 255 or c == d == 0 or written != b"%d.%d.%d.%d" % (a, b, c, d):
        return None
    preceding = before(text, start)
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


# The start of an address, unless it is one of the private ones that logs are full of: 10, 127, 172.16-31 and 192.168.
_FIRST_TWO_PARTS = (
    r"(?:(?:[1-9]|1[1-9]|[2-9]\d|1[013-68]\d|12[0-689]|17[013-9]|19[013-9]|2[0-2]\d)\.\d{1,3}"
    r"|172\.(?:\d|1[0-5]|3[2-9]|[4-9]\d|\d{3})|192\.(?:\d\d?|2\d\d|1[0-57-9]\d|16[0-79]))"
)
_HEX = "[0-9a-fA-F]"
RULES = [
    Rule(
        "IP_ADDRESS",
        rf"(?:\b|_|IP|ip){_FIRST_TWO_PARTS}(?:\.\d+){{2,}}",
        _v4,
        screen=rf"(?:{WORD_START}|IP|ip){_FIRST_TWO_PARTS}\.\d{{1,3}}\.\d",
    ),
    Rule(
        "IP_ADDRESS",
        rf"{_HEX}+(?::{_HEX}+)*::{_HEX}*(?::{_HEX}+)*|{_HEX}+(?::{_HEX}+){{7,}}",
        _v6,
        screen=rf"{_HEX}:{_HEX}{{1,4}}::|::{_HEX}{{1,4}}:{_HEX}|(?::{_HEX}{{1,4}}){{4}}:",
    ),
]
