"""Downloads models into the Hugging Face cache, and lists those that are there."""

from spanguard.common.errors import UsageError
from spanguard.evaluators.local.files import (
    DEFAULT_EMBEDDER,
    ModelFiles,
    cached_files,
    hub_address,
    needed_files,
    require_extra,
)


def pull(name: str) -> ModelFiles:
    """Fetches only the graph, the tokenizer and the config, with the hub's progress bars. No code is downloaded."""
    require_extra()
    from huggingface_hub import HfApi, hf_hub_download

    address = hub_address(name)
    if address is None:
        raise UsageError(f"'{name}' is not a hub name such as {DEFAULT_EMBEDDER}")
    if name == DEFAULT_EMBEDDER and (pinned := cached_files(name)):
        return pinned
    repository, revision = address
    try:
        offered = HfApi().list_repo_files(repository, revision=revision)
        graph, *others = needed_files(name, lambda path: path in offered)
        weights = [each for each in (f"{graph}_data", f"{graph}.data") if each in offered]
        for filename in (*weights, *others, graph):  # a model counts as pulled once its graph is there
            hf_hub_download(repository, filename, revision=revision)
    except UsageError:
        raise
    except Exception as error:  # the hub's, its HTTP library's and the file system's
        raise UsageError(f"cannot download '{name}': {_cause(error)}") from None
    files = cached_files(name)
    if files is None:
        raise UsageError(f"model '{name}' changed while it was downloaded; run the command again")
    return files


def pulled() -> list[ModelFiles]:
    require_extra()
    from huggingface_hub import scan_cache_dir
    from huggingface_hub.errors import CacheNotFound

    try:
        repositories = [each for each in scan_cache_dir().repos if each.repo_type == "model"]
    except CacheNotFound:
        return []
    found: dict[object, ModelFiles] = {}
    for repository in sorted(repositories, key=lambda each: each.repo_id):
        revisions = sorted(ref for each in repository.revisions for ref in each.refs or [each.commit_hash])
        for name in (repository.repo_id, *(f"{repository.repo_id}@{revision}" for revision in revisions)):
            if files := cached_files(name):
                found.setdefault(files.graph, files)
    return list(found.values())


def _cause(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return f"the hub answers {status}; check the name, and set HF_TOKEN if the model is private or gated"
    return str(error).strip().partition("\n")[0] or type(error).__name__
