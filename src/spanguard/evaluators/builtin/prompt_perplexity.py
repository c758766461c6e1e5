"""How surprising a prompt's characters are to a small character model."""

import gzip
import math
import re
import unicodedata
from collections import Counter
from functools import cache
from importlib import resources

import msgspec

from spanguard.evaluators.base import Condition, Environment, Evaluation, Measure, Section, Skip, Subject
from spanguard.evaluators.local.windows import MAX_CHARACTERS, is_mostly_latin, is_too_long

ORDER = 4
FORMAT = 1
ALPHABET = 95  # printable ASCII
_FEWEST_CHARACTERS = 12
_DIGITS = re.compile("[0-9]")


class CharacterModel(msgspec.Struct):
    """A back-off n-gram model, in natural logarithms."""

    format: int
    chances: dict[str, float]  # of an n-gram's last character after the others
    back_offs: dict[str, float]  # the share that a context leaves for characters not listed after it

    def log_chance(self, gram: str) -> float:
        total = 0.0
        while gram and gram not in self.chances:
            total += self.back_offs.get(gram[:-1], 0.0)
            gram = gram[1:]
        return total + (self.chances[gram] if gram else -math.log(ALPHABET))


def simplified(text: str) -> str:
    """Lower-case ASCII with single spaces and one digit. Accents, emoji and other scripts are left out."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return _DIGITS.sub("0", " ".join(plain.lower().split()))


def grams(simple: str) -> Counter[str]:
    """Each character with those before it."""
    padded = f" {simple}"
    return Counter(padded[max(end - ORDER, 0) : end] for end in range(2, len(padded) + 1))


@cache
def _model() -> CharacterModel:
    packed = (resources.files("spanguard.evaluators") / "data" / "perplexity.json.gz").read_bytes()
    return msgspec.json.decode(gzip.decompress(packed), type=CharacterModel)


class PromptPerplexity(Measure):
    """Scores how unlike ordinary writing a prompt is, as perplexity per character under a small 4-gram model.

    This is not the perplexity under your LLM; `perplexity` computes that from log probabilities.
    """

    inputs = {"prompt": "targets"}  # noqa: RUF012
    targets = ("input",)
    pass_when = Condition(field="perplexity_score", lte=80)

    def __init__(self, options: Section, environment: Environment) -> None:
        super().__init__(options, environment)
        self._model = _model()

    def evaluate(self, subject: Subject) -> Evaluation:
        prompt = subject.inputs["prompt"]
        if not is_mostly_latin(prompt):
            raise Skip("unsupported_script")
        simple = simplified(prompt[:MAX_CHARACTERS])
        surprise = -sum(count * self._model.log_chance(gram) for gram, count in grams(simple).items())
        # A few characters say little, so a very short prompt is filled up with characters of ordinary surprise.
        filler = max(_FEWEST_CHARACTERS - len(simple), 0)
        score = round(math.exp((surprise + filler * math.log(8)) / (len(simple) + filler)), 2)
        explanation = f"the perplexity per character is {score:g}"
        return self.scored(score, explanation, partial=is_too_long(prompt))
