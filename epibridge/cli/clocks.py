"""The ``clocks`` commands."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import epibridge
from epibridge.cli.command import (
    CLOCK_HELP,
    BedOutput,
    MatrixReading,
    MissingFlags,
    Output,
    command,
    group,
    split_commas,
)
from epibridge.clocks.catalogue import clock_folders
from epibridge.errors import UsageError, count
from epibridge.io.options import ReadOptions
from epibridge.options import MissingRule, option
from epibridge.parallel import Workers
from epibridge.record import note

app = group()
Clocks = Annotated[list[str], typer.Argument(help="Names, kinds, clock files or R files of glmnet fits.")]


@app.command("list")
@command
def list_clocks(
    tissue: Annotated[str | None, typer.Option(help="Only this tissue, such as blood or placenta.")] = None,
    kind: Annotated[str | None, typer.Option(help="Only this kind, such as mitotic.")] = None,
    terms: Annotated[str | None, typer.Option(help="Only these terms of use, such as none or research.")] = None,
    verified: Annotated[str | None, typer.Option(help="Only authors-code, authors-weights or second-hand.")] = None,
    clock_dir: list[Path] | None = None,
    *,
    output: Output,
) -> None:
    """List the installed clocks."""
    with clock_folders(*clock_dir or ()):
        output.write(epibridge.list_clocks.as_columns(tissue=tissue, kind=kind, terms=terms, verified=verified))


@app.command()
@command
def show(clocks: Clocks, clock_dir: list[Path] | None = None) -> None:
    """Describe a clock: its paper, source, unit, tissue and terms of use."""
    from epibridge.clocks.format.write import describe_clock

    with clock_folders(*clock_dir or ()):
        text = "\n".join(map(describe_clock, epibridge.load_clocks(split_commas(clocks))))
    print(text, end="")


@app.command()
@command
def probes(
    clocks: Clocks,
    bed: Annotated[bool, typer.Option("--bed", help="Give positions as BED. So does -o with a .bed file.")] = False,
    manifest: Annotated[
        str | None, typer.Option(help="For BED: a manifest, or an array's name. Default: the downloaded ones, on hg38.")
    ] = None,
    clock_dir: list[Path] | None = None,
    *,
    output: BedOutput,
) -> None:
    """List the probes that clocks need, with their coefficients or their positions."""
    with clock_folders(*clock_dir or ()):
        if bed or output.is_bed:
            output.write_bed(epibridge.clock_positions.as_columns(split_commas(clocks), manifest=manifest))
        elif manifest:
            raise UsageError("--manifest is for positions. Add --bed.")
        else:
            output.write(epibridge.clock_probes(split_commas(clocks)))


@app.command()
@command
def coverage(
    betas: Annotated[str, typer.Argument(help="A matrix of betas; - is standard input.")],
    clock: Annotated[list[str] | None, typer.Option(help=f"{CLOCK_HELP} Default: all.")] = None,
    by_probe: Annotated[bool, typer.Option("--by-probe", help="Give a row for every absent probe.")] = False,
    clock_dir: list[Path] | None = None,
    *,
    gaps: MissingFlags,
    output: Output,
    reading: MatrixReading,
    workers: Workers,
) -> None:
    """Show which clocks a matrix can support, and the probes that each lacks."""
    with clock_folders(*clock_dir or ()):
        table = epibridge.clock_coverage.as_columns(
            betas, split_commas(clock) or "all", by_probe=by_probe, reading=reading, **vars(gaps)
        )
    output.write(table)


@app.command()
@command
def check(
    file: Annotated[Path, typer.Argument(help="A clock file.")],
    betas: Annotated[Path | None, typer.Option(help="A matrix to score, with --expected.")] = None,
    expected: Annotated[Path | None, typer.Option(help="A sample sheet with the author's scores.")] = None,
    tolerance: Annotated[
        float | None, typer.Option(help="The largest difference. Default: a millionth of the score.")
    ] = None,
    missing: MissingRule = "error",
    *,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Check a clock file, and the scores that its author expects."""
    from epibridge.clocks.check import check_clock

    check_clock.as_columns(file, betas=betas, expected=expected, tolerance=tolerance, missing=missing, reading=reading)


@app.command()
@command
def schema() -> None:
    """Print the JSON Schema of clock files, for editors."""
    from epibridge.clocks.format.read import SCHEMA

    print(SCHEMA.read_text(encoding="utf-8"), end="")


@dataclass(frozen=True)
class ImportFlags:
    """How the clock is made from the file."""

    name: str | None = option(None, "The clock's name. Default: from the file.")
    unit: str | None = option(None, "The unit of its scores, such as years.")
    fit: str | None = option(None, "Which fit, where the file has several.")
    penalty: str | None = option(None, "A number, min or 1se. Default: min, or a plain fit's last.", "--lambda")
    column: str | None = option(None, "The table's column of weights.")
    worksheet: str | None = option(None, "The worksheet. Default: the first with probe ids.")
    intercept: float | None = option(None, "The intercept, if the table has no such row.")
    transform: str | None = option(None, "A transform of the sum, such as horvath.")


@app.command("import")
@command
def import_clock(
    file: Annotated[Path, typer.Argument(help="An R file of glmnet or cv.glmnet fits, or a table of weights.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The clock file to write.")],
    flags: ImportFlags,
) -> None:
    """Turn a glmnet fit or a table of weights into a clock file."""
    clock = epibridge.import_clock(file, **vars(flags))
    epibridge.write_clock(clock, output)
    note(f"Wrote {clock.name}, with {count(len(clock.probes), 'probe')}, to {output}.")
    if flags.transform is None:
        note(
            "It is a plain sum of raw betas. If the model was fitted on another scale, add its transform or normalize."
        )
