"""Values that only their name gives away, as in `API_KEY=...` or "my password is ..."."""

from spanguard.detectors.context import before
from spanguard.detectors.patterns import Pattern
from spanguard.detectors.rules import CUED, Found, Rule, Validator
from spanguard.detectors.secrets.credentials import GAP
from spanguard.detectors.secrets.passwords import FOREIGN_PASSWORD, is_password
from spanguard.detectors.secrets.randomness import is_filler, is_random, is_reference

_PASSWORD_NAME = rf"(?:(?i:pass(?:word|wd|phrase|code)|pwd|[_.]pass|\bpass|_pw)|{FOREIGN_PASSWORD})"
_KEY_NAME = (
    r"(?:(?i:secret|token|credentials?|_auth|(?:api|access|secret|private|auth|app|application|client|account"
    r"|admin|master"
    r"|service|subscription|licen[sc]e|encryption|signing|shared|consumer|write|ingest)[ _.-]?key|x-honeycomb-team)"
    r"|_KEY|[?&](?:key|sig)|密钥)"
)
# Such as API_KEY_STAGING, or "the password for the router".
_SUFFIX = r"(?:(?i:[_-]?(?:value|base|prod|live|dev|\d))|(?:_[A-Z\d]+)+| for(?: [\w.@-]+){1,3})?"
_SIGN = r"(?::=|=>|[:=]|\b(?:is|ist|es|est|to)\b:?|是|は)"
_TYPE = r"(?:: ?(?:str|string|String) ?)?"

# Tokens and keys that open nothing.
opens_nothing = Pattern(
    r"(?i)(?:page|next|continuation|cursor|sync|pagination|cancel|cancellation|idempotency|request|client"
    r"|public|publishable"
    r"|cache|primary|foreign|partition|sort|object|s3|row|site"
    r"|publickey|pub|gpg|[bep][oa][sd])[ _.-]?(?:token|key)\W*\z"
).occurs_in
# Names of something about a secret.
_HARMLESS_ENDING = Pattern(
    r"_(?:IDS?|NAME|URL|URI|PATH|FILE|DIR|HASH|SHA\d*|ARN|TYPE|ADDRESS|MINT|PREFIX|VERSION|REGEX|PATTERN|CHARS)\W*\z"
)
_EXPRESSION = Pattern(
    r"\A[A-Za-z_$][\w$]*(?:(?:\.|->|::)[A-Za-z_]\w*)*[(\[]|\A[A-Za-z_]\w*(?:\.[a-z_]\w*)+\z|\A[A-Za-z]+_[A-Za-z_]+\d*\z"
)
_NEXT_PARAMETER = Pattern(r"&[\w.-]+=")
_NOT_A_KEY = Pattern(
    r"\A(?:[a-z]+://|arn:|sha\d+[:-]|0x[0-9a-fA-F]{40}\z|pk[_-]|data:|/\w+/|[A-Za-z_]+\.[A-Z_]+\z)|Private|Public"
)


def _key(text: bytes, start: int, end: int) -> Found:
    value = text[start:end].rstrip(b".")
    is_code = text[end : end + 1] in (b"(", b"[") or _NOT_A_KEY.occurs_in(value)
    if is_code or is_filler(value) or is_reference(value) or not is_random(value):
        return None
    name = before(text, start, 40)
    is_harmless = opens_nothing(name) or _HARMLESS_ENDING.occurs_in(name)
    return None if is_harmless else (start, start + len(value), CUED)


def _any_key(text: bytes, start: int, end: int) -> Found:
    """Most things called just "key" are hashes and ids, which have one letter case."""
    value = text[start:end]
    return None if value.islower() or value.isupper() else _key(text, start, end)


def password_at(text: bytes, start: int, end: int) -> Found:
    value = text[start:end]
    if text[start - 1] not in b"\"'`>":
        value = value[: (_NEXT_PARAMETER.search(value) or (None,))[0]].rstrip(b".:)*&")
        if value.isalpha() or _EXPRESSION.occurs_in(value):
            return None
    if not is_password(value) or _HARMLESS_ENDING.occurs_in(before(text, start, 40)):
        return None
    return start, start + len(value), CUED


def _assigned(type: str, name: str, value: str, check: Validator, *, in_urls: bool = False) -> Rule:
    as_value = r"[\"']?,?\s+[\"']?value[\"']?[:=] ?|\",\"value\":"
    lead = rf"{name}{_SUFFIX}(?:{GAP}{_TYPE}{_SIGN}[\s*]*(?:```[a-z]*\s+)?|\"?>|{as_value})"
    return Rule(type, lead + value, check, screen=_screen(name), in_urls=in_urls)


def _passed(type: str, name: str, value: str, check: Validator) -> Rule:
    """As in `setApiKey("...")` and `put("X-Api-Key", "...")`."""
    call = rf"(?:(?:\bset|\bwith|\.)\w*{name}\(|\([\"'][\w.-]*{name}[\"'], ?)"
    return Rule(type, rf"{call}[\"']{value}[\"']", check, screen=rf"{name}(?:\(|[\"'], ?)[\"']")


# What follows a sign: a value long enough for any rule, or a type or a code fence before one.
_LONG_VALUE = r"[\s*:=>]*(?:\S{8}|[sS]tr|`|[\"'],?\s)"


def _screen(name: str) -> str:
    return rf"{name}{_SUFFIX}{GAP}(?:(?:[:=>]|是|は|(?:ist?|est?|to)\b){_LONG_VALUE}|[,\s][\s\"']*value[\"']?[:=])"


_KEY_VALUE = r"([\w+/~][\w+/.~-]{15,}={0,2})"
_BARE = r"[^\s\"'`,;<>{}\[\]]"
_SPOKEN = r"(?i:token|secret|password|(?:api|access|secret)[ _-]?key) "
_ANY_KEY = r"(?:(?:[a-z]_key|[a-z]Key|\bauth)[\"']? ?[:=]|\bkey ?=|\b(?i:my|the|our|this) (?:\w+ )?key(?: is:?|:)) ?"
# As in "the password of the old router is", in the major languages.
_OF = (
    r"(?i:for|of|to|on|für|von|vom|zum|zur|de[lrs]?|de[l]l[ao]|d[aiou]s?|pour|para|per|voor|van|till|dla|untuk"
    r"|от|для|к|на|до)"
)
_IS = (
    r"(?: (?i:is|was|ist|lautet|war|es|era|est|é|è|er|är|on|je|to|jest|adalah|là|это|будет|هي|هو|היא|[—-]):? "
    r"| ?: ?|[是为為は는은가]:? ?)"
)
IN_A_SENTENCE = (
    rf"(?:{_PASSWORD_NAME} {_OF}(?: [^\s\"]+){{1,5}}?{_IS}"
    rf"|{FOREIGN_PASSWORD}(?:[a-zı]{{0,4}}|[^\x00-\x7f]{{0,8}})(?:(?: [^\s\d\"]+){{0,2}}?{_IS}| ))"
)
SENTENCE_SCREEN = rf"{_PASSWORD_NAME} {_OF} |{FOREIGN_PASSWORD}"
# A word without digits, an email address, a date or a ticket's number.
_NOT_SAID_AS_PASSWORD = Pattern(r"\A\D*\z|@[\w-]+\.[a-z]{2,}|\A\d{1,4}[./-]\d|\A[A-Z]+-\d")


def _said_password(text: bytes, start: int, end: int) -> Found:
    return None if _NOT_SAID_AS_PASSWORD.occurs_in(text[start:end]) else password_at(text, start, end)


RULES = [
    Rule(
        "password",
        rf"{IN_A_SENTENCE}(?:[\"'`«„“「]|\*\*)?([!#-&(-+\--:=?-Z^_a-z|~]{{8,}})",
        _said_password,
        screen=SENTENCE_SCREEN,
    ),
    _assigned("api_key", _KEY_NAME, rf"b?[\"'`]?{_KEY_VALUE}", _key),
    _passed("api_key", _KEY_NAME, _KEY_VALUE, _key),
    Rule(
        "api_key",
        rf"{_ANY_KEY}[\"'`]?([A-Za-z0-9][\w+/-]{{29,199}}={{0,2}})(?:[\s\"'`,;.]|\z)",
        _any_key,
        screen=r"(?:[kK]ey|auth)(?:[\"']? ?[:=]| is:?) ?[\"'`]?[\w+/-]{16}",
    ),
    _passed("password", _PASSWORD_NAME, r"([^\s\"']{8,200})", password_at),
    Rule(
        "api_key", rf"--[a-z-]*(?:token|key|secret) [\"']?{_KEY_VALUE}", _key, screen=r"--[a-z-]*(?:token|key|secret) "
    ),
    _assigned("password", _PASSWORD_NAME, r"b?[\"'`]([^\s\"'`]{8,200})[\"'`]", password_at, in_urls=True),
    _assigned("password", _PASSWORD_NAME, rf"[\"']?({_BARE}{{8,}})", password_at, in_urls=True),
    Rule(
        "password",
        rf"(?:--password|IDENTIFIED BY|PASSWORD|login \S+ password) [\"']?({_BARE}{{8,}})",
        password_at,
        screen="--password |IDENTIFIED BY |PASSWORD |login \\S+ password ",
    ),
    Rule(
        "password",
        r"(?i:secret(?:[_-]?key)?)[\"']? ?[:=] ?[\"']([^\s\"']{12,200})[\"']",
        password_at,
        screen=_screen(_KEY_NAME),
    ),
    Rule(
        "api_key",
        rf"(?:\b|_){_SPOKEN}[\"'`]?([\w+/-]{{20,}}={{0,2}})",
        _key,
        screen=rf"{_SPOKEN}(?:[\w+/-]{{16}}|[\"'`\\])",
    ),
]
