"""From stored numbers to betas: signals, the scale, and detection p-values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from epibridge.arrays import Floats, Ints
from epibridge.errors import InputError, count
from epibridge.io.options import ReadOptions
from epibridge.io.scale import Scale, settle_scale
from epibridge.io.source import Extra, Preview, Source
from epibridge.record import note

_SIGNAL_OFFSET = 100
_USUAL_DETECTION_P = 0.01


@dataclass(frozen=True)
class Decoder:
    """How one source's numbers become betas. Values whose detection p is above ``mask_above`` become missing."""

    scale: Scale
    extras: tuple[Extra, ...]
    mask_above: float | None

    def decode(self, stored: Floats, probes: Sequence[str]) -> tuple[Floats, Ints]:
        """Betas, shape (probes, samples), and how many of each row fail detection."""
        betas = self.scale.to_betas(_unscaled(stored, self.extras), probes)
        if "detection" not in self.extras:
            return betas, np.zeros(len(betas), int)
        failed = stored[:, -betas.shape[1] :] > self._threshold
        return betas if self.mask_above is None else np.where(failed, np.nan, betas), failed.sum(axis=1)

    def report(self, failed: int, values: int) -> None:
        """Tell the user how many of the values that were read fail detection."""
        if "detection" in self.extras and values:
            outcome = f"; --detection-p {self._threshold:g} would treat them as missing" if failed else ""
            note(
                f"{self.scale.source}: {failed:,} of the {count(values, 'value')} read have a detection p-value above "
                f"{self._threshold:g}{outcome if self.mask_above is None else ', and were treated as missing'}."
            )

    @property
    def _threshold(self) -> float:
        return _USUAL_DETECTION_P if self.mask_above is None else self.mask_above


def find_decoder(source: Source, preview: Preview, options: ReadOptions, methylation: bool) -> Decoder:
    """The decoder of ``source``, tried on its preview. Unless ``methylation``, the scale is never guessed."""
    if source.decoded:
        return Decoder(Scale(source.name, source.samples, "any"), (), None)
    if options.detection_p is not None and "detection" not in source.extras:
        note(f"{source.name} has no detection p-value for each sample, so --detection-p masks nothing in it.")
    if "unmethylated" in source.extras and not (preview.values > _SIGNAL_OFFSET).any():
        raise InputError(f"{source.name}: its columns are named as signals, but their values are too small for that.")
    stated = "beta" if "unmethylated" in source.extras else options.scale or (None if methylation else "any")
    scale = settle_scale(_unscaled(preview.values, source.extras), source.name, source.samples, stated)
    decoder = Decoder(scale, source.extras, options.detection_p)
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
