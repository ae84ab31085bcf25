"""The ``stochastic`` commands."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from epibridge import ReadOptions, UsageError, Workers
from epibridge.plugin import ClockOutput, MissingRule, Output, Preset, ReportOutput, command, group, split_commas
from epibridge_plugins import stochastic
from epibridge_plugins.stochastic.options import EffectOptions, LambdaCohort

_MOST_YEARS = 1000
_YOUNG = typer.Option(help="The young group is this age or under.", metavar="MAX_AGE")
_OLD = typer.Option(help="The old group is this age or over.", metavar="MIN_AGE")

app = group()
Betas = Annotated[str, typer.Argument(help="A matrix of betas; - is standard input.")]
Sheet = Annotated[Path | None, typer.Option(help="A sample sheet with ages, joined by id.")]
Like = Annotated[str | None, typer.Option(help="Take the CpGs of this clock, or of a txt or csv file that lists them.")]
Top = Annotated[int | None, typer.Option(help="Take this many CpGs that change most: of --like, or of the matrix.")]
Gamma = Annotated[float | None, typer.Option(help="Fix gamma, which sets how often a CpG changes.")]
Sigma = Annotated[float | None, typer.Option(help="Fix sigma, which sets the size of a change.")]
PerAge = Annotated[int, typer.Option(help="Simulated people at each age.")]
Exact = Annotated[bool, typer.Option("--exact", help="Sum every change, where 16 or more are otherwise drawn at once.")]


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
    samples: Sheet = None,
    young: Annotated[float | None, _YOUNG] = None,
    old: Annotated[float | None, _OLD] = None,
    like: Like = None,
    top: Top = None,
    preset: Preset = "default",
    effects: Annotated[Path | None, typer.Option(help="A table of probe, young and effect.")] = None,
    gamma: Gamma = None,
    sigma: Sigma = None,
    ages: Annotated[str | None, typer.Option(help="The ages to simulate, such as 45-83 or 40,60,80.")] = None,
    per_age: PerAge = 5,
    longitudinal: Annotated[bool, typer.Option("--longitudinal", help="See the same people at every age.")] = False,
    exact: Exact = False,
    seed: int = 0,
    samples_output: Annotated[Path | None, typer.Option(help="Also write the simulated sheet to this table.")] = None,
    *,
    output: Output,
    options: EffectOptions,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Simulate a cohort that ages by chance alone, and write its betas."""
    sheet = Output(samples_output)
    result = stochastic.simulate(
        betas, samples, young=young, old=old, like=like, top=top, effects=effects, gamma=gamma, sigma=sigma,
        ages=_ages(ages), per_age=per_age, longitudinal=longitudinal, exact=exact, seed=seed, options=options,
        preset=preset, reading=reading,
    )  # fmt: skip
    output.write(result.betas, (sheet, result.samples))


@app.command()
@command
def fit(
    betas: Betas,
    young: Annotated[float, _YOUNG],
    old: Annotated[float, _OLD],
    samples: Sheet = None,
    like: Like = None,
    top: Top = None,
    preset: Preset = "default",
    effects: Annotated[Path | None, typer.Option(help="Take CpGs and effects from this table.")] = None,
    gamma: Gamma = None,
    effects_output: Annotated[Path | None, typer.Option(help="Also write each CpG's effect to this table.")] = None,
    *,
    output: ReportOutput,
    options: EffectOptions,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Fit gamma and sigma to young and old samples. The chosen pair comes first, and then the profile."""
    per_cpg = Output(effects_output)
    result = stochastic.fit(
        betas, samples, young=young, old=old, like=like, top=top, effects=effects, gamma=gamma, options=options,
        preset=preset, reading=reading,
    )  # fmt: skip
    output.write(result.profile, (per_cpg, result.effects))


@app.command()
@command
def build(
    betas: Betas,
    young: Annotated[float, _YOUNG],
    old: Annotated[float, _OLD],
    name: Annotated[str, typer.Option(help="The new clock's name.")],
    samples: Sheet = None,
    like: Like = None,
    top: Top = None,
    preset: Preset = "default",
    select: Annotated[
        LambdaCohort, typer.Option(help="Choose lambda in a simulated cohort, or in real samples.")
    ] = "simulated",
    gamma: Gamma = None,
    sigma: Sigma = None,
    per_age: PerAge = 5,
    builds: Annotated[int | None, typer.Option(help="Average this many builds. Default: 10; paper: 1.")] = None,
    alpha: Annotated[
        float, typer.Option(help="The lasso's share of the penalty: 1 is the lasso and 0 is ridge.")
    ] = 0.5,
    exact: Exact = False,
    tissue: Annotated[str | None, typer.Option(help="The tissue, for the clock file.")] = None,
    seed: int = 0,
    *,
    output: ClockOutput,
    options: EffectOptions,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Build the stochastic twin of a clock, and write it as a clock file."""
    twin = stochastic.build(
        betas, samples, young=young, old=old, name=name, like=like, top=top, select=select, gamma=gamma, sigma=sigma,
        per_age=per_age, alpha=alpha, exact=exact, tissue=tissue, seed=seed, options=options, preset=preset,
        builds=builds, reading=reading,
    )  # fmt: skip
    output.write(twin.clock, twin.accuracy)


@app.command()
@command
def rr2(
    betas: Annotated[list[str], typer.Argument(help="Matrices of betas, each a cohort.")],
    pair: Annotated[list[str], typer.Option(help="Two clocks, such as StocH:Horvath. Repeat it or use commas.")],
    samples: Annotated[list[Path] | None, typer.Option(help="A sample sheet with ages; or one per matrix.")] = None,
    by: Annotated[str | None, typer.Option(help="Each value of this sheet column is a cohort.")] = None,
    cluster: Annotated[
        str | None,
        typer.Option(
            help="Samples that share this column are one unit. Default: a repeated subject; paper: none.",
            metavar="COLUMN",
        ),
    ] = None,
    resamples: Annotated[int, typer.Option(help="Bootstrap samples for the interval.")] = 2000,
    seed: int = 0,
    trait: Annotated[
        list[str] | None, typer.Option(help="Relate both clocks' acceleration to this column. Repeat it or use commas.")
    ] = None,
    adjust: Annotated[list[str] | None, typer.Option(help="A covariate for --trait. Repeat it or use commas.")] = None,
    reference: Annotated[list[str] | None, typer.Option(help="The trait's reference category.")] = None,
    model: Annotated[Literal["linear", "welch", "ranksum"], typer.Option(help="The test for --trait.")] = "linear",
    alternative: Annotated[
        Literal["two-sided", "greater", "less"], typer.Option(help="greater tests for a positive estimate.")
    ] = "two-sided",
    cells: Annotated[str | None, typer.Option(help="For IAA: blood, a cell reference, or cell fractions.")] = None,
    missing: MissingRule = "fill",
    min_coverage: float = 0.7,
    partial_array: bool = False,
    summary: Annotated[Path | None, typer.Option(help="Also write each pair's mean and SD to this table.")] = None,
    tests: Annotated[Path | None, typer.Option(help="Also write the tests between pairs to this table.")] = None,
    associations: Annotated[Path | None, typer.Option(help="Also write the results of --trait to this table.")] = None,
    preset: Preset = "default",
    *,
    output: ReportOutput,
    reading: ReadOptions,
    workers: Workers,
) -> None:
    """Measure how much of a clock's R² with age its stochastic twin reaches."""
    if associations and not trait:
        raise UsageError("--associations goes with --trait.")
    others = [Output(path) for path in (summary, tests, associations)]
    result = stochastic.rr2(
        betas, samples, pairs=split_commas(pair), by=by, resamples=resamples, seed=seed, trait=split_commas(trait),
        adjust=split_commas(adjust), reference=reference or (), model=model, alternative=alternative, cells=cells,
        missing=missing, min_coverage=min_coverage, partial_array=partial_array, cluster=cluster, preset=preset,
        reading=reading,
    )  # fmt: skip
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
