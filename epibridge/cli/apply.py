"""The ``apply`` command."""

import os
import stat
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import epibridge
from epibridge.cli.command import CLOCK_HELP, MissingFlags, ReportOutput, command, split_commas
from epibridge.clocks.apply import Engine
from epibridge.clocks.catalogue import clock_folders
from epibridge.errors import UsageError
from epibridge.io.options import ReadOptions
from epibridge.options import option
from epibridge.parallel import Workers
from epibridge.stats.deconvolution import CellMethod


@dataclass(frozen=True)
class ModelFlags:
    """How clocks are computed."""

    calibrate: str | None = option(
        None, "Horvath's calibration: to horvath, blood or a table of probes and betas.", metavar="TARGET"
    )
    calibrate_column: str | None = option(None, "The target table's column of betas.", metavar="COLUMN")
    waive: list[str] | None = option(
        None,
        "Score this clock, or all, without its authors' calibration or other step.",
        metavar="CLOCK",
        callback=split_commas,
    )
    engine: Engine = option("python", "With r, glmnet predicts from R files.")
    trust: bool = option(False, "Let R load a file that is not a known one.", "--trust")


@dataclass(frozen=True)
class AccelerationFlags:
    """How age acceleration is fitted."""

    cells: str | None = option(None, "blood, a cell reference, or a table of cell fractions, for IAA.")
    cell_method: CellMethod = option("rpc", "How cell fractions are estimated.")
    pool: bool = option(False, "Join the matrices into one cohort.", "--pool")
    by: str | None = option(
        None, "Fit acceleration within each value of this sheet column, or each cohort.", metavar="COLUMN"
    )
    controls: str | None = option(None, "Fit acceleration in these samples alone.", metavar="COLUMN=VALUE")


@dataclass(frozen=True)
class ReportFlags:
    """What the report compares."""

    group: str | None = option(None, "The sheet column of groups, for the report.", metavar="COLUMN")
    subject: str | None = option(None, "The sheet column that marks replicates, for the report.", metavar="COLUMN")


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
    clock_dir: list[Path] | None = None,
    *,
    gaps: MissingFlags,
    model: ModelFlags,
    acceleration: AccelerationFlags,
    labels: ReportFlags,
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
            reading=reading,
            **vars(gaps) | vars(model) | vars(acceleration) | vars(labels),
        )
    output.write(table)


def _input_is_piped() -> bool:
    """Whether standard input is a pipe or a file with something in it."""
    try:
        mode = os.fstat(sys.stdin.fileno()).st_mode
    except (AttributeError, OSError):
        return False
    return (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)) and bool(sys.stdin.buffer.peek(1))  # type: ignore[union-attr]
