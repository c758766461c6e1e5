"""Passwords in drivers' connection strings and calls, and in tables."""

from spanguard.detectors.context import before
from spanguard.detectors.patterns import Pattern
from spanguard.detectors.rules import CUED, Found, Rule
from spanguard.detectors.secrets.commands import SQL_HASH, VALUE, value_at
from spanguard.detectors.secrets.passwords import is_password, is_real
from spanguard.detectors.secrets.randomness import is_random
from spanguard.detectors.tables import ColumnRule

_OTHER_KEYWORD = (
    r"(?i:server|data source|host(?:name)?|database|dbname|initial catalog|user(?: ?id|name)?|uid|driver|dsn"
    r"|provider|port"
    r"|sslmode|account|ssl)"
)
_NEIGHBOUR = Pattern(
    rf"\b{_OTHER_KEYWORD} ?= ?[^\n]*\x00|\x00[^\n]*[;& ] ?{_OTHER_KEYWORD} ?=|(?:jdbc:|:\d{{4,5}},)[^\n]*\x00"
)
_KEYWORD = r"(?i:password|pwd) ?= ?"
# ODBC wraps a value in braces. After a semicolon, only another one ends it.
_KEYWORD_VALUE = (
    r"\{(?:[^}\"\n]|\}\})+\}|'[^'\"\n,][^'\"\n]*'|\"[^\"\n\s,:;\]}+][^\"\n]*\";|[^\s;\"'&][^\n;\"'&=]*;|[^\s;\"'&`]+"
)
_SLOT_IN_BRACES = Pattern(r"\A\{(?:[A-Za-z]*(?:[_.]|(?i:pass|pwd|secret|cred))[A-Za-z_.]*(?:[(\[].*)?|\w{0,3})\}\z")
_EXPRESSION = Pattern(r"\A[A-Za-z_]+[._(\[][A-Za-z_.(\[)\]]*[,)]*\z|\A(?:None|null|[Tt]rue|[Ff]alse)\b")
_VALUES = Pattern(r"(?i:\bvalues) ?\(")
_WORD_AND_DIGITS = Pattern(r"\A[A-Za-z]{4,}\d{2,}[A-Za-z]*\z")
_REACH = 200


def _keyword_value(text: bytes, start: int, end: int) -> Found:
    """As in `Server=db;Password=...`, libpq's `host=db password=...` and JDBC's `?user=a&password=...`."""
    value, preceding = text[start:end], before(text, start, _REACH)
    separator = preceding.rstrip(b" =").rstrip(b"PASWORDpasword")[-2:]
    is_argument = separator in (b", ", b"  ") or separator.endswith(b"(")
    if is_argument or not _NEIGHBOUR.occurs_in(preceding + b"\0" + text[end - 1 : end + _REACH]):
        return None
    if value.startswith(b"{"):
        is_slot = _SLOT_IN_BRACES.occurs_in(value) or not is_real(value[1:-1])
        return None if is_slot else (start + 1, end - 1, CUED)
    if separator.endswith(b" ") and separator != b"; " and value[0] not in b"\"'":
        value = value.split()[0]
    elif separator.endswith(b","):
        value = value.partition(b",")[0]
    value = value.removesuffix(b";")
    return None if _EXPRESSION.occurs_in(value) else _real(text, start, start + len(value))


def _real(text: bytes, start: int, end: int) -> Found:
    if text[start] in b"\"'":
        start, end = start + 1, end - 1
    return (start, end, CUED) if end - start >= 4 and is_real(text[start:end]) else None


def _strong(text: bytes, start: int, end: int) -> Found:
    """For places that mostly hold something else, as `sip:ana2@host:5060` shows."""
    if _WORD_AND_DIGITS.occurs_in(text[start:end]):
        return _real(text, start, end)
    return (start, end, CUED) if is_password(text[start:end]) else None


def _random(text: bytes, start: int, end: int) -> Found:
    return _real(text, start, end) if is_random(text[start:end]) else None


def _variable(text: bytes, start: int, end: int) -> Found:
    """A default such as `POSTGRES_PASSWORD=postgres` repeats a word of its name."""
    value, name = text[start:end].strip(b"\"'"), before(text, start, 32).lower()
    return None if value.lower() in name or _EXPRESSION.occurs_in(value) else value_at(text, start, end)


def _in_column(text: bytes, start: int, end: int) -> Found:
    quotes = text[start - 1 : start] + text[end : end + 1]
    is_sql_string = quotes == b"''" or (quotes == b'""' and _VALUES.occurs_in(before(text, start, _REACH)))
    is_hash = text.startswith((b"$2", b"$argon", b"pbkdf2"), start)
    if is_sql_string and not is_hash:
        return _real(text, start, end)
    return None if b" " in text[start:end] or text[start] in b"-$" else _strong(text, start, end)


_USER = r"[A-Za-z_][\w.$#-]*"
_PASSWORD = r"[^\s\"'`]"
_STRING = r"(?:\"[^\"\n]*\"|'[^'\n]*'|[\w$.]+)"
_LITERAL = r"(\"[^\"\n\s,][^\"\n]*\"|'[^'\"\n\s,][^'\"\n]*')"
_TWO_ARGUMENTS = (
    r"(?:getConnection|new PDO|DBI->connect|mysqli?_p?connect|new mysqli|new Sequelize|\bFTP(?:_TLS)?"
    r"|(?:mssql|mysql|MySQLdb|ibm_db)\.connect)"
)
_ONE_ARGUMENT = (
    r"(?:auth ?= ?|HTTP(?:Basic|Digest)Auth|[bB]asic_?[aA]uth|AuthTokens\.basic|PlainCredentials"
    r"|NetworkCredential|PasswordCredentials|PlainTextAuthProvider|\.login|db\.auth|simple_bind_s"
    r"|(?:Oracle|oracledb)\.connect|oci_connect)"
)
_VARIABLE = r"(?:PASSWORD|PASSWD|_PWD|_PASS|SSHPASS|REDISCLI_AUTH)="
_HOST_AND_PORT = r"@(?://|[\w.-]+(?::\d\d|/\w+/\w+\?))"
_ORACLE = r"jdbc:oracle:|sqlplus|sqlldr|expdp|impdp|rman target|(?:conn(?:ect)?|CONN(?:ECT)?)[ (][\"']?\w+/"
_COLUMN = r"(?i:(?:\b|_)(?:password|passwd|pwd|pass)[\"`\] ]*(?:[,|;\t\r\n]|\z))"
_HEADING = (
    r"(?i:[,|\t;(_] ?[\"`\[]?(?:pass(?:word|wd)?|pwd)[\"`\]]?[,|\t;\r\n]|\| pass(?:word)? +\||password[\"`]?[,\t;]\S"
    r"|\)\s*values\b)"
)
_KEY_COLUMN = r"(?i:(?:\b|_)(?:api_?key|secret(?:_key)?|(?:access|auth|refresh|api|session)_token|token)\b)"
RULES = [
    ColumnRule(
        "api_key", r"[\w+/.~=-]{16,}", _random, screen=r"(?i:\)\s*values\b)", cue=_KEY_COLUMN, heading=_KEY_COLUMN
    ),
    Rule(
        "password",
        rf"\b(?:sqlplus|sqlldr|expdp|impdp)(?: -\w+)* {_USER}/([^\s\"'`/@]+)(?:\s|\z|\")",
        _real,
        screen=_ORACLE,
    ),
    Rule(
        "password",
        rf"\b{_KEYWORD}({_KEYWORD_VALUE})",
        _keyword_value,
        screen=rf"[;&?,\s\"']{_KEYWORD}[^\s,)][^,)]{{3}}|\A{_KEYWORD}",
        cue=rf"\b{_OTHER_KEYWORD} ?=|jdbc:|:\d{{4,5}},",
        in_urls=True,
    ),
    # Go's MySQL driver, and any DSN without a scheme.
    Rule(
        "password",
        rf"\b{_USER}:([^\s\"'`/]{_PASSWORD}*)@(?:(?:tcp[46]?|unix|cloudsql)\(|/\w)",
        _real,
        screen=r"@(?:(?:tcp[46]?|unix|cloudsql)\(|/\w)",
    ),
    Rule(
        "password",
        rf"(?:\A|[\s\"'=(]){_USER}:([^\s\"'`/]+)@[\w.-]+(?::\d{{2,5}}\b|/\w+/\w+\?)",
        _strong,
        screen=_HOST_AND_PORT,
    ),
    # Oracle
    Rule(
        "password",
        r"(?:jdbc:oracle:\w+:|\b(?:sqlplus|sqlldr|expdp|impdp|rman target|(?i:conn(?:ect)?))"
        rf"(?: -\w+)*[ (][\"']?(?:userid=)?){_USER}/([^\s\"'`/][^\s\"'`]*)@",
        _real,
        screen=_ORACLE,
    ),
    Rule(
        "password",
        rf"(?:\A|[\s\"'=(]){_USER}/([^\s\"'`/]+)@(?://[\w.-]+|[\w.-]+:\d{{4}}[/:])",
        _real,
        screen=_HOST_AND_PORT,
    ),
    # A line of .pgpass
    Rule(
        "password",
        r"(?:\A|[\n\"'])[\w.*-]+:(?:543\d|6432):[\w*-]+:[\w*.-]+:([^\s\"']+)",
        _real,
        screen=r":(?:543\d|6432):",
    ),
    Rule("password", rf"{_TWO_ARGUMENTS}\(\s*(?:{_STRING},\s*){{2}}{_LITERAL}", _real, screen=rf"{_TWO_ARGUMENTS}\("),
    Rule("password", rf"{_ONE_ARGUMENT}\(\s*{_STRING},\s*{_LITERAL}\s*[,)]", _real, screen=rf"{_ONE_ARGUMENT}\("),
    Rule("password", rf"LoginModule required[^;]*?password={_LITERAL}", _real, screen="LoginModule required"),
    Rule("password", rf"{_VARIABLE}({VALUE})", _variable, screen=_VARIABLE, in_urls=True),
    ColumnRule("password", r"[^\s\"'](?:[^\"'\r]*[^\s\"'])?", _in_column, screen=_HEADING, heading=_COLUMN),
    Rule(
        "password",
        rf"(?i:pass|pw)[^()]*\)\s*(?i:values)\s*\([^;]*?\b{SQL_HASH}{_LITERAL}",
        _real,
        screen=SQL_HASH + "[\"']",
    ),
]
