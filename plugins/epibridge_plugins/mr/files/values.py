"""Cells of text as numbers, chromosomes and alleles, quick look-ups in large tables, and the frames that users get."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from epibridge import InputError
from epibridge.plugin import Floats, StoredTable, base_pairs, chromosome_numbers, without_marks

_MISSING = ["", "NA", "#NA", "#N/A", "N/A", "NaN", "nan", "NULL", "null", "None", "na", ".", "\\N"]
SITE = pl.col("chr").cast(pl.Int64) * 2**32 + pl.col("pos")


def numbers(table: pl.DataFrame, column: str) -> Floats:
    """A numeric column, NaN where missing."""
    return table[column].cast(pl.Float64).to_numpy()


def snp_names(rows: pl.DataFrame) -> pl.Series:
    """Each row's id, or else its place."""
    return rows.select(pl.coalesce("snp", pl.format("{}:{}", "chr", "pos"))).to_series()


def without(rows: pl.DataFrame, faults: Mapping[str, pl.Expr], dropped: Counter[str]) -> pl.DataFrame:
    """``rows`` less those with a fault. Each is counted in ``dropped`` under the first fault that it has."""
    kept = np.ones(len(rows), dtype=bool)
    for faulty in rows.select(**faults).fill_null(False):
        lost = kept & faulty.to_numpy() if faulty.any() else False
        dropped[faulty.name] += int(np.count_nonzero(lost))
        kept ^= lost
    return rows if kept.all() else rows.filter(pl.Series(kept))


def parsed_blocks(table: StoredTable, roles: Mapping[str, str]) -> Iterator[pl.DataFrame]:
    """Blocks with a parsed column for each of ``roles``, which name their columns."""
    return table.map(roles.values(), lambda block: parse_roles(block, roles, table.name))


def parse_roles(block: pl.DataFrame, roles: Mapping[str, str], name: str) -> pl.DataFrame:
    """A column for each of ``roles``, parsed as that role is from the column it names in the file ``name``."""

    def parse(role: str, cells: pl.Series) -> pl.Series:
        if role in ("trait", "snp", "test", "cpg", "outcome", "status", "rsid", "qc", "variant"):
            return parse_text(cells)
        if role in ("ea", "oa", "ref", "alt", "minor"):
            return parse_alleles(cells)
        if role.endswith("chr"):
            return chromosome_numbers(cells)
        values = _parse_numbers(cells, name)
        return base_pairs(values, name) if role.endswith("pos") else values

    return pl.DataFrame({role: parse(role, block[column]) for role, column in roles.items()})


def _parse_numbers(cells: pl.Series, name: str) -> pl.Series:
    """``cells`` as finite floats or null. Other text raises `InputError`, naming the file ``name``."""
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        others = parse_text(cells.filter(values.is_null())).drop_nulls()
        if len(text := others.filter(others.cast(pl.Float64, strict=False).is_null())):
            raise InputError(f"{name}: column {cells.name} must hold numbers, but has {text[0][:40]!r}.")
        if len(others):
            values = parse_text(cells).cast(pl.Float64)
    return values if values.is_finite().all() else values.set(~values.is_finite().fill_null(True), None)


def parse_text(cells: pl.Series) -> pl.Series:
    """Ids without the spaces around them; null for a word that means missing."""
    cells = without_marks(cells.cast(pl.String).str.strip_chars())
    short = cells.filter(cells.str.len_bytes() <= max(map(len, _MISSING)))
    return cells.set(cells.is_in(_MISSING), None) if short.is_in(_MISSING).any() else cells


def parse_alleles(cells: pl.Series) -> pl.Series:
    """Alleles in capitals. R turns a column of T into TRUE, and PLINK writes an unknown allele as 0."""
    cells = cells.cast(pl.String)
    spellings = cells.unique().drop_nulls()
    plain = parse_text(spellings).str.to_uppercase().replace({"TRUE": "T", "0": None})
    return cells if plain.equals(spellings) else cells.replace_strict(spellings, plain, default=None)


class Lookup:
    """The rows of ``table`` by ``key``, indexed once; a join would index or scan it for every block.

    A key whose rows disagree finds nothing.
    """

    def __init__(self, table: pl.DataFrame, key: str) -> None:
        table = table.drop_nulls(key).rechunk()
        self._keys, self._table = table[key], table.drop(key)
        hashes = self._keys.hash().to_numpy()
        order = np.argsort(hashes)
        self._hashes = hashes[order]
        # The leading bits of the hashes turn most absent keys away without a search.
        self._shift = np.uint64(64 - min((16 * len(hashes) + 1).bit_length(), 20))
        self._seen = np.zeros(2**64 >> int(self._shift), dtype=bool)
        self._seen[self._hashes >> self._shift] = True
        twins = np.flatnonzero(self._hashes[1:] == self._hashes[:-1])
        contents = table.hash_rows().to_numpy() if len(twins) else hashes
        differ = contents[order[twins]] != contents[order[twins + 1]]
        conflicts = np.searchsorted(self._hashes, self._hashes[twins[differ]])
        self._rows = pl.Series(order, dtype=pl.UInt32).scatter(conflicts, None).extend_constant(None, 1).rechunk()

    def places(self, keys: pl.Series) -> pl.Series:
        """The number of each key's row among those that have a key, null where there is none."""
        hashes = keys.hash().to_numpy()
        order, nearest = np.flatnonzero(self._seen[hashes >> self._shift]), np.full(len(keys), len(self._hashes))
        # Searching in order stays in the processor's cache, and is several times faster.
        order = order[np.argsort(hashes[order])]
        nearest[order] = np.searchsorted(self._hashes, hashes[order])
        places = self._rows.gather(nearest)
        return places.set(self._keys.gather(places).ne_missing(keys), None)

    def rows(self, keys: pl.Series) -> pl.DataFrame:
        """A row for each of ``keys``, null where there is none."""
        places = self.places(keys)
        return pl.DataFrame([column.gather(places) for column in self._table])


class SnpSet:
    """SNPs to look for in other tables, by id or by position."""

    def __init__(self, snps: pl.DataFrame) -> None:
        self._ids, self._sites = Lookup(snps.select("snp"), "snp"), Lookup(snps.select(site=SITE), "site")

    def has(self, rows: pl.DataFrame) -> pl.Series:
        """Whether each row is one of the SNPs."""
        by_site = self._sites.places(rows.select(SITE).to_series())
        return self._ids.places(rows["snp"]).is_not_null() | by_site.is_not_null()

    def filter(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows that are."""
        return rows.filter(self.has(rows))


def to_pandas(frame: pl.DataFrame) -> pd.DataFrame:
    """Unlike polars' own conversion, this needs no pyarrow."""

    def convert(column: pl.Series) -> Any:
        if column.null_count() and (column.dtype == pl.Boolean or column.dtype.is_integer()):
            masked = pd.arrays.BooleanArray if column.dtype == pl.Boolean else pd.arrays.IntegerArray
            return masked(convert(column.fill_null(strategy="zero")), column.is_null().to_numpy(writable=True))
        return (column.cast(pl.Int64) if column.dtype.is_integer() else column).to_numpy(writable=True)

    return pd.DataFrame({column.name: convert(column) for column in frame}, copy=False)
