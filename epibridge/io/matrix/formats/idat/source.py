"""A plate of IDAT pairs as a matrix."""

from __future__ import annotations

import re
import threading
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Bools, Floats, Ints
from epibridge.errors import InputError, count, some
from epibridge.io.matrix.formats.by_sample import Sample, SampleSource, witness_rows
from epibridge.io.matrix.formats.idat.controls import CONVERSION, below_limits, control_metrics
from epibridge.io.matrix.formats.idat.pairs import Manifests, Pair, find_pairs, with_other_colours
from epibridge.io.matrix.formats.idat.parser import Idat, read_idat
from epibridge.io.matrix.formats.idat.signals import Layout, Signals, median_intensity
from epibridge.io.matrix.scale import largest_p
from epibridge.io.options import ReadOptions
from epibridge.io.probes import ProbeIndex
from epibridge.io.tables.designs import Design
from epibridge.record import note, record_input

MOST_FAILED = 0.1
# Women's median log2 intensity on Y is this far, or further, below that on X (Aryee et al. 2014).
FEMALE_BELOW = -2
_FEWEST_ON_Y = 20
_CHIP_AND_POSITION = re.compile(r"([^\W_]+)_(R\d\dC\d\d|[A-L])(?![^\W_])")
_LAYOUTS_KEPT = 3


class IdatSource(SampleSource):
    """The pairs among ``files``, which were found under the user's ``inputs``. Replicate probes are averaged."""

    def __init__(self, inputs: Sequence[Path], files: Sequence[Path], options: ReadOptions, keep_failed: bool) -> None:
        partners = (other for path in inputs if not path.is_dir() for other in with_other_colours(path))
        pairs, manifests = find_pairs([*files, *partners]), Manifests(str(options.manifest or ""))
        for path in (path for pair in pairs.values() for path in (pair.green, pair.red) if path and path.exists()):
            record_input(path)
        super().__init__(inputs, manifests.identify(pairs), options, keep_failed)
        self._designs = manifests.used
        if not self._designs:
            self._verdicts = self._verdicts._replace(reasons=[pair.fault.removesuffix(".") for pair in self._files])
            self._tell()
        self.sites = ProbeIndex(reduce(np.union1d, (design.sites for design in self._designs.values())))
        arrays = Counter(pair.array or Path(pair.manifest).name for pair in self._files if not pair.fault)
        told = ", ".join(f"{count(pairs, 'IDAT pair')} of {array}" for array, pairs in arrays.items())
        note(f"{self.name}: {told}, read {'with noob' if options.preprocess == 'noob' else 'as raw betas'}.")

    def reader(self, rows: Ints) -> Callable[[Pair], Sample]:
        """It holds the designs, so a cluster's workers need no cache of their own."""
        return _PairReader(self._designs, ProbeIndex(self.sites.ids[rows]), self._options)

    def methods(self) -> str:
        """The preprocessing, and whom it excluded."""
        options, arrays = self._options, sorted({pair.array for pair in self._files if pair.manifest} - {""})
        how = "without normalisation"
        if options.preprocess == "noob":
            how = (
                "after noob background correction (Triche et al. 2013, Nucleic Acids Research 41:e90) and "
                "single-sample dye-bias correction (Fortin et al. 2017, Bioinformatics 33:558)"
            )
        gaps = [f"a detection p-value above {largest_p(options):g}"] * (largest_p(options) < 1)
        gaps += [f"fewer than {count(options.min_beads, 'bead')}"] * (options.min_beads > 0)
        named = f" of the Illumina {' and '.join(arrays)} array{'s' * (len(arrays) > 1)}" if arrays else ""
        sentences = [f"Beta values were computed from IDAT files{named} as M / (M + U), {how}."]
        sentences += ["Replicate probes were averaged."] * any(
            len(d.site) > len(d.sites) for d in self._designs.values()
        )
        sentences += [f"Values with {' or '.join(gaps)} were treated as missing."] * bool(gaps)
        rules = ["its files could not be read"]
        rules += [f"over {MOST_FAILED:.0%} of its autosomal values failed"] * (options.qc and bool(gaps))
        rules += ["it failed one of Illumina's bisulfite-conversion metrics"] * (options.qc and arrays != ["27K"])
        excluded = count(len(self.failures), "sample") if self.failures else "none"
        return " ".join([*sentences, f"A sample was excluded if {' or '.join(rules)} ({excluded})."])


class _Plan:
    """A layout, with the ``probes`` of it that a read needs and the rows into which they are averaged.

    The ``wanted`` sites come first, and the witnesses after them.
    """

    def __init__(self, design: Design, addresses: NDArray[np.int32], wanted: ProbeIndex) -> None:
        self.layout = Layout(design, addresses)
        site = design.site[self.layout.probes]
        witnesses, self.means = witness_rows(ProbeIndex(design.sites), np.bincount(site) > 0)
        in_design = np.searchsorted(design.sites, wanted.ids).clip(max=len(design.sites) - 1)
        listed = np.flatnonzero(design.sites[in_design] == wanted.ids)
        probes, rows = [], []
        for sites, places in (in_design[listed], listed), (witnesses, len(wanted) + np.arange(len(witnesses))):
            row_of = np.full(len(design.sites), -1, np.int32)
            row_of[sites] = places
            probes.append(np.flatnonzero(row_of[site] >= 0).astype(np.int32))
            rows.append(row_of[site[probes[-1]]])
        self.probes, self._rows, self._wanted = np.concatenate(probes), np.concatenate(rows), len(wanted)
        self.present = np.bincount(rows[0], minlength=len(wanted)) > 0

    def averaged(self, betas: Floats) -> list[Floats]:
        """The wanted sites and the witnesses, from the betas of ``probes``."""
        measured, size = ~np.isnan(betas), self._wanted + len(self.means)
        rows = self._rows[measured].astype(np.intp)
        means = np.bincount(rows, betas[measured], size).astype(float, copy=False)
        with np.errstate(invalid="ignore"):
            means /= np.bincount(rows, minlength=size)
        return np.split(means, [self._wanted])


class _PairReader:
    def __init__(self, designs: dict[str, Design], wanted: ProbeIndex, options: ReadOptions) -> None:
        self._designs, self._wanted, self._options = designs, wanted, options
        self._plans: dict[tuple[str, int, int], _Plan] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _PairReader, (self._designs, self._wanted, self._options)

    def __call__(self, pair: Pair) -> Sample:
        if pair.fault or not (pair.green and pair.red):
            raise InputError(pair.fault)
        green, red = read_idat(pair.green), read_idat(pair.red)
        _check_pair(green, red)
        plan = self._plan(pair.manifest, green.addresses)
        layout, signals = plan.layout, Signals(plan.layout, green.means, red.means)
        if not layout.cpgs.stop:
            raise InputError("its files have none of the manifest's CpGs.")
        if signals.colours_exchanged():
            raise InputError("its colours are exchanged: the Grn file holds red, and the Red file green.")
        failed = signals.undetected(largest_p(self._options))
        few = np.tile(np.minimum(green.beads, red.beads) < self._options.min_beads, 2)
        failed[layout.cpgs] |= (few.take(layout.methylated) | few.take(layout.unmethylated))[layout.cpgs]
        betas = signals.betas(plan.probes, noob=self._options.preprocess == "noob")
        betas[failed[plan.probes]] = np.nan
        wanted, witnessed = plan.averaged(betas)
        measures = _place(pair.green, green) | {"array": pair.array or None} | _measures(signals, failed)
        return Sample(wanted, plan.present, (witnessed, plan.means), _failure(measures), measures)

    def _plan(self, manifest: str, addresses: NDArray[np.int32]) -> _Plan:
        """Chips of one array can differ in a few addresses."""
        key = manifest, len(addresses), zlib.crc32(addresses.data)
        with self._lock:
            plan = self._plans.pop(key, None) or _Plan(self._designs[manifest], addresses, self._wanted)
            self._plans = dict([*self._plans.items(), (key, plan)][-_LAYOUTS_KEPT:])
        return plan


def _check_pair(green: Idat, red: Idat) -> None:
    places = [(file.barcode, file.position) for file in (green, red)]
    if any(a and b and a != b for a, b in zip(*places, strict=True)):
        raise InputError(f"its two files are scans of different samples, {' and '.join(map('_'.join, places))}.")
    if not np.array_equal(green.addresses, red.addresses):
        raise InputError("its two files have different addresses, so they are not of one array.")
    if np.array_equal(green.means, red.means):
        raise InputError("its two files hold the same colour.")


def _place(path: Path, file: Idat) -> dict[str, Any]:
    """From the file, since its name may have been changed."""
    named = ["", "", *(part for match in _CHIP_AND_POSITION.findall(path.name) for part in match)]
    return {"chip": file.barcode or named[-2] or None, "position": file.position or named[-1] or None}


def _measures(signals: Signals, failed: Bools) -> dict[str, Any]:
    layout, metrics = signals.layout, control_metrics(signals)
    with np.errstate(divide="ignore"):
        m, u = (np.log2(median_intensity(raw[layout.cpgs])) for raw in (signals.methylated, signals.unmethylated))
        x, y = (np.median(np.log2(signals.total[on])) if len(on) else np.nan for on in (layout.on_x, layout.on_y))
    autosomal = failed[layout.cpgs][layout.autosomal]
    sexed = min(len(layout.on_x), len(layout.on_y)) >= _FEWEST_ON_Y and np.isfinite(x)
    return {
        "failed_probes": np.count_nonzero(autosomal) / len(autosomal) if len(autosomal) else np.nan,
        "median_methylated": float(m),
        "median_unmethylated": float(u),
        "median_x": float(x),
        "median_y": float(y),
        "intensity_sex": ("female" if y - x < FEMALE_BELOW else "male") if sexed else None,
        "failed_controls": "; ".join(below_limits(metrics)) or None,
    } | metrics


def _failure(measures: dict[str, Any]) -> str | None:
    reasons = []
    if measures["failed_probes"] > MOST_FAILED:
        reasons.append(f"{measures['failed_probes']:.0%} of its autosomal probes fail detection or have too few beads")
    if unconverted := [name for name in below_limits(measures) if name in CONVERSION]:
        reasons.append(
            f"failed bisulfite conversion ({some([f'{name} {measures[name]:.2f}' for name in unconverted])})"
        )
    return "; ".join(reasons) or None
