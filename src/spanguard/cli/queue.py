"""`spanguard queue`."""

import time
from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import typer
from pydantic import ByteSize
from rich.console import Console
from rich.table import Table
from rich.text import Text

from spanguard.cli import options
from spanguard.common.errors import UsageError, did_you_mean
from spanguard.config.overrides import Overrides
from spanguard.config.settings import Settings
from spanguard.queue.base import EXPORT_PREFIX, QueueUnavailableError
from spanguard.queue.inspection import Queued, queued
from spanguard.queue.side_store import SideStore

command = typer.Typer(invoke_without_command=True)

Format = Annotated[Literal["table", "json"], typer.Option("--format", help="How to print.")]


def _open(
    context: typer.Context, config: Path | None, data_dir: Path | None, **flags: Any
) -> tuple[Settings, SideStore]:
    """`--config` and `--data-dir` may stand before or after the subcommand."""
    earlier_config, earlier_data_dir = context.obj
    settings = Overrides(config or earlier_config, data_dir=data_dir or earlier_data_dir, **flags).load()
    if not (settings.data_dir / "lock").exists():
        raise UsageError(f"{settings.data_dir} is not a spanguard data folder; give the proxy's --data-dir or --config")
    store = SideStore(settings.data_dir, repairs=False)
    try:
        store.totals()
    except QueueUnavailableError as error:
        raise UsageError(f"{error}; the proxy rebuilds a damaged file when it starts") from None
    return settings, store


def _amounts(items: int, size: int, oldest: float) -> list[str]:
    return [f"{items:,}", ByteSize(size).human_readable(), str(timedelta(seconds=int(time.time() - oldest)))]


def _print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*columns, title=title, title_justify="left")
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table if table.rows else f"{title}: nothing")


@command.callback()
def _default(
    context: typer.Context, config: options.Config = None, data_dir: options.DataDir = None, output: Format = "table"
) -> None:
    context.obj = config, data_dir
    if context.invoked_subcommand is None:
        show(context, output=output)


@command.command()
def show(
    context: typer.Context, config: options.Config = None, data_dir: options.DataDir = None, output: Format = "table"
) -> None:
    """Show what waits in the queue and what destinations refused (the default)."""
    settings, store = _open(context, config, data_dir)
    totals = store.totals_by_cause()
    deferred, refused = [t for t in totals if t.state == "deferred"], [t for t in totals if t.state != "deferred"]
    waiting = list(queued(settings.data_dir))
    waiting += [
        Queued(EXPORT_PREFIX + t.destination, "deferred", t.signal, t.items, t.size, t.oldest, t.cause)
        for t in deferred
    ]
    if output == "json":
        print(msgspec.json.encode({"queued": waiting, "rejected": refused}).decode())
        return
    _print_table(
        "Queued",
        ["For", "Stream", "Signal", "Items", "Size", "Oldest", "Cause"],
        ([q.consumer, q.stream, q.signal, *_amounts(q.items, q.size, q.oldest), q.cause] for q in waiting),
    )
    _print_table(
        "Rejected",
        ["Destination", "Signal", "Items", "Size", "Oldest", "Cause"],
        ([r.destination, r.signal, *_amounts(r.items, r.size, r.oldest), r.cause] for r in refused),
    )


@command.command()
def retry(
    context: typer.Context,
    destination: Annotated[str | None, typer.Argument(help="Only this destination's data.")] = None,
    config: options.Config = None,
    data_dir: options.DataDir = None,
    forward: options.Forward = None,
    forward_protocol: options.ForwardProtocol = None,
    mask: options.Mask = False,
    drop_content: options.DropContent = False,
    wait: Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait for the outcome.")] = 60,
) -> None:
    """Send rejected and deferred data again now. A running proxy sends it; otherwise this command does.

    Exits with 1 if some is refused again or is still waiting.
    """
    from spanguard.service.delivery.resend import retry_rejected

    flags = {"forward": forward, "forward_protocol": forward_protocol, "mask": mask, "drop_content": drop_content}
    settings, store = _open(context, config, data_dir, **flags)
    known = sorted({total.destination for total in store.totals_by_cause()})
    if known and destination and destination not in known:
        raise UsageError(f"nothing is kept aside for '{destination}'{did_you_mean(destination, known)}")
    names = [name for name in known if destination in (None, name)]
    before = sum(total.items for total in store.totals_by_cause() if total.destination in names)
    retry_rejected(settings, store, names, wait)
    left = [total for total in store.totals_by_cause() if total.destination in names]
    print(f"sent {max(0, before - sum(total.items for total in left)):,} of {before:,} items again")
    for total in left:
        state = "will be sent when the proxy reaches it" if total.retrying else f"were refused again: {total.cause}"
        print(f"{total.items:,} {total.signal} items for '{total.destination}' {state}")
    raise typer.Exit(1 if left else 0)


@command.command()
def drop(
    context: typer.Context,
    destination: Annotated[str, typer.Argument(help="The destination, which need not be in the config.")],
    config: options.Config = None,
    data_dir: options.DataDir = None,
) -> None:
    """Delete a destination's rejected and deferred data, and its backlog if the proxy is stopped."""
    from spanguard.service.delivery.resend import drop_backlog

    settings, store = _open(context, config, data_dir)
    consumers = [each.consumer for each in queued(settings.data_dir)]
    known = {name.removeprefix(EXPORT_PREFIX) for name in consumers if name.startswith(EXPORT_PREFIX)}
    known |= {total.flow.destination for total in store.totals()}
    if destination not in known:
        raise UsageError(f"nothing is kept for '{destination}'{did_you_mean(destination, sorted(known))}")
    print(f"dropped {drop_backlog(settings, store, destination):,} items for '{destination}'")
