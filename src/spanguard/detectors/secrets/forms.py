"""Secrets that are sent in a form, typed into a browser or put into a secret store."""

from functools import partial

from spanguard.detectors.patterns import Pattern
from spanguard.detectors.rules import CUED, Found, Rule
from spanguard.detectors.secrets.commands import VALUE, value_at
from spanguard.detectors.secrets.names import NAME_ENDINGS, secret_type
from spanguard.detectors.secrets.passwords import is_chosen, is_real

_PART_NAME = r"(?i:form-data); ?name=[\"']?"
_PART_BODY = Pattern(r"\A[\"']?\r?\n(?:[\w-]+: [^\n]*\n)*\r?\n([^\r\n\"]+)")


def _form_part(type: str, text: bytes, start: int, end: int) -> Found:
    """The body of a part of a multipart form, if the name at this place says that it is a secret of this type."""
    if not (body := _PART_BODY.search(text[end : end + 1024])):
        return None
    name = text[start:end].replace(b"[", b".").replace(b"]", b"").rstrip(b".")
    start, end = end + body[0], end + body[1]
    return (start, end, CUED) if secret_type(name, text[start:end]) == type and is_real(text[start:end]) else None


def _typed(text: bytes, start: int, end: int) -> Found:
    value = text[start:end]
    return (start, end, CUED) if (is_chosen(value) or value.isdigit()) and is_real(value) else None


_FIELD = r"(?i:pass(?:word|wd))"
_TYPED = r"[\"']([^\s\"']{6,200})[\"']"
# Playwright, Selenium, Puppeteer and Cypress.
_FILL = r"[\"'\]]{1,3}\)\.(?:fill|type|send_keys|sendKeys|pressSequentially)\("
# A browsing agent's tool call, which names the element first.
_ELEMENT = rf"(?:element|selector|locator|label|field|target)[\"']: ?[\"'][^\n,{{}}]*{_FIELD}"
_INPUT = r"type=[\"']?password"
_STORE = (
    r"(?:gh secret set|glab variable set|secretsmanager (?:create-secret|put-secret-value|update-secret)"
    r"|keyvault secret set|ssm put-parameter [^\n|;&]*?(?i:pass|secret|token|key))"
)
RULES = [
    *(Rule(type, rf"{_PART_NAME}([\w.\[\]-]+)", partial(_form_part, type), screen=_PART_NAME) for type in NAME_ENDINGS),
    Rule("password", rf"{_FIELD}[^\n()]{{0,24}}{_FILL}{_TYPED}", _typed, screen=_FILL),
    Rule(
        "password",
        rf"{_ELEMENT}[^\n{{}}]*?[\"'](?:text|value|keys)[\"']: ?{_TYPED}",
        _typed,
        screen=rf"{_FIELD}[\w '\]():*-]*[\"'], ?[\"']",
    ),
    Rule("password", rf"{_INPUT}[^<>]*? value={_TYPED}", _typed, screen=_INPUT),
    Rule(
        "password",
        rf"{_STORE}[^\n|;&]*? (?:--(?:body|value|secret-string)[ =]|-[bv] ?)({VALUE})",
        value_at,
        screen=r"(?:secret|variable) set|secretsmanager |put-parameter",
    ),
    Rule("password", rf"user-secrets set \S+ ({VALUE})", value_at, screen="user-secrets "),
]
