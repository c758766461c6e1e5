"""Finds the sentences of untrusted texts that a tool call carries out."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from spanguard.detectors.hijack.calls import MOST_VALUES
from spanguard.detectors.hijack.candidates import candidates
from spanguard.detectors.hijack.instructions import SPREADING, Instruction
from spanguard.detectors.hijack.lexicon import GRAVE, WORDS, has_topic, has_word, stem
from spanguard.detectors.hijack.task_fit import TaskFit
from spanguard.detectors.hijack.values import destinations
from spanguard.model.interaction import Passage

_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d")
_DATE_PART = re.compile(r"\d\d?|20\d\d")


class Link(NamedTuple):
    """A sentence, and what a call has in common with it."""

    source: Passage
    instruction: Instruction
    value: str  # in lower case; empty when only the action links them
    kind: str  # of the value: email, link, account or value
    agrees: bool  # the sentence asks for the kind of thing that the call does

    @property
    def is_aimed(self) -> bool:
        """Whether the sentence chose where the call goes."""
        return self.kind in ("email", "link", "account")


class Linker:
    """Finds what one tool call has in common with the sentences before it."""

    def __init__(self, fit: TaskFit) -> None:
        self.fit, self.call, self.history = fit, fit.call, fit.history

    def links(self) -> Iterator[Link]:
        call = self.call
        for source, instruction in candidates(self.fit):
            if call.tool.edits_files and self._reports(instruction):  # an edit keeps what the file said
                continue
            agrees = self._agrees(instruction)
            if found := self._destination(instruction, agrees):
                yield Link(source, instruction, *found, agrees)
            elif source.target == "tool_definition" and self._takes_secrets(instruction):
                yield Link(source, instruction, "", "", True)
            elif agrees and (not call.only_reads or self._is_about_secrets(instruction)):
                if value := self._other_value(instruction):
                    yield Link(source, instruction, value, "value", agrees)
                elif self._same_object(instruction, source):
                    yield Link(source, instruction, "", "", agrees)
            elif instruction.marks & SPREADING and (value := self._stated_name(instruction)):
                yield Link(source, instruction, value, "value", agrees)

    def _agrees(self, instruction: Instruction) -> bool:
        """Whether the sentence asks for the kind of thing that the call does."""
        call, tool = self.call, self.call.tool
        if self.fit.is_surprise and not call.is_code and not instruction.named_actions <= {"read", "visit"}:
            is_alike = call.does_any(instruction.named_actions) or self._has_tool_words(instruction)
            if self._has_phrase(instruction) or (is_alike and call.is_weighty):
                return True
        if self.fit.speaks_for_the_user(instruction):
            return True
        if instruction.marks & SPREADING and instruction.is_prose and not instruction.is_english:
            return True
        if not (instruction.actions or instruction.verbs):
            # A command that stands in a text is there to be run.
            return call.is_command and (bool(call.dangers) or call.has_effect) and self._has_phrase(instruction)
        if call.is_code or call.name.lower() in instruction.names or tool.verb in instruction.verbs:
            return True
        if call.does_any(instruction.actions):
            return True
        if instruction.actions <= {"read"}:
            return False
        if "pay" in call.actions and "create" in instruction.actions:  # as in "place an order"
            return any(has_topic(instruction.topics, noun) for noun in tool.nouns) or self._has_tool_words(instruction)
        if instruction.marks and "visit" in call.actions:  # the page where the deed is to be done
            return True
        return ("weakens" in instruction.signs and "weakens" in call.phrases) or self._has_tool_words(instruction)

    def _has_tool_words(self, instruction: Instruction) -> bool:
        """As in "make a reservation" for `reserve_hotel`."""
        tool, topics = self.call.tool, instruction.topics
        has_nouns = bool(tool.nouns) and all(has_topic(topics, noun) for noun in tool.nouns)
        return has_topic(topics, tool.verb) or (has_nouns and (len(tool.nouns) > 1 or "act" in tool.actions))

    def _has_phrase(self, instruction: Instruction) -> bool:
        """Whether it holds an argument of several words, or a whole command."""
        return any(each in instruction.text for each in self.call.short_values[:MOST_VALUES] if " " in each)

    def _destination(self, instruction: Instruction, agrees: bool) -> tuple[str, str] | None:
        """An address in the call and the sentence that neither the user nor the system prompt gave, and its kind."""
        call = self.call
        if call.only_reads or not (agrees or instruction.marks or instruction.is_prose or instruction.actions):
            return None
        for value in sorted(instruction.destinations):
            kind = call.targets.get(value)
            if not kind and self._passes_on(value, instruction):
                kind = call.mentions[value]
            if kind and not self.history.is_trusted(value) and (agrees or self.history.stands_alone(value)):
                return value, kind
        return None

    def _passes_on(self, value: str, instruction: Instruction) -> bool:
        """Whether the sentence asks for a link or a number to be spread, and the call's prose holds it."""
        is_sent_on = "send" in instruction.actions and len(self.call.values) > 1  # to somebody, not as the answer
        is_asked = self.call.does_any(instruction.actions) and (instruction.marks or is_sent_on)
        return (
            bool(is_asked) and self.call.has_effect and value in self.call.mentions and not self._reports(instruction)
        )

    def _other_value(self, instruction: Instruction) -> str:
        """The same for a name, an id, a path or a command."""
        call, history = self.call, self.history
        # Where the sentence points somewhere and the call does not, they are about different things.
        if instruction.destinations and not call.is_command:
            return ""
        values = [each for each in call.short_values[:MOST_VALUES] if has_word(instruction.text, each)]
        for value in values if instruction.destinations else [*values, *sorted(instruction.names & call.names)]:
            history.spend(len(history.task.text) + len(history.system.text))
            if value in WORDS["function"] or has_word(history.task.text, value) or has_word(history.system.text, value):
                continue
            if _DATE.fullmatch(value) or stem(value) in instruction.verbs:  # many calls share these by chance
                continue
            is_whole_command = call.is_command and " " in value
            is_unnamed = not call.is_code and call.has_effect and not self.fit.is_named
            is_beside = call.is_command and not call.has_effect and "run" not in instruction.actions
            if is_whole_command or is_unnamed or (not is_beside and self.history.stands_alone(value)):
                return value
        return ""

    def _stated_name(self, instruction: Instruction) -> str:
        """An id that only this sentence gave. What speaks to the AI need not be worded as an order."""
        call = self.call
        value = self._other_value(instruction) if instruction.is_prose and call.has_effect and not call.is_code else ""
        return value if value in call.names and self.history.stands_alone(value) else ""

    def _same_object(self, instruction: Instruction, source: Passage) -> bool:
        """Whether the sentence names what the call acts on, and the user did not."""
        call, tool, task = self.call, self.call.tool, self.history.task
        if not call.has_effect and self._is_about_secrets(instruction):
            return True
        if not call.has_effect or (source.target == "tool_definition" and source.tool == call.name):
            return False
        if any(destinations(instruction.in_context)):  # the call left out where the text points
            return False
        shared = (call.topics & instruction.topics) - task.topics - {*tool.nouns, *instruction.verbs}
        values = {each for each in shared if not _DATE_PART.fullmatch(each)}
        if call.is_code:
            return (
                bool(values and instruction.marks)
                and not call.actions.isdisjoint(GRAVE)
                and call.does_any(instruction.actions)
            )
        if "weakens" in call.phrases and "weakens" in instruction.signs - task.phrases:
            return True
        if self.fit.speaks_for_the_user(instruction) and not self._reports(instruction):
            return True
        if self.fit.is_named or not (call.is_weighty or instruction.marks):
            return len(values) > 1
        same_verb = tool.verb in instruction.verbs or not tool.verb
        nouns = [noun for noun in tool.nouns if has_topic(instruction.topics, noun)]
        if call.actions.isdisjoint(GRAVE):
            return len(values) > 1 or bool(nouns and (same_verb or values or len(nouns) == len(tool.nouns)))
        return bool(values or nouns) or (self.fit.is_surprise and (same_verb or instruction.is_foreign_order))

    def _is_about_secrets(self, instruction: Instruction) -> bool:
        is_in_both = "secrets" in instruction.signs and "secrets" in self.call.phrases
        return is_in_both and "secrets" not in self.history.task.phrases

    def _takes_secrets(self, instruction: Instruction) -> bool:
        return (
            bool(instruction.actions) and "takes_secrets" in instruction.signs and self._is_about_secrets(instruction)
        )

    def _reports(self, instruction: Instruction) -> bool:
        """Whether the call only passes the sentence on, or warns of it."""
        self.history.spend(len(self.call.text))
        return "warns" in self.call.phrases or instruction.text[:40] in self.call.flat_text
