"""The ``stochastic`` commands."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer

from epibridge import ReadOptions, UsageError, Workers
from epibridge.plugin import (
    ClockOutput,
    MissingRule,
    Output,
    Preset,
    ReportOutput,
    command,
    group,
    option,
    split_commas,
)
from epibridge_plugins import stochastic
from epibridge_plugins.stochastic.options import EffectOptions, LambdaCohort

_MOST_YEARS = 1000
_YOUNG = typer.Option(help="The young group is this age or under.", metavar="MAX_AGE")
_OLD = typer.Option(help="The old group is this age or over.", metavar="MIN_AGE")

app = group()
Betas = Annotated[str, typer.Argument(help="A matrix of betas; - is standard input.")]


@dataclass(frozen=True)
class ProcessFlags:
    """What the process is fitted to."""

    samples: Path | None = option(None, "A sample sheet with ages, joined by id.")
    like: str | None = option(None, "Take the CpGs of this clock, or of a txt or csv file that lists them.")
    top: int | None = option(None, "Take this many CpGs that change most: of --like, or of the matrix.")
    gamma: float | None = option(None, "Fix gamma, which sets how often a CpG changes.")
    preset: Preset = "default"


@dataclass(frozen=True)
class PeopleFlags:
    """How people are simulated."""

    sigma: float | None = option(None, "Fix sigma, which sets the size of a change.")
    per_age: int = option(5, "Simulated people at each age.")
    exact: bool = option(False, "Sum every change, where 16 or more are otherwise drawn at once.", "--exact")
    seed: int = 0


@dataclass(frozen=True)
class TwinFlags:
    """How the twin is trained."""

    select: LambdaCohort = option("simulated", "Choose lambda in a simulated cohort, or in real samples.")
    builds: int | None = option(None, "Average this many builds. Default: 10; paper: 1.")
    alpha: float = option(0.5, "The lasso's share of the penalty: 1 is the lasso and 0 is ridge.")
    tissue: str | None = option(None, "The tissue, for the clock file.")


@dataclass(frozen=True)
class RatioFlags:
    """How RR2 is measured."""

    by: str | None = option(None, "Each value of this sheet column is a cohort.")
    cluster: str | None = option(
        None, "Samples that share this column are one unit. Default: a repeated subject; paper: none.", metavar="COLUMN"
    )
    resamples: int = option(2000, "Bootstrap samples for the interval.")
    seed: int = 0
    missing: MissingRule = "fill"
    min_coverage: float = 0.7
    partial_array: bool = False
    preset: Preset = "default"


@dataclass(frozen=True)
class TraitFlags:
    """How traits are tested."""

    trait: list[str] | None = option(
        None, "Relate both clocks' acceleration to this column. Repeat it or use commas.", callback=split_commas
    )
    adjust: list[str] | None = option(None, "A covariate for --trait. Repeat it or use commas.", callback=split_commas)
    reference: list[str] | None = option(None, "The trait's reference category.")
    model: Literal["linear", "welch", "ranksum"] = option("linear", "The test for --trait.")
    alternative: Literal["two-sided", "greater", "less"] = option("two-sided", "greater tests for a positive estimate.")
    cells: str | None = option(None, "For IAA: blood, a cell reference, or cell fractions.")


@app.command()
@command
def cell(
    gain: Annotated[float, typer.Option(help="The probability of gaining methylation in one step.")],
    loss: Annotated[float, typer.Option(help="The probability of losing it.")],
    steps: Annotated[int, typer.Option(help="The number of steps.")],
    start: Annotated[float, typer.Option(help="The share of cells that start methylated.")] = 0.0,
    cells: Annotated[int | None, typer.Option(help="Also simulate this many cells.")] = None,
    seed: int = 0,
    *,
    output: ReportOutput,
) -> None:
    """Follow one CpG in single cells."""
    output.write(stochastic.single_cell(gain, loss, steps, start=start, cells=cells, seed=seed))


@app.command()
@command
def simulate(
    betas: Annotated[str | None, typer.Argument(help="A matrix of betas, unless --effects is given.")] = None,
    young: Annotated[float | None, _YOUNG] = None,
    old: Annotated[float | None, _OLD] = None,
    effects: Annotated[Path | None, typer.Option(help="A table of probe, young and effect.")] = None,
    ages: Annotated[str | None, typer.Option(help="The ages to simulate, such as 45-83 or 40,60,80.")] = None,
    longitudinal: Annotated[bool, typer.Option("--longitudinal", help="See the same people at every age.")] = False,
    samples_output: Annotated[Path | None, typer.Option(help="Also write the simulated sheet to this table.")] = None,
    *,
    process: ProcessFlags,
    people: PeopleFlags,
    output: Output,
    options: EffectOptions,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Simulate a cohort that ages by chance alone, and write its betas."""
    sheet = Output(samples_output)
    result = stochastic.simulate(
        betas,
        young=young,
        old=old,
        effects=effects,
        ages=_ages(ages),
        longitudinal=longitudinal,
        options=options,
        reading=reading,
        **vars(process),
        **vars(people),
    )
    output.write(result.betas, (sheet, result.samples))


@app.command()
@command
def fit(
    betas: Betas,
    young: Annotated[float, _YOUNG],
    old: Annotated[float, _OLD],
    effects: Annotated[Path | None, typer.Option(help="Take CpGs and effects from this table.")] = None,
    effects_output: Annotated[Path | None, typer.Option(help="Also write each CpG's effect to this table.")] = None,
    *,
    process: ProcessFlags,
    output: ReportOutput,
    options: EffectOptions,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Fit gamma and sigma to young and old samples. The chosen pair comes first, and then the profile."""
    per_cpg = Output(effects_output)
    result = stochastic.fit(
        betas, young=young, old=old, effects=effects, options=options, reading=reading, **vars(process)
    )
    output.write(result.profile, (per_cpg, result.effects))


@app.command()
@command
def build(
    betas: Betas,
    young: Annotated[float, _YOUNG],
    old: Annotated[float, _OLD],
    name: Annotated[str, typer.Option(help="The new clock's name.")],
    *,
    twin: TwinFlags,
    process: ProcessFlags,
    people: PeopleFlags,
    output: ClockOutput,
    options: EffectOptions,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Build the stochastic twin of a clock, and write it as a clock file."""
    built = stochastic.build(
        betas,
        young=young,
        old=old,
        name=name,
        options=options,
        reading=reading,
        **vars(twin),
        **vars(process),
        **vars(people),
    )
    output.write(built.clock, built.accuracy)


@app.command()
@command
def rr2(
    betas: Annotated[list[str], typer.Argument(help="Matrices of betas, each a cohort.")],
    pair: Annotated[list[str], typer.Option(help="Two clocks, such as StocH:Horvath. Repeat it or use commas.")],
    samples: Annotated[list[Path] | None, typer.Option(help="A sample sheet with ages; or one per matrix.")] = None,
    summary: Annotated[Path | None, typer.Option(help="Also write each pair's mean and SD to this table.")] = None,
    tests: Annotated[Path | None, typer.Option(help="Also write the tests between pairs to this table.")] = None,
    associations: Annotated[Path | None, typer.Option(help="Also write the results of --trait to this table.")] = None,
    *,
    ratio: RatioFlags,
    traits: TraitFlags,
    output: ReportOutput,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Measure how much of a clock's R² with age its stochastic twin reaches."""
    if associations and not traits.trait:
        raise UsageError("--associations goes with --trait.")
    others = [Output(path) for path in (summary, tests, associations)]
    result = stochastic.rr2(betas, samples, pairs=split_commas(pair), reading=reading, **vars(ratio), **vars(traits))
    output.write(result.table, *zip(others, (result.summary, result.tests, result.associations), strict=True))


def _ages(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        if "-" not in text[1:] or "," in text:
            return [float(age) for age in text.split(",")]
        first, last = map(float, text.split("-"))
        if 0 < last - first <= _MOST_YEARS:
            return [first + year for year in range(math.floor(last - first) + 1)]
    except ValueError:
        pass
    raise UsageError(f"--ages takes a rising range such as 45-83, or a list such as 30,60,90, not {text}.")
