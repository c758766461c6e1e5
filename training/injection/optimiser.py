"""Gradient descent for labels that are known only for a whole text."""

import numpy as np


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(log_odds / 2)) / 2


def deciding(log_odds: np.ndarray, bags: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which windows to learn from: all of a harmless text's, but only the likeliest of an attack's."""
    highest = np.full(bags.max() + 1, -np.inf)
    np.maximum.at(highest, bags, log_odds)
    return (labels == 0) | (log_odds >= highest[bags])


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
