"""Names that their field or column gives away, in any script."""

from spanguard.detectors.context import before
from spanguard.detectors.patterns import Pattern
from spanguard.detectors.people import name_cues
from spanguard.detectors.rules import CUED, Found, Rule
from spanguard.detectors.tables import ColumnRule

_FIELD_VALUE = Pattern(r"\A\pL(?:[\pL\pM.’-]|'\pL)*(?: \p{Lu}(?:[\pL\pM.’-]|'\pL)*| (?:van|von|de|der|da|di|la) ?)*")
_QUOTED_VALUE = Pattern(r"\A\pL(?:[\pL\pM .,’-]|'\pL)*[\"'<]")
_IN_A_FORM = Pattern(r"\w[&?][\w.]+=\z")
_NOT_A_VALUE = Pattern(
    r"(?i)\A(?:str(?:ing)?|text|varchar|none|null|nil|true|false|optional|required|n|any|self|this)\b|\.[a-z]|name"
)


def _after_field(text: bytes, _: int, start: int) -> Found:
    """The value of a field such as `last_name` is a name in any script and any case."""
    window = text[start : start + 128]
    is_quoted = text[start - 1] in b"\"'>"
    if not (value := (_QUOTED_VALUE if is_quoted else _FIELD_VALUE).search(window)):
        return None
    name = window[: value[1] - 1] if is_quoted else window[: value[1]].rstrip(b". ")
    following = window[value[1] : value[1] + 1]
    is_in_form = following == b"&" or _IN_A_FORM.occurs_in(before(text, start, 32))
    is_code = not is_quoted and ((name.islower() and not is_in_form) or following in (b"(", b"_", b"["))
    return None if is_code or _NOT_A_VALUE.occurs_in(name) else (start, start + len(name), CUED)


def _name(text: bytes, start: int, end: int) -> Found:
    is_code = text[start:end].islower() and text[start:end].isascii()
    return None if is_code or _NOT_A_VALUE.occurs_in(text[start:end]) else (start, end, CUED)


_QUOTED = r"[\"']?: ?[\"']"
_VALUE = r"([^\"'\n\d_/]{2,40})"
_OF_A_PERSON = r"[\"'],\s*[\"'](?i:e-?mail|phone|mobile|age|dob|birth\w*|date_?of_?birth|gender|ssn)[\"']"
_FIRST, _LAST = r"[\"'](?:first|given)", r"[\"'],\s*[\"'](?:last|family)"
_GIVEN_LIST = r"[\"']given[\"']: ?\["
_INTRODUCED = r"我叫|我的名字[是叫]"
_UNCASED = r"[\p{Han}\p{Hangul}\p{Arabic}\p{Hebrew}\p{Devanagari}\p{Thai}]"
_ROLE_FIELD = rf"(?i:{name_cues.ROLES}){_QUOTED}"
# The most frequent family names of China and Korea.
_CHINESE = (
    "[王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马朱胡郭何林高罗郑梁谢宋唐许韩冯邓曹彭曾肖田董潘袁蔡蒋余杜叶程魏苏吕丁]"
)
_KOREAN = "[김이박최정강조윤장임한오서신권황안송류전홍]"
RULES = [
    Rule("PERSON", name_cues.FIELD, _after_field, screen=name_cues.NAME_FIELD),
    ColumnRule("PERSON", r"\pL[\pL .'’-]*\pL", _name, screen=name_cues.NAME_FIELD, heading=name_cues.NAME_FIELD),
    # A bare `name` is a person's if the next field is.
    Rule("PERSON", rf"[\"']name{_QUOTED}{_VALUE}{_OF_A_PERSON}", _name, screen=_OF_A_PERSON),
    Rule("PERSON", rf"{_FIRST}{_QUOTED}{_VALUE}{_LAST}{_QUOTED}", _name, screen=_LAST),
    Rule("PERSON", rf"{_FIRST}{_QUOTED}[^\"'\n]*{_LAST}{_QUOTED}{_VALUE}[\"']", _name, screen=_LAST),
    # FHIR and LDAP
    Rule("PERSON", rf"[\"']family{_QUOTED}{_VALUE}[\"'],\s*{_GIVEN_LIST}", _name, screen=_GIVEN_LIST),
    Rule("PERSON", rf"{_GIVEN_LIST}\s*[\"'](\p{{Lu}}[^\"'\n\d_/]+)[\"']", _name, screen=_GIVEN_LIST),
    Rule("PERSON", r"\nsn: (\p{Lu}\p{Ll}[\pL -]*)\r?\n", _name, screen=r"\nsn: "),
    Rule("PERSON", rf"(?:{_INTRODUCED})(\p{{Han}}{{2,3}})(?:\P{{Han}}|\z)", _name, screen=_INTRODUCED),
    Rule("PERSON", rf"{_ROLE_FIELD}({_UNCASED}[\pL\pM ]{{1,30}})[\"']", _name, screen=rf"{_ROLE_FIELD}[^\x00-\x7f]"),
    Rule("PERSON", rf"({_CHINESE}\p{{Han}}{{0,2}})(?:先生|女士|小姐)", _name, screen="先生|女士|小姐"),
    Rule("PERSON", r"(?:\A|[^\p{Han}おごの])(\p{Han}{2,5}) ?(?:様|さん)", _name, screen="様|さん"),
    Rule("PERSON", rf"(?:\A|\P{{Hangul}})({_KOREAN}\p{{Hangul}}{{2}}) ?(?:님|씨)", _name, screen="님|씨"),
]
