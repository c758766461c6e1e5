"""Credentials of no one provider: JWTs, passwords in URLs and HTTP headers."""

from spanguard.detectors.base64_text import from_base64
from spanguard.detectors.context import is_cut_at
from spanguard.detectors.patterns import Pattern
from spanguard.detectors.rules import CERTAIN, CUED, CUT, LIKELY, Found, Rule
from spanguard.detectors.secrets.passwords import is_real
from spanguard.detectors.secrets.providers import inside_blob
from spanguard.detectors.secrets.randomness import is_filler, is_random

# What may stand between a name and its value.
GAP = r"[ \t\"'`*\]]*"

_PORT = Pattern(r"\A\d*(?:[/?#,]|\z)")


def _jwt(text: bytes, start: int, end: int) -> Found:
    if text[start - 1 : start].isalnum() or inside_blob(text, start):
        return None
    header, _, rest = text[start:end].partition(b".")
    fields = from_base64(header[:1024])
    if b'"alg"' not in fields and b'"typ"' not in fields and not rest.startswith(b"eyJ"):
        return None
    if b"." in rest:
        return start, end, CERTAIN
    return (start, end, CUT) if is_cut_at(text, end) else None


def _url_password(text: bytes, start: int, end: int) -> Found:
    password = text[start:end]
    is_port = _PORT.occurs_in(password) and not password.isdigit()
    # As in postgres:postgres@localhost, which manuals print.
    is_default = text.endswith(b"//%s:" % password, 0, start) and text.startswith((b"@localhost", b"@127."), end)
    return (start, end, CUED) if not is_port and not is_default and is_real(password) else None


def _database_password(text: bytes, start: int, end: int) -> Found:
    return None if b"://" in text[start:end] else _url_password(text, start, end)


def _cut_url_password(text: bytes, start: int, end: int) -> Found:
    is_cut = is_cut_at(text, end + (text[end : end + 1] == b"@"))
    return (start, end, CUT) if is_cut and not text[start : start + 1].isdigit() and is_real(text[start:end]) else None


def _token(text: bytes, start: int, end: int) -> Found:
    token = text[start:end].rstrip(b".")
    return (start, start + len(token), CUED) if is_random(token) and not is_filler(token) else None


def _basic(text: bytes, start: int, end: int) -> Found:
    pair = from_base64(text[start:end])
    user, colon, password = pair.partition(b":")
    readable = pair.isascii() and pair.decode().isprintable()
    return (start, end, CERTAIN) if colon and readable and len(pair) > 4 and is_real(password or user) else None


def _cookies(text: bytes, start: int, end: int) -> Found:
    values = (cookie.partition(b"=")[2] for cookie in text[start:end].split(b";"))
    return (start, end, LIKELY) if any(len(value) >= 16 and is_random(value) for value in values) else None


_USER = r"://[^\s:/?#\[\"'<>]*:"
_DATABASE = (
    r"(?:postgres(?:ql)?|mysql|mariadb|mssql|sqlserver|oracle|mongodb|rediss?|amqps?|clickhouse|snowflake"
    r"|neo4j|smtps?)(?:\+\w+)?"
)
_PASSWORD = r"[^\s\"'<>`@]"
RULES = [
    Rule(
        "jwt",
        r"eyJ[\w-]{10,}={0,2}(?:\.[\w-]*={0,2}\.[\w-]+(?:\.[\w-]{16,}){0,2}|\.[\w-]+)",
        _jwt,
        screen=r"eyJ[\w-]{6}",
    ),
    Rule(
        "url_password",
        rf"{_USER}({_PASSWORD}+(?:@[^\s\"'<>`@/,;]+)*)@[\w\[/$({{-]",
        _url_password,
        screen=rf"{_USER}\S*@",
        in_urls=True,
    ),
    # A database's URL has no `@` in its path, so its password may hold any sign.
    Rule(
        "url_password",
        rf"\b{_DATABASE}{_USER}([^\s\"'`]+?(?:@[^\s\"'`,?]+)*)@[\w\[]",
        _database_password,
        screen=rf"{_USER}\S*@",
        in_urls=True,
    ),
    Rule(
        "url_password", rf"{_USER}([^\s\"'<>`@/…]{{2,}}[^\s\"'<>`@/….])", _cut_url_password, screen=rf"{_USER}[^\s\d]"
    ),
    Rule(
        "url_password",
        r"://([\w-]{32,})@(?:github|gitlab|bitbucket|dev\.azure)\.",
        _token,
        screen=r"@(?:git|bitb|dev\.)",
    ),
    Rule(
        "basic_auth",
        r"\b(?:Basic|basic|BASIC) ([A-Za-z0-9+/]{8,}={0,2})",
        _basic,
        screen=r"(?i:basic) [A-Za-z0-9+/][a-z]{0,5}[A-Z0-9+/]",
    ),
    Rule("bearer_token", r"(?i:\bbearer)[ +]+([\w.~+/-]{16,}=*)", _token, screen=r"(?i:bearer)[ +]+[\w.~+/-]{12}"),
    Rule(
        "bearer_token",
        rf"(?i:authorization){GAP}[:=,]{GAP}(?:[A-Za-z-]+ )?([\w.~+/-]{{16,}}=*)",
        _token,
        screen=rf"(?i:authorization){GAP}[:=,]",
    ),
    Rule(
        "cookie",
        rf"(?i:cookie){GAP}:{GAP}([\w.-]+=[^\s\"';]+(?:; ?[\w.-]+=[^\s\"';]+)*)",
        _cookies,
        screen=rf"(?i:cookie){GAP}:",
    ),
]
