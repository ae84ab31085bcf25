"""The one source of blocks of probes, on which every method that reads a matrix is built."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, compress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from epibridge.arrays import Bools, Floats
from epibridge.errors import InputError, count, some
from epibridge.io.formulas import unmarked
from epibridge.io.matrix.scale import Decoder, find_decoder
from epibridge.io.matrix.source import InOrder, Piece, Source
from epibridge.io.options import ReadOptions
from epibridge.io.probes import NO_PROBES, SeenProbes, canonical, merge_repeats, probe_evidence
from epibridge.parallel import parallel_map
from epibridge.quality import Findings, Inspection, Screen, Verdicts
from epibridge.record import Stamps, note
from epibridge.runtime.progress import progress

if TYPE_CHECKING:
    import pandas as pd

    from epibridge.io.sheets.sheet import Sheet
    from epibridge.io.tables.table import TableLike


Part = TypeVar("Part")
Whole = TypeVar("Whole")
MatrixLike: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Matrix | Any"

_BLOCK_VALUES = 250_000
# Each thread holds several pieces in memory, and with more of them a large run passes 500 MB.
MOST_THREADS, _MOST_THREADS_PICKING = 8, 4
# Once glibc has freed a block this large it keeps smaller ones, which spares every piece its page faults.
np.empty(16 << 20, np.uint8)


@dataclass(frozen=True)
class Block:
    """Distinct probes and their betas: float64, shape (probes, samples), NaN where missing.

    ``values`` may be the caller's own memory, so it is read-only.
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

    @staticmethod
    def stack(blocks: Iterable[Block]) -> Block:
        """One block from several, of which there is at least one."""
        parts = list(blocks)
        return Block([probe for part in parts for probe in part.probes], np.concatenate([p.values for p in parts]))


class Matrix:
    """Betas of probes × samples, read on demand and in parallel. `open_matrix` makes one.

    ``samples`` has the ids of the columns, and ``name`` is for messages. Probes are spelled as `canonical` gives them.
    ``has_probe_ids`` is False for a matrix of other features, whose values are as they were stored.
    ``shareable`` is False if it has to be read on this machine. A sample that fails the quality checks reads as
    missing throughout, unless ``keep_failed``; after a read, ``verdicts.reasons`` says why. ``alone`` is False
    for a file that is one of several in a run.
    """

    def __init__(
        self, source: Source, options: ReadOptions, *, any_features: bool = False, keep_failed: bool = False
    ) -> None:
        self.verdicts, self.alone = Verdicts.unchecked(len(source.samples)), True
        self._keep_failed = keep_failed
        self.name = source.name
        self.samples = list(map(unmarked, source.samples))
        self.shareable = source.shareable
        self._options = options
        self._source = source
        # Of its file, since a matrix may be read long after the run that opened it.
        self.stamps = Stamps()
        _check_samples(self.name, self.samples)
        preview = None if source.deferred_preview else source.preview()
        self.preview_ids = preview.ids if preview else source.deferred_preview or []
        if not self.preview_ids:
            raise InputError(f"{self.name} has sample names but no probes.")
        self.has_probe_ids = probe_evidence(self.preview_ids) > NO_PROBES
        if not (self.has_probe_ids or any_features):
            raise InputError(
                f"{self.name} has no probe ids such as cg00000029: its rows are named {some(self.first_ids())}, … "
                f"and its columns {some(self.samples[:3])}, …"
            )
        if not source.decoded:
            self._note_ids(self.preview_ids)
        if preview:
            self._decoder = find_decoder(source, preview, options, self.has_probe_ids)
        self._repeats: dict[str, int] | None = None

    @cached_property
    def _decoder(self) -> Decoder:
        return find_decoder(self._source, self._source.preview(), self._options, self.has_probe_ids)

    @cached_property
    def _inspection(self) -> Inspection | None:
        source = self._source
        if source.decoded or not (self._options.qc and self.has_probe_ids):
            return None
        probes = chain.from_iterable(canonical(piece.open().ids) for piece in source.pieces(0))
        return Inspection(
            self.name,
            self.samples,
            probes,
            rough_rows=source.rough_rows,
            keep_failed=self._keep_failed,
            failed_before=source.failed_before,
        )

    def blanked(self) -> Bools | None:
        """For a scan that stops early: the samples that fail the checks, or None until enough is read to tell."""
        if self._inspection is None:
            return (self._source.verdicts() or self.verdicts).failed
        return None if self._inspection.screen.witnesses else self._inspection.screen.blanked

    def _cleaner(self) -> _Cleaner:
        """How the read that is about to start turns stored numbers into betas."""
        decoder, inspection = self._decoder, self._inspection
        return _Cleaner(decoder, inspection.start(decoder.scale.kind, alone=self.alone) if inspection else None)

    def _note_ids(self, ids: list[str]) -> None:
        if not self.has_probe_ids:
            note(f"{self.name} has no probe ids. Its rows are taken as features, and their scale is not checked.")
        elif changed := [(name, probe) for name, probe in zip(ids, canonical(ids), strict=True) if name != probe]:
            note(f"{self.name}: probe ids such as {changed[0][0]} were read as {changed[0][1]}.")

    def join_sheet(self, samples: TableLike | None = None) -> Sheet | None:
        """The sheet ``samples`` in this matrix's sample order, or else the sheet that it carries, or None."""
        sheet = self._source.sheet if samples is None else samples
        if sheet is None:
            return None
        from epibridge.io.sheets.sheet import join_sheet

        if samples is None and isinstance(sheet, InOrder):
            from epibridge.io.tables.table import carried_sheet

            sheet = carried_sheet(self.name, self.samples, sheet.items()) or sheet
        return join_sheet(sheet, self.samples, self._options)

    def select(self, probes: Iterable[str]) -> Block:
        """Those of ``probes`` that the matrix has, in its own order: `Block.take` gives yours. Little else is read."""
        pieces = self.pick(probes, list)
        nothing = np.empty((0, len(self.samples)))
        stored = [name for ids, _ in pieces for name in ids]
        self.note_merged(stored)
        return self.merged(stored, np.concatenate([nothing, *(values for _, values in pieces)]))

    def pick(self, probes: Iterable[str], gather: Callable[[Iterator[tuple[list[str], Floats]]], Whole]) -> Whole:
        """As `scan`, for the rows of ``probes``: ids as stored, and betas. Repeats are left for `merged`."""
        self.stamps.check()
        wanted = frozenset([probes] if isinstance(probes, str) else probes)
        needed = wanted | self._inspection.screen.witnesses if self._inspection else wanted
        source = self._source.narrowed(needed)
        while True:
            with suppress(_Reread):
                results = self._read(partial(_pick, self._cleaner(), wanted, needed), len(needed), source)
                return gather((result.held_ids, result.held) for result in results)

    def load(self) -> Block:
        """The whole matrix in memory."""
        return self.gather(Block.stack)

    def probes(self) -> list[str]:
        """Every distinct probe id, in the file's order. To label values, use their `Block`'s own ``probes``."""
        return list(dict.fromkeys(chain.from_iterable(self._probe_lists(self._source))))

    def rough_probe_count(self) -> int | None:
        """About how many probes there are, without a pass over the file; None if that cannot be told."""
        return self._source.rough_rows()

    def sources(self) -> list[Source]:
        """What the samples come from, in their order."""
        return self._source.parts()

    def first_ids(self) -> list[str]:
        """The first few row names as stored, for a message."""
        return self.preview_ids[:3]

    def raw_methods(self) -> list[str]:
        """How the betas were made, if they come from raw data and have been read."""
        return [text for source in self.sources() for text in source.raw_methods()]

    def gather(self, gather: Callable[[Iterator[Block]], Whole]) -> Whole:
        """A `scan` that hands ``gather`` the blocks themselves."""
        return self.scan(unchanged, gather)

    def scan(self, work: Callable[[Block], Part], gather: Callable[[Iterator[Part]], Whole]) -> Whole:
        """``gather(map(work, blocks))`` over every probe, in bounded memory.

        ``work`` runs on the workers, so it must pickle and leave the run record alone. Blocks come in the same
        order on any number of workers, but not in that of `probes`, since repeated probes wait to be merged.
        If the matrix turns out to repeat probes, or the quality checks find values to leave out, the scan starts
        again: ``gather`` must begin afresh each time it is called, and use up the parts before it returns.
        """
        self.stamps.check()
        while True:
            try:
                repeats = self._repeats
                return gather(self._parts_unless_repeated(work) if repeats is None else self._parts(work, repeats))
            except _Repeated:
                lists = self._probe_lists(self._source.narrowed_to_repeats())
                self._repeats = Counter(chain.from_iterable(map(SeenProbes().add, lists)))
            except _Reread:
                pass

    def _parts_unless_repeated(self, work: Callable[[Block], Part]) -> Iterator[Part]:
        seen = SeenProbes()
        with closing(self._read(partial(_work_unless_repeated, self._cleaner(), work), None)) as results:
            for result in results:
                if seen.add(result.probes):
                    raise _Repeated
                yield from result.parts
        self._repeats = {}

    def _parts(self, work: Callable[[Block], Part], repeats: dict[str, int]) -> Iterator[Part]:
        """``repeats`` is how many rows of a probe, at most, follow its first."""
        waiting: dict[str, list[tuple[str, Floats]]] = defaultdict(list)
        ready: list[tuple[str, Floats]] = []
        held: list[str] = []

        def merged() -> Part:
            block = self.merged([name for name, _ in ready], np.array([row for _, row in ready]))
            ready.clear()
            return work(block)

        for result in self._read(partial(_work_and_hold, self._cleaner(), work, frozenset(repeats)), None):
            yield from result.parts
            held += result.held_ids
            for probe, name, row in zip(canonical(result.held_ids), result.held_ids, result.held, strict=True):
                waiting[probe].append((name, row))
                if len(waiting[probe]) > repeats[probe]:
                    ready += waiting.pop(probe)
            if len(ready) * len(self.samples) >= _BLOCK_VALUES:
                yield merged()
        ready += chain.from_iterable(waiting.values())
        self.note_merged(held)
        if ready:
            yield merged()

    def merged(self, stored: list[str], values: Floats) -> Block:
        """One row for each probe among rows with these ids as stored."""
        return Block(*merge_repeats(stored, values, self.name, lambda: self._has_replicates))

    def note_merged(self, stored: list[str]) -> None:
        """Say how many CpGs have several rows among all those that a job has read."""
        if repeats := [rows for rows in Counter(canonical(stored)).values() if rows > 1]:
            cpgs = count(len(repeats), "CpG")
            note(f"{self.name}: {cpgs} in use had {sum(repeats):,} rows, merged by averaging replicate probes.")

    @cached_property
    def _has_replicates(self) -> bool:
        """An array repeats a few CpGs in a hundred. Two tables that were stacked repeat most."""
        rows = Counter(chain.from_iterable(self._probe_lists(self._source)))
        return 3 * sum(times > 1 for times in rows.values()) <= len(rows)

    def _probe_lists(self, source: Source) -> Iterator[list[str]]:
        return (result.probes for result in self._read(_list_probes, 0, source))

    def _read(
        self, task: Callable[[Piece], _Result], wanted: int | None, source: Source | None = None
    ) -> Generator[_Result, None, None]:
        source = source or self._source
        pieces = source.pieces(wanted)
        failed = rows = 0
        most = _MOST_THREADS_PICKING if wanted else MOST_THREADS
        inspection = None if task is _list_probes else self._inspection
        with self.stamps.unchanged(), progress(f"Reading {self.name}", 1) as show:
            for result in parallel_map(task, pieces, local=not source.shareable, most=most):
                if inspection and result.findings and inspection.add(result.findings):
                    raise _Reread
                show(result.done or 0)
                failed, rows = failed + result.failed, rows + result.rows
                yield result
        if inspection and inspection.finish():
            raise _Reread
        self.verdicts = inspection.verdicts if inspection else self._source.verdicts() or self.verdicts
        self._decoder.report(failed, rows * len(self.samples))


class _Repeated(Exception):
    """A scan met a probe for the second time."""


class _Reread(Exception):
    """The quality checks have found values that the read so far should have left out."""


@dataclass(frozen=True)
class _Cleaner:
    decoder: Decoder
    screen: Screen | None

    def betas(
        self, stored: Floats, probes: list[str], used: list[int] | None = None
    ) -> tuple[Floats, int, Findings | None]:
        """The rows ``used`` (default: all), how many of their values fail detection, and what the checks found."""
        values, failures = self.decoder.decode(stored, probes)
        rows = slice(None) if used is None else used
        values, findings = self.screen.look(probes, values, used) if self.screen else (values[rows], None)
        return values, int(failures[rows].sum()), findings


@dataclass(frozen=True)
class _Result:
    """What a worker made of a piece. ``rows`` were put to use, and ``failed`` of their values fail detection."""

    done: float | None
    rows: int = 0
    failed: int = 0
    findings: Findings | None = None
    probes: list[str] = field(default_factory=list)
    parts: list[Any] = field(default_factory=list)
    held_ids: list[str] = field(default_factory=list)
    held: Floats = field(default_factory=lambda: np.empty((0, 0)))


def _list_probes(piece: Piece) -> _Result:
    return _Result(piece.done, probes=canonical(piece.open().ids))


def _pick(cleaner: _Cleaner, wanted: frozenset[str], needed: frozenset[str], piece: Piece) -> _Result:
    rows = piece.open()
    probes = canonical(rows.ids)
    # Reading the last row of every piece finds a cut-off or misshapen file.
    read = sorted({*_among(probes, needed), *range(len(probes))[-1:]})
    probes = [probes[row] for row in read]
    used = _among(probes, wanted)
    values, failed, findings = cleaner.betas(rows.values(read), probes, used)
    return _Result(piece.done, len(used), failed, findings, held_ids=[rows.ids[read[at]] for at in used], held=values)


def _work_unless_repeated(cleaner: _Cleaner, work: Callable[[Block], Any], piece: Piece) -> _Result:
    _, probes, values, failed, findings = _decoded(cleaner, piece)
    parts = [work(Block(probes, values))] if probes and len(set(probes)) == len(probes) else []
    return _Result(piece.done, len(probes), failed, findings, probes, parts)


def _work_and_hold(cleaner: _Cleaner, work: Callable[[Block], Any], repeats: frozenset[str], piece: Piece) -> _Result:
    stored, probes, values, failed, findings = _decoded(cleaner, piece)
    held = _among(probes, repeats) if repeats else []
    for row in reversed(held):
        del probes[row]
    parts = [work(Block(probes, np.delete(values, held, axis=0) if held else values))] if probes else []
    return _Result(piece.done, len(stored), failed, findings, [], parts, [stored[row] for row in held], values[held])


def _decoded(cleaner: _Cleaner, piece: Piece) -> tuple[list[str], list[str], Floats, int, Findings | None]:
    """A piece's ids as stored, its probes, and what `_Cleaner.betas` makes of its values."""
    rows = piece.open()
    probes = canonical(rows.ids)
    return rows.ids, probes, *cleaner.betas(rows.values(range(len(probes))), probes)


def _among(probes: list[str], wanted: frozenset[str]) -> list[int]:
    return list(compress(range(len(probes)), map(wanted.__contains__, probes)))


def unchanged(block: Block) -> Block:
    """The ``work`` of a scan that wants the blocks themselves."""
    return block


def _check_samples(name: str, samples: list[str]) -> None:
    if not samples:
        raise InputError(f"{name} has no sample columns.")
    if "" in samples:
        raise InputError(f"{name}: sample {samples.index('') + 1} has no name.")
    repeated = [sample for sample, columns in Counter(samples).items() if columns > 1]
    if repeated:
        raise InputError(f"{name} repeats {count(len(repeated), 'sample id')}: {some(repeated)}.")
