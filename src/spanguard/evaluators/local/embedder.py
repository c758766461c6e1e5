"""Sentence embeddings, computed once per text and tenant."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pydantic import Field

from spanguard.common.cache import CACHE
from spanguard.common.errors import UsageError
from spanguard.config.section import Section
from spanguard.evaluators.base import Environment
from spanguard.evaluators.local.files import DEFAULT_EMBEDDER, ModelFiles, locate
from spanguard.evaluators.local.runtime import Runtime
from spanguard.evaluators.local.windows import Windower, is_mostly_latin, is_too_long
from spanguard.evaluators.single_flight import SingleFlight
from spanguard.model.telemetry import Tenant

if TYPE_CHECKING:
    from spanguard.evaluators.local.runtime import Floats

# Short windows keep one sentence from being averaged away by the page around it.
_WINDOW_TOKENS, _OVERLAP_TOKENS = 64, 12
_ENTRY_BYTES = 512  # the objects around the arrays


class EmbedderOptions(Section):
    embedder: str = Field(DEFAULT_EMBEDDER, description="The embedding model: a hub name or a folder.")


class Embedding(NamedTuple):
    """A text as vectors."""

    vectors: Floats  # one unit row for each window; none for blank text
    spans: Sequence[tuple[int, int]]
    mean: Floats  # the whole text as a unit vector; zero for blank text
    partial: bool  # the text is too long, or in a script that the default model does not know


class Embedder:
    """A sentence embedding model."""

    def __init__(self, files: ModelFiles) -> None:
        self._windower = Windower(files, _WINDOW_TOKENS, _OVERLAP_TOKENS)
        self._runtime = Runtime(files)
        self.dimensions: int = self._runtime.sample.shape[-1]
        if self.dimensions == len(files.settings().get("id2label") or ()):
            raise UsageError(f"model '{files.name}' is a classifier, but an embedding model is needed here")
        self._identity = object()  # stands for this model in the cache, without keeping it alive
        self._only_latin = files.name == DEFAULT_EMBEDDER
        self._in_flight = SingleFlight[Embedding]()

    def embed(self, texts: Sequence[str], *, tenant: Tenant = ()) -> Floats:
        """One unit row for each text."""
        import numpy as np

        means = [self.embed_windows(text, tenant=tenant).mean for text in texts]
        return np.array(means, np.float32).reshape(len(texts), self.dimensions)

    def embed_windows(self, text: str, *, tenant: Tenant = ()) -> Embedding:
        # The tenant is in the key, so that timing cannot tell one tenant what another has sent.
        key = tenant, self._identity, text
        return self._in_flight.run(key, lambda: CACHE.get(key) or self._compute(key, text))

    def _compute(self, key: Hashable, text: str) -> Embedding:
        import numpy as np

        windows = self._windower.split(text)
        vectors = np.zeros((len(windows), self.dimensions), np.float32)
        for at, window in enumerate(windows):
            output = self._runtime.run(window.ids)
            vectors[at] = _unit(output.mean(axis=0) if output.ndim == 2 else output)
        vectors.flags.writeable = False
        lengths = np.array([len(window.offsets) for window in windows], np.float32)
        mean = _unit((vectors * lengths[:, None]).sum(axis=0))
        partial = is_too_long(text) or (self._only_latin and not is_mostly_latin(text))
        embedding = Embedding(vectors, [window.span for window in windows], mean, partial)
        CACHE.put(
            key, embedding, sys.getsizeof(text) + vectors.nbytes + mean.nbytes + 120 * len(windows) + _ENTRY_BYTES
        )
        return embedding


def shared_embedder(environment: Environment, name: str = DEFAULT_EMBEDDER) -> Embedder:
    return environment.share((Embedder, name), lambda: Embedder(locate(name, environment.base_dir)))


def _unit(vector: Floats) -> Floats:
    length: float = float(vector @ vector) ** 0.5
    return vector / (length or 1.0)
