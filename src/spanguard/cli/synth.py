"""`spanguard synth`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from spanguard.cli import offline_options as shared
from spanguard.cli import options
from spanguard.offline.reports.files import csv_text, json_lines, writable, write_file
from spanguard.offline.synth import QuestionType, synthesize

_FORMATS = {".jsonl": json_lines, ".csv": csv_text}


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Text, Markdown, CSV or PDF.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="The test set: .jsonl or .csv.", show_default="print it"),
    ] = None,
    config: options.Config = None,
    count: Annotated[int, typer.Option("--count", "-n", metavar="N", min=1, help="Questions to write.")] = 10,
    kind: Annotated[QuestionType, typer.Option("--type", help="mcq is multiple choice.")] = "simple",
    judge: shared.Judge = None,
    encoding: shared.Encoding = None,
) -> None:
    """Have a judge write a question-and-answer test set from documents."""
    writable([out] if out else [], files, Path(), _FORMATS)
    rows = []
    try:
        with shared.progress_bar("questions") as show:
            for row in synthesize(files, config, count=count, type=kind, judge=judge, encoding=encoding):
                rows.append(row)
                if not out:
                    print(json.dumps(row))
                show(len(rows), count)
    finally:
        if rows and out:  # they have been paid for, whatever stopped the run
            write_file(out, _FORMATS[out.suffix.lower()](rows))
            print(f"Wrote {len(rows)} model-generated questions to {out}")
    if len(rows) < count:
        print(f"spanguard: the judge found only {len(rows)} distinct questions of {count}", file=sys.stderr)
        raise typer.Exit(1)
