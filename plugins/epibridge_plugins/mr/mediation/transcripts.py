"""The mediation analysis of one CpG: its total effect, the transcripts it affects, and its direct effect."""

from typing import Any

import numpy as np
import polars as pl

from epibridge.plugin import Floats, Ints, Preset
from epibridge_plugins.mr.files.panel import Beds
from epibridge_plugins.mr.files.statistics import SNP_COLUMNS
from epibridge_plugins.mr.files.values import SnpSet, numbers
from epibridge_plugins.mr.methods.estimators import Estimates, estimate, mediated_proportion, multivariable_ivw
from epibridge_plugins.mr.methods.gls import condition_number
from epibridge_plugins.mr.methods.normal import z_threshold
from epibridge_plugins.mr.options import MediationOptions
from epibridge_plugins.mr.snps.harmonisation import repeats
from epibridge_plugins.mr.snps.locus import Locus

Row = dict[str, Any]
# Below this conditional F, the errors of the exposures' effects decide how an effect is split between them.
_WEAK = 10
_SPLIT = ("status", "b_direct", "se_direct", "p_direct", "mediated")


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
