"""The ``apply`` command."""

import os
import stat
import sys
from pathlib import Path
from typing import Annotated

import typer

import epibridge
from epibridge.cli.command import CLOCK_HELP, ReportOutput, command, split_commas
from epibridge.clocks.apply import Engine
from epibridge.clocks.catalogue import clock_folders
from epibridge.errors import UsageError
from epibridge.io.options import ReadOptions
from epibridge.options import MissingRule
from epibridge.parallel import Workers
from epibridge.stats.deconvolution import CellMethod


@command
def apply(
    betas: Annotated[
        list[str] | None, typer.Argument(help="Matrices of betas, each a cohort; - is standard input.")
    ] = None,
    clock: Annotated[list[str] | None, typer.Option(help=CLOCK_HELP)] = None,
    example: Annotated[bool, typer.Option("--example", help="Use a simulated cohort.")] = False,
    samples: Annotated[
        list[Path] | None, typer.Option(help="A sample sheet, joined by id. Repeat it to give one for each matrix.")
    ] = None,
    tissue: Annotated[
        str | None,
        typer.Option(help="The samples' tissue, or none. Groups skip other tissues' clocks. Default: the sheet's."),
    ] = None,
    missing: MissingRule = "fill",
    fill_from: Path | None = None,
    min_coverage: float = 0.7,
    partial_array: bool = False,
    calibrate: Annotated[
        str | None,
        typer.Option(help="Horvath's calibration: to horvath, blood or a table of probes and betas.", metavar="TARGET"),
    ] = None,
    calibrate_column: Annotated[
        str | None, typer.Option(help="The target table's column of betas.", metavar="COLUMN")
    ] = None,
    waive: Annotated[
        list[str] | None,
        typer.Option(help="Score this clock, or all, without its authors' calibration or other step.", metavar="CLOCK"),
    ] = None,
    clock_dir: list[Path] | None = None,
    cells: Annotated[
        str | None, typer.Option(help="blood, a cell reference, or a table of cell fractions, for IAA.")
    ] = None,
    cell_method: Annotated[CellMethod, typer.Option(help="How cell fractions are estimated.")] = "rpc",
    pool: Annotated[bool, typer.Option("--pool", help="Join the matrices into one cohort.")] = False,
    by: Annotated[
        str | None,
        typer.Option(help="Fit acceleration within each value of this sheet column, or each cohort.", metavar="COLUMN"),
    ] = None,
    controls: Annotated[
        str | None, typer.Option(help="Fit acceleration in these samples alone.", metavar="COLUMN=VALUE")
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="The sheet column of groups, for the report.", metavar="COLUMN")
    ] = None,
    subject: Annotated[
        str | None, typer.Option(help="The sheet column that marks replicates, for the report.", metavar="COLUMN")
    ] = None,
    engine: Annotated[Engine, typer.Option(help="With r, glmnet predicts from R files.")] = "python",
    trust: Annotated[bool, typer.Option("--trust", help="Let R load a file that is not a known one.")] = False,
    *,
    output: ReportOutput,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Score samples with epigenetic clocks."""
    if example and betas:
        raise UsageError("Give a matrix or --example, not both.")
    if not (example or betas or _input_is_piped()):
        raise UsageError(
            "Give a matrix of betas, with CpGs in rows and samples in columns:\n"
            "  epibridge apply betas.csv --clock StocH\n"
            "or try the simulated cohort:\n"
            "  epibridge apply --example --clock StocH"
        )
    with clock_folders(*clock_dir or ()):
        table = epibridge.apply.as_columns(
            epibridge.example() if example else betas or "-",
            split_commas(clock),
            samples=samples,
            tissue=tissue,
            missing=missing,
            fill_from=fill_from,
            min_coverage=min_coverage,
            partial_array=partial_array,
            calibrate=calibrate,
            calibrate_column=calibrate_column,
            waive=split_commas(waive) or None,
            cells=cells,
            cell_method=cell_method,
            pool=pool,
            by=by,
            controls=controls,
            group=group,
            subject=subject,
            engine=engine,
            trust=trust,
            reading=reading,
        )
    output.write(table)


def _input_is_piped() -> bool:
    """Whether standard input is a pipe or a file with something in it."""
    try:
        mode = os.fstat(sys.stdin.fileno()).st_mode
    except (AttributeError, OSError):
        return False
    return (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)) and bool(sys.stdin.buffer.peek(1))  # type: ignore[union-attr]
