"""``stochastic rr2``: how much of a clock's accuracy its stochastic twin reaches, in real cohorts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from epibridge import Clock, InputError, ReadOptions, UsageError, apply, load_clock, read_table
from epibridge.plugin import (
    Bools,
    CellsLike,
    ClockLike,
    Cohorts,
    Columns,
    Floats,
    Lines,
    MatrixLike,
    MissingRule,
    Preset,
    Sheet,
    TableLike,
    as_list,
    by_preset,
    check_choice,
    check_range,
    collecting_notes,
    count,
    detail,
    keep,
    note,
    recorded,
)
from epibridge.stats.accuracy import accuracy, correlation
from epibridge.stats.association.analysis import Design
from epibridge.stats.association.table import POOLED, association_table
from epibridge.stats.estimates import Alternative, NotEstimable
from epibridge.stats.variables import Trait, check_references, traits_of, variable
from epibridge_plugins.stochastic.fitting import required_ages
from epibridge_plugins.stochastic.lineage import built_from, single_builds
from epibridge_plugins.stochastic.ratios import (
    FEWEST_SAMPLES,
    FIGURES,
    PAIR,
    WEAK_R2,
    compare_families,
    ratio,
    summarise,
)

Pair: TypeAlias = "str | tuple[ClockLike, ClockLike]"
TraitModel = Literal["linear", "welch", "ranksum"]

# The share of the SD of age that may be lost with the samples that built a clock.
_NARROWED = 0.9
_MOST_TOLD = 12
_AGE_RANGE = ("age_min", "age_max", "age_sd", "narrowed")
_ERRORS = ("median_error_stochastic", "median_error_original")
_SIGNIFICANT = 0.05
_LABELS = ["cohort", "trait", "contrast", "model", "n"]
_SEEN_IN = {(True, True): "both", (True, False): "original", (False, True): "stochastic", (False, False): "neither"}


@dataclass(frozen=True)
class RR2:
    """``table`` has a row per cohort and pair, ``summary`` one per pair, and ``tests`` compare the pairs.

    ``predictions`` has the ages and both scores of every sample that was used. ``associations`` needs a trait.
    """

    table: pd.DataFrame
    summary: pd.DataFrame
    tests: pd.DataFrame
    predictions: pd.DataFrame
    associations: pd.DataFrame | None


@recorded("stochastic rr2")
def rr2(
    betas: MatrixLike | Sequence[MatrixLike],
    samples: TableLike | Sequence[TableLike] | None = None,
    *,
    pairs: str | Sequence[Pair],
    by: str | None = None,
    cluster: str | None = None,
    resamples: int = 2000,
    seed: int = 0,
    trait: str | Sequence[str] = (),
    adjust: str | Sequence[str] = (),
    reference: str | Sequence[str] = (),
    model: TraitModel = "linear",
    alternative: Alternative = "two-sided",
    cells: CellsLike | None = None,
    missing: MissingRule = "fill",
    min_coverage: float = 0.7,
    partial_array: bool = False,
    preset: Preset = "default",
    reading: ReadOptions | None = None,
) -> RR2:
    """RR2 = R²(stochastic) / R²(original) with age, for ``pairs`` such as ``"StocH:Horvath"`` (Tong et al. 2024).

    Each matrix is a cohort, or with ``by`` each value of that sheet column. Samples that `build` used for either
    clock of a pair are left out. The interval comes from ``resamples`` paired bootstrap samples. With ``trait``,
    both clocks' EAA, and with ``cells`` their IAA, is regressed on it or compared between its groups by ``model``.
    ``missing``, ``min_coverage`` and ``partial_array`` are as in `epibridge.apply`.

    Samples with the same value in the column ``cluster`` count as one unit; by default that is a subject column with
    repeats, and ``"none"`` is none. ``preset="paper"`` has no clusters unless they are named, the plain tests, and a
    ``seen_in`` that ignores ``p_difference``.
    """
    cluster = by_preset(preset, cluster, default=None, paper="none")
    check_choice("model", model, TraitModel)
    check_choice("alternative", alternative, Alternative)
    trait, adjust, reference = map(as_list, (trait, adjust, reference))
    check_range("resamples", resamples, 100, 100_000)
    check_range("min_coverage", min_coverage, 0, 1)
    if not trait and (adjust or reference or cells is not None):
        raise UsageError("--adjust, --reference and --cells go with --trait.")
    chosen, clocks = _load_pairs([pairs] if isinstance(pairs, str) else pairs)
    given = [] if samples is None else samples if isinstance(samples, list | tuple) else [samples]
    sheets = [read_table(sheet, "the sample sheet", reading) for sheet in given]
    cohorts = Cohorts(betas, sheets, reading, pool=False, any_features=False, expected=None)
    ages, names = required_ages(cohorts), cohorts.text(by) if by else cohorts.labels()
    labels = pd.Series(pd.Categorical(names, categories=list(dict.fromkeys(filter(None, names)))))
    if labels.isna().any():
        note(f"{count(int(labels.isna().sum()), 'sample')} with no {by}: left out.")
    columns = {name: sheet_variable(cohorts, name) for name in trait}
    traits = [one for name in columns for one in traits_of(name, columns[name], reference, linear=model == "linear")]
    check_references(reference, traits)
    covariates = {name: sheet_variable(cohorts, name) for name in adjust}
    cluster, clusters = cluster_numbers(cohorts, cluster)
    detail("cluster", cluster)
    design = Design(
        model=model,
        alternative=alternative,
        score_as_outcome=True,
        covariates=covariates,
        age=ages,
        preset=preset,
        cluster=None if clusters is None else pd.Series(pd.Categorical(clusters)),
    )
    for one in traits:
        design.model_for(one)
    score = partial(
        apply.as_columns,
        cohorts.matrices,
        samples=sheets,
        missing=missing,
        min_coverage=min_coverage,
        partial_array=partial_array,
        reading=reading,
    )
    scored = score(clocks, cells=cells)
    fractions = [values for name, values in scored.items() if name.startswith("cells_")]
    exposures = Exposures(traits, design, labels, ages, None if cells is None else np.column_stack(fractions))

    rows, predictions, associations, usable = [], [], [], []
    for twin, original in chosen:
        pair = {"stochastic": twin.name, "original": original.name}
        scores = np.array([scored[twin.name], scored[original.name]], dtype=float)
        builds = _build_scores(twin, score, len(ages))
        trained = built_from(twin, cohorts.samples, ages) | built_from(original, cohorts.samples, ages)
        if trained.any():
            note(f"{twin.name}:{original.name} leaves out the {count(int(trained.sum()), 'sample')} used to build it.")
        known = ~np.isnan(scores.sum(axis=0) + ages) & labels.notna().to_numpy()
        used = known & ~trained
        usable.append((pair, scores, used))
        for cohort in labels.cat.categories:
            members = (labels == cohort).to_numpy()
            figures = _figures(scores, ages, used & members, resamples, seed, clusters, preset)
            figures |= _age_range(ages[used & members], ages[known & members])
            figures |= _errors((twin, original), scores[:, used & members], ages[used & members])
            if len(builds) and "rr2" in figures:
                r = correlation(builds[:, used & members], ages[used & members])
                figures["rr2_build_sd"] = np.std(r**2, ddof=1) / figures["r2_original"]
            rows.append({"cohort": cohort, **pair, **figures, "left_out": int((trained & members).sum())})
        shown = {"cohort": names, **pair, "sample": cohorts.samples, "age": ages}
        predictions.append(pd.DataFrame(shown | {"score_stochastic": scores[0], "score_original": scores[1]})[used])
        if traits:
            kept = np.where(used, scores, np.nan)
            sides = exposures.side_by_side(kept[0], kept[1], twin.unit == original.unit, np.where(used, builds, np.nan))
            associations += [side.assign(**pair)[["cohort", *PAIR, *side.columns[1:]]] for side in sides]
    columns_wanted = ["cohort", *PAIR, "n", *FIGURES, "left_out", "reason", *_AGE_RANGE, *_ERRORS, "rr2_build_sd"]
    table = pd.DataFrame(rows, columns=columns_wanted)
    if table["rr2"].isna().all():
        raise InputError(f"No cohort gives an RR2 ({next(iter(table['reason']), f'column {by} is empty')}).")
    side_by_side = pd.concat(associations, ignore_index=True) if traits else None
    tests = compare_families(table if preset == "paper" else _on_common_samples(usable, ages, labels), preset)
    result = RR2(table, summarise(table), tests, pd.concat(predictions, ignore_index=True), side_by_side)
    keep("stochastic rr2", result)
    _tell(result)
    return result


def _load_pairs(pairs: Sequence[Pair]) -> tuple[list[tuple[Clock, Clock]], list[Clock]]:
    """The distinct pairs, and the distinct clocks in them."""
    if not pairs:
        raise UsageError("Name a stochastic clock and its original, such as --pair StocH:Horvath.")
    loaded: list[tuple[Clock, Clock]] = []
    for pair in pairs:
        # The colon of a Windows drive is followed by a backslash.
        parts = [part.strip() for part in re.split(r":(?!\\)", pair)] if isinstance(pair, str) else pair
        if not isinstance(parts, list | tuple) or len(parts) != 2 or not all(parts):
            raise UsageError(f"--pair takes STOCHASTIC:ORIGINAL, such as StocH:Horvath, not {pair!s:.80}.")
        twin, original = map(load_clock, parts)
        if original.kind == "stochastic" != twin.kind:
            raise UsageError(f"The stochastic clock comes first: --pair {original.name}:{twin.name}.")
        if (twin, original) not in loaded:
            loaded.append((twin, original))
    clocks = [clock for pair in loaded for clock in pair]
    return loaded, [clock for at, clock in enumerate(clocks) if clock not in clocks[:at]]


def _build_scores(twin: Clock, score: Callable[[list[Clock]], Columns], samples: int) -> Floats:
    """The scores of the builds whose mean ``twin`` is, shape (builds, samples)."""
    if not (builds := single_builds(twin)):
        return np.empty((0, samples))
    # They have the twin's CpGs, so all that can be said of them has been said.
    with collecting_notes():
        scored = score(builds)
    return np.array([scored[build.name] for build in builds], dtype=float)


def _errors(pair: tuple[Clock, Clock], scores: Floats, ages: Floats) -> dict[str, float]:
    return {
        name: accuracy(own, ages)["median_error"]
        for name, clock, own in zip(_ERRORS, pair, scores, strict=True)
        if clock.unit == "years" and len(ages) >= FEWEST_SAMPLES
    }


def _age_range(used: Floats, whole: Floats) -> dict[str, object]:
    if len(used) < 2:
        return {"narrowed": False}
    figures = used.min(), used.max(), used.std(ddof=1), bool(used.std() < _NARROWED * whole.std())
    return dict(zip(_AGE_RANGE, figures, strict=True))


def _on_common_samples(
    usable: list[tuple[dict[str, str], Floats, Bools]], ages: Floats, labels: pd.Series
) -> pd.DataFrame:
    """Each pair's RR2 in the samples that every pair can use, since RR2 depends on the ages that it is measured in."""
    rows = []
    for cohort in labels.cat.categories:
        members = (labels == cohort).to_numpy()
        present = [(pair, scores, used) for pair, scores, used in usable if (used & members).sum() >= FEWEST_SAMPLES]
        common = np.logical_and.reduce([members, *(used for *_, used in present)])
        for pair, scores, _ in present if common.sum() >= FEWEST_SAMPLES else ():
            twin, original = correlation(scores[:, common], ages[common])
            rows.append((cohort, *pair.values(), common.sum(), (twin / (original or np.nan)) ** 2))
    return pd.DataFrame(rows, columns=["cohort", *PAIR, "n", "rr2"])


def _figures(
    scores: Floats, ages: Floats, rows: Bools, resamples: int, seed: int, clusters: Floats | None, preset: Preset
) -> dict[str, Any]:
    try:
        own = None if clusters is None else clusters[rows]
        found = ratio(scores[0, rows], scores[1, rows], ages[rows], resamples, seed, own, preset)
        return {"n": int(rows.sum()), **found}
    except NotEstimable as reason:
        return {"n": int(rows.sum()), "reason": str(reason)}


def _tell(result: RR2) -> None:
    for row in result.table.itertuples():
        where = f"{row.stochastic}:{row.original} in {row.cohort}"
        if np.isnan(row.rr2):
            note(f"No RR2 for {where}, because of {row.reason}.")
        elif min(row.r_stochastic, row.r_original) < 0:
            note(f"{where}: a clock falls with age, which R² and RR2 do not show.")
        elif row.r2_original < WEAK_R2:
            note(f"{where}: the original's R² is only {row.r2_original:.2g}, so RR2 is unstable.")
        if row.narrowed and not np.isnan(row.rr2):
            note(
                f"{where} is computed on a narrowed age range, {row.age_min:.3g} to {row.age_max:.3g}, which changes "
                "RR2. For a figure to compare with others, use a cohort that did not build the clock."
            )
    for row in result.summary.dropna(subset="rr2_sd").itertuples():
        note(
            f"{row.stochastic}:{row.original}, {row.cohorts} cohorts: mean RR2 {row.rr2_mean:.3f}, SD {row.rr2_sd:.3f}."
        )
    for row in result.tests[result.tests["difference"] > 0].head(_MOST_TOLD).itertuples():
        note(
            f"RR2 of {row.first} is above {row.second} by {row.difference:.3f}: one-sided p {row.p_wilcoxon:.2g} "
            f"(Wilcoxon) and {row.p_weighted_t:.2g} (weighted t)."
        )
    if result.associations is not None:
        for row in headline(result.associations).head(_MOST_TOLD).itertuples():
            effects = (
                f"no estimate, because of {row.reason}"
                if pd.notna(row.reason)
                else f"{row.original} {row.estimate_original:.3g} (p {row.p_original:.2g}), "
                f"{row.stochastic} {row.estimate_stochastic:.3g} (p {row.p_stochastic:.2g})"
            )
            if np.isfinite(spread := getattr(row, "estimate_build_sd", np.nan)):
                effects += f", whose single builds differ with an SD of {spread:.2g}"
            contrast = f" ({row.contrast})" if pd.notna(row.contrast) else ""
            note(f"{row.measure} and {row.trait}{contrast}, {row.cohort}: {effects}.")


def headline(associations: pd.DataFrame) -> pd.DataFrame:
    """The fixed-effect rows of each association that was pooled, and the cohorts' own rows of the others."""
    pooled = associations["cohort"].isin(POOLED.values())
    fixed = (associations["cohort"] == POOLED["fixed"]) & associations["reason"].isna()
    keys = [associations[name] for name in (*PAIR, "trait", "contrast", "measure")]
    return associations[fixed | ~(pooled | fixed.groupby(keys, dropna=False).transform("any"))]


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
