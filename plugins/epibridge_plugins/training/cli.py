"""The ``train`` and ``enrich`` commands."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from epibridge import ReadOptions, UsageError, Workers
from epibridge.plugin import (
    ClockOutput,
    MatrixReading,
    Output,
    Preset,
    ReportOutput,
    command,
    group,
    option,
    split_commas,
    together,
)
from epibridge_plugins import training
from epibridge_plugins.training.options import AgeContrast, Model, Preparation

if TYPE_CHECKING:
    from epibridge_plugins.training.clocks.fit import Trained

app = group()

Betas = Annotated[str, typer.Argument(help="A matrix of betas; - is standard input.")]
Samples = Annotated[Path | None, typer.Option(help="A sample sheet, joined by id.")]
Target = Annotated[str | None, typer.Option(help="The sheet's column to predict. Default: age.", metavar="COLUMN")]
Name = Annotated[str, typer.Option(help="The clock's name.")]
Holdout = Annotated[float, typer.Option(help="The share of the samples to keep out of training and test on.")]
Probes = Annotated[str | None, typer.Option(help="Use only the sites of this list, table or clock.")]
Group = Annotated[
    str | None, typer.Option(help="Also take samples with one value of this column as related.", metavar="COLUMN")
]
Adjust = Annotated[
    list[str] | None,
    typer.Option(help="A covariate: a column, or a pattern such as PC*. Repeat it or use commas.", metavar="COLUMN"),
]
CovariateFile = Annotated[Path | None, typer.Option(help="A further table of covariates, such as that of `cells`.")]
Categorical = Annotated[list[str] | None, typer.Option(help="A covariate whose numbers are labels.", metavar="COLUMN")]
Numeric = Annotated[
    list[str] | None, typer.Option(help="A covariate in which a value such as 99 is real.", metavar="COLUMN")
]
SaveClocks = Annotated[Path | None, typer.Option(help="Also write every clock to this folder.", metavar="DIR")]
PenaltyFile = Annotated[Path | None, typer.Option(help="A table of feature, penalty_factor, lower and upper.")]


@dataclass(frozen=True)
class TrainedOutput(ClockOutput):
    """Where results go. This adds held-out predictions to the clock."""

    predictions: Path | None = option(None, "Also write each sample's held-out prediction to this table.")

    def __post_init__(self) -> None:
        super().__post_init__()
        Output(self.predictions)

    def write(self, trained: Trained) -> None:  # type: ignore[override]
        """Write all that was asked for, or nothing."""
        with together():
            if self.predictions:
                Output(self.predictions).write(trained.predictions)
            super().write(trained.clock, trained.accuracy)


def _passing_on(flags: Callable[..., None]) -> Callable[..., None]:
    """A command that gives its ``flags`` to the function of the same name, and writes all or none of its results."""

    @wraps(flags)
    def run(*, output: Output, workers: Workers, **options: Any) -> None:
        function, given = getattr(training, flags.__name__), {k: v for k, v in options.items() if v is not None}
        with together():
            output.write(getattr(function, "as_columns", function)(**given))

    return command(run)


def _several(text: str) -> Any:
    return typer.Option(help=f"{text} Repeat it or use commas.", callback=split_commas)


def _taus(values: list[str] | None) -> list[float]:
    try:
        return [float(value) for value in split_commas(values or ["0.3"])]
    except ValueError:
        raise UsageError("--tau takes numbers, such as 0,0.3,1.") from None


@app.command()
@_passing_on
def fit(
    betas: Betas,
    name: Name,
    samples: Samples = None,
    target: Target = None,
    unit: Annotated[str | None, typer.Option(help="The clock's unit. Default: years, or the target's name.")] = None,
    holdout: Holdout = 0.0,
    probes: Probes = None,
    penalties: PenaltyFile = None,
    compare: Annotated[list[str] | None, _several("Also train with this --select, or none.")] = None,
    save_clocks: SaveClocks = None,
    seed: int = 0,
    preset: Preset = "default",
    *,
    output: TrainedOutput,
    model: Model,
    preparation: Preparation,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Train an elastic-net clock and write its clock file."""


@app.command()
@_passing_on
def causal(
    betas: Betas,
    sites: Annotated[Path, typer.Option(help="The table of `mr classify`.")],
    name: Name,
    samples: Samples = None,
    kind: Annotated[
        Literal["causal", "damaging", "protective"],
        typer.Option(help="Train on all causal sites (CausAge), the damaging (DamAge) or the protective (AdaptAge)."),
    ] = "causal",
    tau: Annotated[
        list[str] | None,
        typer.Option(
            help="How much causality counts. Default: 0.3. For a sweep, repeat it or use commas.", callback=_taus
        ),
    ] = None,
    max_error: Annotated[float, typer.Option(help="A sweep keeps the largest tau with a median error under this.")] = 5,
    choose: Annotated[
        Literal["error", "survival"],
        typer.Option(help="Or of those, the tau whose acceleration goes most with survival."),
    ] = "error",
    time: Annotated[
        str | None, typer.Option(help="Test each tau against this time to an event.", metavar="COLUMN")
    ] = None,
    event: Annotated[str | None, typer.Option(help="Whether the event happened.", metavar="COLUMN")] = None,
    event_value: Annotated[str | None, typer.Option(help="The value of --event that marks an event.")] = None,
    adjust: Adjust = None,
    covariates: CovariateFile = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    save_clocks: SaveClocks = None,
    limits: Annotated[
        Literal["cap", "sign", "none"],
        typer.Option(help="sign makes weights agree with ageing; cap also holds those of harmful sites under |b_mr|."),
    ] = "cap",
    fdr: Annotated[float, typer.Option(help="Sites with p_fdr under this are causal.")] = 0.05,
    min_h4: Annotated[
        float | None, typer.Option(help="They must also have PP.H4 above this. Default: 0.7; paper: 0, for no rule.")
    ] = None,
    outcome: Annotated[str | None, typer.Option(help="The outcome to use, if the table has several.")] = None,
    holdout: Holdout = 0.0,
    penalties: PenaltyFile = None,
    seed: int = 0,
    preset: Preset = "default",
    *,
    output: TrainedOutput,
    model: Model,
    preparation: Preparation,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Train an age clock that favours causal sites."""


@app.command()
@_passing_on
def screen(
    betas: Betas,
    samples: Samples = None,
    adjust: Adjust = None,
    covariates: CovariateFile = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    tissue: Annotated[str | None, typer.Option(help="Also fit age × this column.", metavar="COLUMN")] = None,
    mutual_information: Annotated[
        bool, typer.Option("--mutual-information", "--mi", help="Also estimate mutual information, which is slower.")
    ] = False,
    mark: Annotated[list[str] | None, _several("A clock or set whose changes to compare with other sites'.")] = None,
    group: Group = None,
    seed: int = 0,
    preset: Preset = "default",
    *,
    output: ReportOutput,
    contrast: AgeContrast,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Test every site against age."""


@app.command()
@command
def knockout(
    betas: Betas,
    samples: Samples = None,
    target: Target = None,
    rounds: Annotated[int, typer.Option(help="Stop after this many rounds.")] = 20,
    max_removed: Annotated[float, typer.Option(help="Stop once this share of the sites is gone.")] = 1.0,
    clocks: Annotated[int, typer.Option(help="Clocks in each round.")] = 5,
    subsample: Annotated[
        float | None,
        typer.Option(help="The share of the training samples that each clock draws. Default: 0.8; paper: 1."),
    ] = None,
    holdout: Holdout = 0.25,
    checkpoint: Annotated[Path | None, typer.Option(help="Save each round to this file, and resume from it.")] = None,
    removed: Annotated[Path | None, typer.Option(help="Also write each round's sites to this table.")] = None,
    probes: Probes = None,
    seed: int = 0,
    preset: Preset = "default",
    *,
    output: ReportOutput,
    model: Model,
    preparation: Preparation,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Fit clocks, remove their sites, and repeat."""
    sites = Output(removed)
    if checkpoint and checkpoint.resolve() in [p.resolve() for p in (removed, output.output, output.report) if p]:
        raise UsageError("The checkpoint needs a file of its own.")
    result = training.knockout(
        betas, samples, target=target, rounds=rounds, max_removed=max_removed, clocks=clocks, subsample=subsample,
        holdout=holdout, checkpoint=checkpoint, probes=probes, model=model, preparation=preparation, seed=seed,
        preset=preset, reading=reading,
    )  # fmt: skip
    output.write(result.clocks, (sites, result.sites))


@app.command()
@_passing_on
def transfer(
    betas: Betas,
    samples: Samples = None,
    by: Annotated[str | None, typer.Option(help="Train in each level of this column.", metavar="COLUMN")] = None,
    windows: Annotated[list[str] | None, _several("Or in an age window such as 25-50.")] = None,
    target: Target = None,
    holdout: Holdout = 0.25,
    probes: Probes = None,
    save_clocks: SaveClocks = None,
    seed: int = 0,
    preset: Preset = "default",
    *,
    output: ReportOutput,
    model: Model,
    preparation: Preparation,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Train in each tissue or age window, and test in all."""


@app.command()
@_passing_on
def trajectories(
    betas: Betas,
    samples: Samples = None,
    probes: Probes = None,
    span: Annotated[float, typer.Option(help="The smoother's share of the samples.", show_default="2/3")] = 2 / 3,
    group: Group = None,
    preset: Preset = "default",
    *,
    output: ReportOutput,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Measure how far each site departs from a line in age."""


@_passing_on
def enrich(
    sites: Annotated[str, typer.Argument(help="A clock, a list of CpGs, or a table with a column of them.")],
    background: Annotated[
        str | None, typer.Option(help="The sites that could have been chosen: a list, a table or a manifest.")
    ] = None,
    background_betas: Annotated[str | None, typer.Option(help="Or the matrix whose probes they are.")] = None,
    against: Annotated[list[str] | None, _several("Another set or clock.")] = None,
    manifest: Annotated[Path | None, typer.Option(help="The array's manifest, or its name for hg38 positions.")] = None,
    bed: Annotated[list[str] | None, _several("A BED file of regions.")] = None,
    by_name: Annotated[bool, typer.Option("--by-name", help="Test each name in a BED file's fourth column.")] = False,
    islands: Annotated[Path | None, typer.Option(help="CpG islands as BED; adds shores, shelves and open sea.")] = None,
    genes: Annotated[
        Path | None, typer.Option(help="Genes as BED with strands; adds promoters and intergenic.")
    ] = None,
    gene_sets: Annotated[list[str] | None, _several("A GMT file of gene sets, such as GO or KEGG.")] = None,
    probe_genes: Annotated[Path | None, typer.Option(help="A table of cpg and gene. Default: the manifest.")] = None,
    hits: Annotated[Path | None, typer.Option(help="A table of EWAS hits, with a row for each site and trait.")] = None,
    hits_by: Annotated[str | None, typer.Option(help="Its column of traits. Default: trait.", metavar="COLUMN")] = None,
    numeric: Annotated[list[str] | None, _several("A numeric column to compare, such as conservation.")] = None,
    annotation: Annotated[Path | None, typer.Option(help="The table of those columns. Default: the manifest.")] = None,
    fasta: Annotated[Path | None, typer.Option(help="Write the set's sequences to this file.")] = None,
    background_fasta: Annotated[Path | None, typer.Option(help="Write the background's sequences.")] = None,
    test: Annotated[Literal["fisher", "hypergeometric"], typer.Option(help="The two-sided test.")] = "fisher",
    fdr: Annotated[float, typer.Option(help="A table with p_fdr stands for its rows under this.")] = 0.05,
    site_class: Annotated[str | None, typer.Option("--class", help="Only the set's rows of this class.")] = None,
    sign: Annotated[
        Literal["positive", "negative"] | None, typer.Option(help="Only the set's sites with such an effect or weight.")
    ] = None,
    effect: Annotated[
        str | None, typer.Option(help="The column for --sign. Default: b_mr, b, b_age or the like.", metavar="COLUMN")
    ] = None,
    outcome: Annotated[str | None, typer.Option(help="The outcome to use, if a table has several.")] = None,
    seed: int = 0,
    preset: Preset = "default",
    *,
    output: ReportOutput,
    reading: MatrixReading,
    workers: Workers,
) -> None:
    """Test a set of CpGs against regions, gene sets, other sets and numeric annotations."""
