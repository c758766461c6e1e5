"""Email addresses, also next to text of a script that has no spaces."""

from spanguard.detectors.context import before, is_cut_at
from spanguard.detectors.patterns import Pattern
from spanguard.detectors.rules import CERTAIN, CUT, LIKELY, Found, Rule

_LATIN = r"a-zA-Z0-9À-ÖØ-öø-ɏḀ-ỿ"
_LOCAL = rf"(?:\b[oOdD]'|[{_LATIN}_])(?:\.?(?:\b[oOdD]'|[{_LATIN}_%+-]))*\.?"
_LABEL = rf"[{_LATIN}][{_LATIN}-]*"
_OTHER_SCRIPT = r"\p{Cyrillic}\p{Greek}\p{Han}\p{Arabic}\p{Devanagari}\p{Hangul}"
_AT, _DOT = r" ?[\[({](?i:at)[\])}] ?", r"(?:\.| ?[\[({](?i:dot)[\])}] ?)"

# As in logo@2x.png and getty@tty1.service.
_FILE_TYPES = frozenset(
    b"png jpg jpeg gif svg webp avif ico css js mjs ts tsx json html txt pdf".split()
    + b"yaml yml tgz gz service socket timer".split()
)
# Celery, Erlang and the JVM name a process `worker@host`.
_NOT_MAILBOX = Pattern(
    r"\A(?:(?:git|celery[\w.-]*|(?:[\w.-]*[._-])?worker[\w-]*|rabbit|rabbitmq|emqx|ejabberd|couchdb|flower"
    r"|beat|gen\d+|w\d+)@"
    r"|[\w-]+@(?:[a-z-]+-\d[\w-]*\.[\w-]+\.|.*\.(?:cluster\.local|(?:ec2|compute)\.internal|localdomain)\z)"
    r"|(?:\d{1,7}|root|ubuntu|ec2-user)@[a-z-]+-?\d[\w-]*\."
    r"|[^@]*@(?:self|np|torch)\.|[^@]*@(?:openssh\.com|libssh\.org)\z)"
)
_MAIL_ENDINGS = frozenset(b"com org net edu gov mil int info biz test example invalid".split())
_VERSIONED = Pattern(
    r"@(?:v?\d+[.-]|npm\b)|\.(?:latest|next|final|stable|beta|alpha|canary|values|weights?|data|shape|real|grad)\z"
)
_IN_EXPRESSION = Pattern(r"(?:[\w)\]] [-+*/]?= |return |[\w)\]] [-+*/] |[a-z]\()\z")
_HOST_OR_OPERAND = Pattern(r"\A.{1,2}@|@[^.]*\d")
_LOGIN = Pattern(
    r"(?:://[^\s/?&,\"']*|://[\w.-]*:[^\s\d/\"'][^\s\"']*|\b(?:ssh|scp|sftp) (?:-\w+ (?:\S+ )?)*"
    r"|(?i:message-id|in-reply-to): ?<)\z"
)
_RELEASE = Pattern(r"@(?:\d|v\d|(?:latest|next|main|master|stable|beta|localhost|sha\d+)\z)")


def _address(text: bytes, start: int, end: int) -> Found:
    address = text[start:end]
    domain = address[address.index(b"@") + 1 :]
    while b"." in domain:
        rest, _, ending = domain.rpartition(b".")
        ending = ending if ending.startswith(b"xn--") else ending.partition(b"-")[0]
        if ending.lower() in _FILE_TYPES:
            return None
        starts_sentence = ending.istitle() and rest.endswith((b".com", b".org", b".net")) and len(ending) > 2
        if not starts_sentence and len(ending) > 1 and (ending.isalpha() or ending.startswith(b"xn--")):
            if _NOT_MAILBOX.occurs_in(address) or _LOGIN.occurs_in(before(text, start)):
                return None
            is_country = len(ending) == 2 and (ending.islower() or ending.isupper())
            if not (is_country or ending.lower() in _MAIL_ENDINGS) and _is_code(text, start, end):
                return None
            if text.startswith((b":~", b":/"), end):  # a shell's prompt, or a remote path
                return None
            return start, start + address.index(b"@") + len(rest) + len(ending) + 2, CERTAIN
        # What follows may be a sentence or a number that was written without a space.
        letters = ending.rstrip(b"0123456789")
        domain = rest + b"." + letters if letters and letters != ending else rest
    is_other = _RELEASE.occurs_in(address) or _NOT_MAILBOX.occurs_in(address) or _HOST_OR_OPERAND.occurs_in(address)
    return (start, end, CUT) if not is_other and is_cut_at(text, end) else None


def _is_code(text: bytes, start: int, end: int) -> bool:
    """A package with its version, or a product of matrices."""
    return (
        text.startswith((b"(", b"[", b"_"), end)
        or _VERSIONED.occurs_in(text[start:end])
        or _IN_EXPRESSION.occurs_in(before(text, start, 8))
    )


def _likely(text: bytes, start: int, end: int) -> Found:
    return None if text[end : end + 1].isalnum() else (start, end, LIKELY)


_SCREEN = r"(?:[\w.%+'-]|[^\x00-\x7f])@"
RULES = [
    Rule(
        "EMAIL",
        rf"{_LOCAL}@(?:{_LABEL}(?:\.{_LABEL}){{0,8}}(?:\.\z)?)?",
        _address,
        screen=_SCREEN,
    ),
    Rule(
        "EMAIL",
        rf"[{_OTHER_SCRIPT}][{_OTHER_SCRIPT}\d._-]*@(?:[{_OTHER_SCRIPT}a-z\d-]+\.)+(?:com|net|org|[a-z]{{2}}|рф|укр"
        r"|中国)"
        rf"|[\w.-]+@(?:[{_OTHER_SCRIPT}\d-]+\.)+(?:com|net|org|[a-z]{{2}}|рф|укр|中国)",
        _likely,
        screen=_SCREEN,
        cue=r"[^\x00-\x7f][\d._-]*@|@[\d-]*[^\x00-\x7f]",
    ),
    Rule("EMAIL", rf"[\w.+-]+{_AT}(?:[\w-]+{_DOT})+[a-zA-Z]{{2,}}", _likely, screen=r"[\[({](?i:at)[\])}]"),
]
