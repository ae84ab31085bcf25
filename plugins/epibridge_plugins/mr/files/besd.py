"""SMR's BESD format: effects in a binary file, with the SNPs (.esi) and probes (.epi) in text beside it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epibridge import InputError
from epibridge.plugin import open_table, read_part, record_input
from epibridge_plugins.mr.files.values import parsed_blocks

_HEADER_BYTES = 64
_BLOCK_VALUES = 500_000
_SPARSE, _DENSE = 3, 5
# Older files have the same layouts, but nothing in their header after this number.
_OLDER = {0x40400000: _SPARSE, 0: _DENSE}
_UNKNOWN = -9
_SNP_COLUMNS = ["chr", "snp", "cm", "pos", "ea", "oa", "eaf"]
_PROBE_COLUMNS = ["trait_chr", "trait", "cm", "trait_pos", "gene", "strand"]


def _own(columns: list[str]) -> dict[str, str]:
    return {column: column for column in columns if column not in ("cm", "gene", "strand")}


ROLES = _own([*_SNP_COLUMNS, *_PROBE_COLUMNS, "beta", "se", "n"])


def _read_list(path: Path, columns: list[str]) -> pl.DataFrame:
    """An .esi or .epi file. Older lists of SNPs have no frequency."""
    header = columns
    if columns[-1] == "eaf" and len(open_table(path, spaced=True).header) == len(columns) - 1:
        header = columns[:-1]
    rows = pl.concat(parsed_blocks(open_table(path, header=header), _own(header)), rechunk=True)
    return rows if header == columns else rows.with_columns(eaf=pl.lit(None, pl.Float64))


class Besd:
    """A dense or sparse BESD file, checked against its two lists."""

    def __init__(self, path: Path) -> None:
        self.path = record_input(path)
        self.snps = _read_list(path.with_suffix(".esi"), _SNP_COLUMNS)
        self.probes = _read_list(path.with_suffix(".epi"), _PROBE_COLUMNS)
        kind = int(self._array("<i4", 0, 1)[0])
        if kind in _OLDER:
            kind, header, self.n, snps, probes = _OLDER[kind], 4, _UNKNOWN, len(self.snps), len(self.probes)
        elif kind in (_SPARSE, _DENSE):
            header, (self.n, snps, probes) = _HEADER_BYTES, self._array("<i4", 4, 15)[:3].tolist()
        else:
            raise InputError(f"{path.name} is of BESD type {kind}, which is neither SMR's sparse nor its dense one.")
        if (snps, probes) != (len(self.snps), len(self.probes)):
            raise InputError(
                f"{path.name} holds {snps:,} SNPs and {probes:,} probes, "
                f"but its .esi and .epi files list {len(self.snps):,} and {len(self.probes):,}."
            )
        self._indices_start: int | None = None
        if kind == _DENSE:
            self._offsets = np.arange(2 * probes + 1) * snps
            start, values = header, 2 * probes * snps
        else:
            values = int(self._array("<u8", header, 1)[0])
            self._offsets = np.array(self._array("<i8", header + 8, 2 * probes + 1))
            start = header + 8 * (2 * probes + 2)
            self._indices_start = start
            start += 4 * values
        self._values_start = start
        lengths = np.diff(self._offsets)
        in_range = self._offsets[0] == self._offsets.min() == 0 and self._offsets[-1] == self._offsets.max() == values
        paired = (lengths >= 0).all() and (lengths[::2] == lengths[1::2]).all()
        if not (in_range and paired and path.stat().st_size == start + 4 * values):
            raise self._damaged()

    def blocks(self, trait: str | None) -> Iterator[pl.DataFrame]:
        """Blocks of whole probes, or of the probe ``trait``, with a column for each of `ROLES`."""
        starts, lengths = self._offsets[:-1:2], np.diff(self._offsets)[::2]
        chosen = np.flatnonzero(self.probes["trait"].eq_missing(trait)) if trait else np.arange(len(starts))
        for probes in np.split(chosen, np.flatnonzero(np.diff(starts[chosen] // _BLOCK_VALUES)) + 1):
            counts = lengths[probes]
            probe = np.repeat(probes, counts)
            within = np.arange(len(probe)) - np.repeat(np.cumsum(counts) - counts, counts)
            first, end = (int(starts[probes[0]]), int(starts[probes[-1]] + 2 * counts[-1])) if len(probes) else (0, 0)
            values = self._array("<f4", self._values_start + 4 * first, end - first)
            effect_at = starts[probe] + within - first
            se_at = effect_at + lengths[probe]
            snp = within
            if self._indices_start is not None:
                indices = self._array("<u4", self._indices_start + 4 * first, end - first)
                snp = indices[effect_at].astype(np.int64)
                if (snp >= len(self.snps)).any() or (snp != indices[se_at]).any():
                    raise self._damaged()
            known = values[se_at] != _UNKNOWN
            yield self.snps[snp[known]].with_columns(
                *self.probes[probe[known]],
                beta=values[effect_at[known]],
                se=values[se_at[known]],
                n=pl.lit(self.n),
            )

    def _array(self, kind: str, start: int, length: int) -> NDArray[Any]:
        if start + length * np.dtype(kind).itemsize > self.path.stat().st_size:
            raise self._damaged()
        return np.frombuffer(read_part(self.path, start, length * np.dtype(kind).itemsize), kind)

    def _damaged(self) -> InputError:
        return InputError(f"{self.path.name} is cut off or damaged: its size and contents do not fit its header.")
