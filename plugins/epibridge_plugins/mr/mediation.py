"""``mr mediate``: how much of a CpG's effect passes through nearby transcripts (Ying et al. 2024)."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from epibridge import InputError, UsageError
from epibridge.plugin import (
    Floats,
    Ints,
    Preset,
    TableLike,
    detail,
    note,
    on_cluster,
    open_table,
    parallel_map,
    recorded,
    some,
)
from epibridge_plugins.mr.files.columns import need_columns
from epibridge_plugins.mr.files.panel import Beds, Panel
from epibridge_plugins.mr.files.positions import read_positions
from epibridge_plugins.mr.files.statistics import SNP_COLUMNS, Statistics
from epibridge_plugins.mr.files.values import SITE, Lookup, SnpSet, numbers, parse_text, to_pandas
from epibridge_plugins.mr.methods.basics import Estimates, z_threshold
from epibridge_plugins.mr.methods.estimators import estimate, mediated_proportion, multivariable_ivw
from epibridge_plugins.mr.methods.gls import condition_number
from epibridge_plugins.mr.options import MediationOptions, StudyLike
from epibridge_plugins.mr.pipeline.staging import CisFilter, no_cis_pairs
from epibridge_plugins.mr.snps.agreement import check_agreement, check_shift, checked_cpgs, sample_snps
from epibridge_plugins.mr.snps.harmonisation import Locus, repeats

Row = dict[str, Any]
# Below this conditional F, the errors of the exposures' effects decide how an effect is split between them.
_WEAK = 10
_SPLIT = ("status", "b_direct", "se_direct", "p_direct", "mediated")


def _figure_columns(*effects: str) -> dict[str, type[pl.DataType]]:
    return {f"{figure}_{effect}": pl.Float64 for effect in effects for figure in ("b", "se", "p")}


_RESULTS = (
    dict.fromkeys(("cpg", "status", "transcripts"), pl.String)
    | dict.fromkeys(("candidates", "k_total", "k_direct"), pl.Int64)
    | _figure_columns("total", "direct")
    | dict.fromkeys(("mediated", "ld_condition", "conditional_f"), pl.Float64)
    | {"top_transcript": pl.String, "top_mediated": pl.Float64}
)
_TRANSCRIPTS = {"cpg": pl.String, "transcript": pl.String, "k": pl.Int64} | _figure_columns("expression", "outcome")
_TRANSCRIPTS |= {"status": pl.String} | _figure_columns("direct") | {"mediated": pl.Float64}


@dataclass(frozen=True)
class Mediation:
    """``results`` has a row per CpG, and ``transcripts`` one per candidate transcript."""

    results: pd.DataFrame
    transcripts: pd.DataFrame


@recorded("mr mediate")
def mediate(
    meqtl: StudyLike,
    cpgs: TableLike,
    eqtl: StudyLike,
    outcome: StudyLike,
    ld: str | os.PathLike[str],
    *,
    only: Sequence[str] | TableLike = (),
    genes: TableLike | None = None,
    preset: Preset = "default",
    options: MediationOptions | None = None,
) -> Mediation:
    """Split the effect of each CpG, or of those in ``only``, into a direct part and one through transcripts.

    ``only`` lists ids, or is the table of `classify`, which stands for its causal CpGs.

    ``b_total`` is gIVW on the CpG's own instruments, ``b_direct`` its coefficient in multivariable IVW with the
    transcripts that it affects, and ``mediated`` is 1 − direct / total. The table of transcripts has the same split
    with each one as the only mediator. ``genes`` gives their positions if ``eqtl`` does not. The cis meQTLs of the
    chosen CpGs are held in memory, with the other files' rows for those SNPs.
    """
    settings = (options or MediationOptions()).settled(preset)
    detail("settings", settings)
    if on_cluster():
        note("mr mediate runs on this machine and does not use --scheduler.")
    methylation = Statistics(meqtl, "meqtl", many_traits=True, sign="by_panel")
    expression = Statistics(eqtl, "eqtl", many_traits=True, sign="by_panel")
    gwas = Statistics(outcome, "outcome", sign="by_panel")
    if genes is None and not expression.roles.keys() >= {"trait_chr", "trait_pos"}:
        raise UsageError(f"{expression.name} does not say where its genes lie. Give their positions with --genes.")
    sites, panel = checked_cpgs(cpgs, methylation, [expression, gwas]), Panel(ld)
    if chosen := _chosen(only):
        sites = sites.filter(pl.col("trait").is_in(chosen))
        if unknown := set(chosen) - set(sites["trait"]):
            raise InputError(f"--only names {some(sorted(unknown))}, which the CpG table lacks.")
    pairs = methylation.sift(CisFilter(sites, panel, settings.window))
    if pairs.is_empty():
        raise no_cis_pairs(methylation)
    best = pairs.group_by("cpg").agg(lead=pl.col("pos").get((pl.col("beta") / pl.col("se")).abs().arg_max()))
    leads = sites.with_row_index("cpg").join(best, on="cpg")
    check_shift(leads.with_columns(lead_distance=pl.col("lead") - pl.col("pos")), settings.max_shift)
    centres = sites.select(SITE).to_series()
    transcripts, eqtl_sample = _transcripts(expression, genes, centres.drop_nulls(), pairs, panel, settings)
    wanted = SnpSet(pl.concat([table.select(SNP_COLUMNS) for table in (pairs, transcripts, eqtl_sample)]))

    def needed(block: pl.DataFrame) -> pl.DataFrame:
        return wanted.filter(block).with_columns(site=SITE).drop_nulls("site")

    effects = gwas.collect(lambda block: needed(panel.place(block))).sort("site")
    variants, sample = panel.some_variants(needed).sort("site"), sample_snps(pairs)
    warnings = check_agreement(sample, methylation, [(gwas, effects)], panel, variants, settings.min_shared)
    if len(eqtl_sample):
        warnings += check_agreement(eqtl_sample, expression, [], panel, variants, settings.min_shared)
    else:
        warnings.append(f"{expression.name} has no gene with cis SNPs near these CpGs. Check its ids and genome build.")
    for warning in warnings:
        note(warning)
    detail("dropped", {study.name: study.dropped for study in (methylation, expression, gwas)})
    by_cpg = pairs.partition_by("cpg", as_dict=True)

    def analyse(number: int) -> tuple[Row, list[Row]]:
        if (number,) not in by_cpg:
            return {"status": "no_cis_meqtl"}, []
        centre, window = centres[number], settings.window
        nearby = _within(transcripts, "gene_site", centre, settings.gene_window - 1)
        candidates = nearby["trait"].unique().sort().to_list()
        nearby = nearby.filter((pl.col("site") - centre).abs() <= window)
        around = (_within(table, "site", centre, window) for table in (effects, variants))
        site = MediatedSite(
            by_cpg[number,], candidates, nearby, *around, beds=panel.beds, options=settings, preset=preset
        )
        return site.analyse()

    results, links = [], []
    for name, (row, candidates) in zip(
        sites["trait"], parallel_map(analyse, range(len(sites)), local=True), strict=True
    ):
        results.append(row | {"cpg": name})
        links += [candidate | {"cpg": name} for candidate in candidates]
    return Mediation(to_pandas(pl.DataFrame(results, _RESULTS)), to_pandas(pl.DataFrame(links, _TRANSCRIPTS)))


def _chosen(only: Sequence[str] | TableLike) -> list[str]:
    """The ids in ``only``, or the causal CpGs if it is a table of `classify`."""
    source: Any = only[0] if isinstance(only, list | tuple) and len(only) == 1 else only
    is_file = isinstance(source, str | os.PathLike) and Path(source).suffix
    if not (is_file or isinstance(source, Mapping) or hasattr(source, "columns")):
        return [source] if isinstance(source, str) else list(source)
    table = open_table(source, "the table of --only")
    cpg, causal = need_columns(table, cpg="cpg", causal="causal").values()
    is_causal = pl.col(causal).cast(pl.String).str.to_lowercase().is_in(["true", "1", "1.0"])
    ids = pl.concat(table.map([cpg, causal], lambda block: parse_text(block.filter(is_causal)[cpg]))).drop_nulls()
    if ids.is_empty():
        raise InputError(f"{table.name} marks no CpG as causal.")
    return ids.to_list()


def _transcripts(
    eqtl: Statistics,
    genes: TableLike | None,
    cpgs: pl.Series,
    pairs: pl.DataFrame,
    panel: Panel,
    options: MediationOptions,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The useful eQTLs of genes near the sorted sites ``cpgs``, by ``gene_site``, and a sample of all their SNPs."""
    places = None if genes is None else Lookup(read_positions(genes, "gene")[0].select("trait", site=SITE), "trait")
    meqtls = SnpSet(pairs)

    def near(site: pl.Series, distance: int) -> pl.Series:
        return (cpgs.search_sorted(site + distance, "right") > cpgs.search_sorted(site - distance)) & site.is_not_null()

    def sift(block: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, int, int]:
        own = block.select(chr="trait_chr", pos="trait_pos").select(site=SITE)
        gene_site = (places.rows(block["trait"]) if places else own)["site"]
        rows = panel.place(block.with_columns(gene_site=gene_site).filter(near(gene_site, options.gene_window)))
        rows = rows.drop_nulls("trait").select("trait", "gene_site", *SNP_COLUMNS, site=SITE)
        in_cis = near(rows["site"], options.window)
        useful = in_cis if options.absent == "zero" else in_cis & meqtls.has(rows)
        # One row of each gene stays, so that it counts as a candidate even if it shares no SNP.
        kept = rows.filter(useful | rows["trait"].is_first_distinct())
        return kept, sample_snps(rows.filter(in_cis)), len(block), gene_site.null_count()

    kept, samples, total, unplaced = [], list[pl.DataFrame](), 0, 0
    for rows, sample, read, lost in eqtl.map(sift):
        kept.append(rows)
        samples = [sample_snps(pl.concat([*samples, sample]))]
        total, unplaced = total + read, unplaced + lost
    eqtl.dropped["gene_without_position"] += unplaced
    if unplaced == total:
        raise InputError(f"No gene of {eqtl.name} has a position. Give them with --genes, under exactly the same ids.")
    if unplaced:
        note(f"Left out {unplaced:,} of {total:,} rows of {eqtl.name}, whose genes have no position.")
    return pl.concat(kept).sort("gene_site"), samples[0]


def _within(table: pl.DataFrame, column: str, centre: int, distance: int) -> pl.DataFrame:
    return table[
        table[column].search_sorted(centre - distance) : table[column].search_sorted(centre + distance, "right")
    ]


class MediatedSite:
    """One CpG with the ``eqtl`` rows of its candidate ``genes``, on the SNPs that the outcome and the panel share.

    ``x``, ``y`` and ``g`` (genes, SNPs) are the effects on methylation, the outcome and expression.
    """

    def __init__(
        self,
        meqtl: pl.DataFrame,
        genes: list[str],
        eqtl: pl.DataFrame,
        outcome: pl.DataFrame,
        variants: pl.DataFrame,
        *,
        beds: Beds,
        options: MediationOptions,
        preset: Preset,
    ) -> None:
        rows = meqtl.select(SNP_COLUMNS)
        if options.absent == "zero":
            extra = eqtl.filter(~SnpSet(rows).has(eqtl)).sort("trait").select(SNP_COLUMNS)
            extra = extra.unique(["snp", "chr", "pos", "ea", "oa"], keep="first", maintain_order=True)
            rows = pl.concat([rows, extra.with_columns(beta=0.0, se=np.inf)])
        self.locus = Locus(rows.sort("pos", "snp", "se"), variants, beds, missing=options.ld_missing)
        assert options.instrument_p
        self.options, self.preset, rows = options, preset, self.locus.rows
        self.least_z = z_threshold(options.instrument_p)
        found = self.locus.aligner.align(outcome)
        self.usable = found.usable & self.locus.panel.usable & ~repeats(self.locus.groups, found, rows)
        self.x, self.sx = numbers(rows, "beta"), numbers(rows, "se")
        self.y, self.sy = found.effect(outcome), found.take(outcome, "se")
        traits = eqtl["trait"].cast(pl.Enum(genes)).to_physical().to_numpy().astype(np.int64)
        found = self.locus.aligner.align_traits(eqtl, traits, len(genes))
        self.genes, self.absent = genes, found.row < 0
        self.g, self.sg = np.where(found.usable, found.effect(eqtl), np.nan), found.take(eqtl, "se")

    def analyse(self) -> tuple[Row, list[Row]]:
        """The CpG's row, and those of its candidate transcripts."""
        row: Row = {"candidates": len(self.genes)} | self._effects(self.y[None], self.sy[None], "total")[0]
        row["k_total"] = row.pop("k")
        if np.isnan(row.get("b_total", np.nan)):
            return row | {"status": "singular_ld" if row["k_total"] else "no_instrument"}, []
        links = dict(zip(self.genes, self._effects(self.g, self.sg, "expression"), strict=True))
        kept = [name for name, link in links.items() if link.get("p_expression", 1) < self.options.transcript_p]
        joint, own_effects = self._direct(kept, row["b_total"]) if kept else ({"status": "no_transcript"}, {})
        row |= joint
        for name in kept:
            alone = joint if len(kept) == 1 else self._direct([name], row["b_total"])[0]
            links[name] |= own_effects.get(name, {}) | {key: alone.get(key) for key in _SPLIT}
        if shares := {name: links[name]["mediated"] for name in kept if links[name]["status"] == "ok"}:
            top = max(shares, key=shares.__getitem__)
            row |= {"top_transcript": top, "top_mediated": shares[top]}
        return row, [link | {"transcript": name} for name, link in links.items()]

    def _instruments(self, strength: Floats, known: Floats) -> Ints:
        assert self.options.clump_r2
        candidates = self.usable & ~np.isnan(known) & (np.abs(strength) > self.least_z)
        return self.locus.clump(candidates, strength, self.options.clump_r2)

    def _effects(self, y: Floats, sy: Floats, name: str) -> list[Row]:
        """The Wald ratio or gIVW of the CpG on each row of ``y``. Rows that know the same SNPs are fitted together."""
        alike: dict[bytes, list[int]] = {}
        for trait, unknown in enumerate(np.isnan(y) & (np.abs(self.x / self.sx) > self.least_z)):
            alike.setdefault(unknown.tobytes(), []).append(trait)
        found: dict[int, Row] = {}
        for traits in alike.values():
            rows = self._instruments(self.x / self.sx, y[traits[0]])
            found |= {trait: {"k": len(rows)} for trait in traits}
            if len(rows) and np.isfinite(condition_number(ld := self.locus.ld(rows[None])[0])):
                x, sx, effects, errors = np.broadcast_arrays(
                    *(a[..., rows] for a in (self.x, self.sx, y[traits], sy[traits]))
                )
                fit = estimate(
                    x,
                    sx,
                    effects,
                    errors,
                    ld,
                    panel_size=self.locus.people,
                    least_z=self.least_z,
                    preset=self.preset,
                    intercept_p=0,
                )
                for place, trait in enumerate(traits):
                    found[trait] |= _figures(fit, place, name)
        return [found[trait] for trait in range(len(y))]

    def _filled(self, se: Floats) -> Floats:
        """``se``, where an unreported effect is as precise as the reported ones, relative to the outcome's."""
        known = np.isfinite(se)
        return np.where(known, se, self.sy * np.nanmedian((se / self.sy)[known]))

    def _direct(self, kept: list[str], total: float) -> tuple[Row, dict[str, Row]]:
        """The multivariable fit with the ``kept`` transcripts, and each one's own effect on the outcome."""
        genes = list(map(self.genes.index, kept))
        effects = np.where(self.absent[genes] & (self.options.absent == "zero"), 0, self.g[genes])
        x, errors = np.vstack([self.x, effects]).T, np.vstack([self.sx, self.sg[genes]])
        strength = np.fmax.reduce(np.abs(x.T / errors))
        rows = self._instruments(strength, x.sum(axis=1))
        row: Row = {"transcripts": ";".join(kept), "k_direct": len(rows)}
        if len(rows) <= x.shape[1]:
            return row | {"status": "too_few_instruments"}, {}
        ld = self.locus.ld(rows[None])[0]
        row["ld_condition"] = float(condition_number(ld))
        if self.preset == "paper":
            fit = multivariable_ivw(x[rows], self.y[rows], self.sy[rows], ld)
        else:
            sx = np.column_stack([self._filled(se)[rows] for se in errors])
            fit = multivariable_ivw(x[rows], self.y[rows], self.sy[rows], ld, sx=sx, panel_size=self.locus.people)
        if np.isinf(row["ld_condition"]) or np.isnan(fit["q"]):
            return row | {"status": "singular_ld" if np.isinf(row["ld_condition"]) else "collinear_transcripts"}, {}
        if "conditional_f" in fit:
            row["conditional_f"] = float(fit["conditional_f"].min())
            if not row["conditional_f"] >= _WEAK:
                return row | {"status": "weak_instruments"}, {}
        row |= {"status": "ok", "mediated": mediated_proportion(total, float(fit["b"][0]))} | _figures(fit, 0, "direct")
        return row, {name: _figures(fit, place, "outcome") for place, name in enumerate(kept, start=1)}


def _figures(fit: Estimates, place: int, name: str) -> Row:
    return {f"{figure}_{name}": float(fit[figure][place]) for figure in ("b", "se", "p")}
