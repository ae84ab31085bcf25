"""Where the CpGs or genes lie."""

import polars as pl

from epibridge.errors import InputError, some
from epibridge_plugins.mr.files.blocks import Source, open_table
from epibridge_plugins.mr.files.columns import need_column
from epibridge_plugins.mr.files.values import parse_chromosomes, parse_positions, parse_text

_COLUMNS = (
    "cpg ilmnid probe_id probeid probe name gene gene_id id",
    "cpg_chr cpg_chrm probe_chr genechr gene_chr chr chromosome chrom seqnames",
    "cpg_pos probe_bp genepos gene_pos pos mapinfo position bp cpg_beg start",
)


def read_positions(source: Source, name: str) -> pl.DataFrame:
    """``trait``, ``chr`` and ``pos``, once for each id and in genome order, with unplaced ones last."""
    table = open_table(source, name)
    ids, chromosomes, positions = columns = [need_column(table, names) for names in _COLUMNS]

    def parse(block: pl.DataFrame) -> pl.DataFrame:
        return pl.select(
            trait=parse_text(block[ids]),
            chr=parse_chromosomes(block[chromosomes]),
            pos=parse_positions(block[positions], table.name),
        )

    places = table.collect(columns, parse).drop_nulls("trait").unique()
    repeated = places.filter(pl.col("trait").is_duplicated())["trait"].unique().sort()
    if len(repeated):
        raise InputError(f"{table.name} gives more than one position for {some(repeated.to_list())}.")
    if places.drop_nulls().is_empty():
        raise InputError(f"{table.name} has no row with an id, a chromosome and a position.")
    return places.sort("chr", "pos", "trait", nulls_last=True)
