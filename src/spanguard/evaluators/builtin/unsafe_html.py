"""Finds markup that runs code when it is rendered."""

import re
from collections.abc import Iterator, Sequence

from pydantic import BaseModel, Field

from spanguard.detectors.escapes import unescape
from spanguard.evaluators.base import Condition, Evaluation, Match, Scanner, Section
from spanguard.evaluators.builtin.markup import HtmlReader, Tag, code_regions, without_entities
from spanguard.model.interaction import Interaction, Passage

_ACTIVE_TAGS = frozenset({"script", "iframe", "frame", "frameset", "object", "embed", "applet", "base"})
_URL_ATTRIBUTES = frozenset(
    {"href", "src", "action", "formaction", "xlink:href", "data", "background", "poster", "to", "from", "values"}
)
_IGNORED_IN_URLS = dict.fromkeys(range(0x21))
_SCRIPT_URL = re.compile(r"(?:^|;)(?:javascript:|vbscript:|data:(?:text/html|text/xml|application/xhtml))", re.I)
_SCRIPT_STYLE = re.compile(r"expression\s*+\(|javascript:|-moz-binding", re.IGNORECASE)
_MARKDOWN_URL = re.compile(r"\][(:]\s*+<?+([^\s()<>\[\]]++)(?!(?<=:) \w)|<([a-zA-Z]++:[^\s<>]++)")
_LEAVES_PARENT = re.compile(r"</\w|--!?>|\]\]>")
_NOT_EVENTS = frozenset({"on", "one", "once", "only", "onboarding"})


class UnsafeHtml(Scanner):
    """Finds HTML and Markdown that would run code: scripts, frames, event handlers and `javascript:` links.

    It tells you that a model wrote such markup. It does not replace a sanitiser in your app.
    """

    class Options(Section):
        markdown: bool = Field(
            True, description="Passes over Markdown code. Set it to false if your app shows raw HTML."
        )

    class Result(BaseModel):
        has_unsafe_html: bool
        types: list[str]

    pass_when = Condition(field="has_unsafe_html", is_false=True)
    cacheable = True
    screen = (r"<[a-zA-Z]|\][(:]|\\u003[cC]",)

    def scan(self, passage: Passage, interaction: Interaction) -> Sequence[Match]:
        text = passage.text
        if passage.target == "tool_call" and (plain := unescape(text)) != text:
            return [Match(passage, 0, len(text), kind, "high") for kind in sorted({k for *_, k in _unsafe(plain)})]
        found = set(_unsafe(text))
        if self.options.markdown and ("`" in text or "~~~" in text):
            code = code_regions(text)
            # An open quote inside code must not hide what follows, nor a backtick inside a tag hide the tag.
            found = {place for place in found if place[0] not in code} | set(_unsafe(code.blanked(text)))
        return [Match(passage, start, end, kind, "high") for start, end, kind in sorted(found)]

    def conclude(self, matches: Sequence[Match]) -> Evaluation:
        types = sorted({match.type for match in matches})
        result = self.Result(has_unsafe_html=bool(matches), types=types)
        return Evaluation(result, explanation=", ".join(types), matches=matches)


def _unsafe(text: str) -> Iterator[tuple[int, int, str]]:
    for tag in HtmlReader(text).tags if "<" in text else ():
        if kind := _danger(tag) or _hidden_danger(tag):
            yield tag.start, tag.end, kind
    for link in _MARKDOWN_URL.finditer(text):
        if _runs_script(without_entities(link[1] or link[2]).replace("\\", "")):
            yield link.start(), link.end(), "script_url"


def _runs_script(url: str) -> bool:
    return bool(_SCRIPT_URL.search(url.translate(_IGNORED_IN_URLS)))


def _danger(tag: Tag) -> str:
    if tag.name in _ACTIVE_TAGS and (tag.attributes or tag.name == "script"):  # List<Object> is harmless
        return "script" if tag.name == "script" else "embedded_content"
    for name, value in tag.attributes:
        if name.startswith("on") and name.isalpha() and name not in _NOT_EVENTS:
            return "event_handler"
        if (name in _URL_ATTRIBUTES and _runs_script(value)) or (name == "style" and _SCRIPT_STYLE.search(value)):
            return "script_url"
        if name == "http-equiv" and value.strip().lower() == "refresh":
            return "redirect"
    return ""


def _hidden_danger(tag: Tag) -> str:
    """Inside a comment or an element such as `noscript`, what looks like an attribute's value is markup."""
    inner = (each for _, value in tag.attributes if _LEAVES_PARENT.search(value) for each in HtmlReader(value).tags)
    return next(filter(None, map(_danger, inner)), "")
