"""The ``plugins`` commands."""

from pathlib import Path
from typing import Annotated

import typer

import epibridge
from epibridge.cli.command import Output, command, group
from epibridge.clocks.catalogue import clock_folders

app = group()


@app.command("list")
@command
def list_plugins(clock_dir: list[Path] | None = None, *, output: Output) -> None:
    """Show the installed plugins, what each registers, and any that are broken."""
    with clock_folders(*clock_dir or ()):
        output.write(epibridge.list_plugins())


@app.command()
@command
def new(
    name: Annotated[str, typer.Argument(help="The package's name, such as my-clocks.")],
    clock: Annotated[
        list[Path] | None, typer.Option(help="A clock file to put in it. Default: a small one to edit.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The folder to make. Default: NAME.")] = None,
) -> None:
    """Write an installable package with a clock, a test and its entry point."""
    epibridge.new_plugin(name, clocks=clock or (), folder=output)
