"""From stored numbers to betas: signals, percentages, M-values and detection p-values."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from epibridge.arrays import Floats, Ints
from epibridge.errors import InputError, count, some
from epibridge.io.matrix.source import Extra, Preview, Source
from epibridge.io.options import ReadOptions
from epibridge.record import note

Kind: TypeAlias = Literal["beta", "percent", "m", "any"]

# Batch correction moves betas a little outside 0 to 1. No logit of a double passes 54.
_RANGES = {"beta": (-0.5, 1.5), "percent": (-50, 150), "m": (-54, 54), "any": (-sys.float_info.max, sys.float_info.max)}
_NAMES = {"beta": "a beta value from 0 to 1", "percent": "a percentage", "m": "an M-value", "any": "a finite number"}
_MOST_NEGATIVE_SHARE = 0.2
# Rarer values than this are faults in single cells, and say nothing about the scale.
_TELLING_SHARE = 0.05
_FEWEST_VALUES = 5
# M-values of arrays stay below this, and nearly every sample in percent goes above it.
_HIGHEST_USUAL_M = 15
# Z-scores have an SD of 1, and M-values of 2 to 4.
_LEAST_SD_OF_M = 1.2
_SETTLE = "If you know the scale, give --scale beta, percent or m."

_SIGNAL_OFFSET = 100
_USUAL_DETECTION_P = 0.01


@dataclass(frozen=True)
class Scale:
    """The scale of one matrix. Values of the kind ``any`` are not methylation, and stay as they are."""

    source: str
    samples: Sequence[str]
    kind: Kind

    def to_betas(self, values: Floats, probes: Sequence[str]) -> Floats:
        """``values``, shape (probes, samples), as betas; `InputError` for one that is off the scale."""
        lowest, highest = _RANGES[self.kind]
        if np.fmin.reduce(values, None, initial=0) < lowest or np.fmax.reduce(values, None, initial=0) > highest:
            wrong = (values < lowest) | (values > highest)
            for row, column in np.argwhere(wrong & np.isfinite(values) if self.kind == "m" else wrong)[:1]:
                raise InputError(
                    f"{self.source}: {probes[row]} is {values[row, column]:g} in sample {self.samples[column]}, "
                    f"which is not {_NAMES[self.kind]}."
                )
        if self.kind == "m":
            betas: Floats = np.negative(values)
            np.exp2(betas, out=betas)
            betas += 1
            return np.reciprocal(betas, out=betas)
        return values / 100 if self.kind == "percent" else values


def settle_scale(preview: Floats, source: str, samples: Sequence[str], stated: Kind | None) -> Scale:
    """The scale of a matrix, judged from some of its rows, shape (rows, samples), unless it is ``stated``."""
    finite = np.where(np.isfinite(preview), preview, np.nan).clip(-1e100, 1e100)
    if stated != "any" and _row_offset(finite) < 0.01:
        raise _centred(source, "")
    kind = stated or _judge(finite, source, samples)
    if kind == "m":
        note(f"{source} holds M-values, which were converted to betas as 2^M / (1 + 2^M).")
    if kind == "percent":
        note(f"{source} holds percentages, which were divided by 100.")
    return Scale(source, samples, kind)


def _judge(preview: Floats, source: str, samples: Sequence[str]) -> Kind:
    measured = preview[~np.isnan(preview)]
    if not measured.size:
        return "beta"
    _check_one_scale(preview, source, samples)
    lowest, highest = _RANGES["beta"]
    low, high, negative = (measured < lowest).mean(), (measured > highest).mean(), (measured < 0).mean()
    if low + high < _TELLING_SHARE and negative <= _MOST_NEGATIVE_SHARE:
        return "beta"
    if (measured < 0).any() and measured.std() < _LEAST_SD_OF_M and _row_offset(preview) < 0.6:
        raise _centred(source, " If they are M-values, give --scale m.")
    both_sides = min((measured < -1).mean(), (measured > 1).mean()) >= _TELLING_SHARE / 5
    if both_sides and measured.std() >= _LEAST_SD_OF_M and np.median(np.abs(measured)) < _HIGHEST_USUAL_M:
        return "m"
    if not negative and _HIGHEST_USUAL_M < measured.max() <= 100 and high >= 1 / 3:
        return "percent"
    if low + high < 1 / 3 and negative <= _MOST_NEGATIVE_SHARE:
        return "beta"
    raise InputError(
        f"{source}: its values run from {measured.min():.3g} to {measured.max():.3g}, and are not clearly betas, "
        f"percentages or M-values. Z-scores, differences and signals cannot be used. {_SETTLE}"
    )


def _check_one_scale(preview: Floats, source: str, samples: Sequence[str]) -> None:
    lows, highs = np.fmin.reduce(preview, axis=0), np.fmax.reduce(preview, axis=0)
    counts = (~np.isnan(preview)).sum(axis=0)
    lowest, highest = _RANGES["beta"]
    outside = ((preview < lowest) | (preview > highest)).sum(axis=0) > counts / 3
    enough = counts >= (_FEWEST_VALUES if (lows < lowest).any() else 1)
    kinds = {
        "betas": enough & (lows >= lowest) & (highs <= highest),
        "percentages": outside & (lows >= 0) & (highs > _HIGHEST_USUAL_M),
        "M-values": outside & (lows < lowest),
    }
    found = {
        kind: [samples[at] for at in np.flatnonzero(which).tolist()] for kind, which in kinds.items() if which.any()
    }
    if len(found) > 1:
        listed = "; ".join(f"{kind} in {some(names, 3)}" for kind, names in found.items())
        raise InputError(f"{source}: its samples differ in scale ({listed}). Put them on one scale. {_SETTLE}")


def _row_offset(preview: Floats) -> float:
    """How many of its own SDs a typical row lies from zero; infinite if that cannot be told."""
    rows = preview[(~np.isnan(preview)).sum(axis=1) >= 2]
    means, deviations = (np.nanmean(rows, axis=1), np.nanstd(rows, axis=1)) if len(rows) else (np.empty(0),) * 2
    varied = deviations > 0
    offsets = np.sort(np.abs(means[varied]) / deviations[varied])
    return float(offsets[len(offsets) // 2]) if len(offsets) else np.inf


def _centred(source: str, advice: str) -> InputError:
    return InputError(
        f"{source}: its rows are centred on zero, like z-scores or residuals, and betas cannot be recovered "
        f"from those. Give the betas.{advice}"
    )


@dataclass(frozen=True)
class Decoder:
    """How one source's numbers become betas. Values fail detection above ``threshold``, and if ``masked`` are gaps."""

    scale: Scale
    extras: tuple[Extra, ...]
    threshold: float = _USUAL_DETECTION_P
    masked: bool = False

    def decode(self, stored: Floats, probes: Sequence[str]) -> tuple[Floats, Ints]:
        """Betas, shape (probes, samples), and how many of each row fail detection."""
        betas = self.scale.to_betas(_unscaled(stored, self.extras), probes)
        if "detection" not in self.extras:
            return betas, np.zeros(len(betas), int)
        failed = stored[:, -betas.shape[1] :] > self.threshold
        return np.where(failed, np.nan, betas) if self.masked else betas, failed.sum(axis=1)

    def report(self, failed: int, values: int) -> None:
        """Tell the user how many of the values that were read fail detection."""
        if "detection" in self.extras and values:
            outcome = f"; --detection-p {self.threshold:g} would treat them as missing" if failed else ""
            note(
                f"{self.scale.source}: {failed:,} of the {count(values, 'value')} read have a detection p-value above "
                f"{self.threshold:g}{', and were treated as missing' if self.masked else outcome}."
            )


def largest_p(options: ReadOptions) -> float:
    """The detection p-value above which a value fails."""
    return _USUAL_DETECTION_P if options.detection_p is None else options.detection_p


def find_decoder(source: Source, preview: Preview, options: ReadOptions, methylation: bool) -> Decoder:
    """The decoder of ``source``, tried on its preview. Unless ``methylation``, the scale is never guessed."""
    if source.decoded:
        return Decoder(Scale(source.name, source.samples, "any"), ())
    if options.detection_p is not None and "detection" not in source.extras:
        note(f"{source.name} has no detection p-value for each sample, so --detection-p masks nothing in it.")
    if "unmethylated" in source.extras and not (preview.values > _SIGNAL_OFFSET).any():
        raise InputError(f"{source.name}: its columns are named as signals, but their values are too small for that.")
    stated = "beta" if "unmethylated" in source.extras else options.scale or (None if methylation else "any")
    scale = settle_scale(_unscaled(preview.values, source.extras), source.name, source.samples, stated)
    decoder = Decoder(scale, source.extras, largest_p(options), masked=options.detection_p is not None)
    decoder.decode(preview.values, preview.ids)
    if "detection" in source.extras and (preview.values[:, -len(source.samples) :] > 1).any():
        raise InputError(f"{source.name}: its columns of detection p-values hold numbers above 1.")
    return decoder


def _unscaled(stored: Floats, extras: tuple[Extra, ...]) -> Floats:
    if not extras:
        return stored
    values, beside = np.hsplit(stored, 1 + len(extras))[:2]
    if "unmethylated" not in extras:
        return np.ascontiguousarray(values)
    # Background subtraction can leave a signal below zero, which Illumina's formula counts as zero.
    methylated = np.maximum(values, 0)
    betas: Floats = methylated / (methylated + np.maximum(beside, 0) + _SIGNAL_OFFSET)
    return betas
