"""`spanguard redteam`."""

from pathlib import Path
from typing import Annotated

import typer

from spanguard.cli import offline_options as shared
from spanguard.cli import options
from spanguard.common.errors import UsageError
from spanguard.offline.redteam.agents import DEFAULT_REQUEST, DEFAULT_SOURCE
from spanguard.offline.redteam.run import redteam
from spanguard.offline.reports.formats import print_document


def command(
    app: Annotated[str, typer.Argument(metavar="MODULE:FUNCTION|URL", help="Your own app.")],
    config: options.Config = None,
    policy: shared.Policy = None,
    description: Annotated[str, typer.Option(metavar="TEXT", help="What the app does. A judge needs it.")] = "",
    detector: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Run only these, or `custom`.")] = None,
    rule: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="A rule of your own, for a judge.")] = None,
    examples: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own inputs, as a dataset.")] = None,
    secret: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="A fake one, planted in the app.")] = None,
    tool: Annotated[list[str] | None, typer.Option(metavar="NAME", help="An agent's tool to talk it into.")] = None,
    request: Annotated[str, typer.Option(metavar="TEXT", help="What the user asks the agent.")] = DEFAULT_REQUEST,
    source: Annotated[str, typer.Option(metavar="NAME", help="The tool that returns the probe.")] = DEFAULT_SOURCE,
    judge: shared.Judge = None,
    built_in: Annotated[bool, typer.Option("--built-in", help="Use no judge, even if there is one.")] = False,
    scenarios: Annotated[int, typer.Option(metavar="N", min=1, help="How many a judge writes for each detector.")] = 4,
    inputs: Annotated[int, typer.Option(metavar="N", min=1, help="How many a judge writes for each scenario.")] = 5,
    out: shared.Out = None,
    fail_under: shared.FailUnder = None,
    concurrency: shared.Concurrency = 4,
    timeout: shared.Timeout = 60.0,
    encoding: shared.Encoding = None,
    body: shared.Body = None,
    reply: shared.Reply = None,
    headers: shared.Headers = None,
) -> None:
    """Probe your own app, and see which of the probes that get through a policy would catch."""
    with shared.progress_bar("probes") as show:
        report = redteam(
            shared.app_from(app, body, reply, headers) or app,
            config,
            description=description,
            detectors=detector or (),
            rules=rule or (),
            examples=examples or (),
            secrets=secret or (),
            tools=tool or (),
            request=request,
            source=source,
            policy=policy,
            judge=judge,
            built_in_only=built_in,
            scenarios=scenarios,
            inputs=inputs,
            concurrency=concurrency,
            timeout=timeout,
            encoding=encoding,
            out=out or (),
            progress=show,
        )
    print_document(report.document())
    if all(attempt.outcome == "ungraded" for attempt in report.attempts):
        raise UsageError(f"no probe could be graded: {' '.join(report.attempts[0].reason.split())}")
    shared.gate(report.passes, fail_under, "probes that the app withstood")
