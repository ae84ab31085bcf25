"""The commands ``associate``, ``change``, ``compare`` and ``reliability``."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from epibridge import SheetOptions
from epibridge.plugin import Preset, ReportOutput, command
from epibridge.stats.association.analysis import Errors, Model
from epibridge.stats.estimates import Alternative
from epibridge_plugins import cohort
from epibridge_plugins.cohort.changing import ChangeModel


def _passing_on(flags: Callable[..., None]) -> Callable[..., None]:
    """A command that gives its ``flags`` to the function of the same name, and writes the table that it returns."""

    @wraps(flags)
    def run(*, output: ReportOutput, score: list[str] | None, **options: Any) -> None:
        output.write(getattr(cohort, flags.__name__)(score=score or (), **options))

    return command(run)


def _column(text: str) -> Any:
    return typer.Option(help=text, metavar="COLUMN")


def _columns(text: str) -> Any:
    return _column(f"{text} Repeat it or use commas.")


def _switch(text: str) -> Any:
    return typer.Option(help=f"{text} On by default, and off with --preset paper.", show_default=False)


Scores = Annotated[Path, typer.Argument(help="A table with a row per sample, such as apply or sem detect writes.")]
Samples = Annotated[Path | None, typer.Option(help="A sample sheet, joined by id.")]
ScoreColumns = Annotated[list[str] | None, _columns("A column of scores, or a pattern like '*_EAA'.")]
Adjust = Annotated[list[str] | None, _columns("A covariate, or a pattern like 'PC*'.")]
Categorical = Annotated[list[str] | None, _columns("A column whose numbers are labels.")]
Numeric = Annotated[list[str] | None, _columns("A column in which 99 or -9 is real, not a missing value.")]
Cluster = Annotated[
    str | None, _column("Ids of related samples, or none. Default: a family or subject column; paper: none.")
]
ErrorsOption = Annotated[
    Errors | None,
    typer.Option(help="robust (default) allows for unequal variances and few clusters; classic (paper) does not."),
]
Time = Annotated[str | None, _column("The column of times to the event or to censoring.")]
Event = Annotated[str | None, _column("The column that is 1 for an event and 0 for censoring.")]
EventValue = Annotated[str | None, typer.Option(help="Cox: the value of --event that marks an event.")]
Subject = Annotated[str, _column("The column that says which person a sample is from.")]


@_passing_on
def associate(
    scores: Scores,
    samples: Samples = None,
    score: ScoreColumns = None,
    trait: Annotated[list[str] | None, _columns("A column of numbers or categories.")] = None,
    time: Time = None,
    event: Event = None,
    adjust: Adjust = None,
    by: Annotated[str | None, _column("Fit each cohort of this column, and pool them.")] = None,
    model: Annotated[
        Model, typer.Option(help="auto is linear for a number, logistic for categories and cox for survival.")
    ] = "auto",
    score_as_outcome: Annotated[
        bool, typer.Option("--score-as-outcome", help="Regress the score on the trait, as for an exposure.")
    ] = False,
    reference: Annotated[
        list[str] | None, typer.Option(help="The category with which a trait's others are compared.")
    ] = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    alternative: Annotated[Alternative, typer.Option(help="greater tests for a positive estimate.")] = "two-sided",
    cluster: Cluster = None,
    random_intercept: Annotated[str | None, _column("A random intercept for each value of this column.")] = None,
    pair: Annotated[str | None, _column("The column that matches the two samples of a paired test.")] = None,
    strata: Annotated[list[str] | None, _columns("Cox: a baseline hazard for each value.")] = None,
    entry: Annotated[str | None, _column("Cox: the column of times at which follow-up began.")] = None,
    event_value: EventValue = None,
    survey_weights: Annotated[str | None, _column("A survey's sampling weights.")] = None,
    survey_psu: Annotated[str | None, _column("A survey's primary sampling units, within its strata.")] = None,
    survey_strata: Annotated[str | None, _column("A survey's strata.")] = None,
    interaction: Annotated[str | None, _column("Test whether the effect differs with this column.")] = None,
    preset: Preset = "default",
    errors: ErrorsOption = None,
    adjust_age: Annotated[bool | None, _switch("Adjust EAA, IAA and other accelerations for age.")] = None,
    adjust_cohort: Annotated[bool | None, _switch("Adjust for a column cohort if the trait varies within it.")] = None,
    drop_fraction: Annotated[bool | None, _switch("Leave out one of a full set of cell fractions.")] = None,
    hartung_knapp: Annotated[bool | None, _switch("Test the random-effects mean by Hartung and Knapp's t.")] = None,
    *,
    output: ReportOutput,
    reading: SheetOptions,
) -> None:
    """Test scores against traits or survival, with linear, logistic and Cox models or by comparing groups."""


@_passing_on
def change(
    scores: Scores,
    samples: Samples = None,
    *,
    score: ScoreColumns = None,
    subject: Subject,
    visit: Annotated[str, _column("The column of visits: numbers, or names such as baseline and month 6.")],
    baseline: Annotated[str | None, typer.Option(help="The first visit, if names and numbers do not show it.")] = None,
    arm: Annotated[str | None, _column("The column of trial arms, each of which is compared with the control.")] = None,
    reference: Annotated[str | None, typer.Option(help="The control arm, if its name does not show it.")] = None,
    adjust: Adjust = None,
    model: Annotated[
        ChangeModel, typer.Option(help="auto compares each visit with the baseline; mixed fits a slope to all visits.")
    ] = "auto",
    time: Annotated[str | None, _column("Years since the start, or dates. Default: from ages or visits.")] = None,
    in_years: Annotated[list[str] | None, _columns("A score of your own that is an age in years.")] = None,
    cluster: Cluster = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    preset: Preset = "default",
    errors: ErrorsOption = None,
    output: ReportOutput,
    reading: SheetOptions,
) -> None:
    """Test whether scores moved between visits, and whether they moved more in one arm of a trial."""


@_passing_on
def compare(
    scores: Scores,
    samples: Samples = None,
    *,
    score: ScoreColumns = None,
    trait: Annotated[str | None, _column("The outcome: a column of numbers or categories.")] = None,
    time: Time = None,
    event: Event = None,
    adjust: Adjust = None,
    reference: Annotated[str | None, typer.Option(help="The category with which the others are compared.")] = None,
    event_value: EventValue = None,
    cluster: Cluster = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    preset: Preset = "default",
    errors: ErrorsOption = None,
    output: ReportOutput,
    reading: SheetOptions,
) -> None:
    """Find which score best predicts an outcome beyond age and covariates, by the C-index, AUC or R²."""


@_passing_on
def reliability(
    scores: Scores,
    samples: Samples = None,
    *,
    score: ScoreColumns = None,
    subject: Subject,
    visit: Annotated[
        str | None, _column("Replicates share a value of this column, or none. Default: a visit column, and age.")
    ] = None,
    replicate: Annotated[str | None, _column("Which measure is the first. Default: the order of the scores.")] = None,
    change: Annotated[float | None, typer.Option(help="Add how many people detect a change of this size.")] = None,
    change_sd: Annotated[float, typer.Option(help="The SD of people's true changes, beyond technical noise.")] = 0,
    power: Annotated[float, typer.Option(help="The chance with which --change is to be detected.")] = 0.8,
    output: ReportOutput,
    reading: SheetOptions,
) -> None:
    """Measure the ICC, technical SD and smallest detectable change of scores, from replicates."""
