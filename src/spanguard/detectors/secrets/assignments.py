"""Values that only their name gives away, as in `API_KEY=...` or "my password is ..."."""

from spanguard.detectors.escapes import also_escaped
from spanguard.detectors.patterns import Pattern
from spanguard.detectors.rules import CUED, Found, Rule
from spanguard.detectors.secrets.credentials import GAP, RAW_GAP
from spanguard.detectors.secrets.randomness import is_placeholder, is_random, is_strong, is_variable

_PASSWORD_NAME = (
    r"(?:(?i:pass(?:word|wd|phrase|wort|code)|pwd|[_.]pass|_pw"
    r"|contraseña|senha|mot de passe|wachtwoord|kennwort|пароль)|密码|パスワード|비밀번호)"
)
_KEY_NAME = (
    r"(?:(?i:secret|token|credentials?|_auth|(?:api|access|secret|private|auth|app|application|client|account|admin|master"
    r"|service|subscription|licen[sc]e|encryption|signing|shared|consumer|write|ingest)[ _.-]?key|x-honeycomb-team)"
    r"|_KEY|[?&](?:key|sig)|密钥)"
)
_SUFFIX = r"(?i:[_-]?(?:value|base|prod|live|dev|\d))?"
_SIGN = r"(?::=|=>|[:=]|\b(?:is|ist|es|est|to)\b:?|是|は)"
_TYPE = r"(?:: ?(?:str|string|String) ?)?"

# Tokens and keys that open nothing.
_HARMLESS_NAME = Pattern(
    r"(?i)(?:page|next|continuation|cursor|sync|pagination|cancel|cancellation|idempotency|request|client|public|publishable"
    r"|cache|primary|foreign|partition|sort|object|s3|row|site|publickey|[bep][oa][sd])[ _.-]?(?:token|key)\W*\z"
)
_EXPRESSION = Pattern(
    r"\A[A-Za-z_$][\w$]*(?:(?:\.|->|::)[A-Za-z_]\w*)*[(\[]|\A[A-Za-z_]\w*(?:\.[a-z_]\w*)+\z|\A[A-Za-z]+_[A-Za-z_]+\d*\z"
)
_NOT_A_PASSWORD = Pattern(
    r"(?i)passw(?:or)?d|secret|\A(?:[a-z]+://|[~.]{0,2}/|[a-z]:\\|\$2[aby]\$|\$argon2|pbkdf2|\^|:)|[^\x00-\x7f].*[^\x00-\x7f]"
)
_NEXT_PARAMETER = Pattern(r"&[\w.-]+=")
_NOT_A_KEY = Pattern(
    r"\A(?:[a-z]+://|arn:|sha\d+[:-]|0x[0-9a-fA-F]{40}\z|pk[_-]|data:|/\w+/|[A-Za-z_]+\.[A-Z_]+\z)|Private|Public"
)


def _key(text: bytes, start: int, end: int) -> Found:
    value = text[start:end].rstrip(b".")
    if (
        text[end : end + 1] in (b"(", b"[")
        or _NOT_A_KEY.occurs_in(value)
        or is_placeholder(value)
        or not is_random(value)
    ):
        return None
    return None if _HARMLESS_NAME.occurs_in(text[max(0, start - 40) : start]) else (start, start + len(value), CUED)


def _password(text: bytes, start: int, end: int) -> Found:
    value = text[start:end]
    if text[start - 1] not in b"\"'`>":
        value = value[: (_NEXT_PARAMETER.search(value) or (None,))[0]].rstrip(b".:)*&")
        if _EXPRESSION.occurs_in(value) or value.isalpha():
            return None
    if len(value) < 8 or is_variable(value) or is_placeholder(value) or not is_strong(value):
        return None
    if _NOT_A_PASSWORD.occurs_in(value) and not (len(value) >= 16 and value.isalnum() and is_random(value)):
        return None
    return start, start + len(value), CUED


def _assigned(name: str) -> str:
    return rf"{name}{_SUFFIX}(?:{GAP}{_TYPE}{_SIGN}[\s*]*|>|[\"']?,?\s+[\"']?value[\"']?: ?|\",\"value\":)"


def _screen(name: str) -> str:
    return also_escaped(
        rf"{name}{_SUFFIX}{RAW_GAP}(?:[:=>]|是|は|(?:ist?|est?|to)\b|(?:,|\s|\\+[nrt])[\s\\nrt\"']*value)"
    )


_KEY_VALUE = r"([\w+/~][\w+/.~-]{15,}={0,2})"
_BARE = r"[^\s\"'`,;<>{}\[\]]"
_SPOKEN = r"(?i:token|secret|password|(?:api|access|secret)[ _-]?key) "
RULES = [
    Rule("api_key", rf"{_assigned(_KEY_NAME)}b?[\"'`]?{_KEY_VALUE}", _key, screen=_screen(_KEY_NAME)),
    Rule(
        "api_key", rf"--[a-z-]*(?:token|key|secret) [\"']?{_KEY_VALUE}", _key, screen=r"--[a-z-]*(?:token|key|secret) "
    ),
    Rule(
        "password",
        rf"{_assigned(_PASSWORD_NAME)}b?[\"'`]([^\s\"'`]{{8,200}})[\"'`]",
        _password,
        screen=_screen(_PASSWORD_NAME),
        in_urls=True,
    ),
    Rule(
        "password",
        rf"{_assigned(_PASSWORD_NAME)}[\"']?({_BARE}{{8,}})",
        _password,
        screen=_screen(_PASSWORD_NAME),
        in_urls=True,
    ),
    Rule(
        "password",
        rf"(?:--password|IDENTIFIED BY|PASSWORD) [\"']?({_BARE}{{8,}})",
        _password,
        screen="--password |IDENTIFIED BY |PASSWORD ",
    ),
    Rule(
        "password",
        r"(?i:secret(?:[_-]?key)?)[\"']? ?[:=] ?[\"']([^\s\"']{12,200})[\"']",
        _password,
        screen=_screen(_KEY_NAME),
    ),
    Rule(
        "api_key", rf"\b{_SPOKEN}[\"'`]?([\w+/-]{{20,}}={{0,2}})", _key, screen=rf"{_SPOKEN}(?:[\w+/-]{{16}}|[\"'`\\])"
    ),
]
