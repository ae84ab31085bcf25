"""The cohort store: an AnnData file in which each chunk holds a few probes of all the samples.

docs/store.md describes the format. Chunks are written and read as plain bytes, since HDF5 would otherwise turn each
probe's column into a row one number at a time.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Floats, Ints
from epibridge.errors import InputError, count, some
from epibridge.io.files import read_rows
from epibridge.io.hdf5 import QC_COLUMNS, STORE_MARK, opened, read_column, store_format, stored_sheet
from epibridge.io.matrix.source import InOrder, Piece, Preview, Source, preview_rows, spread
from epibridge.io.probes import encode
from epibridge.quality import Verdicts
from epibridge.record import note

FORMAT = 1
_CHUNK_BYTES, _PIECE_VALUES, _ID_COST_IN_VALUES = 32_768, 500_000, 10
_TEXTS_AT_ONCE = 50_000

Column = Sequence[str] | NDArray[Any]


class Contents(NamedTuple):
    """All but the betas. ``sheet`` has a column of numbers or of text by name, and ``conversions`` what each
    conversion read and did.
    """

    samples: list[str]
    sheet: Mapping[str, Column]
    verdicts: Verdicts
    conversions: list[dict[str, Any]]


def is_store(path: Path) -> bool:
    """Whether the HDF5 file ``path`` is a store as epibridge wrote it."""
    with opened(path) as file:
        if (version := store_format(file)) > FORMAT:
            raise InputError(f"{path.name} is a store of format {version}. Upgrade epibridge to read it.")
        if not version:
            return False
        values = file["X"]
        # h5repack keeps attributes, but may compress the values or cut them in another way.
        whole_probes = values.chunks is not None and values.chunks[0] == values.shape[0]
        return bool(whole_probes and not values.id.get_create_plist().get_nfilters())


class StoreSource(Source):
    """A store, of which only the wanted chunks are read. ``dtype`` is the precision of its values.

    Its quality results stand, since each plate was judged as it came. If one was not, the store is judged when read.
    """

    def __init__(self, path: Path, *, keep_failed: bool, qc: bool = True) -> None:
        self.name, self._path = path.name, path.resolve()
        with opened(path) as file:
            own, obs = file["uns/epibridge"], file["obs"]
            self._ids, self._order, self.dtype = own["probes"][()], own["probe_order"][()], file["X"].dtype
            self._width: int = file["X"].chunks[1]
            self.samples, sheet = stored_sheet(file)
            reasons, contrasts, zeros = (read_column(obs[key]) for key in QC_COLUMNS)
            verdicts = Verdicts.unchecked(len(reasons))._replace(
                contrasts=contrasts, reasons=[reason or None for reason in reasons], zeros_missing=zeros
            )
            self.contents = Contents(
                self.samples, sheet, verdicts, list(map(json.loads, read_column(own["conversions"])))
            )
            if file["X"].shape != (len(self.samples), len(self._ids)):
                raise InputError(f"{self.name} is damaged: its names do not fit its values.")
        self.sheet = InOrder(sheet) or None
        self._rows = np.arange(len(self._ids))
        self.decoded = qc and all(conversion["checked"] for conversion in self.contents.conversions)
        self._blanked = np.flatnonzero(verdicts.failed & self.decoded & (not keep_failed))
        if failed := [self.samples[at] for at in self._blanked]:
            note(f"{self.name}: {count(len(failed), 'sample')} failed the quality checks: {some(failed)}.")

    def verdicts(self) -> Verdicts | None:
        """Those of the conversions."""
        return self.contents.verdicts if self.decoded else None

    def raw_methods(self) -> list[str]:
        """Those of the conversions."""
        batches = Counter(text for conversion in self.contents.conversions for text in conversion.get("methods", ()))
        return [text + f" This holds for each of {times} batches." * (times > 1) for text, times in batches.items()]

    def raw_failures(self) -> int:
        """Those of the conversions, if their verdicts stand."""
        return sum(conversion.get("ruled_out", 0) for conversion in self.contents.conversions) if self.decoded else 0

    def narrowed(self, probes: frozenset[str]) -> Source:
        """The rows of ``probes``."""
        wanted = np.array([probe.encode() for probe in probes], np.bytes_)
        places = np.searchsorted(self._ids, wanted.astype(self._ids.dtype), sorter=self._order)
        rows = self._order[places.clip(max=len(self._ids) - 1)]
        few = copy(self)
        few._rows = np.sort(rows[self._ids[rows] == wanted])
        return few

    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """Runs of probes, which any worker reads for itself."""
        step = max(1, _PIECE_VALUES // (len(self.samples) + _ID_COST_IN_VALUES))
        offsets = self._offsets if wanted is None and len(self._rows) == len(self._ids) else None
        for start in range(0, len(self._rows), step):
            yield self._piece(self._rows[start : start + step], min(1, (start + step) / len(self._rows)), offsets)

    @cached_property
    def _offsets(self) -> Ints:
        """Where each chunk lies in the file. h5py reads on one thread at a time, and plain reads do not."""
        offsets = [-1] * -(-len(self._ids) // self._width)

        def keep(chunk: Any) -> None:
            offsets[chunk.chunk_offset[1] // self._width] = chunk.byte_offset

        with opened(self._path) as file:
            file["X"].id.chunk_iter(keep)
        if -1 in offsets:
            raise InputError(f"{self.name} is damaged: some of its values were never written.")
        return np.array(offsets)

    def preview(self) -> Preview:
        """Probes from all over the store."""
        piece = self._piece(np.array(spread(len(self._ids), min(100, preview_rows(len(self.samples))))), 0)
        return Preview(piece.ids, piece.values(range(len(piece.ids))))

    def rough_rows(self) -> int:
        """The exact number."""
        return len(self._ids)

    def _piece(self, rows: Ints, done: float, offsets: Ints | None = None) -> _Piece:
        ids = [name.decode() for name in self._ids[rows].tolist()]
        own = None if offsets is None else offsets[np.unique(rows // self._width)]
        return _Piece(self._path, (len(self.samples), self._width), self.dtype, self._blanked, rows, own, ids, done)


@dataclass(frozen=True)
class _Piece:
    """``offsets`` are those of the chunks that hold ``rows``, if they are known."""

    path: Path
    chunk_shape: tuple[int, int]
    dtype: np.dtype[Any]
    blanked: Ints
    rows: Ints
    offsets: Ints | None
    ids: list[str]
    done: float

    def open(self) -> _Piece:
        return self

    def values(self, rows: Sequence[int]) -> Floats:
        width, whole = self.chunk_shape[1], len(rows) == len(self.rows)
        chunk, place = np.divmod(self.rows if whole else self.rows[np.asarray(rows, dtype=int)], width)
        numbers, which = np.unique(chunk, return_inverse=True)
        chunks = np.empty((len(numbers), *self.chunk_shape), self.dtype)
        room = chunks.view(np.uint8).reshape(-1, chunks.strides[0])
        if whole and self.offsets is not None:
            with self.path.open("rb") as raw:
                same = read_rows(raw, self.offsets, room)
        else:
            with opened(self.path) as file:
                read, same = file["X"].id.read_direct_chunk, file["X"].chunks == self.chunk_shape
                for start, out in zip((numbers * width).tolist() if same else (), room, strict=False):
                    read((0, start), out=out)
        if not same:
            raise InputError(f"{self.path.name} changed while it was being read. Run the command again.")
        values = chunks[:, :, 0] if width == 1 else chunks[which, :, place]
        values[:, self.blanked] = np.nan
        return np.ascontiguousarray(values, dtype=np.float64)


def write_values(path: Path, samples: int, dtype: Any, blocks: Iterable[tuple[list[str], Floats]]) -> int:
    """Begin a store with its betas, given as ids and values of shape (probes, samples). Returns how many probes."""
    width, probes = max(1, _CHUNK_BYTES // (samples * np.dtype(dtype).itemsize)), 0
    # As text, the ids of an EPIC array would take 60 MB.
    names = []
    with _writing(path, "w") as file:
        stored = file.create_dataset("X", (samples, 0), dtype, maxshape=(samples, None), chunks=(samples, width))
        written, waiting = 0, np.empty((0, samples), dtype)
        # The padding completes the last chunk.
        for ids, values in chain(blocks, [([], np.full((width - 1, samples), np.nan))]):
            names.append(encode(ids))
            stored.resize(probes := probes + len(ids), axis=1)
            waiting = np.concatenate([waiting, values], dtype=dtype, casting="same_kind")
            whole, waiting = np.split(waiting, [len(waiting) // width * width])
            for chunk in np.ascontiguousarray(whole.reshape(-1, width, samples).transpose(0, 2, 1)):
                stored.id.write_direct_chunk((0, written), chunk.data)
                written += width
        _encoded(file, "anndata")
        _encoded(stored, "array").attrs[STORE_MARK] = FORMAT
        ids_as_bytes = np.concatenate(names)
        _write_frame(file, "var", ids_as_bytes, {})
        for name in ("layers", "obsm", "obsp", "uns", "uns/epibridge", "varm", "varp"):
            _encoded(file.create_group(name), "dict")
        # These find a probe ten times sooner than the index, whose strings vary in length.
        _encoded(file.create_dataset("uns/epibridge/probes", data=ids_as_bytes), "array")
        _write(file, "uns/epibridge/probe_order", np.argsort(ids_as_bytes, kind="stable").astype(np.int32))
    return probes


def write_contents(path: Path, contents: Contents) -> None:
    """Finish the store that `write_values` began."""
    keys = dict.fromkeys(("_index", "", ".", *QC_COLUMNS))
    for name in contents.sheet:
        # HDF5 would take a slash for a folder.
        key = name.replace("/", "_")
        while key in keys:
            key += "_"
        keys[key] = None
    sheet_keys, verdicts = list(keys)[len(keys) - len(contents.sheet) :], contents.verdicts
    own = [[reason or "" for reason in verdicts.reasons], verdicts.contrasts, verdicts.zeros_missing]
    columns = dict(zip([*sheet_keys, *QC_COLUMNS], [*contents.sheet.values(), *own], strict=True))
    with _writing(path, "r+") as file:
        _write_frame(file, "obs", contents.samples, columns)
        about = file["uns/epibridge"]
        _encoded(about.create_dataset("format", data=FORMAT), "numeric-scalar")
        _write(about, "sheet_columns", list(contents.sheet))
        _write(about, "sheet_keys", sheet_keys)
        _write(about, "conversions", [json.dumps(record) for record in contents.conversions])


@contextmanager
def _writing(path: Path, mode: str) -> Iterator[h5py.File]:
    """Through a Python file, a full disk is a plain `OSError`. HDF5's own driver can crash on closing after one."""
    with path.open("r+b" if mode == "r+" else "w+b") as raw, h5py.File(raw, mode) as file:
        yield file


def _write_frame(file: h5py.File, name: str, index: Column, columns: Mapping[str, Any]) -> None:
    frame = _encoded(file.create_group(name), "dataframe")
    frame.attrs.update({"_index": "_index", "column-order": np.array(list(columns), h5py.string_dtype())})
    for key, values in {"_index": index, **columns}.items():
        _write(frame, key, values)


def _write(group: h5py.Group, key: str, values: Column) -> None:
    if isinstance(values, np.ndarray) and values.dtype.kind != "S":
        _encoded(group.create_dataset(key, data=values), "array")
    else:
        text = _encoded(group.create_dataset(key, len(values), h5py.string_dtype()), "string-array")
        for start in range(0, len(values), _TEXTS_AT_ONCE):
            part = slice(start, start + _TEXTS_AT_ONCE)
            text[part] = np.array(values[part], text.dtype)


def _encoded(element: Any, kind: str) -> Any:
    element.attrs.update(
        {"encoding-type": kind, "encoding-version": "0.1.0" if kind in ("anndata", "dict") else "0.2.0"}
    )
    return element
