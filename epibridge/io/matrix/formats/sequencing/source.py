"""Sequencing files, one for each sample, as a matrix of betas at the CpGs of a manifest."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Bools, Ints
from epibridge.errors import InputError, count, some
from epibridge.io.files import LineRun, is_plain, line_number, open_bytes, runs, streamed_runs
from epibridge.io.matrix.formats.by_sample import Sample, SampleSource, witness_rows
from epibridge.io.matrix.formats.sequencing import counting
from epibridge.io.matrix.formats.sequencing.forms import Form, read_form
from epibridge.io.options import ReadOptions
from epibridge.io.probes import ProbeIndex
from epibridge.io.tables.designs import Places, read_places
from epibridge.io.tables.published import ALL_ARRAYS, ARRAYS, named_arrays
from epibridge.parallel import parallel_map
from epibridge.record import note, record_input

_RUN_BYTES, _MOST_THREADS = 4 << 20, 8
# Of the manifest's CpGs that have a row nearby, the right build has a row at nearly all, and a wrong one at a tenth.
_LEAST_EXACT, _FEWEST_TO_JUDGE = 0.3, 20


class SequencingSource(SampleSource):
    """``files`` by sample, which were found under the user's ``inputs``."""

    has_depths = True

    def __init__(self, inputs: Sequence[Path], files: Mapping[str, Path], options: ReadOptions, keep_failed: bool):
        super().__init__(inputs, files, options, keep_failed)
        for path in filter(Path.exists, files.values()):
            record_input(path)
        manifest = options.manifest or ALL_ARRAYS
        self._places, arrays = read_places(manifest), named_arrays(manifest)
        self.sites = ProbeIndex(self._places.sites)
        self._origin = f"the {some(arrays)} manifest{'s' * (len(arrays) > 1)}" if arrays else Path(manifest).name
        self._origin += f" ({self._places.build})" if str(self._places.build) else ""
        lacking = [] if options.manifest else [array for array in ARRAYS if array not in (arrays or ())]
        note(
            f"{self.name}: reads were counted at the CpGs of {self._origin}. Clocks were trained on arrays, so scores "
            "from sequencing can be offset: compare them only with each other."
            + f" `epibridge download manifests` adds the CpGs of {some(lacking)}."
            * bool(lacking)
        )

    def reader(self, rows: Ints) -> Callable[[Path], Sample]:
        """Every CpG of the manifest is counted, so a sample's verdict does not depend on the job."""
        return partial(_read, self._places, self._origin, self._options.min_depth, rows)

    def methods(self) -> str:
        """The counting, and whom it excluded."""
        forms = sorted({measures["format"] for measures in self.measures if measures})
        hydroxy = ", and 5hmC counted as methylated" * any("modkit" in form for form in forms)
        excluded = f" We excluded {count(len(self.failures), 'sample')} whose file could not be used."
        return (
            f"Beta values were computed from {' and '.join(forms)} files as the share of methylated reads at the CpGs "
            f"of {self._origin}, with both strands summed{hydroxy}. CpGs with fewer than "
            f"{count(self._options.min_depth, 'read')} were treated as missing.{excluded * bool(self.failures)}"
        )


def _read(places: Places, origin: str, least_depth: int, rows: Ints, path: Path) -> Sample:
    form = read_form(path)
    methylated, depth = _count(path, form, places.keys, origin)
    covered, deep = (depth > 0)[places.place], (depth >= least_depth)[places.place]
    if not deep.any():
        raise InputError(f"no CpG of {origin} has {least_depth} reads in {path.name}. See --min-depth.")
    witnesses, means = witness_rows(ProbeIndex(places.sites), deep)
    at = places.place[np.concatenate([rows, witnesses])]
    reads = np.where(depth[at] >= least_depth, depth[at], np.nan)
    betas, witnessed = np.split(methylated[at] / reads, [len(rows)])
    measures = {"format": form.name, "sites": int(deep.sum()), "median_depth": float(np.median(depth[depth > 0]))}
    return Sample(betas, covered[rows], (witnessed, means), None, measures, reads[: len(rows)])


def _count(path: Path, form: Form, keys: Ints, origin: str) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The methylated reads and all the reads at each key."""
    keys = np.concatenate([[-(2**62)], keys, [2**62]])
    counts, marks = np.full((len(keys), 2, 3), counting.UNSET, np.int32), np.zeros((len(keys), 5), bool)
    with open_bytes(path, path.name) as file:
        lines = (runs if is_plain(file) else streamed_runs)(path, path.name, form.start, _RUN_BYTES)
    work = partial(_count_run, form, keys, counts, marks)
    written = sum(parallel_map(work, lines, local=True, most=_MOST_THREADS))
    _check_build(marks, path.name, origin)
    cells = counts[1:-1].T
    if written > np.count_nonzero(cells[: counting.DEPTH] != counting.UNSET):
        raise InputError(f"{path.name} lists a cytosine more than once. Give one file for each sample, with sums.")
    np.maximum(counts, 0, out=counts)
    methylated, hydroxy, depth = (forward + reverse for forward, reverse in cells)
    if (methylated + hydroxy > depth).any():
        raise InputError(f"{path.name} has more modified reads than reads at some CpGs.")
    return methylated + hydroxy, depth


def _count_run(form: Form, keys: Ints, counts: Any, marks: Bools, run: LineRun) -> int:
    data = run.read()
    text = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
    written, unread = counting.count_rows(text, form.kind, form.shift, keys, counts, marks)
    if unread >= 0:
        line = line_number(run.path, run.start + unread)
        raise InputError(f"{run.path.name}: line {line:,} is not a row of {form.name}. The file may be cut off.")
    return int(written)


def _check_build(marks: Bools, name: str, origin: str) -> None:
    before, at_c, at_g, after, nearby = (int(np.count_nonzero(column)) for column in marks.T)
    found = np.count_nonzero(marks[:, counting.AT_C] | marks[:, counting.AT_G])
    if (before > max(at_g, at_c / 2, _FEWEST_TO_JUDGE)) or (after > max(at_c, at_g / 2, _FEWEST_TO_JUDGE)):
        raise InputError(
            f"the positions in {name} are one base off those of {origin}. One of the two counts from 0 where its "
            "format counts from 1."
        )
    if not found or (nearby >= _FEWEST_TO_JUDGE and found < _LEAST_EXACT * nearby):
        raise InputError(
            f"{name} seems to be on another genome build than {origin}: {found:,} of that manifest's CpGs have a row, "
            "no more than by chance. Give a manifest of the file's build as --manifest."
        )
