"""The ``validate`` and ``r`` commands."""

from typing import Annotated

import typer

import epibridge
from epibridge.cli.command import MatrixReading, Output, command, group, split_commas
from epibridge.errors import EpibridgeError, RError, count, some
from epibridge.parallel import Workers
from epibridge.record import note

r_app = group()


@command
def validate(
    betas: Annotated[str | None, typer.Argument(help="Your own matrix. Default: generated data.")] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(help="Only the checks that start so, such as clocks or mr. Repeat it or use commas."),
    ] = None,
    *,
    output: Output,
    reading: MatrixReading,
    workers: Workers,
) -> None:
    """Run each method in Python and in R and print the largest difference. Exit 1 on a mismatch."""
    table = epibridge.validate(betas, only=split_commas(only), reading=reading)
    output.write(table)
    failed = table["check"][~table["passed"].fillna(True)]
    if len(failed):
        raise EpibridgeError(f"{count(len(failed), 'check')} failed: {some(failed)}.")


@r_app.command()
@command
def install() -> None:
    """Install a private R with the reference packages from conda-forge (about 2 GB; no root needed)."""
    note(f"The private R is ready in {epibridge.install_r()}.")


@r_app.command()
@command
def status(output: Output) -> None:
    """Show each R that epibridge can use, in order of preference, with its packages."""
    table = epibridge.r_status()
    output.write(table)
    if not (table["status"] == "ok").any():
        raise RError("No R works here. Run `epibridge r install`.")
