"""Where the CpGs or genes lie, and the gene nearest to each CpG."""

import os
from typing import Literal

import polars as pl

from epibridge import InputError
from epibridge.plugin import Manifest, Regions, TableLike, chromosome_numbers, some
from epibridge_plugins.mr.files.values import parse_text

# An EPICv2 manifest's Name is the plain id that meQTL studies use; its IlmnID has a suffix.
_IDS = {"CpG": "cpg probe_id probe name ilmnid id", "gene": "gene gene_id probe_id probe name id"}


def read_positions(source: TableLike, kind: Literal["CpG", "gene"]) -> tuple[pl.DataFrame, str | None, str]:
    """``trait``, ``chr`` and ``pos``, once for each id and in genome order, with unplaced ones last.

    Also the table's build and its name.
    """
    names = _IDS[kind].split()
    manifest = Manifest(source, names, kind, name=f"the {kind} table")
    # R saves ids as row names, and pandas as the index.
    ids = manifest.find(*names, "", "index")
    if ids is None:
        columns = some([*manifest.columns, *manifest.unread], 12)
        raise InputError(f"{manifest.name} has no column named {' or '.join(names)}. It has {columns}.")
    placed = manifest.positions(ids).rename({"site": "trait"})
    placed = placed.with_columns(chromosome_numbers(placed["chr"])).drop_nulls()
    every = (
        parse_text(manifest.series(ids)).drop_nulls().unique().to_frame("trait").join(placed, on="trait", how="left")
    )
    return every.sort("chr", "pos", "trait", nulls_last=True), manifest.build, manifest.name


def nearest_genes(cpgs: pl.DataFrame, bed: str | os.PathLike[str]) -> pl.DataFrame:
    """``nearest_gene`` and ``gene_distance`` for each ``chr`` and ``pos``: base pairs to the gene, 0 within it.

    Of several genes around a CpG, it is the one that ends last.
    """
    regions = Regions.read(bed, cpgs["chr"].drop_nulls().unique())
    found = regions.intervals
    if found["label"].isin(["", "."]).any():
        raise InputError(f"{regions.name} needs each gene's name in the fourth column.")
    genes = pl.DataFrame(
        {
            "chr": chromosome_numbers(pl.Series(found["chromosome"].tolist())),
            "first": found["start"].to_numpy(int) + 1,
            "last": found["end"].to_numpy(int),
            "gene": found["label"].tolist(),
        }
    ).sort("first", "last", "gene")
    # A gene that lies inside an earlier one is never the nearer of the two.
    genes = genes.drop_nulls().filter(pl.col("last") == pl.col("last").cum_max().over("chr"))
    sites = cpgs.select("chr", "pos").with_row_index().drop_nulls().sort("pos")
    before, after = (
        sites.join_asof(genes, left_on="pos", right_on="first", by="chr", strategy=side, check_sortedness=False)
        for side in ("backward", "forward")
    )
    distance = pl.max_horizontal(pl.col("first") - pl.col("pos"), pl.col("pos") - pl.col("last"), 0)
    both = pl.concat([before, after]).drop_nulls().select("index", nearest_gene="gene", gene_distance=distance)
    nearest = both.sort("gene_distance", maintain_order=True).unique("index", keep="first")
    return cpgs.with_row_index().join(nearest, "index", "left", maintain_order="left")["nearest_gene", "gene_distance"]
