"""Compares two HTML documents."""

import re
from collections import Counter
from collections.abc import Hashable

from spanguard.evaluators.base import Condition, Evaluation, Measure, Subject
from spanguard.evaluators.builtin.markup import HtmlReader
from spanguard.evaluators.builtin.text import ngrams, tokens, unfenced

_COMMENT_OR_DOCTYPE = re.compile(r"<!--.*?(?:-->|\Z)|<!doctype[^>]*+>?", re.DOTALL | re.IGNORECASE)


class HtmlComparison(Measure):
    """Scores how alike two HTML documents are, half by markup and half by text.

    White space, comments, the case of tags and the order of attributes do not count.
    """

    inputs = {"html1": "output", "html2": "given"}  # noqa: RUF012
    pass_when = Condition(field="similarity_score", gte=0.8)

    def evaluate(self, subject: Subject) -> Evaluation:
        pairs = zip(_features(subject.inputs["html1"]), _features(subject.inputs["html2"]), strict=True)
        shares = [2 * (one & other).total() / (one.total() + other.total()) for one, other in pairs if one or other]
        return self.scored(sum(shares) / len(shares) if shares else 1.0)


def _features(html: str) -> tuple[Counter[Hashable], Counter[Hashable]]:
    """Of the markup and of the text. Pairs of neighbours make order count."""
    page = HtmlReader(_COMMENT_OR_DOCTYPE.sub("", unfenced(html)))
    names, text = [tag.name for tag in page.tags], tokens(" ".join(page.texts))
    attributes = [(tag.name, name, *sorted(value.split())) for tag in page.tags for name, value in tag.attributes]
    return Counter([*names, *ngrams(names, 2), *attributes]), Counter([*text, *ngrams(text, 2)])
