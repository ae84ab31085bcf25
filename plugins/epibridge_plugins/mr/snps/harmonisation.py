"""Finding one study's SNPs in another and aligning their alleles, as TwoSampleMR's action 2 does, and in the panel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epibridge.plugin import Bools, Floats, Ints
from epibridge_plugins.mr.files.panel import Beds
from epibridge_plugins.mr.files.values import SITE, numbers
from epibridge_plugins.mr.methods.linkage import clump_leaders, correlate

_AMBIGUOUS = (0.42, 0.58)
_PALINDROMES = ({"A", "T"}, {"C", "G"})
_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_IDENTITY = ["snp", "chr", "pos", "ea", "oa"]
_MOST_LD_CELLS = 4_000_000


class Reason(IntEnum):
    """Why a SNP cannot be used."""

    usable = 0
    absent = 1
    alleles_differ = 2
    repeated = 3
    ambiguous_strand = 4
    invariant = 5


@dataclass(frozen=True)
class Alignment:
    """For each of our rows: its ``row`` in the other table, the ``sign`` that turns that row's effect to our effect
    allele, and a `Reason`. ``row`` and ``sign`` also hold for an ambiguous strand, going by the letters alone.
    ``other_strand`` marks the usable rows that the other table reports on the opposite strand.
    """

    row: Ints
    sign: Floats
    reason: Ints
    other_strand: Bools

    @property
    def usable(self) -> Bools:
        """Whether the effect can be aligned."""
        return np.asarray(self.reason == Reason.usable)

    @property
    def same_snp(self) -> Bools:
        """Whether the SNP was found, even if its strand is unknown."""
        return np.asarray(self.usable | (self.reason == Reason.ambiguous_strand))

    def of(self, rows: Ints | int) -> "Alignment":
        """The alignment of some of our rows."""
        return Alignment(self.row[rows], self.sign[rows], self.reason[rows], self.other_strand[rows])

    def take(self, table: pl.DataFrame, column: str) -> Floats:
        """A column of the other table in our rows' order, NaN where the SNP was not found."""
        return np.append(numbers(table, column), np.nan)[self.row]

    def effect(self, table: pl.DataFrame) -> Floats:
        """The other table's effect of our effect allele."""
        return self.take(table, "beta") * self.sign

    def frequency(self, table: pl.DataFrame) -> Floats:
        """The other table's frequency of our effect allele."""
        frequency = self.take(table, "eaf")
        return np.where(self.sign < 0, 1 - frequency, frequency)


class Aligner:
    """Aligns other tables to ``rows``. A SNP that many rows share is looked up once."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.snps = rows.select(_IDENTITY).unique(maintain_order=True).with_row_index("ours")
        found = rows.select(_IDENTITY).join(self.snps, on=_IDENTITY, nulls_equal=True, maintain_order="left")
        self._snp_of_row = found["ours"].to_numpy().astype(np.int64)
        self._frequency = numbers(rows, "eaf")

    def align(self, theirs: pl.DataFrame) -> Alignment:
        """Match by id, else by position; alleles tell the rows of a multi-allelic site apart."""
        return self.align_traits(theirs, np.zeros(len(theirs), dtype=np.int64), 1).of(0)

    def align_traits(self, theirs: pl.DataFrame, traits: Ints, count: int) -> Alignment:
        """`align` for ``count`` traits at once, which ``traits`` numbers row by row. Arrays are (count, rows)."""
        slots = np.arange(count)[:, None] * len(self.snps) + self._snp_of_row
        row, reason, relations = _match(self.snps, theirs, traits, count)
        row, reason, relations = row[slots], reason[slots], relations[slots]
        sign = relations[..., 0].astype(float)
        palindromic, one_allele, complemented = np.moveaxis(relations[..., 1:], 2, 0) > 0
        by_letters = Alignment(row, sign, reason, complemented)
        ours, other = (np.nan_to_num(side, nan=0.5) for side in (self._frequency, by_letters.frequency(theirs)))
        low, high = _AMBIGUOUS
        unclear = ((ours > low) & (ours < high)) | ((other > low) & (other < high))
        agree = ((ours < low) & (other < low)) | ((ours > high) & (other > high))
        ambiguous = np.where(one_allele, palindromic | ~agree, palindromic & unclear) & by_letters.usable
        turned = palindromic & ~ambiguous & ((ours < 0.5) != (other < 0.5))
        reason = np.where(ambiguous, Reason.ambiguous_strand, reason)
        return Alignment(
            row, np.where(turned, -sign, sign), reason, (complemented | turned) & (reason == Reason.usable)
        )


def repeats(groups: Ints, alignment: Alignment, rows: pl.DataFrame) -> Bools:
    """Our rows that repeat a SNP within their group: all but one if they agree, and all if they do not."""
    found = np.flatnonzero(alignment.same_snp)
    key = groups[found].astype(np.int64) << 32 | alignment.row[found]
    repeated = np.zeros(len(groups), dtype=bool)
    if (np.diff(np.sort(key)) == 0).any():
        effect = (numbers(rows, "beta") * alignment.sign)[found]
        table = pl.DataFrame({"key": key, "effect": effect, "se": numbers(rows, "se")[found]})
        conflict = pl.struct("effect", "se").n_unique().over("key") > 1
        repeated[found] = table.select(conflict | ~pl.col("key").is_first_distinct()).to_series().to_numpy()
    return repeated


def allele_relations(ours: pl.DataFrame, theirs: pl.DataFrame) -> NDArray[np.int8]:
    """How the alleles of two tables relate row by row, shape (rows, 4): see `_relate`."""
    letters = pl.DataFrame({"ea": ours["ea"], "oa": ours["oa"], "e": theirs["ea"], "o": theirs["oa"]})
    first = letters.with_row_index().select(pl.col("index").first().over(letters.columns)).to_series().to_numpy()
    distinct = np.flatnonzero(first == np.arange(len(first)))
    relations = np.empty((len(first), 4), dtype=np.int8)
    relations[distinct] = np.reshape([_relate(*row) for row in letters[distinct].rows()], (-1, 4))
    return np.asarray(relations[first])


def _match(snps: pl.DataFrame, theirs: pl.DataFrame, traits: Ints, count: int) -> tuple[Ints, Ints, NDArray[np.int8]]:
    """For each trait and each of ``snps``: its row in ``theirs`` or −1, a `Reason`, and the `allele_relations`."""
    row, reason = np.full(count * len(snps), -1), np.full(count * len(snps), Reason.absent)
    relations = np.zeros((len(row), 4), dtype=np.int8)
    for key in (pl.col("snp"), SITE):
        if not len(unmatched := np.flatnonzero((row < 0).reshape(count, len(snps)).any(axis=0))):
            break
        left = snps[unmatched].lazy().select("ours", key=key)
        pairs = left.join(theirs.lazy().select(key=key).with_row_index("theirs"), on="key").collect(engine="in-memory")
        snp, other = pairs["ours"].to_numpy(), pairs["theirs"].to_numpy()
        ours = traits[other] * len(snps) + snp
        still_open = row[ours] < 0
        snp, ours, other = (values[still_open] for values in (snp, ours, other))
        related = allele_relations(snps["ea", "oa"][snp], theirs["ea", "oa"][other])
        reason[ours] = Reason.alleles_differ
        fitting = np.flatnonzero(related[:, 0])
        fitting = fitting[np.argsort(ours[fitting] << 32 | other[fitting])]
        ours, other, related = ours[fitting], other[fitting], related[fitting]
        first = np.diff(ours, prepend=-1) != 0
        row[ours[first]], relations[ours[first]], reason[ours] = other[first], related[first], Reason.usable
        differing = ~first
        # Rows of a panel have no effect to compare, so two of them never count as the same.
        if "beta" in theirs and differing.any():
            beta, se, chosen = numbers(theirs, "beta"), numbers(theirs, "se"), row[ours]
            differing = (beta[other] * related[:, 0] != beta[chosen] * relations[ours, 0]) | (se[other] != se[chosen])
        reason[ours[differing]] = Reason.repeated
    return row, reason, relations


@lru_cache(maxsize=10_000)
def _relate(ea: str | None, oa: str | None, e: str | None, o: str | None) -> tuple[float, bool, bool, bool]:
    """The sign (+1 if their alleles ``e``, ``o`` are our ``ea``, ``oa``, −1 if exchanged, 0 if neither), and whether
    the SNP is palindromic, lacks an allele on one side, or was matched on the other strand.
    """
    palindromic = {ea, oa} in _PALINDROMES or {e, o} in _PALINDROMES
    if not (ea and oa and e and o):
        exchanged = ea == o if o else e == oa
        return 0.0 if not (ea and e) else 1.0 if ea == e else -1.0 if exchanged else 0.0, palindromic, True, False
    if {ea, oa} == {"I", "D"}:
        e, o = _as_codes(e, o)
    elif {e, o} == {"I", "D"}:
        ea, oa = _as_codes(ea, oa)
    for complemented, theirs in ((False, (e, o)), (True, (e.translate(_COMPLEMENT), o.translate(_COMPLEMENT)))):
        if theirs in ((ea, oa), (oa, ea)) and ea != oa:
            return 1.0 if theirs == (ea, oa) else -1.0, palindromic, False, complemented
    return 0.0, palindromic, False, False


def _as_codes(first: str, second: str) -> tuple[str, str]:
    """Spelled-out alleles as I (the longer) and D. Those of equal length stay as they are."""
    if len(first) == len(second):
        return first, second
    return ("I", "D") if len(first) > len(second) else ("D", "I")


class Locus:
    """``rows`` are sorted by position within ``groups`` (one per CpG), which settles ties between SNPs.

    ``panel`` aligns the panel's ``variants`` to each row's effect allele.
    """

    def __init__(
        self, rows: pl.DataFrame, variants: pl.DataFrame, beds: Beds, groups: Ints | None = None, missing: str = "mean"
    ) -> None:
        self.rows, self.people, self._pairwise = rows, beds.people, missing == "pairwise"
        self.groups = np.zeros(len(rows), dtype=np.int64) if groups is None else groups
        self.aligner = Aligner(rows)
        self.variants, self._genotypes = beds.load(variants, self.aligner.snps)
        panel = self.aligner.align(self.variants)
        self.frequency = panel.frequency(self.variants)
        invariant = panel.same_snp & np.isnan(self.frequency)
        self.panel = replace(panel, reason=np.where(invariant, Reason.invariant, panel.reason))

    def clumps(self, candidates: Bools, strength: Floats, r2: float) -> tuple[Ints, Ints]:
        """The candidate rows by group and falling |strength|, and the row that leads the clump of each."""
        rows = np.flatnonzero(candidates)
        rows = rows[np.lexsort((-np.abs(strength[rows]), self.groups[rows]))]
        return rows, rows[clump_leaders(self._genotypes, self.panel.row[rows], self.groups[rows], r2)]

    def clump(self, candidates: Bools, strength: Floats, r2: float) -> Ints:
        """The rows that lead a clump, by group and falling |strength|."""
        rows, leaders = self.clumps(candidates, strength, r2)
        return np.asarray(rows[rows == leaders])

    def stacks(self, rows: Ints) -> Iterator[tuple[Ints, Ints]]:
        """``rows``, which are sorted by group, as groups (n,) that have k rows each, with those rows (n, k)."""
        groups, starts, counts = np.unique(self.groups[rows], return_index=True, return_counts=True)
        for k in np.unique(counts).tolist():
            alike = np.flatnonzero(counts == k)
            for part in np.array_split(alike, min(len(alike), 1 + len(alike) * k * k // _MOST_LD_CELLS)):
                yield groups[part], rows[starts[part, None] + np.arange(k)]

    def ld(self, rows: Ints, others: Ints | None = None) -> Floats:
        """The correlations (n, a, b) of the effect alleles of ``rows`` (n, a) with themselves or ``others`` (n, b)."""
        others = rows if others is None else others
        first, second = (np.ascontiguousarray(self.panel.row[side]) for side in (rows, others))
        ld: Floats = correlate(self._genotypes, first, second, self._pairwise)
        ld *= self.panel.sign[rows][:, :, None]
        ld *= self.panel.sign[others][:, None, :]
        return ld
