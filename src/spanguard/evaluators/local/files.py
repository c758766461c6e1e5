"""Finds a model's files in a folder or in the Hugging Face cache. Only `allowing_downloads` lets it fetch them."""

import importlib.util
import json
import os
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from spanguard.common.errors import UsageError

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
# The shipped heads were trained on these exact weights.
_PINNED = {DEFAULT_EMBEDDER: "751bff37182d3f1213fa05d7196b954e230abad9"}
# In order of preference: int8 is a quarter of the size and about twice as fast.
GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_HUB_NAME = re.compile(r"(\w[\w.-]{0,95}/\w[\w.-]{0,95})(?:@(\w[\w.-]{0,95}))?", re.ASCII)

_download: ContextVar[Callable[[str], None] | None] = ContextVar("download", default=None)


class ModelFiles(NamedTuple):
    name: str
    graph: Path
    tokenizer: Path
    config: Path

    def settings(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.config.read_bytes()))
        except (ValueError, TypeError):
            raise UsageError(f"model '{self.name}': config.json is not a JSON object") from None


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("numpy", "onnxruntime", "tokenizers", "huggingface_hub"))):
        raise UsageError("local models need the models extra; run: pip install 'spanguard[models]'")
    # Both libraries read these when they are imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@contextmanager
def allowing_downloads(download: Callable[[str], None]) -> Iterator[None]:
    """Inside, `download` is called with each hub name before that model is looked up."""
    token = _download.set(download)
    try:
        yield
    finally:
        _download.reset(token)


def hub_address(name: str) -> tuple[str, str] | None:
    """The repository and revision of `OWNER/MODEL` or `OWNER/MODEL@REVISION`."""
    written = _HUB_NAME.fullmatch(name)
    return (written[1], written[2] or _PINNED.get(name, "main")) if written else None


def needed_files(name: str, exists: Callable[[str], bool]) -> list[str]:
    """The paths of the graph, the tokenizer and the config in a folder or a repository."""
    graph = next(filter(exists, GRAPHS), None)
    if graph is None:
        raise UsageError(f"model '{name}' has no model.onnx; export one to a folder with: optimum-cli export onnx")
    needed = [graph]
    for filename in ("tokenizer.json", "config.json"):
        found = next(filter(exists, (posixpath.join(posixpath.dirname(graph), filename), filename)), None)
        if found is None:
            raise UsageError(f"model '{name}' has no {filename}")
        needed.append(found)
    return needed


def files_in(folder: Path, name: str) -> ModelFiles:
    return ModelFiles(name, *(folder / each for each in needed_files(name, lambda path: (folder / path).is_file())))


def cached_files(name: str) -> ModelFiles | None:
    """A hub model that was pulled in full."""
    from huggingface_hub import try_to_load_from_cache

    address = hub_address(name)
    if address is None:
        return None
    for graph in GRAPHS:
        found = try_to_load_from_cache(address[0], graph, revision=address[1])
        if isinstance(found, str):
            try:
                return files_in(Path(found.removesuffix(str(Path(graph)))), name)
            except UsageError:
                return None  # an interrupted pull
    return None


def locate(name: str, base_dir: Path) -> ModelFiles:
    """The files of a folder, or else of a hub model."""
    require_extra()
    folder = base_dir / os.path.expanduser(name)  # noqa: PTH111 (a Path raises for an unknown user)
    if name and folder.is_dir():
        return files_in(folder, name)
    if hub_address(name) is None:
        raise UsageError(f"model '{name}' is neither a folder nor a hub name such as {DEFAULT_EMBEDDER}")
    if download := _download.get():
        download(name)
    files = cached_files(name)
    if files is None:
        raise UsageError(f"model '{name}' is not a folder and is not downloaded; run: spanguard models pull {name}")
    return files
