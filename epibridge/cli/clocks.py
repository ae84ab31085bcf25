"""The ``clocks`` commands."""

from pathlib import Path
from typing import Annotated

import typer

import epibridge
from epibridge.cli.command import Output, command, group, split_commas
from epibridge.clocks.catalogue import clock_listing
from epibridge.errors import count
from epibridge.record import note

app = group()
Clocks = Annotated[list[str], typer.Argument(help="Names, clock files or R files of glmnet fits.")]


@app.command("list")
@command
def list_clocks(output: Output) -> None:
    """List the installed clocks."""
    output.write(clock_listing())


@app.command()
@command
def show(clocks: Clocks) -> None:
    """Describe a clock: its paper, source, unit, tissue and terms of use."""
    from epibridge.clocks.file import describe_clock

    print("\n".join(map(describe_clock, epibridge.load_clocks(split_commas(clocks)))), end="")


@app.command()
@command
def probes(clocks: Clocks, output: Output) -> None:
    """List the probes that clocks need, with their coefficients."""
    output.write(epibridge.clock_probes(split_commas(clocks)))


@app.command()
@command
def check(file: Annotated[Path, typer.Argument(help="A clock file.")]) -> None:
    """Check a clock file."""
    clock = epibridge.read_clock(file)
    note(f"{file} is a valid clock: {clock.name}, {count(len(clock.probes), 'probe')}.")


@app.command("import")
@command
def import_clock(
    file: Annotated[Path, typer.Argument(help="An R file of glmnet or cv.glmnet fits, or a table of weights.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The clock file to write.")],
    name: Annotated[str | None, typer.Option(help="The clock's name. Default: from the file.")] = None,
    unit: Annotated[str | None, typer.Option(help="The unit of its scores, such as years.")] = None,
    fit: Annotated[str | None, typer.Option(help="Which fit, where the file has several.")] = None,
    penalty: Annotated[
        str | None,
        typer.Option("--lambda", help="A number, min or 1se. Default: min, or a plain fit's last."),
    ] = None,
    column: Annotated[str | None, typer.Option(help="The table's column of weights.")] = None,
    intercept: Annotated[float | None, typer.Option(help="The intercept, if the table has no such row.")] = None,
    transform: Annotated[str | None, typer.Option(help="A transform of the sum, such as horvath.")] = None,
) -> None:
    """Turn a glmnet fit or a table of weights into a clock file."""
    clock = epibridge.import_clock(
        file,
        name=name,
        unit=unit,
        fit=fit,
        penalty=penalty,
        column=column,
        intercept=intercept,
        transform=transform,
    )
    epibridge.write_clock(clock, output)
    note(f"Wrote {clock.name}, with {count(len(clock.probes), 'probe')}, to {output}.")
