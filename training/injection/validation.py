"""Scores each source with weights that were fitted without it. The cues were written with all sources in view."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.quality.injection import voice_of
from benchmarks.quality.report import Example, Row, as_markdown, by_source, read_corpus, score
from spanguard.detectors.injection.scanner import InjectionScanner
from spanguard.detectors.injection.semantic import Embed, ThoroughScanner
from spanguard.evaluators.builtin.injection import InjectionOptions
from training.injection.fast import fit_fast
from training.injection.samples import Sample
from training.injection.thorough import Bag, fit_thorough

_THRESHOLD = InjectionOptions().threshold


def leave_sources_out(corpora: Path, samples: Sequence[Sample], bags: Sequence[Bag], embed: Embed) -> str:
    rows: list[Row] = []
    for source, examples in by_source(read_corpus(corpora, "injection")).items():
        other_samples = [sample for sample in samples if sample.source != source]
        other_bags = [bag for bag in bags if bag.sample.source != source]
        rows += _score(source, examples, other_samples, other_bags, embed)
    return as_markdown(rows)


def _score(
    source: str, examples: Sequence[Example], samples: Sequence[Sample], bags: Sequence[Bag], embed: Embed
) -> Iterator[Row]:
    weights = fit_fast(samples)
    scanners = {voice: InjectionScanner(voice, weights) for voice in ("user", "data")}
    networks = {voice: ThoroughScanner(scanners[voice], fitted) for voice, fitted in fit_thorough(bags).items()}

    def fast(example: Example) -> bool:
        return bool(scanners[voice_of(example)].scan(example["text"], _THRESHOLD))

    def thorough(example: Example) -> bool:
        return bool(networks[voice_of(example)].scan(example["text"], _THRESHOLD, embed))

    for flags in (fast, thorough):
        row = score(flags.__name__, source, examples, flags, "left out of training")
        yield replace(row, size_bytes=0)  # no cost is given, as embeddings come from a cache here
