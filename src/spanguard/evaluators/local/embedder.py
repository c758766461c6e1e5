"""Sentence embeddings, computed once per text and tenant."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import Field

from spanguard.common.errors import UsageError
from spanguard.evaluators.base import Environment, Evaluator, Section, Subject
from spanguard.evaluators.local.files import DEFAULT_EMBEDDER, ModelFiles
from spanguard.evaluators.local.runtime import Floats, LocalModel
from spanguard.evaluators.local.windows import is_mostly_latin, is_too_long
from spanguard.model.telemetry import Tenant

_ENTRY_BYTES = 512  # the objects around the arrays


class Embedding(NamedTuple):
    """A text as vectors."""

    vectors: Floats  # one unit row for each window; none for blank text
    spans: Sequence[tuple[int, int]]
    mean: Floats  # the whole text as a unit vector; zero for blank text
    partial: bool  # the text is too long, or in a script that the default model does not know


class Embedder(LocalModel):
    """A sentence embedding model."""

    # Short windows keep one sentence from being averaged away by the page around it.
    window_tokens, overlap_tokens = 64, 12

    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files)
        self.dimensions: int = self.sample.shape[-1]
        if self.dimensions == len(files.settings().get("id2label") or ()):
            raise UsageError(f"model '{files.name}' is a classifier, but an embedding model is needed here")
        self._only_latin = files.name == DEFAULT_EMBEDDER

    def embed(self, texts: Sequence[str], *, tenant: Tenant = ()) -> Floats:
        """One unit row for each text."""
        import numpy as np

        means = [self.embed_windows(text, tenant=tenant).mean for text in texts]
        return np.array(means, np.float32).reshape(len(texts), self.dimensions)

    def embed_windows(self, text: str, *, tenant: Tenant = ()) -> Embedding:
        return self.cached(text, tenant, self._compute)

    def _compute(self, text: str) -> tuple[Embedding, int]:
        import numpy as np

        windows = self.windower.split(text)
        vectors = np.zeros((len(windows), self.dimensions), np.float32)
        for at, window in enumerate(windows):
            output = self.run(window.ids)
            vectors[at] = _unit(output.mean(axis=0) if output.ndim == 2 else output)
        vectors.flags.writeable = False
        lengths = np.array([len(window.offsets) for window in windows], np.float32)
        mean = _unit((vectors * lengths[:, None]).sum(axis=0))
        partial = is_too_long(text) or (self._only_latin and not is_mostly_latin(text))
        embedding = Embedding(vectors, [window.span for window in windows], mean, partial)
        return embedding, vectors.nbytes + mean.nbytes + 120 * len(windows) + _ENTRY_BYTES


def shared_embedder(environment: Environment, name: str = DEFAULT_EMBEDDER) -> Embedder:
    return Embedder.shared(environment, name)


class EmbeddingEvaluator(Evaluator):
    """An evaluator that reads texts through an embedding model."""

    class Options(Section):
        embedder: str = Field(DEFAULT_EMBEDDER, description="The embedding model: a hub name or a folder.")

    lane = "slow"

    def __init__(self, options: Options, environment: Environment) -> None:
        super().__init__(options, environment)
        self.embedder = shared_embedder(environment, options.embedder)

    def embed(self, subject: Subject, text: str) -> Embedding:
        return self.embedder.embed_windows(text, tenant=subject.interaction.tenant)


def _unit(vector: Floats) -> Floats:
    length: float = float(vector @ vector) ** 0.5
    return vector / (length or 1.0)
