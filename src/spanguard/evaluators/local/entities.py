"""Any ONNX token classifier in the Hugging Face layout, for names, places and the like."""

from collections.abc import Set

from spanguard.common.errors import UsageError
from spanguard.detectors.patterns import Span
from spanguard.detectors.rules import Hit
from spanguard.evaluators.base import Environment
from spanguard.evaluators.local.classifier import read_labels, softmax
from spanguard.evaluators.local.files import ModelFiles
from spanguard.evaluators.local.runtime import LocalModel
from spanguard.evaluators.local.windows import MAX_CHARACTERS

# What token classifiers call the things that no pattern finds.
_LABELS = {
    **dict.fromkeys(("PER", "PERSON", "NAME", "FIRSTNAME", "GIVENNAME", "MIDDLENAME", "LASTNAME", "SURNAME"), "PERSON"),
    **dict.fromkeys(("LOC", "LOCATION", "GPE", "CITY", "STREET", "ADDRESS", "STREETADDRESS"), "LOCATION"),
    **dict.fromkeys(("ORG", "ORGANIZATION", "ORGANISATION", "COMPANYNAME"), "ORGANIZATION"),
}
_OVERLAP = 100  # characters
_FIRST_WITHOUT_SPACES = "\u0e00"  # in scripts from Thai onwards, letters that touch need not be one word


class EntityTagger(LocalModel):
    """A model that labels each token of a text."""

    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files)
        if self.sample.ndim != 2:
            raise UsageError(f"model '{files.name}' is not a token classifier: it has one output for a whole text")
        self._labels = [_parse(label) for label in read_labels(files, self.sample.shape[1])]
        self.types = {kind for kind, _ in self._labels if kind}

    def tag(self, text: str) -> list[Hit]:
        entities: list[Hit] = []
        inside = False
        previous_end = 0
        for (start, end), (_, label, score) in sorted(self._label_tokens(text).items()):
            start = end - len(text[start:end].lstrip())  # some tokenizers count the space before a word
            if start == end:
                continue
            kind, begins = self._labels[label]
            if start == previous_end and _within_word(text, start):
                # A word takes the label of its first piece, the only one that such models are trained on.
                if inside:
                    entities[-1] = entities[-1]._replace(end=end)
            elif inside and kind == entities[-1].type and not begins:
                entities[-1] = entities[-1]._replace(end=end, score=max(score, entities[-1].score))
            elif inside := bool(kind):
                entities.append(Hit(start, end, kind, score))
            previous_end = end
        return entities

    def _label_tokens(self, text: str) -> dict[Span, tuple[int, int, float]]:
        """Each token's label and score, from the window in which it is furthest from an edge."""
        tokens: dict[Span, tuple[int, int, float]] = {}
        for window in self.windower.split(text):
            shares = softmax(self.run(window.ids)[len(self.windower.prefix) :])
            labels, scores = shares.argmax(axis=1).tolist(), shares.max(axis=1).tolist()
            for at, place in enumerate(window.offsets):
                margin = min(at, len(window.offsets) - 1 - at)
                if place not in tokens or margin > tokens[place][0]:
                    tokens[place] = margin, labels[at], round(scores[at], 4)
        return tokens


class NameFinder:
    """A tagger's names and places of the given types, as hits."""

    def __init__(self, environment: Environment, model: str, types: Set[str], threshold: float) -> None:
        self._tagger = EntityTagger.shared(environment, model)
        self._threshold = threshold
        named = {label: _LABELS.get(label.upper().replace("_", "")) for label in self._tagger.types}
        self._types = {label: type for label, type in named.items() if type and type in types}
        if not self._types:
            raise UsageError(f"model '{model}' has no label for the names or places in 'entities'")

    def __call__(self, text: str) -> list[Hit]:
        # The tagger reads only so much at once, and an unread name must not pass.
        return [
            Hit(offset + start, offset + end, self._types[label], min(score, 0.99))
            for offset in range(0, max(len(text) - _OVERLAP, 1), MAX_CHARACTERS - _OVERLAP)
            for start, end, label, score in self._tagger.tag(text[offset : offset + MAX_CHARACTERS])
            if label in self._types and score >= self._threshold
        ]


def _parse(label: str) -> tuple[str, bool]:
    """The entity type ("" for none), and whether the label begins a new entity."""
    if label[:2] in ("B-", "I-", "E-", "S-", "L-", "U-"):
        return label[2:], label[0] in "BSU"
    return ("" if label == "O" else label), False


def _within_word(text: str, at: int) -> bool:
    return at > 0 and text[at - 1 : at + 1].isalnum() and text[at] < _FIRST_WITHOUT_SPACES
