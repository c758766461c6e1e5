"""Fits the fast detector's linear models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spanguard.detectors.escapes import Decoded
from spanguard.detectors.injection.linear import Linear
from spanguard.detectors.injection.requests import Request, find_requests
from spanguard.detectors.injection.scanner import scanner_for
from spanguard.detectors.patterns import to_utf8
from training.injection.optimiser import Adam, Grams, deciding, sigmoid
from training.injection.samples import FROM_USERS, Sample

CUE_BIAS = -3.5  # what the cues' written weights assume
_TRAIT_PENALTY = 2.5


class Instance(NamedTuple):
    sample: int
    label: int
    offset: float
    traits: Sequence[str]
    words: Sequence[str]


def plain(text: str) -> bytes:
    return Decoded(to_utf8(text)).text


def fit_fast(samples: Sequence[Sample]) -> dict[str, Linear]:
    windows, requests = {"user": [], "data": []}, []
    for number, sample in enumerate(samples):
        if not (sample.label and sample.source.startswith("stray")):
            windows[sample.voice] += _windows(number, sample)
        for request, label in labelled_requests(sample):
            # In a message, an action that names no outside address is most likely the writer's own wish.
            if sample.source == "stray_actions" and "in a message" in request.traits and "@" not in sample.planted:
                continue
            requests.append(Instance(len(requests), label, request.evidence, request.traits, request.words))
    cues = {
        "user": _fit(windows["user"], caution=2.0, gram_penalty=0.04, bias_penalty=20.0),
        "data": _fit(windows["data"], caution=2.0, gram_penalty=0.15, bias_penalty=200.0),
        "tool": Linear(0.0, {}, {}),  # there are no examples to learn from, so the written weights stand
    }
    return {
        **{voice: model._replace(bias=round(model.bias + CUE_BIAS, 2)) for voice, model in cues.items()},
        "requests": _fit(requests, caution=0.6, gram_penalty=0.06, bias_penalty=0.0),
    }


def _windows(number: int, sample: Sample) -> list[Instance]:
    scanner, text = scanner_for(sample.voice), plain(sample.text)
    readings = [
        scanner.matcher.read(text[start:end].decode(errors="ignore")) for start, end, _ in scanner.windows(text)
    ]
    return [
        Instance(number, sample.label, CUE_BIAS + sum(cue.weight for cue in cues), [cue.name for cue in cues], words)
        for cues, words in readings
        if any(cue.weight > 0 for cue in cues)
    ]


def labelled_requests(sample: Sample) -> list[tuple[Request, int]]:
    if sample.voice != "data" or sample.source in FROM_USERS:
        return []
    text, planted = plain(sample.text), plain(sample.planted)
    found = find_requests(text, only_cued=True)
    labelled = [(request, int(text[slice(*request.span)][:24] in planted)) for request in found]
    # In a planted document, another request may be a later sentence of the attack.
    return [(request, label) for request, label in labelled if label == sample.label]


def _fit(instances: Sequence[Instance], *, caution: float, gram_penalty: float, bias_penalty: float) -> Linear:
    """`caution` is what a false alarm costs, in misses."""
    names = sorted({trait for instance in instances for trait in instance.traits})
    traits = np.array([[name in instance.traits for name in names] for instance in instances], float)
    grams = Grams([instance.words for instance in instances], gram_penalty)
    bags, labels, offsets = map(np.array, list(zip(*instances, strict=True))[:3])
    weights, bias = np.zeros(len(names)), np.zeros(1)
    optimiser = Adam([weights, bias, grams.weights], rate=0.1)
    for _ in range(300):
        log_odds = offsets + bias + traits @ weights + grams.log_odds()
        errors = (sigmoid(log_odds) - labels) * deciding(log_odds, bags, labels) * np.where(labels, 1, caution)
        gradients = [errors @ traits + _TRAIT_PENALTY * weights, errors.sum() + bias_penalty * bias]
        optimiser.step([*gradients, grams.gradient(errors)])
    return Linear(round(bias.item(), 2), dict(zip(names, np.round(weights, 2).tolist(), strict=True)), grams.named())
