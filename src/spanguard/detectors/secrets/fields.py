"""Fields that are named like a secret, in dumps of headers, config and objects.

Only the masker runs these rules. It hides `"password": "tulip"` in a text as it would in an attribute,
where a guard needs more evidence to raise an alarm.
"""

from collections.abc import Iterator
from string import ascii_letters, digits

from spanguard.detectors.patterns import Pattern, Span
from spanguard.detectors.people.lexicon import Kind, kind_of
from spanguard.detectors.rules import CUED, Found, Hit, Rule
from spanguard.detectors.secrets.assignments import IN_A_SENTENCE, SENTENCE_SCREEN, password_at
from spanguard.detectors.secrets.credentials import GAP
from spanguard.detectors.secrets.names import (
    LONGEST_NAME,
    NAME_ENDINGS,
    is_field_name,
    is_pin,
    meaning,
    nested,
    secret_type,
)
from spanguard.detectors.secrets.passwords import is_real
from spanguard.detectors.secrets.randomness import is_variable

_NAME_CHARACTERS = (ascii_letters + digits + "._-").encode()
_QUOTE = r"b?[\"']"
_INDEX = r"(?:[._]\d+|[._]value)?"
# From the end of a name to its value: `name: `, `name=`, `{"name": name, "value": ` and `(name, `.
_SIGN = Pattern(r"\A(?:[\"']?\]?[ \t]*(?:=>|[:=])[ \t]*|[\"'],\s*[\"']value[\"']:\s*|[\"'],\s*)")
_OPENING = Pattern(rf"\A{_QUOTE}")
_FIRST_ITEM = Pattern(rf"\A\[\s*{_QUOTE}")
_NEXT_ITEM = Pattern(rf"\A[\"'],\s*{_QUOTE}")
_ENTRY = Pattern(rf"\A(?:\{{|[\"'],)\s*(?:[\"'][\w.$-]+[\"']:\s*[\w.-]+,\s*)*[\"']([\w.$-]+)[\"']:\s*{_QUOTE}")
# Decoding has made all quotes alike. Whatever may end a JSON string ends a value, so that JSON stays valid.
_JSON_END = r"\"\s*(?:[,:\]}]|\z)|[\r\n]|\z"
_CLOSING = {ord(quote): Pattern(rf"{quote}(?:[\s,:)\]}}>/]|;?(?:\n|\z)|;\")|{_JSON_END}") for quote in "\"'"}
_NO_VALUE = Pattern(r"\A(?:\s*(?:[,:\]}]|\z)| \+ |\W*\z|(?:\w+ )?\[masked)")
_STOPS = r"\s\"'`,;<>{}\[\]\\"
_BARE = Pattern(rf"\A\[?(?:(?:[A-Z][A-Za-z-]+\d?|basic|bearer|token) )?([^{_STOPS}]+)")
_WORD_END = Pattern(rf"[{_STOPS}]|&[\w.-]+=")
_LONGEST_LEAD = 300


class _Fields(Rule):
    def find(self, text: bytes, settled: set[Span]) -> Iterator[Hit]:
        position = 0
        while named := self.pattern.search(text, position):
            position = named[1]
            window = text[max(0, position - LONGEST_NAME) : position]
            name = window[len(window.rstrip(_NAME_CHARACTERS)) :]
            meant, sign = meaning(name), _SIGN.search(text[position : position + _LONGEST_LEAD])
            if not meant or meant[0] != self.type or not sign:
                continue
            is_pair = text[position : position + sign[1]].rstrip().endswith(b",")
            if is_pair and not window[: -len(name) - 1].removesuffix(b"b").rstrip().endswith((b"(", b"[")):
                continue
            position += sign[1]
            for field, start, end in _values(text, position, name):
                position, value = end, text[start:end]
                is_name = is_pair and is_field_name(value)
                if not (is_name or _NO_VALUE.occurs_in(value) or is_variable(value)) and secret_type(field, value):
                    yield Hit(start, end, self.type, CUED)


def _values(text: bytes, position: int, name: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The value at this place, or the strings with which a list or a map begins. Each comes with its name."""
    ahead = text[position : position + _LONGEST_LEAD]
    if opening := _OPENING.search(ahead):
        yield name, position + opening[1], _end_of_string(text, position + opening[1])
    elif item := _FIRST_ITEM.search(ahead):
        while item:
            start = position + item[1]
            position = _end_of_string(text, start)
            yield name, start, position
            item = _NEXT_ITEM.search(text[position : position + _LONGEST_LEAD])
    elif ahead.startswith(b"{"):
        while key := _ENTRY.search(ahead):
            start = position + key[1] + 1
            start += len(rest := ahead[key[1] + 1 :]) - len(rest.lstrip(b": \t\r\n\fb")) + 1
            position = _end_of_string(text, start)
            yield nested(name, ahead[key[0] : key[1]]), start, position
            ahead = text[position : position + _LONGEST_LEAD]
    elif bare := _BARE.search(ahead):
        start, end = position + bare[0], position + bare[1]
        # Image tags, ports, ARNs and cache keys follow a colon with no space or quote.
        is_path = text[start - 1] == ord(":") and text[start - 2] not in b"\"'"
        if not is_path and (is_pin(name, text[start:end]) or password_at(text, start, end)):
            yield name, start, _end_of_word(text, start)


def _end_of_word(text: bytes, start: int) -> int:
    end = (_WORD_END.search(text, start) or (len(text),))[0]
    return start + len(text[start:end].rstrip(b".:)*&"))


def _end_of_string(text: bytes, start: int) -> int:
    if text[start : start + 1] in (b",", b":", b"]", b"}"):  # that quote closed a string
        return start
    return (_CLOSING[text[start - 1]].search(text, start) or (len(text),))[0]


def _cookie_header(text: bytes, start: int, end: int) -> Found:
    return None if b"[masked" in text[start : end + 7] else (start, end, CUED)


def _plain_password(text: bytes, start: int, end: int) -> Found:
    """After "Password:", a word that no dictionary has is one, however weak."""
    value = text[start:end]
    is_code = _NAME_IN_CODE.occurs_in(value) or not is_real(value)
    return (
        None if is_code or all(kind_of(word.decode()) & Kind.WORD for word in value.split(b"-")) else (start, end, CUED)
    )


def _weak_password(text: bytes, start: int, end: int) -> Found:
    """A word with digits, such as `tulip77`, is too little for a guard and too much to export."""
    is_number_or_name = _NO_WEAK_PASSWORD.occurs_in(text[start:end])
    return None if is_number_or_name else _plain_password(text, start, end)


_NO_WEAK_PASSWORD = Pattern(r"(?i)\A(?:\D*|[^a-z]*|v?\d+\.\d.*)\z|-\d+-|[a-z]{2}\.[a-z]{2}")
_NAME_IN_CODE = Pattern(
    r"(?i:passw(?:or)?d\z|\A(?:self|this|str\w*|bool\w*|var\w*|nvar\w*|config|args|\d+-\w+)\b)|[a-z][A-Z][a-z]+\z"
    r"|(?i:\A(?:(?:sha|md|base|utf|aes|int|pbkdf|pkcs|argon|arg|rfc|oauth|win|ipv|scram-sha)-?\d|\d+char))"
)
_ANNOUNCED = (
    r"(?:\b[Pp]assword: |(?:\A|[\n.\"'=-])password=|_PASSWORD: |(?:ENV|setx) \w+_PASSWORD |<[Pp]assword>"
    r"|-[uU] \S+ -[pP] |\.set\w*Password\(\"|(?i:password)[\"'](?: value=|, )[\"']|\bpwd: ?[\"']"
    r"|(?:-D|-e |ansible_)[\w.]*(?i:pass(?:word)?)=|(?i:\b(?:my|the|his|her|our|your) (?:\w+ )?password is:? [\"']?))"
)
_NAME = r"(?i:pass(?:word|wd|phrase|code)|pwd|(?:db|user|admin|root|mail|smtp|ftp)_pass|_pw|&pass|/ pass)"
# A sign, a tag, a setter's bracket or a verb.
_LEAD = r"(?:[\"'*]{0,2} ?[:=][ *]{0,3}|\"?>|\(|[\"']?\s+value[:=] ?| (?:is|was|to):? )[\"'`]?"
_WEAK = r"([A-Za-z0-9][A-Za-z0-9.!@#-]{4,}[A-Za-z0-9!])(?:[.,]?(?:[ \r\n\"'`<;&]|\z))"
_UP_TO_A_DIGIT = r"[A-Za-z.!@#-]*\d"
# With no sign or verb between them, as in "log in with the password ...".
_MENTIONED = r"(?:(?i:password)(?:['’]s)? |(?i:credentials|login): [\w.@-]+ / )[\"'`]?"
_COOKIE = r"[\w.-]+=[^\s\"';,\[\]{}\\]+"
RULES = [
    Rule(
        "password",
        rf"{_ANNOUNCED}{_WEAK}",
        _plain_password,
        screen=r"(?i:password)(?:: |[=>]| is)|_PASSWORD |_pass=|-[uU] \S+ -[pP] |(?i:password)[(\"']|pwd:",
    ),
    Rule("password", rf"{_NAME}{_LEAD}{_WEAK}", _weak_password, screen=rf"{_NAME}{_LEAD}{_UP_TO_A_DIGIT}"),
    Rule("password", rf"{_MENTIONED}{_WEAK}", _weak_password, screen=rf"{_MENTIONED}{_UP_TO_A_DIGIT}"),
    Rule("password", rf"{IN_A_SENTENCE}[\"'`]?{_WEAK}", _weak_password, screen=SENTENCE_SCREEN),
    *(
        _Fields(
            type,
            rf"({ending}{_INDEX})(?:[\"']?\]?[ \t]*[:=]|[\"'],)",
            screen=rf"{ending}{_INDEX}(?:{GAP}[:=]|[\"'],)",
        )
        for type, ending in NAME_ENDINGS.items()
    ),
    Rule(
        "cookie",
        rf"(?i:cookie)[:=] ?\[?({_COOKIE}(?:; ?{_COOKIE})*)",
        _cookie_header,
        screen=r"(?i:cookie)[:=]",
    ),
]
