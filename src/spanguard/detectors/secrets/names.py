"""What the name of an attribute, a header or a field says about its value."""

from functools import lru_cache
from itertools import pairwise

from spanguard.detectors.patterns import Pattern
from spanguard.detectors.placeholders import is_placeholder
from spanguard.detectors.secrets.assignments import opens_nothing
from spanguard.detectors.secrets.passwords import is_password, is_wording
from spanguard.detectors.secrets.randomness import is_reference

LONGEST_NAME = 256  # bytes; of a longer one, the end counts

# For each type, the names that always mean a secret, and those that have other meanings too.
_NAMES = {
    "bearer_token": (
        r"authorization|(?:access|auth|refresh|id|session|api|bearer|security|private|bot|[cx]srf)[._-]?token",
        r"tokens?|jwt",
    ),
    "api_key": (
        r"(?:[a-z]*api|secret|private|secret[_-]?access|subscription|signing|encryption|master)[._-]?keys?"
        r"|(?:client)?secret",
        r"secrets|credentials?|(?:access|auth|app|application|licen[sc]e)[._-]?key",
    ),
    "password": (r"(?:pg|db)?pass(?:words?|wd|phrase)", r"pwd|passcode"),
    "cookie": (r"cookies?", r"(?:j|php)sess(?:ion)?id"),
}
_GROUPS = {"bearer_token": "tokens?", "api_key": "secrets|credentials?"}
# An RE2 pattern for how each type's names end.
NAME_ENDINGS = {
    "bearer_token": r"(?i:authorization|tokens?|jwt)",
    "api_key": r"(?i:[a-z][._-]?keys?|secrets?|credentials?)",
    "password": r"(?i:pass(?:words?|wd|phrase|code)|pwd)",
    "cookie": r"(?i:cookies?|sess(?:ion)?id)",
}


def _ending_in(names: str) -> Pattern:
    return Pattern(rf"(?:\A|[^a-z])(?:{names})\z")


_SURE = {type: _ending_in(sure) for type, (sure, _) in _NAMES.items()}
# These take in what stands under a name, as `cookies.sid` does.
_POSSIBLE = {
    type: _ending_in(rf"{others}|(?:{sure}|{_GROUPS.get(type, sure)})\..+") for type, (sure, others) in _NAMES.items()
}
_ABOUT_A_SECRET = _ending_in(
    r"ids?|name|namespace|type|kind|scopes?|issuer|audience|subject|url|uri|ref|path|file|arn|version|at|time|date"
    r"|expir[a-z]+|count|usage|limit|model|status|state|source|method|provider|alg|algorithm|user|role|client"
    r"|format|pattern|title|domain"
)
# Endings that only say which copy or form of the value this is.
_TAIL = Pattern(
    r"(?i)(?:[._]\d+|\[\d*\]|[._](?:values?|raw|text|plain|plaintext|string|old|new|current|confirm(?:ation)?"
    r"|primary|secondary|prod|production|staging|dev|live))+\z"
)
# A flag, or the wording of a link.
_QUESTION = Pattern(r"(?:\A|[.])(?:has|is|uses?|requires?|needs?|show|hide|forgot|forgotten|enter)_[a-z]+\z")
_CAMEL_HUMP = Pattern(r"[a-z\d][A-Z]|[A-Z][A-Z][a-z]")
_FLAG = Pattern(r"(?i)\A(?:true|false|null|none|yes|no|on|off|[01]|enabled|disabled|required|optional)\z")
_TIME_NUMBER_OR_PHRASE = Pattern(r"\A(?:\d{4}-\d\d-\d\d|[\d.eE+-]+\z)| ")
# Tells `["password", "email"]`, which lists names, from a name with its value.
is_field_name = Pattern(r"\A(?:[A-Za-z_]+|[a-z]+(?:[._-][a-z]+)+\d?)\z").occurs_in


@lru_cache(maxsize=4096)
def stem(name: bytes) -> bytes:
    """`user.phone` for `user.phone.0` and `user.phone.value`."""
    tail = _TAIL.search(name)
    return name[: tail[0]] if tail else name


def nested(outer: bytes, inner: bytes) -> bytes:
    """The name that a map's entry would have if the map were flattened."""
    return (outer + b"." + inner if outer else inner)[-LONGEST_NAME:]


def words_of(name: bytes) -> bytes:
    """`api_key` for `apiKey`."""
    cuts = [0, *(start + 1 for start, _ in _CAMEL_HUMP.spans(name)), len(name)]
    return b"_".join(name[start:end] for start, end in pairwise(cuts)).lower()


@lru_cache(maxsize=4096)
def meaning(name: bytes) -> tuple[str, bool] | None:
    """The type of secret that goes by this name, and whether nothing else does."""
    name = stem(name)
    words = words_of(name)
    if _QUESTION.occurs_in(words):
        return None
    for spelling in (words, name.lower()):
        for type, names in _SURE.items():
            if names.occurs_in(spelling):
                return type, True
    if _ABOUT_A_SECRET.occurs_in(words) or opens_nothing(words):
        return None
    return next(((type, False) for type, names in _POSSIBLE.items() if names.occurs_in(words)), None)


def is_pin(name: bytes, value: bytes) -> bool:
    return len(value) >= 4 and value.isdigit() and meaning(name) == ("password", True)


def secret_type(name: bytes, value: bytes) -> str:
    """The type of the value if its name gives it away, or nothing."""
    if not value or not (meant := meaning(name)) or is_placeholder(value) or _FLAG.occurs_in(value):
        return ""
    if len(value) <= LONGEST_NAME and (is_reference(value) or is_wording(value)):
        return ""
    type, is_sure = meant
    return type if is_sure or (not _TIME_NUMBER_OR_PHRASE.occurs_in(value) and is_password(value)) else ""
