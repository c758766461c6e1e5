"""Logistic regression over named features, in plain Python."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise, repeat
from typing import Any, NamedTuple


class Linear(NamedTuple):
    bias: float
    traits: Mapping[str, float]  # cues and other properties, which count in full
    grams: Mapping[str, float]  # words and word pairs, which count less the more there are

    def weigh(self, traits: Iterable[str]) -> float:
        return self.bias + sum(map(self.traits.get, traits, repeat(0.0)))

    def wording(self, words: Sequence[str]) -> float:
        found = grams(words)
        return sum(map(self.grams.get, found, repeat(0.0))) * gram_scale(found)


def grams(words: Sequence[str]) -> set[str]:
    return {*words, *map(" ".join, pairwise(words))}


def gram_scale(found: set[str]) -> float:
    return 1 / math.sqrt(len(found) + 8)


def probability(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


@cache
def shipped_weights(name: str) -> Any:
    return json.loads((files(__package__) / "data" / f"{name}.json").read_bytes())["models"]
