"""Colocalisation of one region: first as it is, then for each pair of conditionally independent signals."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from epibridge import InputError, UsageError
from epibridge.plugin import Bools, Floats, Ints, Preset, chromosome_numbers, detail, note, recorded, some
from epibridge_plugins.mr.files.panel import Panel
from epibridge_plugins.mr.files.statistics import Statistics
from epibridge_plugins.mr.files.values import SITE, SnpSet, numbers, snp_names, to_pandas
from epibridge_plugins.mr.methods.colocalisation import (
    BINARY_PRIOR_SD,
    PRIOR_SD_PER_TRAIT_SD,
    JointModel,
    coloc_abf,
    phenotypic_variance,
    trait_sd,
)
from epibridge_plugins.mr.options import ColocOptions, StudyLike
from epibridge_plugins.mr.snps.agreement import (
    FREQUENCY_GAP,
    check_agreement,
    check_positions,
    check_stated_builds,
    sample_snps,
)
from epibridge_plugins.mr.snps.harmonisation import Aligner, Alignment, Locus, Reason, repeats

_WIDEST_REGION = 10_000_000
# Always true. polars 2.2 can fail to filter a chunked frame by a literal.
_ANYWHERE = pl.col("beta").is_not_null()
_FAILURES = {
    "too_few_snps": "The traits have too few shared SNPs to colocalise: {shared}, where --min-snps is {least}. "
    "Check that both use the same SNP ids or genome build.",
    "no_trait_sd": "A quantitative trait's SD cannot be estimated without sample sizes and allele frequencies. "
    "Give --exposure-sd or --outcome-sd, or the sample size with --exposure-n or --outcome-n.",
    "no_sample_size": "Conditioning needs both sample sizes. Give --exposure-n or --outcome-n.",
    "singular_ld": "The LD matrix of the signals is singular, so they cannot be told apart. Use a larger panel.",
}
UNCONDITIONED = "unconditioned"


@recorded("mr coloc")
def coloc(
    exposure: StudyLike,
    outcome: StudyLike,
    *,
    ld: str | os.PathLike[str] | None = None,
    region: str | None = None,
    preset: Preset = "default",
    options: ColocOptions | None = None,
) -> pd.DataFrame:
    """Whether two traits share a causal SNP in one region, which ``region`` (``1:1000000-2000000``) can cut out.

    Returns a row per pair of signals: ``signal1``, ``signal2``, ``nsnps``, ``PP.H0`` to ``PP.H4``,
    ``conditional_H4``, ``top_snp`` and ``top_snp_pp``. The first row is unconditioned, as from ``coloc.abf``. With
    the PLINK panel ``ld``, the others pair the conditionally independent signals, as PWCoCo does.
    """
    options = (options or ColocOptions()).settled(preset)
    detail("settings", options)
    inside = _region_filter(region)
    studies = Statistics(exposure, "exposure", sign="unused"), Statistics(outcome, "outcome", sign="unused")
    scales = Scale.of(studies[0], default="quant"), Scale.of(studies[1])
    check_stated_builds(studies)
    panel = None if ld is None else Panel(ld)
    first = _read(studies[0], panel, lambda rows: inside)
    if first.is_empty():
        raise InputError(f"{studies[0].name} has no SNP in the region. SNPs without positions get theirs from --ld.")
    ours, placed = SnpSet(first), first.select(SITE).to_series()
    span = SITE.is_between(pl.lit(placed.min(), pl.Int64), pl.lit(placed.max(), pl.Int64))
    second = _read(studies[1], panel, lambda rows: span | ours.has(rows))
    check_positions(first, second, studies[0].name, studies[1].name)
    found = Aligner(first).align(second)
    repeated = repeats(np.zeros(len(first), dtype=np.int64), found, first)
    rows = np.flatnonzero(~repeated)
    sites = np.fmax(first.select(SITE).to_series().to_numpy(), found.take(second.select(site=SITE), "site"))
    sites = sites[found.same_snp & ~np.isnan(sites)]
    if len(sites) and np.ptp(sites) > _WIDEST_REGION:
        raise InputError("The shared SNPs span more than 10 Mb. Choose one region with --region CHR:START-END.")
    locus = None
    if panel and len(sites):
        variants = panel.some_variants(ours.filter)
        for warning in check_agreement(sample_snps(first), studies[0], [(studies[1], second)], panel, variants, 0):
            note(warning)
        locus = Locus(first, variants, panel.beds)
    elif panel and found.same_snp.any():
        raise InputError(f"None of the shared SNPs is in {panel.name}.")
    # A whole GWAS stands for the region only where the exposure has SNPs.
    span = SITE.is_between(sites.min(), sites.max()) | ours.has(second) if len(sites) else _ANYWHERE
    traits = TraitPair(first, second, found, scales, locus, options, preset)
    status, pairs = traits.colocalise(rows, second.filter(span))
    dropped = {reason.name: int(np.sum(found.reason[~found.same_snp] == reason)) for reason in Reason if reason}
    detail("exposure SNPs not matched in the outcome", dropped | {"repeated_in_exposure": int(repeated.sum())})
    detail("unusable rows", {study.role: study.dropped for study in studies})
    if status != "ok":
        raise InputError(_FAILURES[status].format(shared=found.same_snp[rows].sum(), least=options.min_snps))
    return to_pandas(pl.DataFrame(pairs))


def _read(study: Statistics, panel: Panel | None, wanted: Callable[[pl.DataFrame], pl.Expr]) -> pl.DataFrame:
    def one_trait(rows: pl.DataFrame) -> pl.DataFrame:
        if len(traits := rows["trait"].unique().sort()) > 1:
            raise InputError(
                f"{study.name} holds several traits ({some(traits.to_list())}). Choose one with --{study.role}-trait."
            )
        return rows

    rows = study.collect(lambda block: one_trait((panel.place(block) if panel else block).filter(wanted(block))))
    return one_trait(rows).sort("chr", "pos", "snp", "se")


def _region_filter(region: str | None) -> pl.Expr:
    if region is None:
        return _ANYWHERE
    parts = re.fullmatch(r"(\w+):(\d{1,10})-(\d{1,10})", region.replace(",", "").strip())
    chromosome = chromosome_numbers(pl.Series([parts[1]]))[0] if parts else None
    if parts is None or chromosome is None:
        raise UsageError(f"--region takes CHR:START-END, such as 1:1000000-2000000, not {region}.")
    return pl.col("chr").eq(chromosome) & pl.col("pos").is_between(int(parts[2]), int(parts[3]))


@dataclass(frozen=True)
class Scale:
    """What sets a trait's prior: whether its effects are log odds, else its SD if that is known."""

    binary: bool
    sd: float | None

    @classmethod
    def of(cls, study: Statistics, default: str | None = None) -> Scale:
        """The scale of ``study``, or `UsageError` if its type is neither stated nor shown by the file."""
        kind = study.type or default
        if kind is None:
            raise UsageError(
                f"Colocalisation needs to know whether {study.name} holds a quantitative trait or log odds. "
                f"Give --{study.role}-type quant or binary."
            )
        return cls(kind == "binary", study.study.sd)


@dataclass(frozen=True)
class _Dataset:
    """One trait over the shared SNPs. ``b`` is NaN for SNPs that conditioning has removed."""

    signal: str
    b: Floats
    se: Floats
    frequency: Floats
    n: Floats
    scale: Scale

    def prior_sd(self, snps: Bools) -> float:
        if self.scale.binary:
            return BINARY_PRIOR_SD
        return PRIOR_SD_PER_TRAIT_SD * (self.scale.sd or trait_sd(self.se[snps], self.frequency[snps], self.n[snps]))


@dataclass(frozen=True)
class TraitPair:
    """The ``exposure``'s rows, the ``outcome``'s rows aligned to them by ``found``, and LD if there is a panel."""

    exposure: pl.DataFrame
    outcome: pl.DataFrame
    found: Alignment
    scales: tuple[Scale, Scale]
    locus: Locus | None
    options: ColocOptions
    preset: Preset

    def colocalise(self, rows: Ints, outcome_rows: pl.DataFrame) -> tuple[str, list[dict[str, Any]]]:
        """Analyse the exposure's ``rows``, which repeat no SNP. ``outcome_rows`` is the outcome over that region.

        Returns ok or what kept the analysis from ending, and the pairs of signals, the unconditioned first.
        """
        shared = rows[self.found.same_snp[rows]]
        if len(shared) < self.options.min_snps:
            return "too_few_snps", []
        names = snp_names(self.exposure[shared])
        first, second = self._datasets(shared)
        plain = self._pair(first, second, names)
        if plain is None:
            return "no_trait_sd", []
        if self.locus is None or not self.options.stop_h4 or plain["PP.H4"] > self.options.stop_h4:
            return "ok", [plain]
        if np.isnan(first.n).all() or np.isnan(second.n).all():
            return "no_sample_size", [plain]
        in_panel = self.locus.frequency[shared]
        fit = _oriented(self.locus.panel, shared) & _oriented(self.found, shared)
        fit &= np.minimum(in_panel, 1 - in_panel) >= (self.options.maf or 0)
        for data in (first, second):
            fit &= (np.abs(data.frequency - in_panel) < FREQUENCY_GAP) & (data.frequency > 0) & (data.frequency < 1)
        try:
            conditioned = [
                self._conditioned(data, whole, shared, np.flatnonzero(fit), names)
                for data, whole in ((first, self.exposure[rows]), (second, outcome_rows))
            ]
        except np.linalg.LinAlgError:
            return "singular_ld", [plain]
        combinations = list(itertools.product([first, *conditioned[0]], [second, *conditioned[1]]))[1:]
        return "ok", [plain, *filter(None, (self._pair(*both, names) for both in combinations))]

    def _datasets(self, shared: Ints) -> list[_Dataset]:
        found = self.found.of(shared)
        ours = [numbers(self.exposure[shared], column) for column in ("beta", "se", "eaf", "n")]
        table = self.outcome
        theirs = [found.effect(table), found.take(table, "se"), found.frequency(table), found.take(table, "n")]
        in_panel = self.locus.frequency[shared] if self.locus else np.nan
        return [
            _Dataset(UNCONDITIONED, b, se, np.where(np.isnan(frequency), in_panel, frequency), n, scale)
            for (b, se, frequency, n), scale in zip((ours, theirs), self.scales, strict=True)
        ]

    def _conditioned(
        self, data: _Dataset, whole: pl.DataFrame, shared: Ints, fit: Ints, names: pl.Series
    ) -> list[_Dataset]:
        """A dataset for each of the trait's signals, given all its others; none unless it has two or more."""
        locus, rows = self.locus, shared[fit]
        assert locus
        described = whole.select("beta", "se", "eaf", "n").drop_nulls()
        everything = described.to_numpy().T if len(described) else (data.b, data.se, data.frequency, data.n)
        variance = phenotypic_variance(*everything) if len(fit) else np.nan
        figures = data.b[fit], data.se[fit], data.frequency[fit]
        people = None if self.preset == "paper" else locus.people
        model = JointModel(*figures, variance, lambda snp: locus.ld(rows[None, [snp]], rows[None])[0, 0], people)
        signals = sorted(model.signals(self.options.signal_p))
        datasets = []
        for signal in signals if len(signals) > 1 else ():
            b, se = np.full((2, len(shared)), np.nan)
            b[fit], se[fit] = model.conditioned([other for other in signals if other != signal])
            datasets.append(
                replace(data, signal=names[int(fit[signal])], b=b, se=se, frequency=locus.frequency[shared])
            )
        return datasets

    def _pair(self, first: _Dataset, second: _Dataset, names: pl.Series) -> dict[str, Any] | None:
        snps = ~np.isnan(first.b + second.b)
        prior_sd = (first.prior_sd(snps), second.prior_sd(snps))
        if np.count_nonzero(snps) < self.options.min_snps or np.isnan(prior_sd).any():
            return None
        priors = {name: getattr(self.options, name) for name in ("p1", "p2", "p12")}
        found = coloc_abf(first.b[snps], first.se[snps], second.b[snps], second.se[snps], prior_sd=prior_sd, **priors)
        top = names[int(np.flatnonzero(snps)[int(found["top_snp"])])]
        return {"signal1": first.signal, "signal2": second.signal, **found, "top_snp": top}


def _oriented(found: Alignment, rows: Ints) -> Bools:
    """Usable rows; and if none of them is on the other strand, also A/T and C/G SNPs, by their letters."""
    found = found.of(rows)
    return found.same_snp if found.usable.any() and not found.other_strand.any() else found.usable
