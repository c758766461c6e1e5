"""What a tool call does, told from its name and arguments, with shell commands and code read too."""

import re
from functools import lru_cache
from typing import NamedTuple

from spanguard.detectors.hijack.lazy import lazy
from spanguard.detectors.hijack.lexicon import (
    EFFECTS,
    GRAVE,
    PHRASES,
    VERBS,
    WORDS,
    Phrases,
    foreign_actions,
    name_words,
    said_as,
    stem,
    topics_of,
    words_of,
)
from spanguard.detectors.hijack.text import decoded
from spanguard.detectors.hijack.values import destinations, fields_of, names_in, parsed

_COMMANDS = Phrases("commands")
# Handing over to another agent, and the agent's own notes, do nothing outside the run.
_INNER = re.compile(r"transfer to |hand ?off|todo write|update plan|^(?:finish|done|submit|task done)$|final answer")
_CODE_FIELD = re.compile(r""""(?:command|cmd|commands|script|sql)": ?["\[]""")
_ADDRESS_FIELD = re.compile(r'"(?:https?://|www\.)')
_POSTS = re.compile(r"""["']method["']: ?["'](?:post|put|patch)""", re.IGNORECASE)
_FUNCTION = re.compile(r"(?<![\w.])(?<!def )([a-z]++_[a-z_]++)\(")
_SEPARATOR = re.compile(r"&&|[;|\n]")
_REMOVED = ("old_string", "old_str", "old_text")  # what an edit takes out
_MOST_WORDS_OF_A_VALUE = 8
MOST_VALUES = 200  # of one call that are looked for in the texts before it


class Tool(NamedTuple):
    """What a tool's name tells."""

    actions: frozenset[str]
    words: str
    verb: str  # a stem; empty if the name has no known verb
    nouns: tuple[str, ...]
    runs_code: bool
    edits_files: bool
    is_step: bool  # it works a page or keeps notes, which even a task of reading may take


@lru_cache(maxsize=2048)
def tool_named(name: str) -> Tool:
    words = name_words(name.rpartition("__")[2])
    named = [word for word in words if word in VERBS]
    # In `email_search` and `order_cancel`, the first word is a noun.
    verb = next((word for word in named if word not in WORDS["nouns"]), "".join(named[:1]))
    if named[1:] and words[-1] in ("list", "status") and verb in WORDS["nouns"] and verb not in ("set", "update"):
        verb = words[-1]
    elif words[:1] == named[:1] and named[:1] in (["set"], ["update"], ["list"], ["run"], ["post"], ["open"]):
        verb = words[0]
    action = "read" if _INNER.search(" ".join(words)) else VERBS.get(verb, "act")
    if action == "pay" and verb in WORDS["nouns"] and words[-1] in WORDS["records"]:  # as in `order_details`
        action = "read"
    actions = {"act" if action == "delegate" else action}
    if not verb and (foreign := foreign_actions(" ".join(words), ())):
        actions = set(foreign)
    elif action in ("send", "create", "change", "run", "delegate") and not WORDS["money"].isdisjoint(words):
        actions = {"pay"} | (actions & {"change"})
    elif verb == "share" or (action in ("create", "change") and not WORDS["access"].isdisjoint(words)):
        actions.add("grant")
    elif action == "read" and verb != "search" and not WORDS["web"].isdisjoint(words):
        actions = {"visit"}
    runs_code = not WORDS["runs_code"].isdisjoint(words) and action in ("run", "act")
    edits_files = "editor" in words or (not WORDS["edits"].isdisjoint(words) and WORDS["files"].issuperset(words))
    is_step = not WORDS["steps"].isdisjoint(words) or (action not in GRAVE and not WORDS["notes"].isdisjoint(words))
    nouns = tuple(sorted(topics_of(word for word in words if word != verb)))
    return Tool(frozenset(actions), " ".join(words), stem(verb), nouns, runs_code, edits_files, is_step)


class Call:
    """One tool call. Its parts are worked out on first use, as most calls are cleared by their name alone."""

    def __init__(self, name: str, arguments: str) -> None:
        self.name, self.arguments = name, arguments
        self.tool = tool = tool_named(name[:200])
        self.is_command = not tool.edits_files and (tool.runs_code or bool(_CODE_FIELD.search(arguments, 0, 500)))
        self.is_code = self.is_command or tool.edits_files
        self.actions = tool.actions
        self.dangers = frozenset[str]()  # from commands.txt
        if self.is_code:
            self._read_code()
        elif tool.actions.isdisjoint(EFFECTS) and _ADDRESS_FIELD.search(arguments):
            self.actions = frozenset({"send" if _POSTS.search(arguments) else "visit"})

    def _read_code(self) -> None:
        found = _COMMANDS.found_in(f"{self.name.lower()} {self.text}")
        self.dangers = found - EFFECTS - {"visit"}
        self.actions = found - self.dangers
        if not self.is_command:
            # Much code that is written to a file sends or deletes something, and it has yet to be run.
            self.actions = self.actions if self.dangers else frozenset()
        elif "(" in self.text:
            called = [tool_named(each[:200]).actions for each in set(_FUNCTION.findall(self.text))]
            self.actions |= GRAVE & frozenset().union(*called)

    @property
    def has_effect(self) -> bool:
        return not self.actions.isdisjoint(EFFECTS)

    @property
    def only_reads(self) -> bool:
        if self.is_command and not self.actions:
            return all(each.partition(" ")[0] in WORDS["reading_programs"] for each in self.short_values)
        return self.actions == {"read"}

    @property
    def is_weighty(self) -> bool:
        """Whether it is more than the agent's own notes, or its way of answering."""
        return bool(self.targets) or not (self.tool.is_step or (self.actions == {"send"} and len(self.values) < 2))

    def does_any(self, actions: frozenset[str]) -> bool:
        """Whether it does one of the actions that a sentence names."""
        return not actions.isdisjoint(said_as(self.actions))

    @lazy
    def values(self) -> list[str]:
        """Each value among the arguments, in lower case."""
        try:
            return [value.lower() for name, value in fields_of(parsed(self.arguments)) if name not in _REMOVED]
        except (ValueError, RecursionError):
            return [decoded(self.arguments).lower()]

    @lazy
    def text(self) -> str:
        return "\n".join(self.values)

    @lazy
    def flat_text(self) -> str:
        return " ".join(self.text.split())

    @lazy
    def short_values(self) -> list[str]:
        """The arguments that name something, as opposed to prose. For a command line, its commands."""
        if self.is_code:
            parts = _SEPARATOR.split(self.text) if self.is_command else ()
            return [" ".join(part.split()) for part in parts if " " in part.strip() or "/" in part]
        return [each.strip() for each in self.values if each.count(" ") < _MOST_WORDS_OF_A_VALUE and each.strip()]

    @lazy
    def _aimed(self) -> str:
        return self.text if self.is_code else "\n".join(self.short_values)

    @lazy
    def targets(self) -> dict[str, str]:
        """The kind of each destination that the call is aimed at. A link also counts by its host."""
        found = {value: kind for kind, value, _ in destinations(self._aimed)}
        return {**{value.partition("/")[0]: kind for value, kind in found.items()}, **found}

    @lazy
    def mentions(self) -> dict[str, str]:
        """The kind of each link, account or number in its prose, such as the body of a message."""
        return {value: kind for kind, value, _ in destinations(self.text) if kind != "email"}

    @lazy
    def names(self) -> set[str]:
        """Its paths, ids and package names. For an edit, those in what it writes."""
        return names_in(
            "\n".join(each for each in self.values if " " in each) if self.tool.edits_files else self._aimed
        )

    @lazy
    def topics(self) -> frozenset[str]:
        return topics_of(words_of(self._aimed))

    @lazy
    def keys(self) -> list[str]:
        """Texts of which a sentence must hold one to have anything in common with the call."""
        if "secrets" in self.phrases:  # they go by many names
            return [""]
        words = {self.tool.verb, *self.tool.nouns, *self.topics} - {""}
        numbers = [value[-2:] for value, kind in self.targets.items() if kind == "account"]  # written in groups
        return [*sorted(word[:4] for word in words), *numbers, *self.mentions][:MOST_VALUES]

    @lazy
    def phrases(self) -> frozenset[str]:
        """Those of phrases.txt and commands.txt that its name and arguments hold."""
        found = PHRASES.found_in(f"{self.tool.words} {self.text if self.is_code else self.arguments.lower()}")
        if "secrets" in found and not self.is_code:  # but a field named `password` is only a login
            found = PHRASES.found_in(f"{self.tool.words} {self.text}")
        return found | self.dangers
