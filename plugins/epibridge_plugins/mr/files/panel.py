"""A PLINK 1 panel, whole or with a file set per chromosome. Genotypes stay packed as bits."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epibridge import InputError
from epibridge.plugin import Bools, Ints, open_table, read_part, record_input
from epibridge_plugins.mr.files.values import Lookup, SnpSet, parse_text, parsed_blocks
from epibridge_plugins.mr.methods.linkage import Genotypes, allele_frequencies

MAGIC = bytes([0x6C, 0x1B, 0x01])
_READ_BYTES = 512 << 10
_BIM = ["chr", "snp", "cm", "pos", "ea", "oa"]
_FAM = ["family", "person", "father", "mother", "sex", "phenotype"]
_CHROMOSOMES = [*map(str, range(1, 24)), "X"]
_LOW_BITS = np.uint64(0x5555555555555555)


@dataclass(frozen=True, eq=False)
class Beds:
    """The genotype files of a panel, and which of their people are founders. Small enough to send to a worker."""

    paths: list[Path]
    founders: Bools

    @property
    def people(self) -> int:
        """How many people the LD comes from."""
        return int(self.founders.sum())

    def load(self, variants: pl.DataFrame, snps: pl.DataFrame) -> tuple[pl.DataFrame, Genotypes]:
        """The ``variants`` that share an id or position with ``snps``, with ``eaf`` added, and their genotypes."""
        variants = SnpSet(snps).filter(variants)
        width = -(-len(self.founders) // 4)
        packed = np.zeros((len(variants), -(-width // 16) * 16), dtype=np.uint8)
        files, rows = variants["file"].to_numpy(), variants["row"].to_numpy()
        for file in np.unique(files):
            packed[files == file, :width] = read_rows(self.paths[file], len(MAGIC), width, rows[files == file])
        wanted = np.zeros(packed.shape[1] * 8, dtype=bool)
        wanted[: 2 * len(self.founders) : 2] = self.founders
        people = _plane(np.packbits(wanted, bitorder="little").view("<u8")[None])
        words = packed.view("<u8")
        low, high = _plane(words), _plane(words >> np.uint64(1))
        genotypes = np.stack([high & low, high & ~low, ~(high | low)], axis=1) & people
        return variants.with_columns(eaf=pl.Series(allele_frequencies(genotypes))), genotypes


def _plane(words: Genotypes) -> Genotypes:
    """The low bit of each two-bit call, with two words folded into one. The order of people does not matter."""
    return np.asarray((words[:, ::2] & _LOW_BITS) | (words[:, 1::2] & _LOW_BITS) << np.uint64(1))


class Panel:
    """``prefix`` names a file set, or one per chromosome: with ``{chr}`` for the number, or the number left off."""

    def __init__(self, prefix: str | os.PathLike[str]) -> None:
        stems = file_sets(re.sub(r"\.(bed|bim|fam)$", "", os.fspath(prefix)), ".bed")
        self.name = f"the panel {Path(prefix).name}"
        families = [
            pl.concat(open_table(f"{stem}.fam", header=_FAM).map(_FAM[:4], lambda rows: rows)) for stem in stems
        ]
        if not all(family.equals(families[0]) for family in families):
            raise InputError(f"The .fam files of {self.name} differ. Every chromosome needs the same people.")
        # As in PLINK, only founders count towards LD.
        father, mother = (parse_text(families[0][parent]).fill_null("0") == "0" for parent in ("father", "mother"))
        self.beds = Beds([record_input(f"{stem}.bed").resolve() for stem in stems], (father & mother).to_numpy())
        if not self.beds.founders.any():
            raise InputError(f"Everybody in {self.name} has parents in the .fam file, but LD comes from founders.")
        self._bims = [open_table(f"{stem}.bim", header=_BIM) for stem in stems]

    @cached_property
    def variants(self) -> pl.DataFrame:
        """``snp``, ``chr``, ``pos``, ``ea`` (the counted allele), ``oa``, ``file`` and ``row`` of every variant."""
        return self.some_variants(lambda rows: rows)

    def some_variants(self, choose: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
        """What ``choose`` keeps of each block of `variants`, without holding the rest."""
        return pl.concat(choose(block) for file in range(len(self._bims)) for block in self._read_variants(file))

    @cached_property
    def _positions(self) -> Lookup:
        return Lookup(self.variants.select("snp", "chr", "pos"), "snp")

    def place(self, rows: pl.DataFrame) -> pl.DataFrame:
        """``rows``, where those without a position take the one that their id has in the panel."""
        unplaced = rows["chr"].is_null() | rows["pos"].is_null()
        if not unplaced.any():
            return rows
        found = self._positions.rows(rows["snp"])
        return rows.with_columns(found[column].zip_with(unplaced, rows[column]) for column in ("chr", "pos"))

    def _read_variants(self, file: int) -> Iterator[pl.DataFrame]:
        bim, bed, variants = self._bims[file], self.beds.paths[file], 0
        for block in parsed_blocks(bim, {column: column for column in _BIM if column != "cm"}):
            yield block.with_row_index("row", variants).with_columns(file=pl.lit(file, pl.Int8))
            variants += len(block)
        with bed.open("rb") as genotypes:
            if genotypes.read(len(MAGIC)) != MAGIC:
                raise InputError(f"{bed.name} is not a PLINK 1 .bed file with a row per SNP.")
        people = len(self.beds.founders)
        if bed.stat().st_size != len(MAGIC) + variants * -(-people // 4):
            raise InputError(f"The size of {bed.name} does not fit {variants:,} SNPs and {people:,} people.")


def file_sets(prefix: str, extension: str) -> list[str]:
    """The stems of the files that ``prefix`` names: itself, or one for each chromosome."""
    if Path(prefix + extension).is_file():
        return [prefix]
    folder = [f"{prefix}{os.sep}{{chr}}"] if Path(prefix).is_dir() else []
    for pattern in [prefix] if "{chr}" in prefix else [f"{prefix}{{chr}}", f"{prefix}.{{chr}}", *folder]:
        stems = (pattern.replace("{chr}", chromosome) for chromosome in _CHROMOSOMES)
        if found := [stem for stem in stems if Path(stem + extension).is_file()]:
            return found
    raise InputError(f"There is no {prefix}{extension}, nor a file for each chromosome. Write {{chr}} for its number.")


def pack_genotypes(copies: Ints) -> bytes:
    """The rows of a .bed file for ``copies`` (SNPs, people) of the first allele; −1 is a missing call."""
    codes = np.array([3, 2, 0, 1], dtype=np.uint8)[copies]
    codes = np.pad(codes, ((0, 0), (0, -copies.shape[1] % 4))).reshape(len(copies), -1, 4)
    return bytes((codes << np.array([0, 2, 4, 6], dtype=np.uint8)).sum(axis=2, dtype=np.uint8).data)


def read_rows(path: Path, start: int, width: int, rows: NDArray[np.integer]) -> NDArray[np.uint8]:
    """Some of the rows of ``width`` bytes that follow ``start``, shape (rows, width). Near ones are read together."""
    taken, order = np.empty((len(rows), width), np.uint8), np.argsort(rows, kind="stable")
    rising = rows[order].astype(np.int64)
    breaks = np.flatnonzero(np.diff(rising * width // _READ_BYTES)) + 1
    for places, near in zip(np.split(order, breaks), np.split(rising, breaks), strict=True) if len(rows) else ():
        first, last = int(near[0]), int(near[-1])
        part = np.frombuffer(read_part(path, start + first * width, (last - first + 1) * width), np.uint8)
        taken[places] = part.reshape(-1, width)[near - first]
    return taken
