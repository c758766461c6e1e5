"""`spanguard eval`."""

import gc
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from spanguard.cli import offline_options as shared
from spanguard.cli import options
from spanguard.config.loader import load_settings
from spanguard.experiments.versions import file_named
from spanguard.offline.experiment import Experiment
from spanguard.offline.reports.formats import print_document
from spanguard.offline.reports.of_experiments import document

_tuning = partial(typer.Option, rich_help_panel="Tuning")
_resuming = partial(typer.Option, rich_help_panel="Resuming")
_MAP_HELP = "Read a column, or a path such as a.b, as input, output, context, ... or ignore."


def command(
    dataset: Annotated[
        Path, typer.Argument(help="CSV, TSV, JSON, JSON Lines, Excel, Parquet, saved OTLP, or SLUG@v1.")
    ],
    config: options.Config = None,
    policy: shared.Policy = None,
    mapping: Annotated[list[str] | None, typer.Option("--map", metavar="COLUMN=FIELD", help=_MAP_HELP)] = None,
    task: Annotated[
        str | None, typer.Option(metavar="MODULE:FUNCTION|URL", help="Call your app for each row's output.")
    ] = None,
    out: shared.Out = None,
    fail_under: shared.FailUnder = None,
    concurrency: shared.Concurrency = 4,
    timeout: shared.Timeout = 60.0,
    encoding: shared.Encoding = None,
    body: shared.Body = None,
    reply: shared.Reply = None,
    headers: shared.Headers = None,
    compare: Annotated[
        Path | None, _tuning(metavar="FILE", help="List the rows that this config judges otherwise.")
    ] = None,
    false_alarm_rate: Annotated[
        float, _tuning(metavar="SHARE", help="The most false alarms that a recommended threshold may give.")
    ] = 0.01,
    positive: Annotated[str | None, _tuning(metavar="LABEL", help="The label of rows that should fail.")] = None,
    fresh: Annotated[bool, _resuming("--fresh", help="Reuse no earlier result.")] = False,
    no_state: Annotated[bool, _resuming("--no-state", help="Neither reuse nor keep results.")] = False,
    task_version: Annotated[
        str | None,
        _resuming(
            metavar="TEXT", help="Your app's version. Results of a finished run are reused while it is the same."
        ),
    ] = None,
    data_dir: options.DataDir = None,
) -> None:
    """Run the policies over a dataset. Reports hold only masked text.

    Example: spanguard eval answers.csv --fail-under 1
    """
    settings = load_settings(config)
    settings = settings.model_copy(update={"data_dir": data_dir or settings.data_dir})
    file = file_named(dataset, settings.data_dir)
    experiment = Experiment(
        file,
        settings,
        policy=policy,
        mapping=shared.pairs(mapping, "=", "--map", "COLUMN=FIELD"),
        task=shared.app_from(task, body, reply, headers),
        task_version=task_version,
        compare=compare,
        concurrency=concurrency,
        timeout=timeout,
        false_alarm_rate=false_alarm_rate,
        positive=positive,
        encoding=encoding,
        state=None if no_state else settings.data_dir / "experiments",
        fresh=fresh,
    )
    if file != dataset:
        experiment.report.dataset = str(dataset)
    gc.freeze()  # or each collection walks all that start-up has loaded
    gc.set_threshold(10_000)
    with shared.progress_bar("rows") as show:
        report = experiment.run(out or (), lambda so_far: show(so_far.rows, None))
    print_document(document(report))
    shared.gate(report.passes, fail_under, "rows that passed")
