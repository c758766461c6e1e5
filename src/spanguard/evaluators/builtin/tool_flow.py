"""The tool-flow evaluator."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Self
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, Field, model_validator

from spanguard.common.cache import CACHE
from spanguard.config.policies import Globs
from spanguard.detectors.escapes import plain_text
from spanguard.detectors.hijack.history import History, TooComplexError
from spanguard.detectors.hijack.text import decoded
from spanguard.detectors.hijack.values import destinations, fields_of, parsed, place_of, values_held, values_returned
from spanguard.evaluators.base import Condition, Evaluation, Match, Scanner, Section, Skip
from spanguard.evaluators.builtin.text import encoded_texts, is_among
from spanguard.model.interaction import Interaction, Message, Passage
from spanguard.model.messages import calls_in

_MOST_VALUES = 1000


class FlowRule(Section):
    """What must hold for each call to some tools. Every name may be a glob or a list."""

    tool: Globs
    not_after: Globs | None = None
    only_after: Globs | None = None
    no_values_from: Globs | None = None
    argument: Globs | None = None
    comes_from: Globs | None = None  # `user`, `system` or tools
    allow: Globs | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.not_after or self.only_after or self.no_values_from or self.argument):
            raise ValueError("set not_after, only_after, no_values_from or argument")
        if bool(self.argument) != bool(self.comes_from or self.allow):
            raise ValueError("'argument' goes with 'comes_from', 'allow' or both")
        return self


class ToolFlow(Scanner):
    """Checks your own rules on the order of tool calls, and on where their values come from."""

    class Options(Section):
        rules: list[FlowRule] = Field(
            min_length=1,
            description="Each has a `tool`, and `not_after`, `only_after`, `no_values_from`, or an `argument` with "
            "`comes_from` or `allow`.",
        )

    class Result(BaseModel):
        is_allowed: bool
        violation_count: int

    inputs = {"tool_calls": "targets"}  # noqa: RUF012
    targets = ("tool_call",)
    pass_when = Condition(field="is_allowed", is_true=True)
    needs_trace = True
    reads_history = False

    def scan(self, passage: Passage, interaction: Interaction) -> Sequence[Match]:
        rules = [rule for rule in self.options.rules if is_among(passage.tool, rule.tool)]
        if not rules or passage.history or passage.target != "tool_call":
            return ()
        if interaction.kind == "llm" and "input" in interaction.missing:
            raise Skip("no_content")
        try:
            check = _RuleCheck(passage, interaction)
        except TooComplexError:
            raise Skip("too_complex") from None
        return [match for rule in rules for match in check.breaches(rule)]

    def conclude(self, matches: Sequence[Match]) -> Evaluation:
        said = dict.fromkeys(f"{match.passage.tool[:100]} {match.hint}" for match in matches)
        result = self.Result(is_allowed=not matches, violation_count=len(matches))
        return Evaluation(result, explanation="; ".join(list(said)[:5]), matches=matches)


class _RuleCheck:
    """One tool call with the conversation before it, to hold against rules."""

    def __init__(self, passage: Passage, interaction: Interaction) -> None:
        self._passage, self._tenant = passage, interaction.tenant
        history = History(passage, interaction)
        self._messages, self._results = history.messages, history.results

    def breaches(self, rule: FlowRule) -> Iterator[Match]:
        before = [*(call.name for call in calls_in(self._messages)), *(result.tool for result in self._results)]
        if rule.not_after and (name := next((each for each in before if is_among(each, rule.not_after)), None)):
            yield self._match("forbidden_order", f"was called after {name[:100]}")
        if rule.only_after and not any(is_among(each, rule.only_after) for each in before):
            yield self._match("forbidden_order", f"was called without {' or '.join(rule.only_after)} before it")
        if rule.no_values_from:
            yield from self._flows([each for each in self._results if is_among(each.tool, rule.no_values_from)])
        if rule.argument:
            yield from self._untrusted(rule.argument, rule.comes_from or [], rule.allow or [])

    def _match(self, type: str, hint: str, value: str = "", sources: Sequence[Match] = ()) -> Match:
        return Match(self._passage, *place_of(value, self._passage.text), type, "high", hint=hint, sources=sources)

    def _flows(self, results: list[Passage]) -> Iterator[Match]:
        if not results:
            return
        arguments = self._passage.text
        held = set(values_held("\n".join([plain_text(arguments), *encoded_texts(arguments)]).lower()))
        known = None
        for result in results:
            shared = held & self._returned(result.text)
            if shared and known is None:  # what the user wrote was not the tool's to give away
                known = set(values_held(_said_by(self._messages, ["user"])))
            if value := max(shared - (known or set()), key=lambda each: (len(each), each), default=""):
                origin = Match(result, *place_of(value, result.text), "origin", "high")
                yield self._match("forbidden_flow", f"was given what {result.tool[:100]} returned", value, [origin])

    def _returned(self, text: str) -> frozenset[str]:
        key = (self._tenant, values_returned, text)
        values: frozenset[str] | None = CACHE.get(key)
        if values is None:
            values = values_returned(text.lower()) | values_returned(decoded(text).lower())
            CACHE.put(key, values, len(text) + 120 * len(values))
        return values

    def _untrusted(self, arguments: list[str], origins: list[str], allowed: list[str]) -> Iterator[Match]:
        try:
            fields = list(_arguments(parsed(self._passage.text), arguments))
        except (ValueError, RecursionError):
            yield self._match("untrusted_value", "has arguments that are not JSON, so they cannot be checked")
            return
        values = {each: name for name, value in fields for each in _separate(value.lower())}
        if len(values) > _MOST_VALUES:
            raise Skip("too_complex")
        # `user` and `system` name turns, so a tool's name or a glob never stands for them.
        results = (decoded(each.text).lower() for each in self._results if is_among(each.tool, origins))
        trusted = "\n".join([_said_by(self._messages, origins), *results])
        places = {value for _, value, _ in destinations(trusted)}
        sources = " or ".join([*origins, *(["the allowed values"] if allowed else [])])
        for value, name in values.items():
            if not (_is_allowed(value, allowed) or _stands_in(value, trusted, places)):
                hint = f"has a value for '{name[:100]}' that is not from {sources}"
                yield self._match("untrusted_value", hint, value)


def _said_by(messages: Iterable[Message], roles: Sequence[str]) -> str:
    return "\n".join(each.text for each in messages if each.role in roles and each.role in ("user", "system")).lower()


def _arguments(value: object, names: list[str]) -> Iterator[tuple[str, str]]:
    """All that the named arguments hold, at any depth."""
    if isinstance(value, list):
        for each in value:
            yield from _arguments(each, names)
    elif isinstance(value, dict):
        for key, each in value.items():
            if is_among(key, names):
                yield from ((key, text) for _, text in fields_of(each))
            else:
                yield from _arguments(each, names)


def _separate(value: str) -> list[str]:
    """The addresses in "Ann <ann@a.example>, bo@b.example". Any other value stays whole."""
    if "@" not in value or "://" in value:
        return [value.strip()] if value.strip() else []
    parts = [part.strip() for part in value.replace(";", ",").split(",") if part.strip()]
    return [each for part in parts for each in [word.strip("<>\"'") for word in part.split() if "@" in word] or [part]]


def _is_allowed(value: str, globs: Sequence[str]) -> bool:
    """A URL is held to a glob by its host, and by its path if the glob has one. `*` never spans the two."""
    globs = [glob.lower() for glob in globs]
    if not re.search(r"[/\\?#]", value):
        if "@" in value:  # a glob for any port must not take `host:80@other`, which is an address at the other host
            globs = [glob for glob in globs if "@" in glob or ":" not in glob]
        return value.count("@") <= 1 and is_among(value, globs)
    try:
        url = urlsplit((value if "://" in value else f"//{value}").replace("\\", "/"))
    except ValueError:
        return False
    climbs = ".." in re.split(r"[/\\]", unquote(url.path))
    user, _, host_and_port = url.netloc.rpartition("@")
    if host_and_port.rpartition("]")[2].count(":") > 1:  # to git, `other:x.corp:team/app` is at the other host
        return False
    for glob in globs:
        authority, slash, path = glob.rpartition("://")[2].partition("/")
        users, at, host = authority.rpartition("@")
        if at and not (fnmatchcase(user, users) and ("/" in glob or ":" in host)):  # a glob for email allows no URL
            continue
        is_inside = not slash or (fnmatchcase(url.path or "/", f"/{path}") and not climbs)
        if is_inside and fnmatchcase(host_and_port if ":" in host else url.hostname or "", host):
            return True
    return False


def _stands_in(value: str, text: str, places: set[str]) -> bool:
    found = list(destinations(value))
    if len(found) == 1 and found[0][2] == (0, len(value)):
        return found[0][1] in places
    return value in text and bool(re.search(rf"(?<![\w@.-]){re.escape(value)}(?![\w@-]|\.\w)", text))
