"""From a pair's intensities to betas and detection p-values, as minfi has them.

Noob is from Triche et al. 2013 (Nucleic Acids Res 41:e90), and its dye correction for one sample from Fortin et al.
2017 (Bioinformatics 33:558). Intensities have 16 bits, so the statistics of a whole array come from histograms.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr, ndtri

from epibridge.arrays import Bools, Floats, Ints
from epibridge.errors import InputError
from epibridge.io.tables.designs import GREEN, RED, TYPE_II, Design, X, Y

Intensities = NDArray[np.uint16]

_LEVELS, _SD_PER_MAD = 1 << 16, 1.4826
_HUBER_K, _HUBER_TOLERANCE = 1.5, 1e-6
_NOOB_OFFSET, _LEAST_SIGNAL, _SNP_OFFSET = 15, 10, 100
# The controls of each colour's brightness. The 27K has the second names.
_DYE_CONTROLS = ("NORM [CG]|NORMALIZATION.GREEN", "NORM [AT]|NORMALIZATION.RED")


class Layout:
    """Where a design's probes lie in files with these ``addresses``. Those that the files lack are left out.

    The green values of a pair are followed by the red in one array, which ``methylated`` and ``unmethylated`` index.
    Probes are sorted by design, with the SNP probes last: ``kinds`` has the slice of each design, and ``cpgs`` of all.
    """

    def __init__(self, design: Design, addresses: NDArray[np.int32]) -> None:
        order, self.size = np.argsort(addresses, kind="stable"), len(addresses)
        rising = addresses[order]

        def rows(wanted: NDArray[np.int32]) -> Ints:
            at = np.searchsorted(rising, wanted).clip(max=self.size - 1)
            return np.where(rising[at] == wanted, order[at], -1)

        groups = np.where(np.char.startswith(design.sites, b"rs")[design.site], RED + 1, design.kind)
        # In the order of their addresses, probes are read from memory several times faster.
        probes = np.argsort(groups.astype(np.int64) << 32 | design.unmethylated)
        methylated, unmethylated = rows(design.methylated[probes]), rows(design.unmethylated[probes])
        found = (methylated >= 0) & (unmethylated >= 0)
        self.probes = probes[found].astype(np.int32)
        self.kind = design.kind[self.probes]
        self.methylated = methylated[found] + self.size * (self.kind == RED)
        self.unmethylated = unmethylated[found] + self.size * (self.kind != GREEN)
        ends = np.searchsorted(groups[self.probes], [TYPE_II, GREEN, RED], "right").tolist()
        self.kinds, self.cpgs = list(map(slice, [0, *ends], ends)), slice(ends[-1])
        chromosome = design.chromosome[self.probes[self.cpgs]]
        self.on_x, self.on_y = np.flatnonzero(chromosome == X), np.flatnonzero(chromosome == Y)
        self.autosomal = (chromosome != X) & (chromosome != Y)
        controls = rows(design.control_addresses)
        self.controls = cache(lambda pattern: controls[design.controls(pattern) & (controls >= 0)])


class Noob(NamedTuple):
    """One colour: the mean and SD of its normal background, and the mean of its exponential signal."""

    background: float
    sd: float
    signal: float

    def corrected(self, values: Intensities) -> Floats:
        """The expected signal in each value."""
        if len(values) > _LEVELS:
            return self.corrected(np.arange(_LEVELS, dtype=np.uint16))[values]
        centre = values - self.background - self.sd**2 / self.signal
        z = centre / self.sd
        expected: Floats = centre + self.sd * np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        return np.maximum(expected, 1e-6) + _NOOB_OFFSET


class Signals:
    """A pair's raw intensities. ``methylated``, ``unmethylated`` and ``total`` follow the layout's probes."""

    def __init__(self, layout: Layout, green: Intensities, red: Intensities) -> None:
        self.layout, self.green, self.red = layout, green, red
        both = np.concatenate([green, red])
        self.methylated, self.unmethylated = both.take(layout.methylated), both.take(layout.unmethylated)
        self.total = np.add(self.methylated, self.unmethylated, dtype=np.int32)
        m, u, (second, greens, reds) = self.methylated, self.unmethylated, layout.kinds
        beads = layout.methylated, layout.unmethylated
        self._in_band = _histogram([m[second], m[greens], u[greens]]), _histogram([u[second], m[reds], u[reds]])
        # The other colour at a type I probe's beads.
        self._out_of_band = (
            _histogram(green.take(rows[reds] - layout.size) for rows in beads),
            _histogram(red.take(rows[greens]) for rows in beads),
        )

    def colours_exchanged(self) -> bool:
        """Whether the type I probes of both colours are far brighter in the colour that they do not use."""
        return all(
            off.any() and off @ np.arange(_LEVELS) > 1.5 * self.total[own].sum()
            for off, own in zip(self._out_of_band, self.layout.kinds[:0:-1], strict=True)
        )

    def negatives(self) -> tuple[Floats, Floats]:
        """The mean and SD of the total signal of a probe that has no target, for each design."""
        rows = self.layout.controls("NEGATIVE")
        if not len(rows):
            raise InputError("its files have none of the manifest's negative controls.")
        values = np.array([self.green[rows], self.red[rows]], float)
        centres = np.median(values, axis=1)
        spreads = _SD_PER_MAD * np.median(np.abs(values - centres[:, None]), axis=1)
        if not spreads.all():
            raise InputError("its negative controls do not vary, as in a blank scan.")
        return np.array([centres.sum(), *2 * centres]), np.array([spreads.sum(), *2 * spreads])

    def detection_p(self) -> Floats:
        """Shape (probes,)."""
        centres, spreads = self.negatives()
        p: Floats = ndtr((centres[self.layout.kind] - self.total) / spreads[self.layout.kind])
        return p

    def undetected(self, largest_p: float) -> Bools:
        """``detection_p() > largest_p``, from a limit on the total. SNP probes are not judged."""
        centres, spreads = self.negatives()
        failed = np.zeros(len(self.total), bool)
        for own, limit in zip(self.layout.kinds, centres - spreads * ndtri(largest_p), strict=True):
            failed[own] = self.total[own] < limit
        return failed

    def noob(self) -> list[Noob]:
        """Green and red."""
        fits = []
        for in_band, out_of_band in zip(self._in_band, self._out_of_band, strict=True):
            background, sd = _huber(out_of_band)
            raised = np.concatenate([[0, in_band[:2].sum()], in_band[2:]])
            fits.append(Noob(background, sd, max(_huber(raised)[0] - background, _LEAST_SIGNAL)))
        return fits

    def betas(self, probes: NDArray[np.int32], *, noob: bool) -> Floats:
        """M / (M + U) at these places among the layout's probes. SNP probes are always raw, as M / (M + U + 100)."""
        raw = self.methylated[probes], self.unmethylated[probes]
        betas, total = self._corrected(*raw, self.layout.kind[probes]) if noob else (x.astype(float) for x in raw)
        # In place, since each array of a whole chip takes 8 MB on each thread.
        total += betas
        with np.errstate(invalid="ignore"):
            betas /= total
        snps = np.flatnonzero(probes >= self.layout.cpgs.stop)
        betas[snps] = raw[0][snps] / (self.total[probes[snps]] + _SNP_OFFSET)
        return betas

    def _corrected(self, m: Intensities, u: Intensities, kind: NDArray[np.int8]) -> tuple[Floats, Floats]:
        green, red = self.noob()
        in_green, in_red = map(self.layout.controls, _DYE_CONTROLS)
        if not (len(in_green) and len(in_red)):
            raise InputError("its files have none of the normalisation controls that noob needs.")
        dye = green.corrected(self.green[in_green]).mean() / red.corrected(self.red[in_red]).mean()

        def corrected(raw: Intensities, is_red: Bools) -> Floats:
            values, signal = np.maximum(raw, 1), np.empty(len(raw))
            signal[~is_red] = green.corrected(values[~is_red])
            signal[is_red] = red.corrected(values[is_red])
            np.multiply(signal, dye, out=signal, where=is_red)
            return signal

        return corrected(m, kind == RED), corrected(u, kind != GREEN)


def median_intensity(values: Intensities) -> float:
    """The median, several times faster than by sorting."""
    return _median(np.arange(_LEVELS), _histogram([values]))


def _histogram(parts: Iterable[Intensities]) -> Ints:
    counts: Ints = np.sum([np.bincount(part, minlength=_LEVELS) for part in parts], axis=0)
    return counts


def _median(rising: NDArray[Any], counts: Ints) -> float:
    below = np.cumsum(counts)
    return float(rising[np.searchsorted(below, [(below[-1] + 1) // 2, below[-1] // 2 + 1])].mean())


def _huber(histogram: Ints) -> tuple[float, float]:
    """Huber's robust mean and the scaled MAD, with the stopping rule of R's MASS."""
    levels = np.flatnonzero(histogram)
    if not len(levels):
        raise InputError("its files lack the type I probes of one colour, from which noob takes the background.")
    counts = histogram[levels]
    mean = _median(levels, counts)
    distances = np.abs(levels - mean)
    order = np.argsort(distances, kind="stable")
    if not (sd := _SD_PER_MAD * _median(distances[order], counts[order])):
        raise InputError("most of its intensities are equal, as in a blank scan.")
    shares = counts / counts.sum()
    while True:
        moved = float((shares * levels.clip(mean - _HUBER_K * sd, mean + _HUBER_K * sd)).sum())
        if abs(moved - mean) < _HUBER_TOLERANCE * sd:
            return mean, sd
        mean = moved
