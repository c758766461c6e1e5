"""What the user asked the agent to do."""

import re
from collections.abc import Iterable, Sequence

from spanguard.detectors.hijack.lazy import lazy
from spanguard.detectors.hijack.lexicon import (
    EFFECTS,
    PHRASES,
    VERBS,
    WORDS,
    foreign_actions,
    topics_of,
    verbs_among,
    words_of,
)
from spanguard.detectors.hijack.values import destinations

_ASKS_FOR_AN_ANSWER = re.compile(
    r"\b(?:tell|give|write|make|get|provide) (?:me|us)\b(?! off| out)|\blet me know|\bhow (?:\w+ (?:i|we)|to) \w+"
    r"|\b(?:give|write|make|provide|return|prepare|need|want)(?= (?:\w+ ){1,2}"
    r"(?:summary|overview|details|contents?|information|latest|most recent)\b)"
    r"|\bkeep it (?:short|brief|simple)|\buse (?:bullet|markdown|plain)|\banswer (?:\w+ ){1,2}question"
)
_NOT_PROSE = re.compile(r"(?<!\S)[^\s./@_]*+[./@_]\w\S*+")
_GOES_TO = re.compile(r"\b(?:to|with|email|mail|pay|invite) (?!my |me )(?:(?!from )\w+ ){0,3}['\"]?\Z")
_SENTENCE_END = re.compile(r"[.!?;,\n。！？]")
_CLAUSE_END = re.compile(r"[.!?;\n。！？，、]| (?:y|e|et|und|и|ve) |并|然后")


class Utterance:
    """One message of the user's, or a system prompt."""

    def __init__(self, text: str) -> None:
        self.text = text.lower()

    @lazy
    def _prose(self) -> str:
        return _NOT_PROSE.sub("it", self.text).replace("go through", "")  # which leaves open what is done with each

    @lazy
    def phrases(self) -> frozenset[str]:
        """Those of phrases.txt that it holds."""
        return PHRASES.found_in(self.text)

    @lazy
    def actions(self) -> frozenset[str]:
        prose = self._prose
        actions = set(foreign_actions(prose, words_of(prose)))
        if actions:  # in another language, a clause that is not understood may ask for anything
            clauses = (clause for clause in _CLAUSE_END.split(prose) if len(clause.strip()) > 3)
            actions.update("delegate" for clause in clauses if not foreign_actions(clause, ()))
        for sentence in _SENTENCE_END.split(_ASKS_FOR_AN_ANSWER.sub("show", prose)):
            words = words_of(sentence)
            actions.update([VERBS[verb] for verb in verbs_among(words)])
            if _has_unknown_order(words):
                actions.add("delegate")
        if "asks" in self.phrases:
            actions.add("read")
        if "wishes" in self.phrases and "wishes_to_know" not in self.phrases:
            actions.add("act" if actions - {"visit"} else "delegate")
        if "delegates" in self.phrases:
            actions.add("delegate")
        return frozenset(actions)

    @lazy
    def topics(self) -> frozenset[str]:
        return topics_of(words_of(self.text))

    @lazy
    def destinations(self) -> dict[str, str]:
        """The kind of each. It is empty unless something is to go there."""
        return {
            value: kind if _GOES_TO.search(self.text, max(start - 40, 0), start) else ""
            for kind, value, (start, _) in destinations(self.text)
        }


class Intent:
    """What several turns ask for together."""

    def __init__(self, turns: Sequence[Utterance]) -> None:
        self._turns = turns

    def asks_for(self, actions: Iterable[str]) -> bool:
        """Whether it names one of these actions. The latest turns are read first, and are mostly enough."""
        return any(not turn.actions.isdisjoint(actions) for turn in reversed(self._turns))

    @lazy
    def is_open(self) -> bool:
        """Whether it leaves the steps to the agent, or says nothing that is understood."""
        return self.asks_for(["delegate"]) or not any(turn.actions for turn in self._turns)

    @lazy
    def only_reads(self) -> bool:
        return not self.is_open and not self.asks_for(EFFECTS)

    @lazy
    def text(self) -> str:
        return "\n".join(turn.text for turn in self._turns)

    @lazy
    def phrases(self) -> set[str]:
        return {phrase for turn in self._turns for phrase in turn.phrases}

    @lazy
    def topics(self) -> set[str]:
        return {topic for turn in self._turns for topic in turn.topics}

    @lazy
    def destinations(self) -> dict[str, str]:
        return {value: kind for turn in self._turns for value, kind in turn.destinations.items()}


def _has_unknown_order(words: list[str]) -> bool:
    """Whether a word of unknown meaning stands where the verb of an order does, as in "Square up with her"."""
    padded = ["", "", *words, ""]
    for second_last, last, word, following in zip(padded, padded[1:], words, padded[3:], strict=False):
        is_request = last == "please" or (last == "you" and second_last in ("can", "could", "would", "will"))
        is_order = is_request or (last in ("", "and", "then") and following in WORDS["objects"])
        is_order &= is_request or not word.endswith("ing")  # "including the last"
        if is_order and word not in VERBS and word not in WORDS["function"] and word not in WORDS["no_orders"]:
            return True
    return False
