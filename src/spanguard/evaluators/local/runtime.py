"""What all kinds of local model share: loading, running for many threads, and caching."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

from spanguard.common.cache import CACHE
from spanguard.common.errors import UsageError
from spanguard.evaluators.base import Environment
from spanguard.evaluators.local.files import ModelFiles, locate
from spanguard.evaluators.local.windows import Windower
from spanguard.evaluators.single_flight import SingleFlight
from spanguard.model.telemetry import Tenant

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float32]"
T = TypeVar("T")

_INPUTS = {"input_ids", "attention_mask", "token_type_ids"}


class LocalModel:
    """A tokenizer and an ONNX session, which runs one window at a time.

    On a CPU a batch is slower, for its padding, and with dynamic int8 a row's result would depend on its neighbours.
    """

    window_tokens, overlap_tokens = 256, 48

    def __init__(self, files: ModelFiles) -> None:
        self.windower = Windower(files, self.window_tokens, self.overlap_tokens)
        self._session = _open(files)
        self._types = {each.name: "int32" if "32" in each.type else "int64" for each in self._session.get_inputs()}
        if unknown := sorted(self._types.keys() - _INPUTS):
            raise UsageError(f"model '{files.name}' is not a text encoder: it wants the input '{unknown[0]}'")
        self._output = self._session.get_outputs()[0].name
        self._running, self._next_in_line = threading.Lock(), threading.Lock()
        self._identity = object()  # stands for this model in the cache, without keeping it alive
        self._in_flight = SingleFlight[Any]()
        try:
            self.sample = self.run([0, 0, 0])  # shows the output's shape
        except Exception as error:
            raise UsageError(f"model '{files.name}' does not run: {_first_line(error)}") from None

    @classmethod
    def shared(cls, environment: Environment, name: str) -> Self:
        """The model in this folder or of this hub name, loaded once for a config."""
        return environment.share((cls.__name__, name), lambda: cls(locate(name, environment.base_dir)))

    def cached(self, text: str, tenant: Tenant, compute: Callable[[str], tuple[T, int]]) -> T:
        """What `compute` makes of a text, which it returns with its size in bytes."""
        key = tenant, self._identity, text  # with the tenant, so that timing cannot tell one what another has sent

        def computed() -> T:
            value, size = compute(text)
            CACHE.put(key, value, sys.getsizeof(text) + size)
            return value

        found: T = CACHE.get(key) or self._in_flight.run(key, lambda: CACHE.get(key) or computed())
        return found

    def run(self, ids: Sequence[int]) -> Floats:
        """The graph's first output for these token ids."""
        import numpy as np

        rows = {"input_ids": ids, "attention_mask": [1] * len(ids), "token_type_ids": [0] * len(ids)}
        feed = {name: np.array([rows[name]], kind) for name, kind in self._types.items()}
        with self._next_in_line:  # a long text must queue again for each window, so it takes turns with other calls
            self._running.acquire()
        try:
            output: Floats = self._session.run([self._output], feed)[0][0].astype(np.float32, copy=False)
        finally:
            self._running.release()
        return output


def _open(files: ModelFiles) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = _threads()
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    options.log_severity_level = 4  # errors reach us as exceptions
    try:
        return onnxruntime.InferenceSession(files.graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise UsageError(f"model '{files.name}' cannot be loaded: {_first_line(error)}") from None


def _threads() -> int:
    written = os.environ.get("SPANGUARD_MODEL_THREADS") or "1"
    if not written.isdecimal() or not 1 <= int(written) <= 64:
        raise UsageError("SPANGUARD_MODEL_THREADS must be a number from 1 to 64")
    return int(written)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
