"""The ``sem`` commands."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from epibridge import ReadOptions, UsageError, Workers
from epibridge.plugin import (
    MatrixReading,
    Output,
    Preset,
    ReportOutput,
    check_writable,
    command,
    group,
    option,
    split_commas,
    together,
    write_record,
)
from epibridge_plugins import sem

app = group()

Betas = Annotated[str, typer.Argument(help="A matrix of betas; - is standard input.")]
_CLASSES_HELP = "A table of probe and class, in place of clustering."
_CELLS_HELP = "blood, a cell reference, or a table of cell fractions."


@dataclass(frozen=True)
class CallFlags:
    """How SEMs are called. These are `CallOptions` as flags."""

    reference: Path | None = option(None, "A matrix or a saved reference. Default: the samples themselves.")
    classes: Path | None = option(None, _CLASSES_HELP)
    probes: str | None = option(None, "Use only the sites of this list, table or clock.")
    exclude: str | None = option(None, "Leave out the sites of this list, table or clock.")
    manifest: Path | None = option(None, "An Illumina manifest or minfi annotation, for X and Y, SNPs and filters.")
    drop_snps: bool = option(False, "Leave out the manifest's SNP probes.", "--drop-snps")
    snp_columns: list[str] | None = option(
        None,
        "A column of the manifest that marks SNP probes to leave out. Repeat it or use commas.",
        metavar="COLUMN",
        callback=split_commas,
    )
    skew_adjusted: bool = option(False, "Adjust the fences for each probe's skew.", "--skew-adjusted")
    min_observed: int = option(2, "The measured values that a probe needs in the reference.")
    keep_xy: bool | None = option(
        None, "Test the probes on X and Y. Default: no; paper: yes.", "--keep-xy/--no-keep-xy", show_default=False
    )
    scale_loads: bool | None = option(
        None, "Scale log loads for missing values. Default: yes; paper: no.", show_default=False
    )
    leave_one_out: bool | None = option(
        None,
        "Leave reference samples out of their own fences. Default: if others are analysed too; paper: no.",
        show_default=False,
    )
    preset: Preset = "default"


@dataclass(frozen=True)
class PairFlags:
    """How replicates are found and compared."""

    samples: Path | None = option(None, "A sample sheet, joined by id.")
    subject: str | None = option(
        None, "The column that replicates share. Default: subject, participant_id or the like.", metavar="COLUMN"
    )
    replicate: str | None = option(
        None, "The column that orders a subject's samples. Default: replicate, if any.", metavar="COLUMN"
    )
    cutoff: float = option(1.5, "The other replicate's deltaIQR above which a call is almost shared.")
    cells: str | None = option(None, f"{_CELLS_HELP} Default: blood, if its probes are there; none for none.")


@dataclass(frozen=True)
class CountFlags:
    """Which calls are counted."""

    subtypes: bool = option(False, "Also count by probe class.", "--subtypes")
    calls: Path | None = option(None, "Also write each call, with its deltaIQR, to this table.")
    filter: Path | None = option(None, "Keep the calls that this trained filter finds reliable.")
    cells: str | None = option(None, f"{_CELLS_HELP} Default: the filter's own.")
    samples: Path | None = option(None, "A sample sheet with ages, for the report.")
    seed: int = 0


@app.command()
@command
def detect(
    betas: Betas, counting: CountFlags, calling: CallFlags, output: ReportOutput, reading: ReadOptions, workers: Workers
) -> None:
    """Count each sample's hypo- and hyperSEMs."""
    with together():
        table = sem.detect.as_columns(betas, reading=reading, **vars(counting), **vars(calling))
        if counting.calls:
            write_record(counting.calls)
        output.write(table)


@app.command()
@command
def reference(
    betas: Betas,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to save, such as reference.npz.")],
    table: Annotated[Path | None, typer.Option(help="Also write what the file holds to this table.")] = None,
    classes: Annotated[Path | None, typer.Option(help=_CLASSES_HELP)] = None,
    skew_adjusted: Annotated[bool, typer.Option("--skew-adjusted", help="Add each probe's medcouple.")] = False,
    for_filter: Annotated[
        bool, typer.Option("--for-filter", help="Add what filters need, which includes single people's values.")
    ] = False,
    seed: int = 0,
    *,
    reading: MatrixReading,
    workers: Workers,
) -> None:
    """Save a cohort's quartiles and probe classes, to share in place of its data."""
    _check_archive(output)
    extra = Output(table)
    built = sem.build_reference(
        betas, classes=classes, skew_adjusted=skew_adjusted, for_filter=for_filter, seed=seed, reading=reading
    )
    with together():
        sem.write_reference(built, output)
        write_record(output)
        if table:
            extra.write(built.table())


@app.command()
@command
def reliability(
    betas: Betas,
    filter: Annotated[Path | None, typer.Option(help="Test this filter, which was trained on other pairs.")] = None,
    pairs: Annotated[Path | None, typer.Option(help="Also write each subject's counts to this table.")] = None,
    calls: Annotated[Path | None, typer.Option(help="Also write each call's concordance to this table.")] = None,
    features: Annotated[
        Path | None, typer.Option(help="Also write what goes with unreliability to this table.")
    ] = None,
    by_size: Annotated[
        Path | None, typer.Option(help="Also write reliability by reference size to this table.")
    ] = None,
    trait: Annotated[
        list[str] | None,
        typer.Option(help="A further numeric column for --features. Repeat it or use commas.", metavar="COLUMN"),
    ] = None,
    sizes: Annotated[
        list[str] | None,
        typer.Option(help="A reference size for --by-size. Default: 10 to 1,000. Repeat it or use commas."),
    ] = None,
    draws: Annotated[int, typer.Option(help="Random references of each size.")] = 3,
    seed: int = 0,
    *,
    pairing: PairFlags,
    calling: CallFlags,
    output: ReportOutput,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Measure how well SEM calls and loads agree between technical replicates."""
    files = {"pairs": pairs, "calls": calls, "features": features, "by_size": by_size}
    extras = {name: Output(path) for name, path in files.items() if path}
    if not all(size.isdecimal() for size in split_commas(sizes)):
        raise UsageError("--sizes takes whole numbers, such as 25,50,100.")
    if (trait or (pairing.cells not in (None, "none") and not filter)) and not (features or output.reported):
        raise UsageError("--trait and --cells are only used by --features and --report, and --cells by --filter.")
    if sizes and not (by_size or output.reported):
        raise UsageError("--sizes is only used by --by-size and --report.")
    result = sem.reliability(
        betas,
        filter=filter,
        trait=split_commas(trait),
        features=bool(features or output.reported),
        sizes=[int(size) for size in split_commas(sizes)],
        draws=draws if by_size or output.reported else min(draws, 0),
        seed=seed,
        reading=reading,
        **vars(pairing),
        **vars(calling),
    )
    output.write(result.summary, *((extra, getattr(result, name)) for name, extra in extras.items()))


@dataclass(frozen=True)
class ForestFlags:
    """How the forests are grown."""

    select: Literal["paper", "data"] = option("paper", "Use the paper's features, or choose them from your data.")
    folds: int = option(5, "Folds of subjects, for testing and for tuning.")
    trees: int = option(200, "The most trees in a forest.")
    seed: int = 0


@app.command()
@command
def train_filter(
    betas: Betas,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to save, such as filter.npz.")],
    summary: Annotated[Path | None, typer.Option(help="Write the held-out results here, not to the screen.")] = None,
    importance: Annotated[Path | None, typer.Option(help="Also write each feature's importance to this table.")] = None,
    *,
    growing: ForestFlags,
    pairing: PairFlags,
    calling: CallFlags,
    reporting: Annotated[ReportOutput, Output],
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Train a reliability filter on your replicates. The paper's own forests are not included."""
    _check_archive(output)
    results, extra = replace(reporting, output=summary), Output(importance)
    trained = sem.train_filter(betas, reading=reading, **vars(growing), **vars(pairing), **vars(calling))
    with together():
        sem.write_filter(trained.filter, output)
        write_record(output)
        results.write(trained.summary, (extra, trained.importance))


def _check_archive(path: Path) -> None:
    if path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".parquet", ".xlsx", ".rds")):
        raise UsageError(f"{path.name} would not be a table but a NumPy archive. End its name with .npz.")
    check_writable(path)
