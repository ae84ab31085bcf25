"""A trait's association with the age acceleration of a clock and of its twin, side by side."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from epibridge import InputError
from epibridge.plugin import Bools, Cohorts, Floats, Lines, Sheet, note
from epibridge.stats.accuracy import correlation
from epibridge.stats.association.analysis import Design
from epibridge.stats.association.table import association_table
from epibridge.stats.variables import Trait, variable
from epibridge_plugins.stochastic.ratios import WEAK_R2

_SIGNIFICANT = 0.05
_LABELS = ["cohort", "trait", "contrast", "model", "n"]
_SEEN_IN = {(True, True): "both", (True, False): "original", (False, True): "stochastic", (False, False): "neither"}


def sheet_variable(cohorts: Cohorts, column: str) -> pd.Series:
    """A column of the sheets as floats or categories, missing in a cohort whose sheet lacks it."""
    words = cohorts.text(column, in_all=False)
    if column.lower() in ("sex", "gender"):
        # Cohorts spell sexes differently.
        females = pd.Series(cohorts.numbers(Sheet.females), range(len(words)), float)
        return females.map({1: "female", 0: "male"}).astype("category")
    try:
        numbers = cohorts.numbers(lambda sheet: sheet.numbers(column) if sheet.find(column) else None)
    except InputError:
        return variable(column, pd.Series(words, dtype=object))
    if numbers is None:
        raise InputError(f"Column {column} is empty.")
    return variable(column, pd.Series(numbers))


def cluster_numbers(cohorts: Cohorts, cluster: str | None) -> tuple[str | None, Floats | None]:
    """The column whose samples belong together, and a number for each sample's cluster. Both are None for none.

    Without ``cluster`` it is the sheets' subject column, if a subject recurs. A sample with no entry stands alone.
    """
    if cluster is not None and cluster.lower() == "none":
        return None, None
    given = cohorts.text(cluster, in_all=False) if cluster else cohorts.role("subject")[1]
    words = pd.Series(given, range(len(cohorts.samples)), object)
    numbers = np.where(words.isna(), -1.0 - np.arange(len(words)), pd.factorize(words)[0])
    # Two matrices may both have a subject 1.
    if not pd.DataFrame({"cohort": cohorts.labels(), "cluster": numbers}).duplicated().any():
        return None, None
    note(f"Samples with the same {cluster or 'subject'} count as one unit. --cluster none turns this off.")
    return cluster or "subject", numbers


@dataclass(frozen=True)
class Exposures:
    """What is the same for every pair of clocks. ``fractions`` has shape (samples, cell types)."""

    traits: list[Trait]
    design: Design
    cohorts: pd.Series
    ages: Floats
    fractions: Floats | None

    def side_by_side(
        self, stochastic: Floats, original: Floats, same_unit: bool, builds: Floats
    ) -> Iterator[pd.DataFrame]:
        """A table for EAA, and one for IAA if there are fractions. The scores are NaN in samples not to be used.

        ``builds`` has the scores of the builds whose mean the twin is, shape (builds, samples), if they are known.
        """
        members = {name: (self.cohorts == name).to_numpy() for name in self.cohorts.cat.categories}
        paper = self.design.preset == "paper"
        # A twin rises more slowly than its original, so effects are compared in years of each clock's own ageing.
        years = [self._slopes(score, members) for score in (original, stochastic)]
        lines = Lines(members, np.ones(len(self.ages), dtype=bool))
        scores = {"original": original, "stochastic": stochastic}
        scores |= {f"build {number}": score for number, score in enumerate(builds)}
        for measure, cells in ({"EAA": None} | ({} if self.fractions is None else {"IAA": self.fractions})).items():
            residuals = {}
            for role, score in scores.items():
                found = lines.residuals(measure, score, self.ages, cells)
                residuals[role] = np.full(len(score), np.nan) if found is None else found
            if not paper:
                residuals["difference"] = residuals["original"] / years[0] - residuals["stochastic"] / years[1]
            elif same_unit:
                residuals["difference"] = residuals["original"] - residuals["stochastic"]
            design = self.design if paper or cells is None else self._with_cells(cells)
            table = association_table(residuals, self.traits, design, self.cohorts, None if paper else {})
            yield self._widened(table, measure)

    def _slopes(self, score: Floats, members: dict[str, Bools]) -> Floats:
        """How far the score moves in a year, in each sample's cohort; NaN where it hardly follows age."""
        slopes = np.full(len(score), np.nan)
        for rows in members.values():
            known = rows & ~np.isnan(score + self.ages)
            if (r := correlation(score[known], self.ages[known])) ** 2 >= WEAK_R2:
                slopes[rows] = r * score[known].std() / self.ages[known].std()
        return slopes

    def _with_cells(self, fractions: Floats) -> Design:
        """IAA has lost the part of a trait's effect that goes with the cells, unless the model has them too."""
        complete = fractions[:, np.isfinite(fractions).any(axis=1) @ np.isnan(fractions) == 0]
        if self.design.model != "linear" or not complete.size:
            return self.design
        given = [column for column in self.design.covariates.values() if column.dtype == float]
        given += [pd.Series(trait.values) for trait in self.traits]
        others = map(pd.Series, np.delete(complete, np.nansum(complete, axis=0).argmax(), axis=1).T)
        new = [column for column in others if column.std() and not any(abs(column.corr(one)) > 0.999 for one in given)]
        cells = {f"cell fraction {number}": column for number, column in enumerate(new, start=1)}
        return replace(self.design, covariates=self.design.covariates | cells)

    def _widened(self, long: pd.DataFrame, measure: str) -> pd.DataFrame:
        sides = {role: rows.reset_index(drop=True) for role, rows in long.groupby("score", sort=False)}
        wide = sides["original"].reindex(columns=_LABELS).assign(measure=measure)
        for role in ("original", "stochastic"):
            wide[[f"{name}_{role}" for name in ("estimate", "se", "p")]] = sides[role][["estimate", "se", "p"]]
        wide["p_difference"] = sides["difference"]["p"] if "difference" in sides else np.nan
        p = wide[["p_original", "p_stochastic"]]
        seen = pd.Series([_SEEN_IN[tuple(row)] for row in (p < _SIGNIFICANT).to_numpy().tolist()])
        if self.design.preset != "paper":
            differ = wide["p_difference"] < _SIGNIFICANT
            seen = seen.mask(seen.isin(["original", "stochastic"]) & ~differ, "undecided")
        reasons = sides["original"]["reason"].where(p["p_original"].isna(), sides["stochastic"]["reason"])
        wide = wide.assign(seen_in=seen.where(p.notna().all(axis=1)), reason=reasons)
        builds = pd.DataFrame({role: rows["estimate"] for role, rows in sides.items() if str(role).startswith("build")})
        return wide.assign(estimate_build_sd=builds.std(axis=1)) if len(builds.columns) else wide
