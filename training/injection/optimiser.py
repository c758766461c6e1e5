"""Gradient descent for labels that are known only for a whole text."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from spanguard.detectors.injection.linear import gram_scale, grams


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(log_odds / 2)) / 2


def deciding(log_odds: np.ndarray, bags: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which windows to learn from: all of a harmless text's, but only the likeliest of an attack's."""
    highest = np.full(bags.max() + 1, -np.inf)
    np.maximum.at(highest, bags, log_odds)
    return (labels == 0) | (log_odds >= highest[bags])


class Grams:
    """Weights for the words and word pairs that occur in at least three different texts."""

    def __init__(self, texts: Sequence[Sequence[str]], penalty: float) -> None:
        seen = Counter(gram for words in set(map(tuple, texts)) for gram in grams(words))
        self._columns = {gram: at for at, gram in enumerate(sorted(gram for gram in seen if seen[gram] >= 3))}
        entries = [
            (row, self._columns[gram], gram_scale(found))
            for row, found in enumerate(map(grams, texts))
            for gram in sorted(found & self._columns.keys())
        ]
        self._row, self._column, self._value = map(np.array, zip(*entries, strict=True))
        self._count, self._penalty = len(texts), penalty
        self.weights = np.zeros(len(self._columns))

    def log_odds(self) -> np.ndarray:
        return np.bincount(self._row, self.weights[self._column] * self._value, self._count)

    def gradient(self, errors: np.ndarray) -> np.ndarray:
        return np.bincount(self._column, errors[self._row] * self._value) + self._penalty * self.weights

    def named(self) -> dict[str, float]:
        rounded = np.round(self.weights, 2).tolist()
        return {gram: rounded[at] for gram, at in self._columns.items() if abs(rounded[at]) >= 0.1}


class Adam:
    def __init__(self, weights: list[np.ndarray], rate: float) -> None:
        self._weights, self._rate, self._steps = weights, rate, 0
        self._means = [np.zeros_like(each) for each in weights]
        self._squares = [np.zeros_like(each) for each in weights]

    def step(self, gradients: list[np.ndarray]) -> None:
        self._steps += 1
        rate = self._rate * (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps) / (1 + self._steps / 150)
        for weights, mean, square, gradient in zip(self._weights, self._means, self._squares, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            weights -= rate * mean / (np.sqrt(square) + 1e-8)
