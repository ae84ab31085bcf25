"""The gene nearest to each CpG."""

import os

import polars as pl

from epibridge import InputError
from epibridge.plugin import Regions, chromosome_numbers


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
