"""Gene sets, tested so that genes with many probes have no advantage (Young et al. 2010; Phipson et al. 2016)."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

from epibridge import InputError
from epibridge.plugin import Bools, Floats, Ints, Preset, Table, count, note, record_input, some, text_lines

GENE_COLUMNS = ("gene", "genes", "symbol", "gene_symbol", "UCSC_RefGene_Name", "genesUniq", "gene_HGNC")
_TERMS_AT_ONCE, _NEGLIGIBLE = 16, 1e-10


def read_gmt(paths: Sequence[str | os.PathLike[str]]) -> dict[str, set[str]]:
    """Each set's genes in capitals, from lines of a name, a description and genes, separated by tabs."""
    sets: dict[str, set[str]] = {}
    for file in map(record_input, paths):
        for number, line in enumerate(text_lines(file), 1):
            name, *rest = (field.strip().strip('"') for field in line.split("\t"))
            if not (name or any(rest)):
                continue
            if not (name and rest):
                raise InputError(f"{file.name}: line {number} is not GMT: a name, a description and genes, in tabs.")
            # Some of Enrichr's libraries put a weight after each gene, as in TP53,1.0.
            genes = {re.sub(r",[\d.-]+$", "", gene).upper() for gene in rest[1:] if gene}
            if sets.setdefault(name, genes) != genes:
                raise InputError(f"{file.name}: line {number} gives other genes for the set {name}.")
    return sets


def probe_genes(table: Table, universe: pd.Index) -> pd.DataFrame:
    """Each pair of a ``site`` (its place in ``universe``) and a ``gene``, once. A cell may list several genes."""
    column = table.find(*GENE_COLUMNS)
    if column is None:
        raise InputError(f"{table.name} has no column gene or UCSC_RefGene_Name. Give --probe-genes a table with one.")
    genes = pd.Series(table.words(column), dtype=object).str.upper().str.split(r"\s*[;,]\s*", regex=True)
    pairs = pd.DataFrame({"site": universe.get_indexer(pd.Index(table.site_ids())), "gene": genes}).explode("gene")
    pairs = pairs[(pairs["site"] >= 0) & pairs["gene"].notna() & ~pairs["gene"].isin(["", ".", "-", "NA"])]
    if pairs.empty:
        raise InputError(f"Column {column} of {table.name} names a gene for no site of the background.")
    return pairs.drop_duplicates().reset_index(drop=True)


class _Genes:
    """The genes that have a site in ``pairs``, which of them the set ``hit``, and their ``chances`` of that."""

    def __init__(self, pairs: pd.DataFrame, in_set: Bools) -> None:
        codes, names = pd.factorize(pairs["gene"], sort=True)
        self.places = {name: place for place, name in enumerate(names)}
        self.names, self.hit = np.asarray(names), np.bincount(codes, in_set[pairs["site"]]) > 0
        self.chances = hit_chances(np.bincount(codes), self.hit)
        self.hits, self.total = int(self.hit.sum()), float(self.chances.sum())

    def members(self, genes: set[str]) -> Ints:
        return np.array(sorted(self.places[gene] for gene in genes if gene in self.places), np.int64)

    def counts(self, members: Ints) -> dict[str, int]:
        sizes = {"n_set": self.hits, "n_background": len(self.hit), "n_annotated": len(members)}
        return sizes | {"overlap": int(self.hit[members].sum())}

    def test(self, members: Ints, preset: Preset) -> dict[str, Any]:
        own, others = float(self.chances[members].sum()), len(self.hit) - len(members)
        if not (len(members) and others and 0 < self.hits < len(self.hit)):
            return {"reason": "it holds none or all of the background's genes, or none or all were hit"}
        inside, outside = own / len(members), (self.total - own) / others
        # Wallenius' odds are those of rates. The chances' own ratio is too near to 1 when many genes are hit.
        odds = inside / outside if preset == "paper" else np.log1p(-inside) / np.log1p(-outside)
        more, fewer = wallenius_tails(int(self.hit[members].sum()), len(self.hit), len(members), self.hits, odds)
        return {"bias_odds": odds, "p_enriched": more, "p_depleted": fewer, "p": min(1.0, 2 * min(more, fewer))}


def gene_set_rows(
    sets: dict[str, set[str]], pairs: pd.DataFrame, in_set: Bools, preset: Preset
) -> Iterator[dict[str, Any]]:
    """A row for each of ``sets``, which counts genes. ``pairs`` are those of `probe_genes`."""
    every = tested = _Genes(pairs, in_set)
    if not any(gene in every.places for genes in sets.values() for gene in genes):
        raise InputError(
            f"No gene of the gene sets ({some(sorted(set().union(*sets.values())), 3)}) is among the background's "
            f"({some(every.names, 3)}). Both must use symbols, or both the same kind of id."
        )
    note(f"{count(len(every.hit), 'gene')} have a site in the background, and {every.hits:,} a site in the set.")
    if preset != "paper" and pairs["site"].duplicated().any():
        # Otherwise one site in a cluster of overlapping genes, such as the protocadherins, would hit them all.
        sized = pairs.assign(probes=pairs.groupby("gene")["site"].transform("size"))
        tested = _Genes(sized.sort_values(["probes", "gene"], ascending=[False, True]).drop_duplicates("site"), in_set)
    for name, genes in sets.items():
        members, own = every.members(genes), tested.members(genes)
        row: dict[str, Any] = {"annotation": name, "test": "wallenius", **every.counts(members)}
        row["expected"] = every.hits * every.chances[members].sum() / every.total
        row["fold"] = row["overlap"] / row["expected"] if row["expected"] else np.nan
        row["genes"] = ";".join(every.names[members[every.hit[members]]]) or None
        yield row | {f"{key}_tested": value for key, value in tested.counts(own).items()} | tested.test(own, preset)


def hit_chances(probes: Ints, hit: Bools) -> Floats:
    """Each gene's smoothed chance of a hit, given its number of ``probes``; both have shape (genes,).

    The log of the rate of hits is a parabola in the log of the number. For independent sites it is a line.
    """
    sizes, size_of, genes = np.unique(probes, return_inverse=True, return_counts=True)
    hits, logs = np.bincount(size_of, hit), np.log(sizes) - np.log(probes).mean()
    # A slight penalty keeps the fit finite, and near a line, when few genes are hit.
    design, penalties = np.column_stack([np.ones(len(sizes)), logs, logs**2]), np.array([0.001, 0.1, 10])

    def rates(weights: Floats) -> Floats:
        return np.exp(np.clip(design @ weights, -30, 3))

    def loss(weights: Floats) -> tuple[float, Floats]:
        rate = rates(weights)
        value = (genes - hits) @ rate - hits @ np.log(-np.expm1(-rate)) + penalties @ weights**2 / 2
        return value, design.T @ (rate * (genes - hits - hits / np.expm1(rate))) + penalties * weights

    start = np.array([np.log((hit.sum() + 0.5) / len(hit)), 0, 0])
    return np.asarray(-np.expm1(-rates(optimize.minimize(loss, start, jac=True).x))[size_of])


def wallenius_tails(found: int, total: int, marked: int, drawn: int, odds: float) -> tuple[float, float]:
    """The chances of at least and of at most ``found`` marked items, when each is drawn with these ``odds``."""
    urn = stats.nchypergeom_wallenius
    # Only the tail away from the mean is summed, which is short, and stays exact when it is small.
    step = 1 if found / marked > 1 - (1 - (drawn - found) / (total - marked)) ** odds else -1
    chances = urn.pmf(found + step * np.arange(_TERMS_AT_ONCE), total, marked, drawn, odds)
    # scipy can round the most extreme count's chance to 0. Its neighbour's is an upper bound.
    chances[0] = chances[0] or urn.pmf(found - step, total, marked, drawn, odds)
    while chances[-1] > _NEGLIGIBLE * chances.sum():
        further = found + step * (len(chances) + np.arange(_TERMS_AT_ONCE))
        chances = np.r_[chances, urn.pmf(further, total, marked, drawn, odds)]
    away, towards = min(1.0, float(chances.sum())), max(0.0, 1 - float(chances[1:].sum()))
    return (away, towards) if step == 1 else (towards, away)
