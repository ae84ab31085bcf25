"""The analysis of one region, whose CpGs share their genotypes. This is what a worker runs."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from epibridge.plugin import Floats, Ints, Preset
from epibridge_plugins.mr.colocalisation import Scale, TraitPair
from epibridge_plugins.mr.files.panel import Beds
from epibridge_plugins.mr.files.values import numbers, snp_names
from epibridge_plugins.mr.methods.basics import Estimates, z_threshold
from epibridge_plugins.mr.methods.colocalisation import POSTERIORS
from epibridge_plugins.mr.methods.estimators import (
    error_when_chosen,
    estimate,
    liability_sample_size,
    steiger,
    trait_correlation,
    weighted_median,
)
from epibridge_plugins.mr.methods.gls import condition_number
from epibridge_plugins.mr.options import ColocOptions, RunOptions
from epibridge_plugins.mr.pipeline.staging import Region, Store
from epibridge_plugins.mr.snps.harmonisation import Alignment, Locus, Reason, repeats

# What can become of a cis meQTL, in the order in which the reasons are tried.
FATES = (
    "instrument",
    "not_significant",
    "repeated_in_meqtl",
    *(f"{reason.name}_in_outcome" for reason in Reason if Reason.usable < reason < Reason.invariant),
    *(f"{reason.name}_in_panel" for reason in Reason if reason),
    "clumped",
)
COLOC_SCHEMA = pl.Schema(
    {"outcome": pl.Int32, "cpg": pl.UInt32, "coloc_status": pl.String, "coloc_nsnps": pl.Int64}
    | dict.fromkeys((*POSTERIORS, "conditional_H4", "unconditioned_H4"), pl.Float64)
    | dict.fromkeys(("signal1", "signal2"), pl.String)
)


@dataclass(frozen=True)
class Analysis:
    """All that a worker needs, apart from the region.

    ``prevalences`` has a value for each outcome: None for a quantitative one, and NaN where the scale is unknown.
    """

    store: Store
    beds: Beds
    options: RunOptions
    preset: Preset
    prevalences: list[float | None]
    least_z: float
    seed: int

    def estimate(self, region: Region) -> dict[str, pl.DataFrame]:
        """The ``instruments``, and the ``results`` with a row per outcome and CpG, both numbered."""
        locus, cpgs = self._locus(region)
        results, instruments = [], []
        for number, segments in enumerate(region["outcomes"]):
            found, used = self._against(locus, self.store.read(segments), self.prevalences[number], len(cpgs))
            outcome = pl.lit(number, pl.Int32)
            results.append(found.with_columns(outcome=outcome, cpg=cpgs))
            instruments.append(used.with_columns(outcome=outcome))
        return {"instruments": pl.concat(instruments), "results": pl.concat(results, how="diagonal")}

    def colocalise(
        self, task: tuple[Region, dict[int, list[int]]], scales: list[Scale], options: ColocOptions
    ) -> dict[str, pl.DataFrame]:
        """The best pair of signals for each CpG that the task lists under an outcome. ``scales`` starts with meQTL."""
        region, hits = task
        locus, cpgs = self._locus(region, [cpg for listed in hits.values() for cpg in listed])
        rows = []
        for number, listed in hits.items():
            outcome = self.store.read(region["outcomes"][number])
            found = locus.aligner.align(outcome)
            single = ~repeats(locus.groups, found, locus.rows)
            traits = TraitPair(locus.rows, outcome, found, (scales[0], scales[1 + number]), locus, options, self.preset)
            for cpg in listed:
                own = np.flatnonzero((locus.groups == cpgs.search_sorted(cpg)) & single)
                first, last = locus.rows["pos"].gather(own[[0, -1]])
                status, pairs = traits.colocalise(own, outcome.filter(pl.col("pos").is_between(first, last)))
                row = {"outcome": number, "cpg": cpg, "coloc_status": status}
                if pairs:
                    best = max(pairs, key=lambda pair: pair["PP.H4"])
                    row |= best | {"coloc_nsnps": best["nsnps"], "unconditioned_H4": pairs[0]["PP.H4"]}
                rows.append([row.get(column) for column in COLOC_SCHEMA])
        return {"coloc": pl.DataFrame(rows, schema=COLOC_SCHEMA, orient="row")}

    def _locus(self, region: Region, only: list[int] | None = None) -> tuple[Locus, pl.Series]:
        rows = self.store.read(region["meqtl"][0])
        rows = (rows if only is None else rows.filter(pl.col("cpg").is_in(only))).sort("cpg", "pos", "snp", "se")
        groups = rows["cpg"].rle_id().to_numpy().astype(np.int64)
        locus = Locus(rows, self.store.read(region["panel"][0]), self.beds, groups, self.options.ld_missing)
        return locus, rows["cpg"].unique(maintain_order=True)

    def _against(
        self, locus: Locus, outcome: pl.DataFrame, prevalence: float | None, cpgs: int
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        options, paper = self.options, self.preset == "paper"
        assert options.clump_r2
        found = locus.aligner.align(outcome)
        x, sx, nx, positions = (numbers(locus.rows, column) for column in ("beta", "se", "n", "pos"))
        y, sy, ny = found.effect(outcome), found.take(outcome, "se"), found.take(outcome, "n")
        if prevalence is not None:
            ny = liability_sample_size(_case_information(outcome, found, locus), prevalence)
        zx, zy = x / sx, y / sy
        significant, repeated = np.abs(zx) >= self.least_z, repeats(locus.groups, found, locus.rows)
        usable = found.usable & locus.panel.usable & ~repeated
        candidates = significant & (locus.panel.usable & ~repeated if options.clump_first else usable)
        chosen = locus.clump(candidates, zx, options.clump_r2)
        chosen = chosen[usable[chosen]]

        errors = error_when_chosen(x, sx, 0 if paper else self.least_z)
        columns: dict[str, Floats] = defaultdict(lambda: np.full(cpgs, np.nan))
        methods = np.full(cpgs, "", "U5")
        for groups, rows in locus.stacks(chosen):
            arrays = (x[rows], sx[rows], y[rows], sy[rows])
            ld = locus.ld(rows)
            allowed_for = None if paper else ld
            estimates = self._estimates(arrays, ld, self.least_z)
            estimates |= steiger(zx[rows], nx[rows], zy[rows], ny[rows], allowed_for)
            estimates |= weighted_median(
                x[rows], errors[rows], y[rows], sy[rows], allowed_for, draws=options.median_draws, seed=self.seed
            )
            methods[groups] = estimates.pop("method")
            for name, values in estimates.items():
                columns[name][groups] = values
            columns["lead_pos"][groups] = positions[rows[:, 0]]
            columns["lead_effect"][groups] = np.abs(x[rows[:, 0]])
        at_cpg = _strongest_at_cpg(locus, zx)
        if len(alone := at_cpg[(significant & usable)[at_cpg], None]):
            estimates = self._estimates((x[alone], sx[alone], y[alone], sy[alone]), locus.ld(alone), self.least_z)
            for name in ("b", "se"):
                columns[f"cpg_snp_{name}"][locus.groups[alone[:, 0]]] = estimates[name]
        reverse_z = z_threshold(options.reverse_p)
        backward = locus.clump(usable & (np.abs(zy) > reverse_z), zy, options.clump_r2)
        if not paper:
            # A meQTL that reaches the outcome through the CpG is no instrument for the outcome.
            rx, ry = (trait_correlation(z[backward], n[backward]) for z, n in ((zx, nx), (zy, ny)))
            backward = backward[np.abs(ry) > np.abs(rx)]
        for groups, rows in locus.stacks(backward):
            estimates = self._estimates((y[rows], sy[rows], x[rows], sx[rows]), locus.ld(rows), reverse_z)
            for name in ("b", "se", "p"):
                columns[f"reverse_{name}"][groups] = estimates[name]

        in_outcome, in_panel = FATES.index("absent_in_outcome") - 1, FATES.index("absent_in_panel") - 1
        fates = np.select(
            [~significant, repeated, ~found.usable, ~locus.panel.usable],
            [
                FATES.index("not_significant"),
                FATES.index("repeated_in_meqtl"),
                in_outcome + found.reason,
                in_panel + locus.panel.reason,
            ],
            FATES.index("clumped"),
        )
        fates[chosen] = FATES.index("instrument")
        counts = np.bincount(locus.groups * len(FATES) + fates, minlength=cpgs * len(FATES)).reshape(cpgs, -1)
        extra: dict[str, Any] = dict(zip(FATES, counts.T, strict=True))
        extra["reverse_k"] = np.bincount(locus.groups[backward], minlength=cpgs)
        no_snps = pl.repeat(None, cpgs, dtype=pl.String, eager=True)
        extra["cpg_snp"] = no_snps.scatter(locus.groups[at_cpg], snp_names(locus.rows[at_cpg]))
        extra["method"] = pl.Series(methods).replace("", None)
        used = locus.rows[chosen].select("cpg", "snp", "chr", "pos", "ea", "oa", "eaf", bx="beta", sx="se")
        return pl.DataFrame(columns | extra, nan_to_null=True), used.with_columns(by=y[chosen], sy=sy[chosen])

    def _estimates(self, arrays: tuple[Floats, Floats, Floats, Floats], ld: Floats, least_z: float) -> Estimates:
        """The estimates, which are NaN and have no method where the LD matrix is unusable."""
        options = self.options
        condition = condition_number(ld)
        found = estimate(
            *arrays,
            ld,
            panel_size=self.beds.people,
            least_z=least_z,
            preset=self.preset,
            intercept_p=options.intercept_p,
            second_order=options.second_order,
            old_egger_se=options.old_egger_se,
        )
        sound = np.isfinite(condition) & (condition <= (options.max_condition or np.inf))
        found = {name: np.where(sound, values, "" if name == "method" else np.nan) for name, values in found.items()}
        return found | {"ld_condition": condition}


def _strongest_at_cpg(locus: Locus, z: Floats) -> Ints:
    """For each CpG that has SNPs at its own C or G, the row of the one with the largest |z|."""
    rows = np.flatnonzero(locus.rows["at_cpg"].to_numpy())
    rows = rows[np.argsort(-np.abs(z[rows]), kind="stable")]
    return rows[np.unique(locus.groups[rows], return_index=True)[1]]


def _case_information(outcome: pl.DataFrame, found: Alignment, locus: Locus) -> Floats:
    """cases × controls / (cases + controls) for each row: from the counts, or else as the SE implies."""
    counted, frequency, se, n = (found.take(outcome, name) for name in ("case_information", "eaf", "se", "n"))
    frequency = np.where((frequency > 0) & (frequency < 1), frequency, locus.frequency)
    of_log_odds = 1 / (2 * frequency * (1 - frequency) * se**2)
    # It cannot pass n / 4. An SE that says more is from a linear model of 0 and 1, where n² over it is right.
    implied = np.fmin(np.fmin(of_log_odds, n**2 / of_log_odds), n / 4)
    return np.where(np.isnan(counted), implied, counted)
