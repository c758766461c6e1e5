"""The entry point. A command's module is imported only when that command runs."""

import importlib
import io
import sys
from typing import Any

import typer

from spanguard import __version__
from spanguard.common.errors import UsageError

# Each module `spanguard.cli.NAME` has `command`: a function, or a Typer for a group of subcommands.
COMMANDS = {
    "serve": "Run the proxy.",
    "demo": "Send a sample app's traffic through the proxy and print the verdicts.",
    "scan": "Run the policies over saved OTLP files.",
    "validate": "Check a config file.",
    "doctor": "Test each destination, model and judge.",
    "queue": "Show queued and rejected data, and send it again.",
    "evaluators": "List the evaluators, or describe one.",
    "models": "Download local models.",
    "eval": "Run a policy over a dataset.",
    "redteam": "Probe your own app and see what a policy would catch.",
    "synth": "Write a question-and-answer test set from documents.",
}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"spanguard {__version__}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Show the version."),
) -> None:
    """An OTLP proxy that forwards your telemetry and runs guards on every LLM call."""


def _build_app(chosen: str) -> typer.Typer:
    app = typer.Typer(callback=_options, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for name, summary in COMMANDS.items():
        command = importlib.import_module(f"spanguard.cli.{name}").command if name == chosen else lambda: None
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=summary)
        else:
            app.command(name, short_help=summary)(command)
    return app


def _show_flags_without_a_value(command: Any) -> None:
    """Typer writes `--version <bool>`, as if a value had to follow."""
    for parameter in command.get_params(typer.Context(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _show_flags_without_a_value(subcommand)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the locale may lack the letters of a row or a name
    try:
        command = typer.main.get_command(_build_app(sys.argv[1] if len(sys.argv) > 1 else ""))
        _show_flags_without_a_value(command)
        command(prog_name="spanguard")
    except UsageError as error:
        print(f"spanguard: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"spanguard: {place}{error.strerror or error}", file=sys.stderr)
        sys.exit(2)
