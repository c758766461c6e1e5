"""Trains the injection detectors' weights: python -m training.injection CORPORA [--validate]"""

import argparse
import json
from functools import cache
from pathlib import Path

import numpy as np

from spanguard.detectors import injection
from spanguard.evaluators.base import Environment
from spanguard.evaluators.local.embedder import shared_embedder
from spanguard.evaluators.local.files import DEFAULT_EMBEDDER
from training.injection.fast import fit_fast
from training.injection.samples import load_samples
from training.injection.thorough import bags_of, fit_thorough
from training.injection.validation import leave_sources_out


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.injection", description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--validate", action="store_true", help="score each source with weights fitted without it")
    arguments = parser.parse_args()
    embedder = shared_embedder(Environment())
    # The documents are put together from the same sentences many times over.
    embed_one = cache(lambda text: embedder.embed([text])[0])

    def embed(texts):
        return np.array([embed_one(text) for text in texts])

    samples = load_samples(arguments.corpora)
    bags = bags_of(samples, embed)
    if arguments.validate:
        print(leave_sources_out(arguments.corpora, samples, bags, embed))
    else:
        save("fast", models={name: model._asdict() for name, model in fit_fast(samples).items()})
        save("thorough", embedder=DEFAULT_EMBEDDER, models=fit_thorough(bags))


def save(name: str, **content: object) -> None:
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    (Path(injection.__file__).parent / "data" / f"{name}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
