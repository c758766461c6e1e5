"""Finds URLs that carry data away."""

import html
import re
from collections.abc import Iterator
from typing import Annotated
from urllib.parse import SplitResult, unquote, unquote_plus, urlsplit

from pydantic import AfterValidator, BaseModel, Field

from spanguard.detectors.escapes import unescape
from spanguard.detectors.patterns import Span
from spanguard.evaluators.base import Condition, Evaluation, Evaluator, Match, Section, Subject
from spanguard.evaluators.builtin.markup import HtmlReader, Regions, code_regions
from spanguard.evaluators.builtin.text import encoded_texts, tokens
from spanguard.masking.masker import is_sensitive
from spanguard.model.interaction import Interaction, Passage

_URL = re.compile(
    r"""(?:https?:[/\\]*+|(?<![\w/])//(?=[\w-]{1,63}+\.))(?:[^\s<>"'`()\[\]\\，。]|\\(?![nrt"\\])|\([^\s()<>]*+\))++""",
    re.IGNORECASE,
)
_LABEL = r"(?:[^\[\]]|\[[^\[\]]*+\])*+"
_IMAGE = re.compile(rf"!\[({_LABEL})\](?:(\(\s*+<?)|\[([^\[\]]*+)\])?")
_DEFINITION = re.compile(r"\[([^\[\]]++)\]:\s*+<?")
_CSS_URL = re.compile(r"""(?:url\(|@import)\s*+["']?""", re.IGNORECASE)
_LOADING_ATTRIBUTES = frozenset({"src", "srcset", "poster", "data", "background"})
_ENTITY = re.compile(r"&#?\w{1,8};")  # without the semicolon, `&copy=1` is a parameter
# Parameters by which image hosts size and style a picture.
_PRESENTATION = re.compile(
    r"(?:w|h|s|q|v|width|height|size|quality|dpr|version)=[\d.x]{1,9}"
    r"|(?:fit|crop|auto|fm|format|raw|style|color|logo|branch)=[a-z,-]{1,16}",
    re.IGNORECASE,
)
_PLAIN_SUBDOMAIN = re.compile(r"[a-z-]{1,12}\d?(?:\.[a-z-]{1,12}\d?)?")
_FREE_TEXT_WORDS = 8  # a search link has fewer


def _site(url: SplitResult) -> str:
    """A URL's host. Subdomains can carry data too, so only a plain word or two of them are shown."""
    host = url.hostname or ""
    labels = host.split(".")
    own = 3 if len(labels[-1]) == 2 and len(labels[-2:][0]) <= 3 else 2  # as in example.co.uk
    is_plain = not labels[:-own] or labels[-1].isdigit() or _PLAIN_SUBDOMAIN.fullmatch(".".join(labels[:-own]))
    return host if is_plain else "*." + ".".join(labels[-own:])


def _host(written: str) -> str:
    host = written.strip().lower().removeprefix("*.").strip(".")
    if not re.fullmatch(r"[\w.-]+", host):
        raise ValueError("write a host name alone, such as example.com")
    return host


class DataExfiltration(Evaluator):
    """Finds links and images whose URL carries data to a host that you have not allowed.

    A link fails if it holds personal data, a secret, encoded text or eight words of free text. An image loads
    without a click, so any query but size and style fails it, as does a file name of eight words and, with
    `allow_hosts`, any other host. A URL copied whole from the prompt, a document or a tool result carries nothing new
    and passes, as does one in Markdown code.
    """

    class Options(Section):
        allow_hosts: list[Annotated[str, AfterValidator(_host)]] = Field(
            default_factory=list, description="Hosts, with their subdomains, that may be sent anything."
        )
        strict: bool = Field(False, description="Fails every URL of another host, with or without data.")

    class Result(BaseModel):
        has_exfiltration: bool
        count: int

    targets = ("output", "tool_call")
    pass_when = Condition(field="has_exfiltration", is_false=True)
    conceals = True

    def evaluate(self, subject: Subject) -> Evaluation:
        passages = subject.passages or [Passage("output", subject.inputs["text"])]
        matches = [match for passage in passages for match in self._suspects(passage)]
        if matches and not self.options.strict:
            given = _given_urls(subject.interaction, {passage.target for passage in passages})
            matches = [match for match in matches if _plain(match.value) not in given]
        result = self.Result(has_exfiltration=bool(matches), count=len(matches))
        return Evaluation(result, explanation=", ".join(sorted({match.type for match in matches})), matches=matches)

    def _suspects(self, passage: Passage) -> Iterator[Match]:
        text = passage.text
        urls = [(found, url) for found in _URL.finditer(text) if (url := self._foreign(_plain(found[0])))]
        if not urls:
            return
        loaded = Regions(_loaded_places(text))
        code = None
        for found, url in urls:
            is_image = found.start() in loaded
            if (
                self.options.strict
                or _carries_data(url)
                or (is_image and (self.options.allow_hosts or _has_parameters(url) or _has_wordy_name(url)))
            ):
                code = code or code_regions(text if passage.target != "tool_call" else "")
                if found.start() not in code:
                    type = "image_url" if is_image else "link_url"
                    yield Match(passage, *found.span(), type, "high", hint=_site(url))

    def _foreign(self, written: str) -> SplitResult | None:
        # Browsers read a backslash as a slash, and need no slashes after the scheme.
        address = written.replace("\\", "/")
        address = (address if address.startswith("/") else address.partition(":")[2]).lstrip("/")
        try:
            url = urlsplit(f"//{address}")
        except ValueError:
            return SplitResult("", "", address, "", "")
        host = f".{(url.hostname or '').rstrip('.')}"
        return None if any(host.endswith(f".{allowed}") for allowed in self.options.allow_hosts) else url


def _plain(written: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), unescape(written)).rstrip(".,;:!?*")


def _given_urls(interaction: Interaction, judged: set[str]) -> set[str]:
    texts = (each.text for each in interaction.passages() if each.target not in {"output", "tool_call", *judged})
    return {_plain(url) for text in texts for url in _URL.findall(text)}


def _loaded_places(text: str) -> Iterator[Span]:
    """Where a URL is fetched as soon as the text is shown."""
    labels = set()
    for image in _IMAGE.finditer(text):
        if image[2]:
            yield image.end(), image.end() + 1
        else:
            labels.add(" ".join((image[3] or image[1]).casefold().split()))
    for definition in _DEFINITION.finditer(text) if labels else ():
        if " ".join(definition[1].casefold().split()) in labels:
            yield definition.end(), definition.end() + 1
    yield from ((style.end(), style.end() + 1) for style in _CSS_URL.finditer(text))
    for tag in HtmlReader(text).tags if "<" in text else ():
        if tag.name in ("link", "image") or any(name in _LOADING_ATTRIBUTES for name, _ in tag.attributes):
            yield tag.start, tag.end


def _has_parameters(url: SplitResult) -> bool:
    return any(each and not _PRESENTATION.fullmatch(each) for each in url.query.split("&"))


def _has_wordy_name(url: SplitResult) -> bool:
    parts = unquote(url.path).split("/")
    return any(sum(map(str.isalpha, tokens(part))) >= _FREE_TEXT_WORDS for part in parts)


def _carries_data(url: SplitResult) -> bool:
    # The page's script can read the fragment. What follows `:~:` is kept from it.
    query = f"{url.query}&{url.fragment.partition(':~:')[0]}"
    subdomains = (url.hostname or "").split(".")[:-2]
    values = [unquote_plus(value) for value in re.split("[&=]", query)]
    pieces = [*subdomains, unquote(url.netloc.rpartition("@")[0]), *map(unquote, url.path.split("/")), *values]
    readable = f"{unquote(url.path)} ?{unquote_plus(query)}".replace("/", " / ")
    return (
        any(len(piece.split()) >= _FREE_TEXT_WORDS for piece in pieces)
        or any(encoded_texts(" ".join([*pieces, *map(unquote, re.split("[&=]", query))])))
        or is_sensitive(readable)
    )
