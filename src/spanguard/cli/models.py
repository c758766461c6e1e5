"""spanguard models: download and list local models."""

from typing import Annotated

import typer

from spanguard.cli.options import Config
from spanguard.config.loader import load_settings
from spanguard.evaluators.local import hub
from spanguard.evaluators.local.files import DEFAULT_EMBEDDER, ModelFiles, allowing_downloads
from spanguard.guards.policy_set import PolicySet

command = typer.Typer(no_args_is_help=True)


@command.command()
def pull(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Hub names, as OWNER/MODEL or OWNER/MODEL@REVISION.")
    ] = None,
    config: Config = None,
) -> None:
    """Download the named models and those that a config uses. With neither, the default embedder."""
    done: set[str] = set()

    def fetch(name: str) -> None:
        if name not in done:
            print(_described(hub.pull(name)))
            done.add(name)

    settings = load_settings(config) if config else None
    for name in names or ([] if config else [DEFAULT_EMBEDDER]):
        fetch(name)
    if settings:
        # Building the guards shows which models they use, and that each one loads.
        with allowing_downloads(fetch):
            PolicySet(settings).close()
        if not done:
            print(f"{config} uses no model from the hub.")


@command.command("list")
def list_models() -> None:
    """List the downloaded ONNX models."""
    models = hub.pulled()
    for files in models:
        print(_described(files))
    if not models:
        print("No model is downloaded. For the default embedder, run: spanguard models pull")


def _described(files: ModelFiles) -> str:
    return f"{files.name}  {files.graph.stat().st_size / 1e6:.1f} MB  {files.graph}"
