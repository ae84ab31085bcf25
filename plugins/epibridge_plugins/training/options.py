"""The options that the training commands share."""

from dataclasses import dataclass
from typing import Literal

from epibridge import UsageError
from epibridge.plugin import check_choice, check_range, option

Imputation = Literal["mean", "knn"]
Rule = Literal["min", "1se"]
Selection = Literal["f", "mi", "delta-mean", "delta-variance"]
Window = tuple[float, float]


def age_window(text: str, flag: str) -> Window:
    """``25-50``, given for the option ``flag``, as (25, 50)."""
    try:
        low, high = map(float, text.replace("–", "-").split("-"))
    except ValueError:
        raise UsageError(f"{flag} takes a range of ages such as 25-50, not {text!r}.") from None
    if not low < high:
        raise UsageError(f"{flag} {text} must run from the younger age to the older.")
    return low, high


@dataclass(frozen=True, kw_only=True)
class AgeContrast:
    """The two age groups between which changes in mean and variance are taken. Both ends belong to a group."""

    young_ages: str = option("25-35", "The young group for changes in mean and variance.", metavar="FROM-TO")
    old_ages: str = option("65-100", "The old group for changes in mean and variance.", metavar="FROM-TO")

    def __post_init__(self) -> None:
        young, old = self.windows()
        if young[1] >= old[0]:
            raise UsageError("--young-ages must end before --old-ages begins.")

    def windows(self) -> tuple[Window, Window]:
        """The young group's ages and the old group's."""
        return age_window(self.young_ages, "--young-ages"), age_window(self.old_ages, "--old-ages")


@dataclass(frozen=True, kw_only=True)
class Preparation(AgeContrast):
    """What is done to the training samples before a fit. Held-out samples have no part in it."""

    min_measured: float = option(0.9, "Leave out sites measured in a smaller share of the training samples.")
    impute: Imputation = option("mean", "Fill gaps with the site's mean, or from its 10 nearest sites.")
    combat: str | None = option(None, "Remove the batch effects of this column with ComBat.", metavar="COLUMN")
    protect: str | None = option(None, "Columns that ComBat preserves besides the target.", metavar="A,B")
    select: Selection | None = option(None, "Train only on the sites that rank highest by this statistic.")
    keep: float | None = option(
        None, "The share of sites that --select keeps, or their number. Default: 0.2, and 0.1 for the deltas."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("impute", self.impute, Imputation)
        check_choice("select", self.select, Selection)
        check_range("min_measured", self.min_measured, 0.5, 1)
        check_range("keep", self.keep, 0, above=True)
        if self.protect and not self.combat:
            raise UsageError("--protect needs --combat.")
        if self.keep and not self.select:
            raise UsageError("--keep needs --select.")

    def kept(self, sites: int) -> int:
        """How many of so many ``sites`` selection keeps."""
        keep = self.keep or (0.1 if str(self.select).startswith("delta") else 0.2)
        return min(sites, max(1, round(keep * sites if keep <= 1 else keep)))


@dataclass(frozen=True, kw_only=True)
class Model:
    """The elastic net, and how its lambda is chosen."""

    alpha: float = option(0.5, "The lasso's share of the penalty: 1 is the lasso and 0 is ridge.")
    penalty: float | None = option(None, "glmnet's lambda. Default: chosen by cross-validation.", "--lambda")
    rule: Rule = option("min", "The lambda of least error, or the largest within one SE of it.")
    threshold: float | None = option(
        None, "The convergence threshold; with 1e-14 the weights are converged. Default: 1e-8; paper: glmnet's 1e-7."
    )
    folds: int = option(10, "The number of cross-validation folds.")
    group: str | None = option(
        None, "Also keep samples with one value of this column, such as a study, in one fold.", metavar="COLUMN"
    )
    transform: str | None = option(None, "Fit on a transformed target: horvath for cohorts with children.")

    def __post_init__(self) -> None:
        check_choice("rule", self.rule, Rule)
        check_range("alpha", self.alpha, 0, 1)
        check_range("lambda", self.penalty, 0)
        check_range("threshold", self.threshold, 0, 1, above=True, below=True)
        check_range("folds", self.folds, 3)
