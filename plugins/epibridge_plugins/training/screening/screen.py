"""``train screen``: every site's relation to age, streamed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from epibridge import InputError, ReadOptions, UsageError
from epibridge.plugin import (
    Block,
    Columns,
    Floats,
    Ints,
    MatrixLike,
    Names,
    Preset,
    Store,
    detail,
    note,
    recorded,
    returning_frame,
)
from epibridge.stats.multiple_testing import fdr
from epibridge_plugins.training.options import AgeContrast
from epibridge_plugins.training.samples import open_with_sheet, require_ages, usable_samples
from epibridge_plugins.training.screening import information
from epibridge_plugins.training.screening.linear_tests import (
    age_groups,
    group_changes,
    line_tests,
    site_sums,
    tissue_tests,
)
from epibridge_plugins.training.screening.robust_tests import age_fits, site_fits
from epibridge_plugins.training.site_lists import check_present, marked_sets, record_arrays

if TYPE_CHECKING:
    import pandas as pd

    from epibridge.plugin import SitesLike, TableLike

SIGNIFICANT = 0.05
_TOP = 100


@dataclass(frozen=True)
class _Screen:
    columns: Ints
    ages: Floats
    age_groups: list[Ints]
    tissues: list[Ints]
    information_seed: int | None
    relatives: Ints
    robust: bool
    covariates: Floats | None
    marked: dict[str, frozenset[str]]

    def __call__(self, block: Block) -> dict[str, Any]:
        everyone = len(self.columns) == block.values.shape[1]
        values = block.values if everyone else block.values.take(self.columns, axis=1)
        sums = site_sums(values, self.ages)
        table: dict[str, Any] = {"cpg": block.probes, "n": sums.n.astype(np.int64)}
        table |= line_tests(sums) | group_changes(values, self.ages, self.age_groups)
        if self.information_seed is not None:
            table["mi"] = information.mutual_information(values, self.ages, self.information_seed)
        table |= tissue_tests(values, self.ages, self.tissues, sums) if self.tissues else {}
        if self.covariates is not None:
            table["b_age_unadjusted"] = table["b_age"]
        table |= self._regressions(values) if self.robust or self.covariates is not None else {}
        if self.marked:
            table["age_change"] = table.get("b_within_tissue", table["b_age"]) * np.ptp(self.ages)
            if self.tissues:
                means = [site_sums(values, self.ages, samples).mean_y for samples in self.tissues]
                table["tissue_range"] = np.fmax.reduce(means) - np.fmin.reduce(means)
            table |= {name: np.array([site in own for site in block.probes], bool) for name, own in self.marked.items()}
        return table

    def _regressions(self, values: Floats) -> dict[str, Floats]:
        """The columns that sandwich errors or covariates change."""
        adjusted, ages = self.covariates is not None, self.ages - self.ages.mean()
        others = np.empty((0, len(ages))) if self.covariates is None else self.covariates
        fits = age_fits(values, self.ages, others, self.relatives)
        columns = {"se": fits.slope_error(self.robust)} | fits.test(self.robust)
        columns |= {"b_age": fits.slope, "r": fits.correlation} if adjusted else {}
        if self.tissues:
            tissues = np.array([np.bincount(tissue, minlength=len(ages)) for tissue in self.tissues[1:]])
            terms = {"age": ages[None], "tissue": tissues, "interaction": tissues * ages}
            for term, tested in terms.items():
                before = [np.ones(len(ages)), others, *(terms[main] for main in ("tissue", "age") if main != term)]
                design = np.vstack([*before, tested, *([] if term == "interaction" else [terms["interaction"]])])
                first = len(np.vstack(before))
                fits = site_fits(values, design, range(first, first + len(tested)), self.relatives)
                test = fits.test(self.robust)
                columns[f"f_{term}"], columns[f"p_{term}"] = test["f"], test["p"]
                columns |= {"b_within_tissue": fits.slope} if adjusted and term == "age" else {}
        return columns


@returning_frame
@recorded("train screen")
def screen(
    betas: MatrixLike,
    samples: TableLike | None = None,
    *,
    adjust: Names = (),
    covariates: TableLike | None = None,
    categorical: Names = (),
    numeric: Names = (),
    tissue: str | None = None,
    mutual_information: bool = False,
    contrast: AgeContrast | None = None,
    mark: Sequence[SitesLike] = (),
    group: str | None = None,
    seed: int = 0,
    preset: Preset = "default",
    reading: ReadOptions | None = None,
) -> Columns:
    """Test every site against age (Porter et al. 2021), in bounded memory.

    Returns a row per site: ``cpg``, ``n``, ``mean``, ``sd``, ``b_age`` (beta per year), ``se``, ``r``, ``f``, ``p``,
    ``p_fdr``, ``delta_mean`` and ``delta_variance``; ``mi`` on request; and, given the sheet's column of ``tissue``,
    the F-tests of age, tissue and their interaction. ``docs/screen.md`` defines them. The tests allow for unequal
    variances, and for samples that share a person, a family, their DNA or the column ``group``; ``df`` is that of
    ``f``. The ``preset`` ``paper`` gives the ordinary F-tests.

    ``adjust`` names covariates in the sheet or the table ``covariates``; the slopes, ``r`` and the tests allow for
    them. ``categorical`` ones are labels, and in ``numeric`` ones a value such as 99 is not a code for a gap.
    Each clock or set to ``mark`` adds a column ``in_NAME``, and `change_sizes` compares its sites with the others.
    """
    contrast = contrast or AgeContrast()
    marked = marked_sets(mark)
    matrix, sheet = open_with_sheet(betas, samples, reading)
    ages, levels = require_ages(sheet), np.zeros(len(matrix.samples), np.int64)
    if tissue:
        from epibridge.stats.variables import categories

        levels = categories(sheet.text(tissue)).cat.codes.to_numpy(np.int64)
        ages = np.where(levels < 0, np.nan, ages)
    needed, adjusted = ["age", *[tissue or ""] * bool((levels < 0).any())], None
    if len(adjust) or covariates is not None or len(categorical) or len(numeric):
        from epibridge_plugins.training.covariates import Covariates

        adjusted = Covariates(sheet, adjust, covariates, categorical, numeric, reading)
        if tissue and sheet.find(tissue) in adjusted.values:
            raise UsageError(f"{tissue} cannot be both --tissue and a covariate.")
        needed += [name for name, column in adjusted.values.items() if column.isna().any()]
        ages = np.where(adjusted.known, ages, np.nan)
    usable = usable_samples(matrix, sheet, ages, " or ".join(needed), group, preset, fewest=4)
    columns, robust = usable.columns, bool(group) or preset != "paper"
    record_arrays(usable.digests)
    ages, levels = ages[columns], levels[columns]
    tissues = [np.flatnonzero(levels == level) for level in np.unique(levels)] if tissue else []
    if tissue and not 2 <= len(tissues) < len(ages) / 2:
        raise InputError(f"Column {tissue} must hold two or more tissues, with several samples of each.")
    young, old = groups = age_groups(ages, contrast)
    detail("samples", {"used": len(ages), "young": len(young), "old": len(old)})
    if min(len(young), len(old)) < 2:
        note(
            f"The changes in mean and variance need samples aged {contrast.young_ages} (there are {len(young)}) and "
            f"{contrast.old_ages} ({len(old)}). Choose other groups with --young-ages and --old-ages."
        )
    terms = None if adjusted is None else adjusted.terms(columns, ages)
    jitter = seed if mutual_information else None
    work = _Screen(columns, ages, groups, tissues, jitter, usable.groups, robust, terms, marked)
    table = matrix.scan(work, joined)
    for name, own in marked.items():
        check_present(matrix, own, own.intersection(table["cpg"]), name.removeprefix("in_"))
    if tissue:
        effects = np.array([None, "shared", "tissue-specific"])
        ageing, differs = (table[f"p_{term}_fdr"][:] < SIGNIFICANT for term in ("age", "interaction"))
        table["age_effect"] = effects[ageing.astype(np.int8) + (ageing & differs)]
    return table


def joined(parts: Iterable[Mapping[str, Any]]) -> Columns:
    """The blocks' columns end to end. Each p-value is followed by its FDR over all sites."""
    sites, stored = list[str](), dict[str, Store]()
    for part in parts:
        sites += part["cpg"]
        for name, column in part.items():
            if name != "cpg":
                stored.setdefault(name, Store(column.dtype)).write(column)
    table = Columns({"cpg": sites})
    for name, column in stored.items():
        table[name] = column
        if name.partition("_")[0] == "p":
            table[f"{name}_fdr"] = adjusted = Store()
            adjusted.write(fdr(column[:]))
    return table


def changes_by_set(table: pd.DataFrame) -> dict[str, pd.Series]:
    """Absolute changes in beta, for each group of sites that has any, from a `screen` with ``mark``."""
    if "age_change" not in table:
        raise InputError("The sizes of changes need a screen with --mark.")
    sizes, marks = table["age_change"].abs(), table.filter(regex="^in_").astype(bool)
    others, term = ~marks.any(axis=1), "_age" * ("f_age" in table)
    groups = {name.removeprefix("in_"): sizes[marks[name]] for name in marks}
    groups |= {"Other sites": sizes[others], "Others, FDR < 5%": sizes[others & (table[f"p{term}_fdr"] < 0.05)]}
    for column, label in (f"f{term}", "F"), ("mi", "MI"):
        if column in table:
            groups[f"Top {_TOP} by {label}"] = sizes[table[column].nlargest(_TOP).index]
    if "tissue_range" in table:
        groups["Tissues, FDR < 5%"] = table["tissue_range"][table["p_tissue_fdr"] < 0.05]
    return {name: values.dropna() for name, values in groups.items() if values.count()}


def change_sizes(table: pd.DataFrame) -> pd.DataFrame:
    """The ``median``, 90th percentile ``p90`` and ``largest`` absolute change in beta over the cohort's ages.

    ``table`` is that of `screen` with ``mark``. There is a row for each marked set, for other sites, and for the range
    of the tissues' means where those differ (Porter et al. 2021).
    """
    import pandas as pd

    rows = [(name, len(v), v.median(), v.quantile(0.9), v.max()) for name, v in changes_by_set(table).items()]
    return pd.DataFrame(rows, columns=["set", "sites", "median", "p90", "largest"])
