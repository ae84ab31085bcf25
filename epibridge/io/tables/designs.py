"""What raw data need of a manifest, as arrays: each probe's beads, and each CpG's place.

Parsing a manifest takes longer than scoring a chip, so a compact copy is kept in the cache.
"""

from __future__ import annotations

import csv
import hashlib
import io
import os
import re
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Bools, Ints
from epibridge.downloads import cache_folder
from epibridge.errors import InputError, some
from epibridge.io.files import open_bytes
from epibridge.io.probes import canonical, encode
from epibridge.io.tables.published import ARRAYS, array_file, named_arrays
from epibridge.io.write.atomic import whole_file
from epibridge.record import file_identity, record_input

if TYPE_CHECKING:
    from epibridge.io.tables.manifests import Manifest

TYPE_II, GREEN, RED = 0, 1, 2
X, Y = 23, 24
# Part of each copy's name. Raise it when a copy's contents change.
_FORMAT = 1
_BEAD_COLUMNS = (
    ("AddressA_ID", "AddressA", "address_u", "U"),
    ("AddressB_ID", "AddressB", "address_m", "M"),
    ("Color_Channel", "Color", "channel", "col"),
)


class NoBeads(InputError):
    """A table that annotates probes, but does not say how to read them from an IDAT."""


class Design(NamedTuple):
    """An array's beads. ``sites`` has the distinct ids in rising order, as clocks spell them.

    The next five have shape (probes,): the row of ``sites``; `TYPE_II`, `GREEN` or `RED`; the addresses of the
    methylated and unmethylated beads, which for type II are one; and the chromosome, with X as 23 and 0 if unknown.
    A control's label is its type and name in capitals, as in ``STAINING: DNP (HIGH)``.
    """

    sites: NDArray[np.bytes_]
    site: NDArray[np.int32]
    kind: NDArray[np.int8]
    methylated: NDArray[np.int32]
    unmethylated: NDArray[np.int32]
    chromosome: NDArray[np.int8]
    control_addresses: NDArray[np.int32]
    control_labels: NDArray[np.str_]
    addresses: NDArray[np.int32]

    def controls(self, pattern: str) -> Bools:
        """Which controls have a label that begins with this regular expression."""
        matches = re.compile(pattern).match
        return np.array([matches(label) is not None for label in self.control_labels.tolist()], bool)


class Places(NamedTuple):
    """Where the CpGs lie. ``sites`` has their ids in rising order, and ``place`` each one's row of ``keys``.

    A key is chromosome × 2³² + the position of the C, from 1. Keys are distinct and rising.
    """

    sites: NDArray[np.bytes_]
    place: Ints
    keys: Ints
    build: NDArray[np.str_]


Compact = TypeVar("Compact", Design, Places)


def read_design(manifest: str | os.PathLike[str]) -> Design:
    """From an array's name, Illumina's CSV, or a table of addresses with ``NAME_controls.csv`` beside it."""
    if arrays := named_arrays(manifest):
        if len(arrays) > 1:
            raise NoBeads(f"{manifest} gives positions alone.")
        controls = array_file(arrays[0], "controls")
        return _compact(Design, [controls.name, *_identity(manifest)], lambda: _design(manifest, controls))
    path = record_input(manifest)
    beside = path.with_name(f"{path.name.partition('.')[0]}_controls.csv")
    controls = record_input(beside) if beside.is_file() else path
    return _compact(Design, _identity(path) + _identity(controls), lambda: _design(path, controls))


def read_places(manifest: str | os.PathLike[str]) -> Places:
    """From an array's name, ``hg38``, or any manifest with positions."""
    return _compact(Places, _identity(manifest), lambda: _places(manifest))


def _identity(manifest: str | os.PathLike[str]) -> list[object]:
    if not (arrays := named_arrays(manifest)):
        path = record_input(manifest)
        return [file_identity(path) if path.is_file() else None]
    for array in arrays:
        record_input(array_file(array, "addresses"))
        record_input(array_file(array, "positions"))
    return [ARRAYS[array] for array in arrays]


def _compact(kind: type[Compact], identity: list[object], build: Callable[[], Compact]) -> Compact:
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:24]
    path = cache_folder() / "compact" / f"{kind.__name__.lower()}-{_FORMAT}-{digest}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(path) as stored:
        return kind(*(stored[name] for name in kind._fields))
    built = build()
    # A cache that cannot be written only costs time.
    with suppress(OSError, InputError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path) as draft:
            np.savez(draft, **built._asdict())
    return built


def _design(source: str | os.PathLike[str], controls: Path) -> Design:
    from epibridge.io.tables.manifests import manifest_parts

    parts = manifest_parts(source, [name for names in _BEAD_COLUMNS for name in names])
    head = next(parts)
    first, second, colour = (head.find(*names) for names in _BEAD_COLUMNS)
    if not (first and second and colour):
        raise NoBeads(f"{head.name} lacks the columns AddressA_ID, AddressB_ID and Color_Channel of a manifest.")
    addresses, labels = _controls(controls)
    probes = (_probes(part, head.id_column(), first, second, colour) for part in chain([head], parts))
    ids, kind, methylated, unmethylated, chromosome = map(np.concatenate, zip(*probes, strict=True))
    controlled = _addresses(np.array(addresses))
    if not len(ids) or min(methylated.min(), unmethylated.min(), controlled.min()) < 0:
        raise InputError(f"{head.name}: its columns {first} and {second} do not hold bead addresses.")
    # This takes half the memory of `np.unique`.
    order, site = np.argsort(ids, kind="stable"), np.empty(len(ids), np.int32)
    ids = ids[order]
    new = np.append(True, ids[1:] != ids[:-1])
    sites, site[order] = ids[new], np.cumsum(new) - 1
    every = np.unique(np.concatenate([methylated, unmethylated, controlled]))
    return Design(sites, site, kind, methylated, unmethylated, chromosome, controlled, np.array(labels), every)


def _probes(table: Manifest, names: str, first: str, second: str, colour: str) -> list[NDArray[Any]]:
    """The ids, kinds, methylated and unmethylated addresses and chromosomes of the rows that are probes."""
    unmethylated, methylated = table.numbers(first), table.numbers(second)
    initial = table.series(colour).str.head(1).str.to_uppercase()
    kind = np.select([~(methylated > 0), (initial == "G").to_numpy(), (initial == "R").to_numpy()], [0, 1, 2], -1)
    ids = encode(canonical(table.typed(names)))
    # The MSA has a probe with two beads and no colour.
    kept = (kind >= 0) & (unmethylated > 0) & ~np.char.startswith(ids, b"ctl")
    beads = map(_addresses, (np.where(kind == TYPE_II, unmethylated, methylated), unmethylated))
    return [column[kept] for column in (ids, kind.astype(np.int8), *beads, _chromosomes(table).astype(np.int8))]


def _addresses(numbers: NDArray[Any]) -> NDArray[np.int32]:
    """With -1 for a number that no IDAT can hold."""
    return np.where((numbers >= 0) & (numbers < 2**31), numbers, -1).astype(np.int32)


def _chromosomes(table: Manifest) -> NDArray[Any]:
    from epibridge.io.tables.manifests import chromosome_numbers
    from epibridge.known_probes.sex_chromosomes import sex_chromosome_probes

    if column := table.find("chr", "chromosome", "CpG_chrm"):
        return chromosome_numbers(table.series(column)).fill_null(0).to_numpy()
    known = dict.fromkeys(sex_chromosome_probes("X"), X) | dict.fromkeys(sex_chromosome_probes("Y"), Y)
    return np.array([known.get(site, 0) for site in table.site_ids()])


def _controls(path: Path) -> tuple[list[int], list[str]]:
    """Rows of address, type, colour and name: a whole file of them, or the end of Illumina's manifest."""
    with open_bytes(path, path.name) as file:
        lines: Iterable[str] = io.TextIOWrapper(file, "latin-1")
        if not re.match(r'\W*address(_id)?"?,"?(control_)?type', next(iter(lines), ""), re.IGNORECASE):
            any(line.startswith(("[Controls]", '"[Controls]')) for line in lines)
        rows = [row for row in csv.reader(lines) if len(row) >= 4 and row[0].strip().isdecimal()]
    labels = [f"{row[1].strip()}: {row[3].strip()}".upper().replace("_", " ") for row in rows]
    if not any(label.startswith("NEGATIVE") for label in labels):
        found = f"only {some(sorted({row[1] for row in rows}))}" if rows else "no section [Controls]"
        raise NoBeads(f"{path.name} has no negative control probes ({found}). Give Illumina's whole CSV manifest.")
    return [int(row[0]) for row in rows], labels


def _places(source: str | os.PathLike[str]) -> Places:
    import polars as pl

    from epibridge.io.tables.manifests import Manifest, chromosome_numbers

    table = Manifest(source)
    placed = table.positions()
    placed = placed.with_columns(chromosome_numbers(placed["chr"]).cast(pl.Int64))
    placed = placed.filter(pl.col("chr") <= Y, pl.col("site").str.starts_with("cg")).sort("site")
    if placed.is_empty():
        raise InputError(f"{table.name} has no CpG, with an id such as cg00000029, on the chromosomes 1 to 22, X or Y.")
    keys, place = np.unique((placed["chr"] * 2**32 + placed["pos"]).to_numpy(), return_inverse=True)
    return Places(placed["site"].to_numpy().astype(np.bytes_), place, keys, np.array(table.build or ""))
