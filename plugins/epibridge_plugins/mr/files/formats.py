"""Beyond plain tables: GWAS-VCF, SMR's BESD, GWAS-SSF's metadata, GoDMC's SNP list and eQTLGen's frequencies."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import yaml
from numpy.typing import NDArray

from epibridge import InputError
from epibridge.plugin import StoredTable, open_table, read_part, record_input, some
from epibridge_plugins.mr.files.columns import find_column, need_columns
from epibridge_plugins.mr.files.values import Lookup, parsed_blocks
from epibridge_plugins.mr.options import TraitType

VCF_START = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
_FIELDS = {
    "beta": ["ES"],
    "se": ["SE"],
    "eaf": ["AF"],
    "n": ["SS", "NS"],
    "cases": ["NC"],
    "info": ["SI"],
    "log10p": ["LP"],
}
VCF_ROLES = ("snp", "chr", "pos", "ea", "oa", *_FIELDS)
_HEADER_BYTES = 64
_BLOCK_VALUES = 500_000
_SPARSE, _DENSE = 3, 5
# Older files have the same layouts, but nothing in their header after this number.
_OLDER = {0x40400000: _SPARSE, 0: _DENSE}
_UNKNOWN = -9
_SNP_COLUMNS = ["chr", "snp", "cm", "pos", "ea", "oa", "eaf"]
_PROBE_COLUMNS = ["trait_chr", "trait", "cm", "trait_pos", "gene", "strand"]
BESD_ROLES = ("chr", "snp", "pos", "ea", "oa", "eaf", "trait_chr", "trait", "trait_pos", "beta", "se", "n")


@dataclass(frozen=True)
class Metadata:
    """What holds for a whole study, as its header or the ``-meta.yaml`` beside a GWAS-SSF file says."""

    build: str | None = None
    zero_based: bool = False
    case_control: bool = False
    n: float | None = None
    cases: float | None = None
    controls: float | None = None


def read_metadata(data: Path) -> Metadata:
    """The metadata of the file ``data``, which is empty if there is no such file beside it."""
    candidates = (data.with_name(f"{name}-meta.yaml") for name in (data.name, data.name.removesuffix(".gz")))
    path = next(filter(Path.is_file, candidates), None)
    if path is None:
        return Metadata()
    try:
        stated = yaml.load(record_input(path).read_bytes(), yaml.CBaseLoader)
        samples = stated.get("samples") or []
        n, cases, controls = (
            sum(float(sample.get(key) or 0) for sample in samples) or None
            for key in ("sample_size", "case_count", "control_count")
        )
        return Metadata(
            build=str(stated.get("genome_assembly", "")),
            zero_based=stated.get("coordinate_system") == "0-based",
            case_control=any(sample.get("case_control_study", "").lower() == "true" for sample in samples),
            n=n,
            cases=cases,
            controls=controls,
        )
    except (yaml.YAMLError, AttributeError, TypeError, ValueError):
        raise InputError(f"{path.name} is not GWAS-SSF metadata.") from None


class SnpList:
    """Adds GoDMC's rsIDs and quality flags, or eQTLGen's allele frequencies, to blocks of statistics."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        table = open_table(path)
        self._has_frequencies = find_column(table, "alleleb_all") is not None
        if self._has_frequencies:
            roles = need_columns(table, snp="snp", oa="allelea", ea="alleleb", eaf="alleleb_all")
            blocks = parsed_blocks(table, roles)
        else:
            # A multi-allelic site has a failed row for each of its rsIDs, and those rows must agree.
            failed, roles = pl.col("qc") != "PASS", need_columns(table, snp="name", rsid="rsid", qc="snp_qc")
            rsid = pl.when(~failed.fill_null(False)).then("rsid")
            blocks = (block.select("snp", rsid, failed_qc=failed) for block in parsed_blocks(table, roles))
        self._lookup = Lookup(pl.concat(blocks), "snp")

    def annotate(self, block: pl.DataFrame) -> pl.DataFrame:
        """``block`` with better ``snp`` and ``failed_qc``, or with ``eaf``."""
        listed = self._lookup.rows(block["snp"])
        if not self._has_frequencies:
            return block.with_columns(snp=listed["rsid"].fill_null(block["snp"]), failed_qc=listed["failed_qc"])
        a, b, frequency = listed
        ea, oa = pl.col("ea"), pl.col("oa")
        aligned = pl.when((ea == b) & (oa == a)).then(frequency).when((ea == a) & (oa == b)).then(1 - frequency)
        return block.with_columns(eaf=pl.coalesce("eaf", aligned))


class Vcf:
    """One trait of a GWAS-VCF, with the ``metadata`` and trait type that its header states."""

    def __init__(self, table: StoredTable, trait: str | None, role: str) -> None:
        traits = table.header[len(VCF_START) :]
        if not traits or (trait is None and len(traits) > 1) or (trait is not None and trait not in traits):
            raise InputError(
                f"{table.name} holds the traits {some(traits) or '(none)'}. Choose one with --{role}-trait."
            )
        self.trait = trait or traits[0]
        self.columns = ["#CHROM", "POS", "ID", "REF", "ALT", "INFO", "FORMAT", self.trait]
        header = "\n".join(table.comments)
        assembly = re.search(r"^##contig=.*assembly=([^,>]+)", header, re.MULTILINE)
        line = re.search(rf"^##\w+=<ID={re.escape(self.trait)},(.*)>", header, re.MULTILINE)
        stated = dict(re.findall(r"(\w+)=\"?([^,\"]*)", line[1])) if line else {}
        counts = (re.fullmatch(r"\d+(\.\d*)?", stated.get(key, "")) for key in ("TotalCases", "TotalControls"))
        cases, controls = (float(number[0]) or None if number else None for number in counts)
        types: dict[str, TraitType] = {"continuous": "quant", "casecontrol": "binary"}
        self.type = types.get(stated.get("StudyType", "").lower(), "binary" if cases else None)
        # A quantitative trait's people are all listed as controls.
        n = controls + (cases or 0) if controls and (cases or self.type == "quant") else None
        self.metadata = Metadata(assembly[1] if assembly else None, n=n, cases=cases, controls=controls)

    def unpack(self, block: pl.DataFrame) -> pl.DataFrame:
        """The block with a text column for each of `VCF_ROLES`."""
        layouts = {layout: layout.split(":") for layout in block["FORMAT"].drop_nulls().unique()}
        cells = block[self.trait].str.split_exact(":", max(map(len, layouts.values()), default=0)).struct.unnest()
        fields = {}
        for role, keys in _FIELDS.items():
            having = [(text, has.index(key)) for key in keys for text, has in layouts.items() if key in has]
            found = (pl.when(pl.col("FORMAT") == text).then(cells[:, place]) for text, place in having)
            fields[role] = pl.coalesce(*found, pl.lit(None, pl.String))
        stated = block["INFO"].str.contains("RSID=", literal=True).any()
        snp = pl.coalesce(pl.col("INFO").str.extract(r"(?:^|;)RSID=([^;]+)"), "ID") if stated else "ID"
        return block.select(snp=snp, chr="#CHROM", pos="POS", ea="ALT", oa="REF", **fields)


def _read_list(path: Path, columns: list[str]) -> pl.DataFrame:
    """An .esi or .epi file. Older lists of SNPs have no frequency."""
    header = columns
    if columns[-1] == "eaf" and len(open_table(path, spaced=True).header) == len(columns) - 1:
        header = columns[:-1]
    roles = {column: column for column in header if column in BESD_ROLES}
    rows = pl.concat(parsed_blocks(open_table(path, header=header), roles), rechunk=True)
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
        """Blocks of whole probes, or of the probe ``trait``, with a column for each of `BESD_ROLES`."""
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
