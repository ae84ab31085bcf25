"""Probe annotation from an Illumina manifest, or from minfi's ``getAnnotation`` saved as a table."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from epibridge.errors import InputError, some, suggestion
from epibridge.io.probes import canonical
from epibridge.io.text.files import open_bytes
from epibridge.record import note, record_input
from epibridge_plugins.sem.index import ProbeIndex, encode

if TYPE_CHECKING:
    import polars as pl

    from epibridge.io.tables import TableLike

_ID_COLUMNS = ("name", "ilmnid", "probe", "probe_id", "probeid", "cpg", "id", "index", "")
_SNP_COLUMNS = ("sbe_rs", "cpg_rs", "probe_rs", "probe_snps", "probe_snps_10")
# EPIC manifests list even the rarest variants, which touch most probes.
_FREQUENCY_COLUMN, _COMMON = "snp_minorallelefrequency", 0.01
_NOTHING = ["", "na", "nan", "<na>", "n/a", "#n/a", "null", "none", ".", "-", "false", "0", "0.0"]
_FEATURE_COLUMNS = {
    "island": ("relation_to_island", "relation_to_ucsc_cpg_island"),
    "source_cpgs": ("sourceseq",),
    "colour": ("color", "color_channel"),
    "extension_snp": ("sbe_rs",),
    "regulatory_feature": ("regulatory_feature_group",),
    "dmr": ("dmr",),
    "dnase": ("dhs", "dnase_hypersensitivity_name"),
    "enhancer": ("enhancer", "450k_enhancer", "x450k_enhancer"),
}
_YES_OR_NO = ("extension_snp", "dnase", "enhancer")
_PREAMBLE_LINES = 20


@dataclass(frozen=True)
class Manifest:
    """Annotation of ``probes``. Each feature has its distinct values, and for each probe a position among them."""

    name: str
    probes: ProbeIndex
    features: dict[str, tuple[NDArray[Any], NDArray[np.int32]]]

    def at(self, probes: Sequence[str]) -> dict[str, NDArray[Any]]:
        """The features of ``probes``. For an unlisted probe, numbers are NaN and categories are empty."""
        rows = self.probes.find(probes)
        return {
            name: np.where(rows < 0, "" if levels.dtype.kind == "U" else np.nan, levels[codes[rows]])
            for name, (levels, codes) in self.features.items()
        }


def read_manifest(source: TableLike, drop_snps: bool, snp_columns: Sequence[str]) -> tuple[Manifest, list[str]]:
    """The annotation in ``source``, and with ``drop_snps`` its probes that have a SNP."""
    import polars as pl

    name, table = _open(source)
    text = {
        column.strip().lower(): pl.col(column).fill_null("").str.strip_chars()
        for column in table.collect_schema().names()
    }
    id_column = next((column for column in _ID_COLUMNS if column in text), None)
    if id_column is None:
        raise InputError(f"{name} has no column of probe ids. Call it Name, IlmnID or probe.")
    wanted = {
        feature: _feature(feature, text[found[0]])
        for feature, spellings in _FEATURE_COLUMNS.items()
        if (found := [column for column in spellings if column in text])
    }
    snp = _has_snp(name, text, snp_columns) if drop_snps else pl.lit(False)
    try:
        rows = table.select(probe=text[id_column], snp=snp, **wanted).collect(engine="streaming")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{name} cannot be read as a manifest: {str(error).splitlines()[0]}") from None
    probes = canonical(rows["probe"].to_list())
    if not probes:
        raise InputError(f"{name} lists no probes.")
    ids, first = np.unique(encode(probes), return_index=True)
    features = {feature: _coded(rows[feature].gather(first)) for feature in wanted}
    return Manifest(name, ProbeIndex(ids), features), list(compress(probes, rows["snp"]))


def _open(source: TableLike) -> tuple[str, pl.LazyFrame]:
    """A CSV goes to polars, which reads only the few columns needed, in a quarter of `read_table`'s memory."""
    import polars as pl

    from epibridge.io.tables import read_table

    if isinstance(source, str | os.PathLike) and Path(source).name.lower().endswith((".csv", ".csv.gz")):
        path = record_input(source)
        with open_bytes(path, path.name) as file:
            head = list(islice(file, _PREAMBLE_LINES))
        start = next((number for number, line in enumerate(head, 1) if line.startswith(b"[Assay]")), 0)
        if len(head) > start and b"," in head[start]:
            return path.name, pl.scan_csv(
                path,
                skip_lines=start,
                infer_schema=False,
                truncate_ragged_lines=bool(start),
                encoding="utf8-lossy",
                glob=False,
            )
    table = read_table(source, "the manifest")
    columns = {column: table.text(column).fillna("").tolist() for column in table.columns}
    return table.name, pl.LazyFrame(columns, schema=dict.fromkeys(columns, pl.String))


def _filled(cells: pl.Expr) -> pl.Expr:
    return ~cells.str.to_lowercase().is_in(_NOTHING)


def _feature(name: str, cells: pl.Expr) -> pl.Expr:
    import polars as pl

    if name == "source_cpgs":
        return cells.str.count_matches("CG").cast(float)
    if name in _YES_OR_NO:
        return _filled(cells).cast(float)
    return pl.when(_filled(cells)).then(cells).otherwise(pl.lit("OpenSea" if name == "island" else "none"))


def _has_snp(name: str, text: dict[str, pl.Expr], columns: Sequence[str]) -> pl.Expr:
    import polars as pl

    for column in columns:
        if column.lower() not in text:
            raise InputError(f"{name} has no column {column}.{suggestion(column, text)}")
    if columns := columns or [column for column in _SNP_COLUMNS if column in text]:
        note(f"SNP probes are those with an entry under {some(columns)} in {name}.")
        return pl.any_horizontal(_filled(text[column.lower()]) for column in columns)
    if _FREQUENCY_COLUMN not in text:
        raise InputError(f"{name} has none of the usual SNP columns. Name yours with --snp-columns.")
    note(f"SNP probes are those with a minor allele frequency of at least {_COMMON:.0%} in {name}.")
    frequencies = text[_FREQUENCY_COLUMN].str.split(";").cast(pl.List(pl.Float64), strict=False)
    return frequencies.list.max().fill_null(0) >= _COMMON


def _coded(column: pl.Series) -> tuple[NDArray[Any], NDArray[np.int32]]:
    return np.array(column.unique().sort().to_list()), column.rank("dense").to_numpy().astype(np.int32) - 1
