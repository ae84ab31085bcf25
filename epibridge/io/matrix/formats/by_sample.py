"""Raw data, which come a sample at a time: each is turned into betas and judged alone."""

from __future__ import annotations

import ctypes
import glob
import os
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from epibridge.arrays import Bools, Floats, Ints
from epibridge.errors import InputError, count, some
from epibridge.io.matrix.source import Piece, Preview, Source
from epibridge.io.matrix.stores import Spill, SpillSource
from epibridge.io.memory import ArrayPiece
from epibridge.io.options import ReadOptions
from epibridge.io.probes import ProbeIndex
from epibridge.io.temporary import check_room
from epibridge.parallel import parallel_map
from epibridge.quality import Verdicts, choose_witnesses, judge_sample
from epibridge.record import detail, note
from epibridge.runtime.progress import progress

if TYPE_CHECKING:
    from epibridge.io.tables.table import TableLike

# Each holds a sample's files and their arrays. With more, a run on EPIC passes 500 MB.
_MOST_THREADS, _MOST_THREADS_FOR_ALL_PROBES = 4, 2
_MOST_TOLD = 5
_SHEET_NAME = re.compile(r".*sample.?sheet.*\.(?:csv|tsv|txt|xlsx)|samples\.csv", re.IGNORECASE)


class Sample(NamedTuple):
    """One sample at the rows that were asked for: its ``betas``, and which rows its files have at all.

    ``witnesses`` has betas and reference means for the check of contrast. ``failure`` is why its own controls or
    files rule it out. ``depths`` has the number of reads behind each beta, for sequencing.
    """

    betas: Floats | None = None
    present: Bools | None = None
    witnesses: tuple[Floats, Floats] | None = None
    failure: str | None = None
    measures: Mapping[str, Any] = MappingProxyType({})
    depths: Floats | None = None


class SampleSource(Source):
    """Samples from ``files``, on the probes ``sites``. After a read, ``measures`` has each one's own figures.

    Probes of genotypes are left out unless ``with_genotypes``: a method would take a rare allele for methylation.
    """

    shareable, decoded = False, True
    has_depths = with_genotypes = False

    def __init__(self, inputs: Sequence[Path], files: Mapping[str, Any], options: ReadOptions, keep_failed: bool):
        first = inputs[0].resolve() if inputs[0].is_dir() else inputs[0]
        self.name = first.name if len(inputs) == 1 else f"the cohort of {some([path.name for path in inputs], 2)}"
        self.samples, self._files = list(files), list(files.values())
        self._inputs, self._options, self._keep_failed = inputs, options, keep_failed
        self._verdicts = Verdicts.unchecked(len(files))
        self._latest: tuple[Bools, Source] | None = None
        self.measures: list[Mapping[str, Any]] = [{}] * len(files)
        self.depths: Source | None = None
        self.failures: dict[str, str] = {}

    sites: ProbeIndex

    @abstractmethod
    def reader(self, rows: Ints) -> Callable[[Any], Sample]:
        """What turns one sample's files into these rising rows of ``sites``. It runs on the workers."""

    @abstractmethod
    def methods(self) -> str:
        """How the betas were made, for a paper."""

    def raw_methods(self) -> list[str]:
        """Its `methods`."""
        return [self.methods()]

    def raw_failures(self) -> int:
        """Those of the latest read."""
        return len(self.failures)

    @cached_property
    def sheet(self) -> TableLike | None:  # type: ignore[override]
        """The sample sheet in the folder. Nobody asked for it, so one that does not fit stops nothing."""
        found = [path for folder in self._inputs if folder.is_dir() for path in files_under(folder)]
        sheets = [path for path in found if _SHEET_NAME.fullmatch(path.name)] or list(filter(_lists_chips, found))
        if not sheets:
            return None
        from epibridge.io.sheets.sheet import join_sheet

        names = some([path.name for path in sheets])
        try:
            join_sheet(sheet := _stacked(sheets, self._options), self.samples, self._options)
        except InputError as reason:
            note(f"{self.name}: {names} was not used as the sample sheet. {reason}")
            return None
        note(f"{self.name}: the samples are described by {names}. --samples gives another sheet.")
        return sheet

    def verdicts(self) -> Verdicts:
        """Those of the latest read. Every read gives the same."""
        return self._verdicts

    def preview(self) -> Preview:
        """Ids alone: the values are betas."""
        ids = self.sites[:3]
        return Preview(ids, np.empty((len(ids), 0)))

    def rough_rows(self) -> int:
        """Those of the manifests."""
        return len(self.sites)

    def narrowed(self, probes: frozenset[str]) -> Source:
        """The rows of ``probes``. Only those are computed."""
        rows = self.sites.find(list(probes))
        return self._with(np.bincount(rows[rows >= 0], minlength=len(self.sites)) > 0)

    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """Runs of probes, read back from a spill of all the samples."""
        return self._with(np.ones(len(self.sites), bool)).pieces(wanted)

    def _with(self, wanted: Bools) -> Source:
        if not self.with_genotypes:
            wanted &= ~np.isin(self.sites.ids.astype("S2"), [b"rs", b"nv"])
        if self._latest is None or (wanted & ~self._latest[0]).any():
            self._latest = wanted, self._read(np.flatnonzero(wanted))
        return self._latest[1]

    def _read(self, rows: Ints) -> Source:
        check_room(8 * len(rows) * len(self.samples) * (1 + self.has_depths))
        present, contrasts, reasons = np.zeros(len(rows), bool), list[float](), list[str | None]()
        self.measures, self.failures = [], {}
        depths, nothing = Spill(), np.broadcast_to(np.nan, len(rows))

        def columns() -> Iterator[Floats]:
            for name, sample in zip(self.samples, self._each(rows), strict=True):
                betas, contrast, reason = self._judged(name, sample)
                contrasts.append(contrast)
                reasons.append(reason)
                self.measures.append(sample.measures)
                if sample.present is not None:
                    np.logical_or(present, sample.present, out=present)
                if self.has_depths:
                    depths.add_samples((nothing if sample.depths is None else sample.depths)[:, None])
                yield (nothing if betas is None else betas)[:, None]

        _release_memory()
        spill = Spill.of_samples(columns())
        _release_memory()
        self._verdicts = self._verdicts._replace(contrasts=np.array(contrasts), reasons=reasons)
        self._tell()
        ids = ProbeIndex(self.sites.ids[rows])
        if self.has_depths and present.any():
            self.depths = _Present(SpillSource(self.name, ids, self.samples, depths), present)
        return _Present(SpillSource(self.name, ids, self.samples, spill), present)

    def _each(self, rows: Ints) -> Iterator[Sample]:
        work = partial(_surviving, self.reader(rows))
        most = _MOST_THREADS if 2 * len(rows) < len(self.sites) else _MOST_THREADS_FOR_ALL_PROBES
        # A lone file is shared out among the threads by its reader.
        samples = map(work, self._files) if len(self._files) == 1 else parallel_map(work, self._files, most=most)
        with progress(f"Reading {self.name}", len(self._files)) as show:
            for done, sample in enumerate(samples, start=1):
                show(done)
                yield sample

    def _judged(self, name: str, sample: Sample) -> tuple[Floats | None, float, str | None]:
        """No later check could find what the controls found, so such a sample is blank even with ``keep_failed``."""
        if sample.failure and (sample.betas is None or self._options.qc):
            self.failures[name] = sample.failure
            return None, np.nan, sample.failure
        if not (self._options.qc and sample.witnesses):
            return sample.betas, np.nan, None
        contrast, reason = judge_sample(*sample.witnesses)
        return None if reason and not self._keep_failed else sample.betas, contrast, reason

    def _tell(self) -> None:
        by_reason = defaultdict(list)
        for name, reason in zip(self.samples, self._verdicts.reasons, strict=True):
            if reason:
                by_reason[reason].append(name)
        told = [f"{some(names, 3)}: {reason}." for reason, names in by_reason.items()]
        told[_MOST_TOLD:] = ["`epibridge qc` lists the others."] * (len(told) > _MOST_TOLD)
        if (failed := int(self._verdicts.failed.sum())) == len(self.samples):
            raise InputError(" ".join([f"No sample of {self.name} can be used.", *told]))
        if failed:
            note(" ".join([f"{self.name}: {count(failed, 'sample')} failed.", *told]))
            detail(f"failed in {self.name}", by_reason)
        detail(f"preprocessing of {self.name}", self.methods())


class _Present(Source):
    """The rows of ``source`` that some sample's files have."""

    shareable, decoded = False, True

    def __init__(self, source: Source, present: Bools) -> None:
        self.name, self.samples, self._source, self._present = source.name, source.samples, source, present

    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """Those of the source, less the other rows."""
        start = 0
        for piece in self._source.pieces(wanted):
            rows = piece.open()
            kept = self._present[start : start + len(rows.ids)]
            start += len(kept)
            if kept.all():
                yield piece
            elif kept.any():
                values = rows.values(np.flatnonzero(kept).tolist())
                yield ArrayPiece(list(compress(rows.ids, kept)), values, piece.done or 0)


def _release_memory() -> None:
    """glibc keeps what a thread has freed, such as a parsed manifest's 80 MB, and no other thread can use it."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


def _surviving(read: Callable[[Any], Sample], files: Any) -> Sample:
    try:
        return read(files)
    except InputError as error:
        return Sample(failure=str(error).removesuffix("."))


def witness_rows(sites: ProbeIndex, measured: Bools) -> tuple[Ints, Floats]:
    """The rows, among those ``measured``, on which a sample's contrast is judged; and their reference means."""
    means = choose_witnesses((sites.ids[row].decode() for row in np.flatnonzero(measured)), 1)[0]
    return sites.find(list(means)), np.array(list(means.values()))


def files_under(folder: Path) -> list[Path]:
    """The files at any depth, sorted, without hidden ones. A broken link counts, so that its sample is not lost."""
    # Unlike pathlib, glob follows links to folders.
    found = glob.glob("**", root_dir=folder, recursive=True)  # noqa: PTH207
    return sorted(path for name in found if not (path := folder / name).is_dir())


def one_file_each(named: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    """Files by name. A file beside its own compressed copy counts once, and other namesakes are refused."""
    files: dict[str, Path] = {}
    for name, path in named:
        first = files.setdefault(name, path)
        if len({os.path.realpath(each).removesuffix(".gz") for each in (first, path)}) > 1:
            raise InputError(f"{first} and {path} are files of the same sample. Keep one, or rename one.")
    return files


def _stacked(sheets: list[Path], options: ReadOptions) -> TableLike:
    """Several sheets, as of several plates, one below the other."""
    from epibridge.io.tables.read import read_table

    if len(sheets) == 1:
        return sheets[0]
    tables = [read_table(path, options=options) for path in sheets]
    titles = dict.fromkeys(title for table in tables for title in table.columns)
    cells = ([t.typed(title) if title in t.columns else [""] * len(t) for title in titles] for t in tables)
    # A sheet's copy, in each chip's folder or as a workbook, repeats its rows.
    rows = dict.fromkeys(row for columns in cells for row in zip(*columns, strict=True))
    return {title: [row[at] for row in rows] for at, title in enumerate(titles)}


def _lists_chips(path: Path) -> bool:
    if path.suffix.lower() != ".csv" or path.name.endswith(".samples.csv") or not path.is_file():
        return False
    with path.open("rb") as file:
        return re.search(rb"(?i)sentrix.?pos", file.read(1 << 12)) is not None
