"""The one source of blocks of probes, on which every method that reads a matrix is built."""

from __future__ import annotations

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from epibridge.arrays import Floats
from epibridge.errors import InputError, count, some
from epibridge.io.options import ReadOptions
from epibridge.io.probes import NO_PROBES, canonical, merge_repeats, probe_evidence
from epibridge.io.scale import Scale, settle_scale
from epibridge.io.source import Piece, Source
from epibridge.parallel import parallel_map
from epibridge.progress import progress
from epibridge.record import note

if TYPE_CHECKING:
    import pandas as pd

    from epibridge.io.sheets import Sheet
    from epibridge.io.tables import TableLike

Part = TypeVar("Part")
Whole = TypeVar("Whole")
MatrixLike: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Matrix | Any"

_BLOCK_VALUES = 250_000
# More threads than this gain nothing on one file, and each holds a piece in memory.
_MOST_THREADS = 8


@dataclass(frozen=True)
class Block:
    """Distinct probes and their betas: float64, shape (probes, samples), NaN where missing.

    ``values`` may be the caller's own memory, so it is never written to.
    """

    probes: list[str]
    values: Floats

    def take(self, probes: Sequence[str]) -> Floats:
        """A new array of the rows of ``probes``, in that order; NaN for a probe that is not here."""
        position = {probe: row for row, probe in enumerate(self.probes)}
        rows = np.array([position.get(probe, -1) for probe in probes], dtype=int)
        taken = np.full((len(rows), self.values.shape[1]), np.nan)
        taken[rows >= 0] = self.values[rows[rows >= 0]]
        return taken

    def only(self, probes: frozenset[str]) -> Block:
        """The rows that are among ``probes``."""
        rows = [row for row, probe in enumerate(self.probes) if probe in probes]
        return Block([self.probes[row] for row in rows], self.values[rows])


def stack(blocks: Iterable[Block]) -> Block:
    """One block from several, of which there is at least one."""
    parts = list(blocks)
    return Block([probe for part in parts for probe in part.probes], np.concatenate([p.values for p in parts]))


class Matrix:
    """Betas of probes × samples, read on demand and in parallel. `open_matrix` makes one."""

    def __init__(self, source: Source, options: ReadOptions, *, any_features: bool = False) -> None:
        self.name = source.name
        self.samples = source.samples
        self._options = options
        self._source = source
        _check_samples(self.name, self.samples)
        preview = source.preview()
        if not len(preview):
            raise InputError(f"{self.name} has sample names but no probes.")
        ids = next(iter(source.pieces(0))).open().ids
        self.has_probe_ids = probe_evidence(ids) > NO_PROBES
        if self.has_probe_ids:
            self._scale = settle_scale(preview, self.name, self.samples)
        elif any_features:
            note(f"{self.name} has no probe ids. Its rows are taken as features, and its values as they are.")
            self._scale = Scale(self.name, self.samples, -sys.float_info.max, sys.float_info.max)
        else:
            raise InputError(
                f"{self.name} has no probe ids such as cg00000029: its rows are named {some(ids[:3])}, … "
                f"and its columns {some(self.samples[:3])}, …"
            )
        self._repeats: dict[str, int] | None = None

    def join_sheet(self, samples: TableLike | None = None) -> Sheet | None:
        """The sheet ``samples`` in this matrix's sample order, or else the sheet that it carries, or None."""
        sheet = self._source.sheet if samples is None else samples
        if sheet is None:
            return None
        from epibridge.io.sheets import join_sheet

        return join_sheet(sheet, self.samples, self._options)

    def select(self, probes: Iterable[str]) -> Block:
        """Those of ``probes`` that the matrix has, in its own order. Few other rows are parsed."""
        wanted = frozenset(probes)
        results = list(self._read(_Task(self._scale, hold=wanted), len(wanted)))
        stored = [name for result in results for name in result.held_ids]
        return self._merged(stored, np.concatenate([result.held for result in results]))

    def load(self) -> Block:
        """The whole matrix in memory."""
        return self.scan(_unchanged, stack)

    def probes(self) -> list[str]:
        """Every distinct probe id, in order."""
        return list(self._count_probes())

    def first_ids(self) -> list[str]:
        """The first few row names as stored, for a message."""
        return next(iter(self._source.pieces(0))).open().ids[:3]

    def scan(self, work: Callable[[Block], Part], gather: Callable[[Iterator[Part]], Whole]) -> Whole:
        """``gather(map(work, blocks))`` over every probe, in bounded memory.

        ``work`` runs on the workers, so it must pickle and leave the run record alone. Blocks come in the same
        order on any number of workers. If the matrix turns out to repeat probes, the scan starts again and
        holds those back until they can be merged: ``gather`` must begin afresh each time it is called.
        """
        if self._repeats is None:
            try:
                return gather(self._parts_unless_repeated(work))
            except _Repeated:
                self._repeats = {probe: rows for probe, rows in self._count_probes().items() if rows > 1}
        return gather(self._parts(work, self._repeats))

    def _parts_unless_repeated(self, work: Callable[[Block], Part]) -> Iterator[Part]:
        seen: set[str] = set()
        with closing(self._read(_Task(self._scale, work=work, list_probes=True), None)) as results:
            for result in results:
                expected = len(seen) + len(result.probes)
                seen.update(result.probes)
                if len(seen) < expected:
                    raise _Repeated
                yield from result.parts
        self._repeats = {}

    def _parts(self, work: Callable[[Block], Part], repeats: dict[str, int]) -> Iterator[Part]:
        waiting: dict[str, list[tuple[str, Floats]]] = defaultdict(list)
        ready: list[tuple[str, Floats]] = []

        def merged() -> Part:
            block = self._merged([name for name, _ in ready], np.array([row for _, row in ready]))
            ready.clear()
            return work(block)

        for result in self._read(_Task(self._scale, hold=frozenset(repeats), work=work), None):
            yield from result.parts
            for probe, name, row in zip(canonical(result.held_ids), result.held_ids, result.held, strict=True):
                waiting[probe].append((name, row))
                if len(waiting[probe]) == repeats[probe]:
                    ready += waiting.pop(probe)
            if len(ready) * len(self.samples) >= _BLOCK_VALUES:
                yield merged()
        if ready:
            yield merged()

    def _merged(self, stored: list[str], values: Floats) -> Block:
        probes, merged = merge_repeats(stored, values, self.name)
        if len(probes) < len(stored):
            note(f"{self.name}: rows of the same CpG were merged, averaging replicate probes.")
        return Block(probes, merged)

    def _count_probes(self) -> Counter[str]:
        results = self._read(_Task(self._scale, list_probes=True), 0)
        return Counter(probe for result in results for probe in result.probes)

    def _read(self, task: _Task, wanted: int | None) -> Generator[_Result, None, None]:
        pieces = self._source.pieces(wanted)
        with progress(f"Reading {self.name}", 1) as show:
            for result in parallel_map(task, pieces, local=not self._source.shareable, most=_MOST_THREADS):
                show(result.done or 0)
                yield result


class _Repeated(Exception):
    """A scan met a probe for the second time."""


@dataclass(frozen=True)
class _Result:
    done: float | None
    probes: list[str]
    held_ids: list[str]
    held: Floats
    parts: list[Any]


@dataclass(frozen=True)
class _Task:
    """What a worker does with a piece: rows in ``hold`` are returned, and ``work`` gets the others."""

    scale: Scale
    hold: frozenset[str] = frozenset()
    work: Callable[[Block], Any] | None = None
    list_probes: bool = False

    def __call__(self, piece: Piece) -> _Result:
        rows = piece.open()
        probes, hold = canonical(rows.ids), self.hold
        held = list(compress(range(len(probes)), map(hold.__contains__, probes)))
        # Reading the last row of every piece finds a cut-off or misshapen file.
        every = range(len(probes))
        read = every if self.work else sorted({*held, *every[-1:]})
        values = self.scale.to_betas(rows.values(read), probes if self.work else [probes[row] for row in read])
        parts = []
        if self.work:
            block = Block(probes, values)
            block = block.only(frozenset(probes) - hold) if held else block
            if block.probes and len(set(block.probes)) == len(block.probes):
                parts.append(self.work(block))
        held_values = values[held if self.work else np.searchsorted(read, held)]
        listed = probes if self.list_probes else []
        return _Result(piece.done, listed, [rows.ids[row] for row in held], held_values, parts)


def _unchanged(block: Block) -> Block:
    return block


def _check_samples(name: str, samples: list[str]) -> None:
    if not samples:
        raise InputError(f"{name} has no sample columns.")
    if "" in samples:
        raise InputError(f"{name}: sample {samples.index('') + 1} has no name.")
    repeated = [sample for sample, columns in Counter(samples).items() if columns > 1]
    if repeated:
        raise InputError(f"{name} repeats {count(len(repeated), 'sample id')}: {some(repeated)}.")
