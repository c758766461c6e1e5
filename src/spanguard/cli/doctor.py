"""`spanguard doctor`."""

import typer

from spanguard.cli import options
from spanguard.config.overrides import Overrides


def command(
    config: options.Config = None,
    forward: options.Forward = None,
    forward_protocol: options.ForwardProtocol = None,
    data_dir: options.DataDir = None,
) -> None:
    """Test the data folder and each destination, judge and model. Exits with 1 if one fails.

    A destination gets an empty request for each signal, and a judge one short question.
    """
    from spanguard.service.diagnosis import diagnose

    settings = Overrides(config, data_dir=data_dir, forward=forward, forward_protocol=forward_protocol).load()
    failed = False
    for result in diagnose(settings):
        print(f"{result.state:<6}  {result.subject}: {result.detail}", flush=True)
        failed |= result.state == "FAILED"
    raise typer.Exit(int(failed))
