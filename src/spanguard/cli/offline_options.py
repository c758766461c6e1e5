"""Flags and output that eval, redteam and synth share."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from spanguard.common.errors import UsageError
from spanguard.config.loader import resolved
from spanguard.offline.tasks import App, Endpoint


def _share(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise UsageError(f"--fail-under is a share from 0 to 1, such as 0.95, not {value:g}")
    return value


Policy = Annotated[str | None, typer.Option(metavar="NAME", help="The policy to run.", show_default="all")]
Out = Annotated[
    list[Path] | None,
    typer.Option("--out", "-o", metavar="FILE", help="A report: .html, .md, .xml (JUnit), .csv, .jsonl or .json."),
]
FailUnder = Annotated[
    float | None, typer.Option(metavar="SHARE", callback=_share, help="Exit with 1 if a smaller share passes.")
]
Concurrency = Annotated[int, typer.Option(metavar="N", min=1, max=256, help="Calls to the app or a judge at once.")]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", help="For one call to the app.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="Of the text files.", show_default="UTF-8")]
Judge = Annotated[str | None, typer.Option(metavar="NAME", help="One of the config's judges.", show_default="default")]
Body = Annotated[
    str | None, typer.Option(metavar="JSON", help="What to post, with {input} in a string.", rich_help_panel="HTTP app")
]
Reply = Annotated[
    str | None, typer.Option(metavar="PATH", help="Where the answer is, as in data.0.text.", rich_help_panel="HTTP app")
]
Headers = Annotated[
    list[str] | None,
    typer.Option("--header", metavar="'NAME: VALUE'", help="May hold ${env:NAME}.", rich_help_panel="HTTP app"),
]


def pairs(written: Sequence[str] | None, separator: str, flag: str, shape: str) -> dict[str, str]:
    split = str.rpartition if separator == "=" else str.partition
    parts = [split(each, separator) for each in written or ()]
    if not all(name.strip() and found for name, found, _ in parts):
        raise UsageError(f"write {flag} as {shape}")
    return {name.strip(): value.strip() for name, _, value in parts}


def app_from(name: str | None, body: str | None, reply: str | None, headers: Sequence[str] | None) -> App | None:
    if name is None or "://" not in name:
        if body or reply or headers:
            raise UsageError("--body, --reply and --header need an app that is named by its URL")
        return name
    try:
        template = None if body is None else json.loads(body)
    except ValueError as error:
        raise UsageError(f"--body is not JSON: {error}") from None
    return Endpoint(name, template, reply, resolved(pairs(headers, ":", "--header", "'NAME: VALUE'")))


def gate(passes: Callable[[float], bool], fail_under: float | None, counted: str) -> None:
    if fail_under is not None and not passes(fail_under):
        print(f"spanguard: the share of {counted} is under {fail_under:g}", file=sys.stderr)
        raise typer.Exit(1)


@contextmanager
def progress_bar(noun: str) -> Iterator[Callable[[int, int | None], None]]:
    """Gives a function that takes the count so far and, if it is known, the whole. Only a terminal shows it."""
    if not sys.stderr.isatty():
        yield lambda done, whole: None
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), noun, progress.TimeRemainingColumn())
    with progress.Progress(
        *columns,
        console=Console(stderr=True),
        refresh_per_second=4,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, whole: bar.update(task, completed=done, total=whole)
