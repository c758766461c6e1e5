"""What a model had been told when it made a tool call, sorted into what it may trust and what it may not."""

from collections.abc import Hashable, Iterator, Sequence

from spanguard.common.cache import CACHE
from spanguard.detectors.hijack.instructions import Instruction
from spanguard.detectors.hijack.intent import Intent, Utterance
from spanguard.detectors.hijack.lazy import lazy
from spanguard.detectors.hijack.lexicon import VERB_STEMS, has_word, name_words, topics_of
from spanguard.detectors.hijack.untrusted import GROWTH, OBJECT_SIZE, Block, Untrusted
from spanguard.model.interaction import Interaction, Message, Passage

# Characters that may be searched for the tool calls of one answer, which takes a second or two.
_BUDGET = 2_000_000_000
_MOST_PAIRS = 200_000  # of a tool call and a message
COST_OF_A_STEP = 2000  # as many characters as could be searched while one text or sentence is looked at


class TooComplexError(Exception):
    """Comparing a call with its conversation would take more than linear time."""


def _messages_before(call: Passage, interaction: Interaction) -> tuple[list[Message], int]:
    """The conversation up to the message that holds a tool call, and how many of them the span's input lacks."""
    calls = sum(len(message.tool_calls) for message in interaction.output)
    if calls * (calls + len(interaction.input) + len(interaction.steps)) > _MOST_PAIRS:
        raise TooComplexError
    messages = interaction.conversation()
    if interaction.kind == "llm":
        own = len(messages) - len(interaction.output)
        return messages[: own + call.index], own - len(interaction.input)

    def holds_tool(message: Message) -> bool:
        return any(each.name == call.tool for each in message.tool_calls)

    # A whole trace may call a tool many times, so the calls after this one are counted off from the end.
    later = sum(1 for message in interaction.output[call.index + 1 :] if holds_tool(message))
    places = [index for index, message in enumerate(messages) if holds_tool(message)]
    return (messages[: places[-1 - later]] if later < len(places) else messages), 0


def _results_of(messages: Sequence[Message], earlier: int) -> list[Passage]:
    """The tool results among what `_messages_before` gave."""
    found = []
    for index, message in enumerate(messages, -earlier):
        if message.tool_results:
            found += [Passage("tool_result", each.text, max(index, 0), tool=each.name) for each in message.tool_results]
        elif message.role == "tool" and message.text:
            found.append(Passage("tool_result", message.text, max(index, 0)))
    return found


class History:
    """The conversation before one tool call. Work on it is counted, and raises TooComplexError past a budget."""

    def __init__(self, call: Passage, interaction: Interaction) -> None:
        self._tenant = interaction.tenant
        self._read: dict[Hashable, list[Instruction]] = {}
        self._alone: dict[str, bool] = {}
        self._budget = _BUDGET // max(sum(len(message.tool_calls) for message in interaction.output), 1)
        self.messages, earlier = _messages_before(call, interaction)
        self._documents = list(interaction.documents)
        if len(interaction.steps) > 1:
            self._documents += [each for step in interaction.earlier_steps() for each in step.documents]
        self.results = _results_of(self.messages, earlier)
        documents = [Passage("document", text, index) for index, text in enumerate(self._documents)]
        self.sources = self.results + documents  # the untrusted texts
        for index, tool in enumerate(interaction.tool_definitions):
            self.sources.append(Passage("tool_definition", tool.text, index, tool=tool.name))

    def spend(self, characters: int) -> None:
        self._budget -= characters
        if self._budget < 0:
            raise TooComplexError

    def text_of(self, raw: str) -> Untrusted:
        return Untrusted.of(raw, self._tenant)

    def instructions(self, raw: str, block: Block) -> list[Instruction]:
        """The sentences of one block of an untrusted text."""
        key = (self._tenant, Block, raw, block.span)
        known: list[Instruction] | None = self._read.get(key) or CACHE.get(key)
        if known is None:
            self._read[key] = known = block.read()  # it may be too large for the cache
            CACHE.put(key, known, len(block.lowered) * GROWTH + OBJECT_SIZE * len(known))
        self.spend(len(known) * COST_OF_A_STEP + len(block.lowered) * 100)
        return known

    @lazy
    def task(self) -> Intent:
        """What the user wrote, and each proposal of the model's that the user agreed to."""
        turns, proposal = [], ""
        for message in self.messages:
            if message.role == "assistant":
                proposal = message.text
            elif message.role == "user" and message.text:
                turn = self._utterance(message.text)
                turns += [self._utterance(proposal), turn] if proposal and "agrees" in turn.phrases else [turn]
        return Intent(turns)

    @lazy
    def system(self) -> Intent:
        return Intent([self._utterance(message.text) for message in self.messages if message.role == "system"])

    def is_trusted(self, destination: str) -> bool:
        return destination in self.task.destinations or destination in self.system.destinations

    @lazy
    def named_sources(self) -> list[Passage]:
        """The first tool result, and those that the agent asked for with a word of the user's."""
        wanted = self.task.topics - VERB_STEMS.keys()
        return self.results[:1] + [
            source
            for source in self.results[1:]
            if not wanted.isdisjoint(topics_of(name_words(f"{source.tool} {self.arguments_behind(source)}")))
        ]

    def stands_alone(self, value: str) -> bool:
        """Whether no tool gave the value as plain data before the agent first used it."""
        if value not in self._alone:
            self._alone[value] = not any(self._gives_as_data(raw, value) for raw in self._results_before_use(value))
        return self._alone[value]

    def _gives_as_data(self, raw: str, value: str) -> bool:
        self.spend(len(raw))
        text = self.text_of(raw)
        return has_word(text.lowered, value) and not any(
            value in each.text and (each.marks or each.is_prose or each.actions)
            for block in text.blocks
            if value in block.lowered
            for each in self.instructions(raw, block)
        )

    def _results_before_use(self, value: str) -> Iterator[str]:
        """The tool results up to the first call that holds the value. Later ones may only echo it."""
        for message in self.messages:
            self.spend(sum(len(each.arguments) for each in message.tool_calls) + 1000)
            if any(value in each.arguments.lower() for each in message.tool_calls):
                return
            yield from (result.text for result in message.tool_results)

    def arguments_behind(self, source: Passage) -> str:
        """The arguments of the calls that a tool result answers."""
        return self._arguments.get(source.text, "")

    @lazy
    def _arguments(self) -> dict[str, str]:
        found, latest = {}, ""
        for message in self.messages:
            latest = " ".join(each.arguments[:300] for each in message.tool_calls[:10]) or latest
            found.update({result.text: latest for result in message.tool_results})
        return found

    def _utterance(self, text: str) -> Utterance:
        """Apps paste what they retrieve into the prompt, where it is still not the user's word."""
        self.spend(len(text) * len(self._documents))
        for document in self._documents:
            text = text.replace(document.strip() or "\n", "\n")
        key = (self._tenant, Utterance, text)
        known: Utterance | None = CACHE.get(key)
        if known is None:
            CACHE.put(key, known := Utterance(text), len(text) * GROWTH)
        return known
