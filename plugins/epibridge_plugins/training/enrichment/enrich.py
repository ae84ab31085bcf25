"""``enrich``: a set of sites against regions, other sets and numeric annotations, within a background."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from epibridge import InputError, ReadOptions, UsageError, open_matrix, read_table
from epibridge.plugin import (
    Bools,
    Floats,
    Manifest,
    MatrixLike,
    Preset,
    Regions,
    SiteList,
    SitesLike,
    Table,
    TableLike,
    check_choice,
    check_range,
    check_writable,
    count,
    keep,
    note,
    recorded,
    some,
    together,
    whole_file,
)
from epibridge.stats import multiple_testing
from epibridge.stats.clusters import site_clusters
from epibridge_plugins.training.enrichment import gene_sets as pathways
from epibridge_plugins.training.enrichment.overlaps import Test, Tester
from epibridge_plugins.training.site_lists import significant

PathLike: TypeAlias = "str | os.PathLike[str]"
_Row: TypeAlias = dict[str, Any]

Sign = Literal["positive", "negative"]
_EFFECTS = ("b_mr", "b", "b_age", "estimate", "effect", "logFC", "beta", "weight", "coefficient")
_TRAITS = ("trait", "phenotype", "StudyID")
_FIRST = ["annotation", "test", "n_set", "n_background"]
_OVERLAP = ["n_annotated", "overlap", "expected", "fold", "odds_ratio", "odds_ratio_low", "odds_ratio_high"]
_NUMERIC = ["median_set", "median_rest", "mean_set", "mean_rest", "auc"]
_TESTS, _CLUSTERED = ["p_enriched", "p_depleted", "p", "p_fdr"], ["n_set_tested", "n_background_tested", "reason"]
_GENES_TESTED = ["n_annotated_tested", "overlap_tested"]
_ID_AND_GENE = (*Table.ID_COLUMNS, *pathways.GENE_COLUMNS)
_ID_REMEDY = "Check that it is for this array, and that its column of sites is named cpg."
_MOST_LABELS = 500
FLANK = 2000
SEQUENCES = ("SourceSeq", "sequence")


@recorded("enrich")
def enrich(
    sites: SitesLike,
    *,
    background: SitesLike | None = None,
    background_betas: MatrixLike | None = None,
    against: Sequence[SitesLike] | Mapping[str, SitesLike] = (),
    manifest: TableLike | None = None,
    bed: Sequence[PathLike] = (),
    by_name: bool = False,
    islands: PathLike | None = None,
    genes: PathLike | None = None,
    gene_sets: Sequence[PathLike] = (),
    probe_genes: TableLike | None = None,
    hits: TableLike | None = None,
    hits_by: str | None = None,
    numeric: Sequence[str] = (),
    annotation: TableLike | None = None,
    fasta: PathLike | None = None,
    background_fasta: PathLike | None = None,
    test: Test = "fisher",
    fdr: float = 0.05,
    site_class: str | None = None,
    sign: Sign | None = None,
    effect: str | None = None,
    outcome: str | None = None,
    seed: int = 0,
    preset: Preset = "default",
    reading: ReadOptions | None = None,
) -> pd.DataFrame:
    """Test whether ``sites`` (a clock, a list or a table) are unusual among those that could have been chosen.

    Those are ``background``, or the probes of the matrix ``background_betas``. A table with ``p_fdr`` stands for its
    rows under ``fdr``, and is compared only within the sites that it tested. Returns a row for each set ``against``,
    each kind of region placed by the ``manifest``, and each ``numeric`` column of ``annotation`` or the manifest;
    ``docs/enrich.md`` defines the columns. ``fasta`` and ``background_fasta`` are written for motif tools.
    The tests use one site of each 1 kb cluster, drawn with ``seed``, so without positions only the counts and folds
    are given. The ``preset`` ``paper`` tests every site.

    Each set of the GMT files ``gene_sets`` gets a row that counts genes, which ``probe_genes`` or the manifest names.
    So does each trait (the column ``hits_by``) of a table of EWAS ``hits``, counting sites. ``sign`` keeps the set's
    sites with such a weight, or such a value in its column ``effect``.
    """
    has_regions, exports = bool(bed or islands or genes), [path for path in (fasta, background_fasta) if path]
    check_choice("test", test, Test)
    check_choice("preset", preset, Preset)
    check_choice("sign", sign, Sign)
    check_range("fdr", fdr, 0, 1, above=True)
    if not (has_regions or len(against) or numeric or exports or gene_sets or hits is not None):
        raise UsageError(
            "Name something to compare with: --bed, --islands, --genes, --gene-sets, --against, --hits, --numeric "
            "or --fasta."
        )
    if gene_sets and probe_genes is None and manifest is None:
        raise UsageError("--gene-sets needs each site's genes: --probe-genes, or a --manifest that names them.")
    if (probe_genes is not None and not gene_sets) or (hits_by and hits is None) or (effect and not sign):
        raise UsageError("--probe-genes goes with --gene-sets, --hits-by with --hits, and --effect with --sign.")
    if manifest is None and (has_regions or exports or (numeric and annotation is None)):
        raise UsageError("Give the array's --manifest, which holds the positions, sequences and annotations.")
    if annotation is not None and not numeric:
        raise UsageError("Name the columns of --annotation to compare with --numeric.")
    for path in exports:
        check_writable(Path(path))

    chosen, others, numeric = SiteList.read(sites), _other_sets(against), _several(numeric)
    if outcome and not any(one.table and one.table.find("outcome") for one in (chosen, *others)):
        raise UsageError("--outcome needs a table of `mr` results, with a column outcome, as the set or in --against.")
    members, tested = significant(chosen, fdr, outcome)
    if site_class:
        members &= _of_class(chosen, site_class)
    if sign:
        members &= _of_sign(chosen, sign, effect)
    if not members.any():
        kind = " ".join(filter(None, (sign, site_class))) or "significant"
        raise InputError(f"{chosen.name} has no {kind} site to test. See --fdr, --class and --sign.")
    sets = pathways.read_gmt(_several(gene_sets))
    columns = [*(numeric if annotation is None else ()), *(SEQUENCES if exports else ())]
    columns += pathways.GENE_COLUMNS if gene_sets and probe_genes is None else ()
    array = None if manifest is None else Manifest(manifest, columns)
    if all(isinstance(file, str | os.PathLike) for file in (background, manifest)):
        # A manifest is slow to read, and is often the background too.
        background = array if Path(str(background)) == Path(str(manifest)) else background
    universe = _background(background, background_betas, tested, reading)
    in_set = _within(set(compress(chosen.ids, members)), universe, chosen.name)

    places = _places(array if has_regions or preset != "paper" else None, universe, has_regions)
    mapped = places["position"].notna().to_numpy()
    clusters = None if preset == "paper" else site_clusters(places["chromosome"].cat.codes, places["position"])
    tester = Tester(in_set, clusters, np.argsort(places["position"].to_numpy(), kind="stable"), test, seed)
    rows = [row for other in others for row in _set_rows(other, universe, tester, fdr, outcome)]
    if hits is not None:
        everywhere = np.ones(len(universe), bool)
        rows += [tester.overlap(trait, found, everywhere) for trait, found in _published_hits(hits, hits_by, universe)]
    if gene_sets:
        named = read_table(array if probe_genes is None else probe_genes, "the table of genes", columns=_ID_AND_GENE)
        rows += pathways.gene_set_rows(sets, pathways.probe_genes(named, universe), in_set, preset)
    if array and (has_regions or mapped.any()):
        if not mapped[in_set].any():
            raise InputError(f"{array.name} has no position for any site of {chosen.name}. {_ID_REMEDY}")
        if not mapped.all():
            note(f"{count(int((~mapped).sum()), 'site')} with no position in {array.name} are in no region or cluster.")
        for name, inside in _zones(places[mapped], _several(bed), by_name, islands, genes):
            annotated = np.zeros_like(mapped)
            annotated[mapped] = inside
            rows.append(tester.overlap(name, annotated, mapped))
    # An annotation is read whole, because its ids may be in any column and under any name.
    scores = array if annotation is None else read_table(annotation, "the annotation")
    if scores is not None:
        values = {column: _numbers(scores, column, universe) for column in numeric}
        keep("numeric", (in_set, values))
        rows += [tester.numeric(column, own) for column, own in values.items()]
    with together():
        for target, exported in (fasta, universe[in_set]), (background_fasta, universe):
            if array and target:
                write_fasta(array, exported, target)
    return _table(rows, preset)


def _places(array: Manifest | None, universe: pd.Index, needed: bool) -> pd.DataFrame:
    """Each site's ``chromosome`` and ``position``, NaN where the manifest has none."""
    places = pd.DataFrame({"chromosome": [], "position": []})
    try:
        places = positions(array) if array else places
    except InputError:
        if needed:
            raise
    return places.reindex(universe).astype({"chromosome": "category"})


def _several(given: Any) -> list[Any]:
    """One name, path or table as a list of one."""
    return list(given) if isinstance(given, list | tuple) else [given]


def _background(
    background: SitesLike | None, betas: MatrixLike | None, tested: set[str] | None, reading: ReadOptions | None
) -> pd.Index:
    if background is not None and betas is not None:
        raise UsageError("Give --background or --background-betas, not both.")
    if background is not None:
        stated = SiteList.read(background, "the background").ids
    elif betas is not None:
        stated = open_matrix(betas, reading, any_features=True).probes()
    elif tested is not None:
        stated = sorted(tested)
    else:
        raise UsageError(
            "State the sites that could have been chosen: --background with a list or manifest, "
            "or --background-betas with the matrix that was analysed."
        )
    return pd.Index([site for site in stated if site and (tested is None or site in tested)], dtype=object).unique()


def _within(members: set[str], universe: pd.Index, name: str) -> Bools:
    inside: Bools = universe.isin(members)
    if not inside.any():
        raise InputError(f"None of the {count(len(members), 'site')} of {name} is in the background.")
    if inside.all():
        raise InputError(f"{name} holds the whole background, so there is nothing to compare it with.")
    if outside := sorted(members.difference(universe[inside])):
        note(f"Left out {count(len(outside), 'site')} of {name} not in the background: {some(outside, 3)}.")
    return inside


def _of_class(sites: SiteList, name: str) -> Bools:
    """Which rows of a table have this ``class``."""
    if sites.table is None:
        raise UsageError(f"--class needs a table with a column class, which {sites.name} is not.")
    return np.array([cell.lower() == name.lower() for cell in sites.table.typed("class")])


def _of_sign(sites: SiteList, sign: Sign, column: str | None) -> Bools:
    """Which of the ``sites`` have an effect, or a clock's weight, of this sign."""
    effects: Floats
    if sites.table is not None and (column := column or sites.table.find(*_EFFECTS)):
        effects = sites.table.numbers(column)
    elif not column and sites.clock:
        clock, column = sites.clock, "weight"
        if clock.layers or clock.summary or clock.squares or set(clock.coefficients) != set(sites.ids):
            raise UsageError(f"--sign needs a clock with one weight for each site, which {clock.name} is not.")
        effects = np.array([clock.coefficients[site] for site in sites.ids])
    else:
        raise UsageError(
            f"--sign needs a clock, or a table with a column of effects (--effect). {sites.name} has none."
        )
    note(f"{sites.name}: using the sites whose {column} is {sign}.")
    return effects > 0 if sign == "positive" else effects < 0


def _published_hits(source: TableLike, by: str | None, universe: pd.Index) -> Iterator[tuple[str, Bools]]:
    """Each trait of a table with a row for each site and trait, and which sites of ``universe`` are its hits."""
    table = read_table(source, "the table of hits", columns=[*Table.ID_COLUMNS, *([by] if by else _TRAITS)])
    column = table.find(by) if by else table.find(*_TRAITS)
    if column is None:
        raise InputError(f"{table.name} has no column {by or 'trait'}. Name its column of traits with --hits-by.")
    places = pd.Series(universe.get_indexer(pd.Index(table.site_ids())), pd.Index(table.words(column), dtype=object))
    traits = places[places >= 0].groupby(level=0)
    if not traits.ngroups:
        raise InputError(f"No hit of {table.name} is in the background.")
    if absent := places.index.nunique() - traits.ngroups:
        note(f"Left out {count(absent, 'trait')} of {table.name} with no hit in the background.")
    for trait, rows in traits:
        yield str(trait), np.bincount(rows, minlength=len(universe)) > 0


def _other_sets(against: Sequence[SitesLike] | Mapping[str, SitesLike]) -> list[SiteList]:
    if isinstance(against, Mapping):
        lists = {name: SiteList.read(sites, name) for name, sites in against.items()}
        return [SiteList(name, found.ids, found.table) for name, found in lists.items()]
    return [SiteList.read(sites, f"set {number}") for number, sites in enumerate(_several(against), 1)]


def _set_rows(other: SiteList, universe: pd.Index, tester: Tester, fdr: float, outcome: str | None) -> Iterator[_Row]:
    members, tested = significant(other, fdr, outcome)
    scope = np.ones(len(universe), bool) if tested is None else universe.isin(tested)
    subsets = {other.name: members}
    if other.table and other.table.find("class"):
        for name in sorted(set(filter(None, compress(other.table.words("class"), members)))):
            subsets[f"{other.name}: {name}"] = members & _of_class(other, name)
    for name, rows in subsets.items():
        yield tester.overlap(name, universe.isin(set(compress(other.ids, rows))), scope)


def _zones(
    places: pd.DataFrame, beds: list[PathLike], by_name: bool, islands: PathLike | None, genes: PathLike | None
) -> Iterator[tuple[str, Bools]]:
    chromosomes = places["chromosome"].unique()
    for path in beds:
        regions = Regions.read(path, chromosomes)
        if by_name and regions.intervals["label"].nunique() > _MOST_LABELS:
            raise InputError(f"{regions.name} has more than {_MOST_LABELS} names, too many for --by-name.")
        for label, part in regions.by_label().items() if by_name else [("", regions)]:
            yield f"{regions.name}: {label}" if label else regions.name, part.covers(places)
    for source, zones in (islands, island_zones), (genes, gene_zones):
        if source:
            yield from zones(Regions.read(source, chromosomes), places).items()


def _numbers(table: Table, column: str, universe: pd.Index) -> Floats:
    values = pd.Series(table.numbers(column), table.site_ids()).groupby(level=0).mean()
    if not universe.isin(values.index).any():
        raise InputError(f"Column {table.id_column()} of {table.name} names no site of the background. {_ID_REMEDY}")
    return np.asarray(values.reindex(universe))


def _table(rows: list[_Row], preset: Preset) -> pd.DataFrame:
    kinds = {row["test"] == "rank-sum" for row in rows}
    columns = _FIRST + _OVERLAP * (False in kinds) + _NUMERIC * (True in kinds) + _TESTS + _CLUSTERED
    by_genes = any(row["test"] == "wallenius" for row in rows)
    table = pd.DataFrame(rows, columns=columns + [*_GENES_TESTED, "bias_odds", "genes"] * by_genes)
    for reason, untested in table.groupby("reason")["annotation"]:
        note(f"No test is possible for {some(untested)}: {reason}.")
    table = table.astype(
        {name: "Int64" for name in ("n_annotated", "overlap", *_CLUSTERED[:2], *_GENES_TESTED) if name in table}
    )
    table["p_fdr"] = multiple_testing.fdr(table["p"])
    return table.drop(columns=_CLUSTERED + _GENES_TESTED * by_genes) if preset == "paper" else table


def positions(manifest: Manifest) -> pd.DataFrame:
    """``chromosome`` and ``position`` (from 1) by site, for the sites that are mapped."""
    sites, chromosomes, places = (column.to_numpy() for column in manifest.positions())
    chromosome, place, _ = manifest.place_columns()
    build = f"its build, {manifest.build}" if manifest.build else "the same build"
    note(f"Positions are {chromosome} and {place} of {manifest.name}. BED files must be on {build}.")
    return pd.DataFrame({"chromosome": chromosomes, "position": places}, sites)


def island_zones(islands: Regions, places: pd.DataFrame) -> dict[str, Bools]:
    """Islands, their shores (2 kb on each side), shelves (the next 2 kb) and the open sea."""
    island, shore, shelf = (islands.widened(FLANK * step).covers(places) for step in range(3))
    return {"island": island, "shore": shore & ~island, "shelf": shelf & ~shore, "open sea": ~shelf}


def gene_zones(genes: Regions, places: pd.DataFrame) -> dict[str, Bools]:
    """Promoters (2 kb upstream, by strand), gene bodies, and what is neither."""
    intervals = genes.intervals
    if not intervals["strand"].isin(["+", "-"]).all():
        raise InputError(f"{genes.name}: promoters need each gene's strand, + or -, in the sixth column.")
    starts = np.where(intervals["strand"] == "+", intervals["start"] - FLANK, intervals["end"])
    promoter = replace(genes, intervals=intervals.assign(start=starts, end=starts + FLANK)).covers(places)
    body = genes.covers(places)
    return {"promoter": promoter, "gene body": body, "intergenic": ~(promoter | body)}


def write_fasta(manifest: Table, sites: Iterable[str], path: str | os.PathLike[str]) -> None:
    """Write each site's unconverted source sequence. The probe's own sequence would hide motifs."""
    column = manifest.find(*SEQUENCES)
    if column is None:
        raise InputError(f"{manifest.name} has no column SourceSeq or sequence.")
    sequences = pd.Series(manifest.words(column), manifest.site_ids(), dtype=object).dropna()
    chosen = sequences[~sequences.index.duplicated()].reindex(sorted(sites))
    known = chosen.dropna()
    if known.empty or not np.all(known.str.fullmatch("[ACGTRYSWKMBDHVN]+", case=False)):
        raise InputError(f"Column {column} of {manifest.name} does not hold DNA sequences for these sites.")
    if len(lacking := chosen.index.difference(known.index)):
        note(f"{manifest.name} has no sequence for {count(len(lacking), 'site')}: {some(lacking, 3)}.")
    with whole_file(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(f">{site}\n{sequence}\n" for site, sequence in known.items())
