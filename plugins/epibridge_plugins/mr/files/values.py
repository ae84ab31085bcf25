"""Cells of text as numbers, chromosomes and alleles, and quick look-ups in large tables."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import polars as pl

from epibridge.arrays import Floats
from epibridge.errors import InputError

MISSING = ["", "NA", "#NA", "#N/A", "N/A", "NaN", "nan", "NULL", "null", "None", "na", ".", "\\N"]
SITE = pl.col("chr").cast(pl.Int64) * 2**32 + pl.col("pos")
_LETTERED = {"X": "23", "Y": "24", "XY": "25", "M": "26", "MT": "26"}
_LONGEST_CHROMOSOME = 2**31 - 1


def numbers(table: pl.DataFrame, column: str) -> Floats:
    """A numeric column, NaN where missing."""
    return table[column].cast(pl.Float64).to_numpy()


def without(rows: pl.DataFrame, faults: Mapping[str, pl.Expr], dropped: Counter[str]) -> pl.DataFrame:
    """``rows`` less those with a fault. Each is counted in ``dropped`` under the first fault that it has."""
    for reason, fault in faults.items():
        kept = rows.filter(~fault.fill_null(False))
        dropped[reason] += len(rows) - len(kept)
        rows = kept
    return rows


def parse_numbers(cells: pl.Series, name: str) -> pl.Series:
    """``cells`` as finite floats or null. Other text raises `InputError`, naming the file ``name``."""
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        cells = cells.cast(pl.String).str.strip_chars()
        values = cells.cast(pl.Float64, strict=False)
        text = cells.filter(values.is_null() & ~cells.is_in(MISSING))
        if len(text):
            raise InputError(f"{name}: column {cells.name} must hold numbers, but has {text[0][:40]!r}.")
    return values if values.is_finite().all() else values.set(~values.is_finite().fill_null(True), None)


def parse_positions(cells: pl.Series, name: str) -> pl.Series:
    """Base-pair positions; null for missing ones and for the codes 0 and −9."""
    values = parse_numbers(cells, name)
    wrong = values.filter((values != values.floor()) | (values > _LONGEST_CHROMOSOME))
    if len(wrong):
        raise InputError(f"{name}: column {cells.name} must hold positions in base pairs, but has {wrong[0]:g}.")
    return values.set((values <= 0).fill_null(False), None).cast(pl.Int64)


def parse_chromosomes(cells: pl.Series) -> pl.Series:
    """Chromosomes as numbers, with or without ``chr``: X is 23, Y 24. Null for anything else."""
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        cells = cells.cast(pl.String)
        spellings = cells.unique().drop_nulls()
        plain = spellings.str.strip_chars().str.to_uppercase().str.strip_prefix("CHR").replace(_LETTERED)
        values = cells.replace_strict(spellings, plain.cast(pl.Float64, strict=False), default=None)
    return values.set(~values.is_between(1, 99).fill_null(True), None).cast(pl.Int8)


def parse_build(text: str | None) -> str | None:
    """GRCh36, GRCh37 or GRCh38, from any spelling such as hg19 or 37."""
    number = re.search(r"(?<!\d)(36|37|38|18|19)(?!\d)", text or "")
    return "GRCh" + {"18": "36", "19": "37"}.get(number[1], number[1]) if number else None


def parse_text(cells: pl.Series) -> pl.Series:
    """Ids without the spaces around them."""
    return cells.cast(pl.String).str.strip_chars()


def parse_alleles(cells: pl.Series) -> pl.Series:
    """Alleles in capitals. R turns a column of T into TRUE, and PLINK writes an unknown allele as 0."""
    cells = cells.cast(pl.String)
    spellings = cells.unique().drop_nulls()
    plain = spellings.str.strip_chars().str.to_uppercase().replace({"TRUE": "T", "0": None})
    return cells if plain.equals(spellings) else cells.replace_strict(spellings, plain, default=None)


class Lookup:
    """The rows of ``table`` by a text ``key``, indexed once; a join would index or scan it for every block.

    A key whose rows disagree finds nothing.
    """

    def __init__(self, table: pl.DataFrame, key: str) -> None:
        table = table.drop_nulls(key)
        if table[key].n_unique() < len(table):
            table = table.unique().unique(key, keep="none")
        hashes = table[key].hash().to_numpy()
        order = np.argsort(hashes)
        self._hashes, self._key = hashes[order], key
        self._table = pl.concat([table[order], table.clear(1)], rechunk=True)

    def rows(self, keys: pl.Series) -> pl.DataFrame:
        """A row for each of ``keys``, null where there is none."""
        runs = keys.rle()
        values = runs.struct.field("value")
        places = np.searchsorted(self._hashes, values.hash().to_numpy())
        found = (self._table[self._key].gather(places) == values).fill_null(False).to_numpy()
        places = np.repeat(np.where(found, places, len(self._hashes)), runs.struct.field("len").to_numpy())
        return self._table.drop(self._key)[places]
