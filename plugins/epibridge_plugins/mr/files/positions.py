"""Where the CpGs or genes lie."""

from typing import Literal

import polars as pl

from epibridge.errors import InputError, some
from epibridge.io.tables import read_table
from epibridge_plugins.mr.files.blocks import LargeTable, Source
from epibridge_plugins.mr.files.columns import need_column
from epibridge_plugins.mr.files.values import parse_chromosomes, parse_positions

# An EPICv2 manifest's Name is the plain id that meQTL studies use; its IlmnID has a suffix.
_IDS = {"CpG": "cpg probe_id probeid probe name ilmnid id", "gene": "gene gene_id probe_id probe name id"}
_CHROMOSOMES = "{0}_chr {0}chr {0}_chrm probe_chr chr chromosome chrom seqnames"
_POSITIONS = "{0}_pos {0}pos probe_bp pos mapinfo position bp {0}_beg start"


def read_positions(source: Source, kind: Literal["CpG", "gene"]) -> pl.DataFrame:
    """``trait``, ``chr`` and ``pos``, once for each id and in genome order, with unplaced ones last."""
    table = read_table(source, f"the {kind} table")
    header = LargeTable(table.name, table.columns)
    columns = [need_column(header, names.format(kind.lower())) for names in (_IDS[kind], _CHROMOSOMES, _POSITIONS)]
    ids, chromosomes, positions = (pl.Series(column, table.words(column), pl.String) for column in columns)
    places = pl.DataFrame(
        {"trait": ids, "chr": parse_chromosomes(chromosomes), "pos": parse_positions(positions, table.name)}
    )
    places = places.drop_nulls("trait")
    placed = places.drop_nulls().unique()
    repeated = placed.filter(pl.col("trait").is_duplicated())["trait"].unique().sort()
    if len(repeated):
        raise InputError(f"{table.name} gives more than one position for {some(repeated.to_list())}.")
    if placed.is_empty():
        raise InputError(f"{table.name} has no row with an id, a chromosome and a position.")
    every = places.select("trait").unique().join(placed, on="trait", how="left")
    return every.sort("chr", "pos", "trait", nulls_last=True)
