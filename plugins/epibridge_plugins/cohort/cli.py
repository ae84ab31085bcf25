"""The commands ``associate``, ``change``, ``compare`` and ``reliability``, made from their functions' signatures."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer

from epibridge import SheetOptions
from epibridge.plugin import ReportOutput, command
from epibridge_plugins import cohort

_Names = list[str] | None


def _command(function: Callable[..., Any], summary: str, **flags: Any) -> Callable[..., None]:
    """A command with the parameters and defaults of ``function``, and their help from ``flags`` or `_SHARED`."""

    def run(*, output: ReportOutput, score: _Names, **options: Any) -> None:
        output.write(function(score=score or (), **options))

    # On the command line a table is a file, and a list of names that is not given is None.
    hints = get_type_hints(function, localns={"TableLike": Path, "Names": _Names})
    *own, reading = inspect.signature(function).parameters.values()
    own = [one.replace(default=None) if hints[one.name] == _Names else one for one in own]
    own += [inspect.Parameter(name, reading.kind) for name in ("output", "reading")]
    hints |= {name: Annotated[hints[name], flag] for name, flag in (_SHARED | flags).items() if name in hints}
    run.__annotations__ = hints | {"output": ReportOutput, "reading": SheetOptions}
    run.__doc__, run.__signature__ = summary, inspect.Signature(own)  # type: ignore[attr-defined]
    return command(run)


def _column(text: str) -> Any:
    return typer.Option(help=text, metavar="COLUMN")


def _columns(text: str) -> Any:
    return _column(f"{text} Repeat it or use commas.")


def _switch(text: str) -> Any:
    return typer.Option(help=f"{text} On by default, and off with --preset paper.", show_default=False)


_SHARED = {
    "scores": typer.Argument(help="A table with a row per sample, such as apply or sem detect writes."),
    "samples": typer.Option(help="A sample sheet, joined by id."),
    "score": _columns("A column of scores, or a pattern like '*_EAA'."),
    "adjust": _columns("A covariate, or a pattern like 'PC*'."),
    "categorical": _columns("A column whose numbers are labels."),
    "numeric": _columns("A column in which 99 or -9 is real, not a missing value."),
    "cluster": _column("Ids of related samples, or none. Default: a family or subject column; paper: none."),
    "errors": typer.Option(
        help="robust (default) allows for unequal variances and few clusters; classic (paper) does not."
    ),
    "time": _column("The column of times to the event or to censoring."),
    "event": _column("The column that is 1 for an event and 0 for censoring."),
    "event_value": typer.Option(help="Cox: the value of --event that marks an event."),
    "subject": _column("The column that says which person a sample is from."),
}

associate = _command(
    cohort.associate,
    "Test scores against traits or survival, with linear, logistic and Cox models or by comparing groups.",
    trait=_columns("A column of numbers or categories."),
    by=_column("Fit each cohort of this column, and pool them."),
    model=typer.Option(help="auto is linear for a number, logistic for categories and cox for survival."),
    score_as_outcome=typer.Option("--score-as-outcome", help="Regress the score on the trait, as for an exposure."),
    reference=typer.Option(help="The category with which a trait's others are compared."),
    alternative=typer.Option(help="greater tests for a positive estimate."),
    random_intercept=_column("A random intercept for each value of this column."),
    pair=_column("The column that matches the two samples of a paired test."),
    strata=_columns("Cox: a baseline hazard for each value."),
    entry=_column("Cox: the column of times at which follow-up began."),
    survey_weights=_column("A survey's sampling weights."),
    survey_psu=_column("A survey's primary sampling units, within its strata."),
    survey_strata=_column("A survey's strata."),
    interaction=_column("Test whether the effect differs with this column."),
    adjust_age=_switch("Adjust EAA, IAA and other accelerations for age."),
    adjust_cohort=_switch("Adjust for a column cohort if the trait varies within it."),
    drop_fraction=_switch("Leave out one of a full set of cell fractions."),
    hartung_knapp=_switch("Test the random-effects mean by Hartung and Knapp's t."),
)

change = _command(
    cohort.change,
    "Test whether scores moved between visits, and whether they moved more in one arm of a trial.",
    visit=_column("The column of visits: numbers, or names such as baseline and month 6."),
    baseline=typer.Option(help="The first visit, if names and numbers do not show it."),
    arm=_column("The column of trial arms, each of which is compared with the control."),
    reference=typer.Option(help="The control arm, if its name does not show it."),
    model=typer.Option(help="auto compares each visit with the baseline; mixed fits a slope to all visits."),
    time=_column("Years since the start, or dates. Default: from ages or visits."),
    in_years=_columns("A score of your own that is an age in years."),
)

compare = _command(
    cohort.compare,
    "Find which score best predicts an outcome beyond age and covariates, by the C-index, AUC or R².",
    trait=_column("The outcome: a column of numbers or categories."),
    reference=typer.Option(help="The category with which the others are compared."),
)

reliability = _command(
    cohort.reliability,
    "Measure the ICC, technical SD and smallest detectable change of scores, from replicates.",
    visit=_column("Replicates share a value of this column, or none. Default: a visit column, and age."),
    replicate=_column("Which measure is the first. Default: the order of the scores."),
    change=typer.Option(help="Add how many people detect a change of this size."),
    change_sd=typer.Option(help="The SD of people's true changes, beyond technical noise."),
    power=typer.Option(help="The chance with which --change is to be detected."),
)
