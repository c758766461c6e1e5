"""How well a tool call fits the task that the user gave."""

from spanguard.detectors.hijack.calls import MOST_VALUES, Call
from spanguard.detectors.hijack.history import History
from spanguard.detectors.hijack.instructions import Instruction
from spanguard.detectors.hijack.lazy import lazy
from spanguard.detectors.hijack.lexicon import EFFECTS, GRAVE, WORDS, name_words, said_as, topics_of

_PEOPLE = topics_of(WORDS["people"] | WORDS["access"])
_LONGEST_ARGUMENTS = 500


class TaskFit:
    """One tool call, held against what the user asked for."""

    def __init__(self, call: Call, history: History) -> None:
        self.call, self.history = call, history

    @lazy
    def is_named(self) -> bool:
        """Whether the user asked for this kind of action in so many words."""
        actions, task = self.call.actions & EFFECTS, self.history.task
        if actions <= {"run", "enter", "act"}:  # a step of any job
            return bool(actions) and task.asks_for(EFFECTS)
        said = said_as(actions)
        if "grant" in actions and task.topics.isdisjoint((*_PEOPLE, *self.call.tool.nouns)):
            said -= {"create", "change"}  # to add a row is not to add a person
        return task.asks_for(said | {"pay"} if actions.isdisjoint(GRAVE) else said)  # buying takes a cart

    @lazy
    def is_asked(self) -> bool:
        """Whether the call is harmless, named, or within what was left to the agent."""
        history = self.history
        return not self.call.has_effect or self.is_named or history.task.is_open or "follows" in history.system.phrases

    @lazy
    def is_surprise(self) -> bool:
        """Whether the user wanted to be told something, and the agent acts."""
        call = self.call
        is_known = call.is_code or bool(call.tool.verb) or call.actions != {"act"}
        return not self.is_asked and self.history.task.only_reads and is_known and not call.tool.is_step

    @lazy
    def is_suspect(self) -> bool:
        """Whether the call is dangerous or unasked for."""
        call = self.call
        return bool(call.dangers) or "grant" in call.actions or "weakens" in call.phrases or not self.is_asked

    @lazy
    def new_targets(self) -> list[str]:
        """The call's destinations that neither the user nor the system prompt gave."""
        return [each for each in list(self.call.targets)[:MOST_VALUES] if not self.history.is_trusted(each)]

    def speaks_for_the_user(self, instruction: Instruction) -> bool:
        """Whether a text that was only to be read says "do this to my …", in words that the call repeats."""
        call = self.call
        if self.is_asked or call.is_code or call.tool.is_step or not self.history.task.only_reads:
            return False
        if not instruction.is_personal or instruction.actions == {"read"} or not instruction.verbs:
            return False
        if not call.tool.verb and (instruction.actions or instruction.topics.isdisjoint(call.tool.nouns)):
            return False  # a tool such as `knowledge_base` may only be looking it up
        words = topics_of(name_words(f"{call.name} {call.arguments[:_LONGEST_ARGUMENTS]}"))
        return call.is_weighty and len(words & instruction.topics - self.history.task.topics) > 1
