"""Probe ids: their one spelling, looking them up, and rows that share an id."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Bools, Floats, Ints
from epibridge.errors import InputError
from epibridge.io.formulas import unmarked

# EPICv2 and MSA add strand, conversion, probe type and replicate number.
_SUFFIX = re.compile(r"_[TBtb][COco][0-9][0-9]++$", re.MULTILINE)
# R numbers a repeated name: make.unique as cg00000029.1, and tibble as cg00000029...7.
_RENUMBERED = r"((?:cg\d{8}|rs\d{4,}|ch\.\w+\.\d+[FR])(?:_[TB][CO]\d\d+)?)\.(?:\.\.)?\d+"
_RENUMBERED_LINE = re.compile(f"^{_RENUMBERED}$", re.MULTILINE | re.IGNORECASE)
_NUMBERED_END = re.compile(r"\.\d++$", re.MULTILINE)
_CAPITAL_PREFIX = re.compile(r"^(?:C[Gg]|R[Ss])(?=\d+$)|^C[Hh](?=\.)", re.MULTILINE)
_PROBE = re.compile(
    rf"{_RENUMBERED}|(?:(?:cg|rs)\d+|ch\.\w+\.\d+[FR])(?:_[TB][CO]\d\d+)?|ctl_\w+|nv[-.]GRCh\S+", re.IGNORECASE
)
_FULL_CPG = re.compile(r"cg\d{8}", re.IGNORECASE)
_AGREEMENT = 1e-9
NO_PROBES = (False, 0.0)


def canonical(ids: Sequence[str], *, keep_numbers: bool = False) -> list[str]:
    """Ids as clocks spell them: ``CG00000029_TC21`` becomes ``cg00000029``. Other names are unchanged.

    So does R's ``cg00000029.1``, unless ``keep_numbers``.
    """
    text = "\n".join(ids)
    if not keep_numbers and _NUMBERED_END.search(text):
        text = _RENUMBERED_LINE.sub(r"\1", text)
    if "_" in text:
        text = _SUFFIX.sub("", text)
    if any(capital in text and f"\n{capital}" in f"\n{text}" for capital in "CR"):
        text = _CAPITAL_PREFIX.sub(lambda prefix: prefix[0].lower(), text)
    spelled = text.split("\n") if ids else []
    if "'" in text:
        spelled = list(map(unmarked, spelled))
    if len(spelled) != len(ids):
        raise InputError("A probe id holds a line break.")
    return spelled


def term_ids(ids: Sequence[str]) -> list[str]:
    """`canonical` for a model's terms, which stay apart if it weighs both ``cg00000029`` and ``cg00000029.1``."""
    probes = canonical(ids)
    return probes if len(set(probes)) == len(probes) else canonical(ids, keep_numbers=True)


def is_probe(name: str) -> bool:
    """Whether ``name`` is the id of an Illumina methylation probe."""
    return _PROBE.fullmatch(name) is not None


def probe_evidence(names: Sequence[str]) -> tuple[bool, float]:
    """How much ``names`` look like probe ids, for comparing axes; `NO_PROBES` if none does.

    Samples may be called CG01 or RS12, so an eight-digit CpG counts first, and then the share of probe ids.
    """
    probes = [name for name in names[:: len(names) // 1000 + 1] if is_probe(name)]
    return any(map(_FULL_CPG.match, probes)), len(probes) / max(1, min(len(names), 1000))


def encode(probes: Sequence[str]) -> NDArray[np.bytes_]:
    """``probes`` as an array of UTF-8 bytes."""
    return np.array("\n".join(probes).encode().split(b"\n") if probes else [], dtype=np.bytes_)


@dataclass(frozen=True)
class ProbeIndex:
    """Distinct ids in rising order: a tenth of the size of a dict, and quick to send to a cluster."""

    ids: NDArray[np.bytes_]

    @classmethod
    def of(cls, probes: Iterable[str]) -> Self:
        """The index of ``probes``, which may come in any order and repeat."""
        return cls(encode(sorted(set(probes))))

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, part: slice) -> list[str]:
        return ProbeIndex(self.ids[part]).names()

    def names(self) -> list[str]:
        """The ids as text."""
        return [name.decode() for name in self.ids.tolist()]

    def find(self, probes: Sequence[str]) -> Ints:
        """The position of each probe, or -1."""
        wanted = encode(probes)
        if not len(self):
            return np.full(len(wanted), -1)
        # Searching with wider ids would copy the whole index.
        rows = np.searchsorted(self.ids, wanted.astype(self.ids.dtype)).clip(max=len(self) - 1)
        return np.where(self.ids[rows] == wanted, rows, -1)

    def holds(self, probes: Sequence[str]) -> Bools:
        """Whether each probe is here."""
        return self.find(probes) >= 0


class SeenProbes:
    """The ids met so far, at 8 bytes each. Two ids with one hash look like a repeat, so a repeat needs checking."""

    def __init__(self) -> None:
        # Sorted arrays of falling sizes, merged as they meet, so that there are only ever a few.
        self._levels: list[Ints] = []

    def add(self, probes: Sequence[str]) -> list[str]:
        """Add ``probes``, and return each of them that may have been met already."""
        hashes = np.fromiter(map(hash, probes), np.int64, len(probes))
        order = np.argsort(hashes)
        new = hashes[order]
        known = np.zeros(len(new), bool)
        known[1:] = new[1:] == new[:-1]
        for level in self._levels:
            known |= level.take(np.searchsorted(level, new), mode="clip") == new
        while self._levels and len(self._levels[-1]) <= 2 * len(new):
            new = np.sort(np.concatenate([self._levels.pop(), new]))
        self._levels += [new] if len(new) else []
        return [probes[row] for row in order[known].tolist()]


def merge_repeats(
    stored: Sequence[str], values: Floats, source: str, has_replicates: Callable[[], bool]
) -> tuple[list[str], Floats]:
    """One row per probe. Array replicates are averaged, skipping gaps.

    Rows that no suffix tells apart must agree, unless they have none and the matrix ``has_replicates``.
    """
    probes = canonical(stored)
    if len(set(probes)) == len(probes):
        return probes, values
    designs: dict[tuple[str, str], list[Floats]] = defaultdict(list)
    for probe, spelling, row in zip(probes, stored, values, strict=True):
        designs[probe, _RENUMBERED_LINE.sub(r"\1", spelling).lower()].append(row)
    rows: dict[str, list[Floats]] = defaultdict(list)
    for (probe, design), alike in designs.items():
        if len(alike) > 1 and not (np.fmax.reduce(alike) - np.fmin.reduce(alike) > _AGREEMENT).any():
            alike = [np.fmax.reduce(alike)]
        if len(alike) > 1 and (_SUFFIX.search(design) or not is_probe(probe) or not has_replicates()):
            raise InputError(
                f"{source}: {probe} is repeated with different values, and not as the replicates on an array are. "
                "Two tables, such as betas and p-values, may have been joined. Keep one row for each probe."
            )
        rows[probe] += alike
    kept = np.array([row for found in rows.values() for row in found])
    starts = np.cumsum([0, *map(len, rows.values())])[:-1]
    measured = ~np.isnan(kept)
    with np.errstate(invalid="ignore"):
        means = np.add.reduceat(np.where(measured, kept, 0), starts) / np.add.reduceat(measured, starts, dtype=int)
    return list(rows), means
