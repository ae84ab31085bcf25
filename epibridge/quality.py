"""Is this a matrix of methylation, and did each sample work? The checks that every read of a matrix makes.

Some probes are low, and some high, in any human tissue. The first of these in a matrix are its witnesses. A sample
whose witnesses do not differ holds no methylation profile, and an exact zero at a high one stands for a missing value.
A matrix of clock probes has few of them, so a sample must also agree with blood or with another sample.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Bools, Floats, Ints
from epibridge.errors import InputError, count, some
from epibridge.known_probes.blood import blood_means
from epibridge.record import note

LEAST_CONTRAST = 0.25
# The root mean square residual of the cell fit (CETYGO; Vellame et al. 2023, Epigenetics 18:2137659).
LARGEST_CELL_ERROR = 0.1
WHOLE_ARRAY_PROBES = 200_000
NO_VALUES = "no values"

_LOW, _HIGH = 0.1, 0.8
_NO_CONTRAST, _STEADY_IQR, _FLAT_IQR = 0.1, 0.1, 0.02
_FEWEST_FOR_MATRIX, _FEWEST_FOR_SAMPLE = 20, 100
# With fewer samples, one that failed widens every IQR.
_FEWEST_FOR_IQR = 5
# Witnesses of each kind: as many as make this many values, within limits.
_WITNESS_VALUES, _FEWEST_WITNESSES, _MOST_WITNESSES, _MIDDLE_WITNESSES = 50_000, 300, 600, 50
_IDS_AT_ONCE, _MOST_IDS = 500, 20_000
# Every array has over 40% of its probes in common with the 450K.
_LEAST_KNOWN_SHARE = 0.1
# A zero is suspect at a probe whose reference mean is this far from it, and a gap by itself past the second.
_FAR, _TOO_FAR = 0.2, 0.4
_ZEROS_IN_MATRIX, _ZEROS_IN_SAMPLE, _ONES_IN_SEQUENCING = 0.002, 0.02, 0.01
_ZEROS_TOO_FAR = 0.0002
# On fewer probes, or on ones whose blood means have a smaller SD, real tumours and placentas agree with nothing.
_FEWEST_TO_AGREE, _FEWEST_TO_AGREE_ALONE, _LEAST_SPREAD = 40, 200, 0.22
_ALIKE, _INVERTED = 0.5, -0.6
# Nine in ten of a clock's probes are steady, and under three in ten of a study's most variable ones.
_LEAST_STEADY = 1 / 3
# Even 1 − beta comes this near to a good sample at the middling probes, of which every built-in clock has more.
_NEAR, _LEAST_NEAR = 0.2, 0.025
_MOST_PEERS = _SAMPLES_AT_ONCE = 500
_SKIP = "If you are sure of the data, --no-qc turns this check off."


class Verdicts(NamedTuple):
    """Each sample's contrast, NaN if unmeasured; why it failed, or None; and whether its zeros are gaps."""

    contrasts: Floats
    reasons: list[str | None]
    zeros_missing: Bools

    @classmethod
    def unchecked(cls, samples: int) -> Verdicts:
        """Nothing found."""
        return cls(np.full(samples, np.nan), [None] * samples, np.zeros(samples, bool))

    @classmethod
    def joined(cls, parts: Iterable[Verdicts]) -> Verdicts:
        """Those of several matrices, end to end."""
        contrasts, reasons, zeros = zip(*parts, strict=True)
        return cls(np.concatenate(contrasts), [reason for part in reasons for reason in part], np.concatenate(zeros))

    def reasons_with(self, empty: Bools) -> list[str | None]:
        """The reasons, with one for each sample in which a job found no value."""
        return [reason or (NO_VALUES if none else None) for reason, none in zip(self.reasons, empty, strict=True)]

    @property
    def failed(self) -> Bools:
        """Shape (samples,)."""
        return np.array([reason is not None for reason in self.reasons])


def qc_column(*reasons: Sequence[str | None]) -> dict[str, list[str | None]]:
    """The column ``qc`` from lists of each sample's reasons, or nothing if no sample has one."""
    joined = ["; ".join(filter(None, own)) or None for own in zip(*reasons, strict=True)]
    return {"qc": joined} if any(joined) else {}


def choose_witnesses(probes: Iterable[str], samples: int) -> tuple[dict[str, float], Floats]:
    """The first low, high and middling probes with their reference means; and the means of all that were looked at.

    There are none if the ids are not an array's. Those for fewer samples include those for more.
    """
    most = min(max(_WITNESS_VALUES // samples, _FEWEST_WITNESSES), _MOST_WITNESSES)
    unread, ids, means = iter(probes), list[str](), np.empty(0)
    while len(ids) < _MOST_IDS and min((means < _LOW).sum(), (means > _HIGH).sum()) < most:
        more = list(islice(unread, _IDS_AT_ONCE))
        if not more:
            break
        ids, means = ids + more, np.append(means, _cpg_means(more))
    if (~np.isnan(means)).sum() <= _LEAST_KNOWN_SHARE * len(ids):
        return {}, means
    low, high = means < _LOW, means > _HIGH
    middling = most if min(low.sum(), high.sum()) < _FEWEST_WITNESSES else _MIDDLE_WITNESSES
    kinds = [(low, most), (high, most), ((means >= _LOW) & (means <= _HIGH), middling)]
    return {ids[row]: means[row] for kind, limit in kinds for row in np.flatnonzero(kind)[:limit].tolist()}, means


class Findings(NamedTuple):
    """What a piece showed: its witnesses with their betas, and each sample's suspect zeros in the job's ``rows``.

    ``zeros`` has shape (3, samples): at all the probes that are far from zero, at the high ones, and at those too far.
    """

    witnesses: list[str]
    values: NDArray[np.float32]
    rows: int
    zeros: Ints | int


@dataclass(frozen=True)
class Screen:
    """The workers' part: they gather findings, and blank what is known to be bad. Masks have shape (samples,).

    ``zero`` is the beta that a stored 0 becomes. In ``precise`` samples a zero too far from its mean is a gap.
    """

    zero: float
    blanked: Bools
    zeros_missing: Bools
    precise: Bools
    witnesses: frozenset[str] = field(default_factory=frozenset)

    def look(self, probes: Sequence[str], betas: Floats, used: Sequence[int] | None = None) -> tuple[Floats, Findings]:
        """The rows ``used`` (default: all) of ``betas``, shape (probes, samples), cleaned; and what was found."""
        seen = [row for row, probe in enumerate(probes) if probe in self.witnesses] if self.witnesses else []
        witnessed = [probes[row] for row in seen], betas[seen].astype(np.float32)
        if used is not None:
            probes, betas = [probes[row] for row in used], betas[used]
        is_zero = betas == self.zero
        rows = np.flatnonzero(is_zero.any(axis=1))
        if not (rows.size or self.blanked.any()):
            return betas, Findings(*witnessed, len(betas), 0)
        means = _cpg_means([probes[row] for row in rows.tolist()])
        findings = Findings(*witnessed, len(betas), _count_zeros(is_zero[rows], means, self.zero))
        is_zero[rows] &= self.zeros_missing | (self.precise & (means > _TOO_FAR)[:, None])
        if self.blanked.any() or is_zero[rows].any():
            betas = np.where(is_zero | self.blanked, np.nan, betas)
        return betas, findings


def _cpg_means(probes: list[str]) -> Floats:
    """A SNP probe can have any value, whatever its mean."""
    return np.where([probe.startswith("rs") for probe in probes], np.nan, blood_means(probes))


def _far(means: Floats, zero: float) -> Bools:
    return np.abs(means - zero) > _FAR


def _count_zeros(is_zero: Bools, means: Floats, zero: float) -> Ints:
    return np.array([is_zero[kind].sum(axis=0) for kind in (_far(means, zero), means > _HIGH, means > _TOO_FAR)])


class Inspection:
    """The checks on one matrix. A read passes each piece's findings to `add`, and then calls `finish`.

    Either returns True if the `screen` has changed, and then the read must start again. That is mostly within the
    first few pieces, where the witnesses are. With ``keep_failed``, failed samples are named but not blanked.
    ``failed_before`` has the reasons of an earlier check, which stand.
    """

    def __init__(
        self,
        name: str,
        samples: Sequence[str],
        probes: Iterable[str],
        *,
        rough_rows: Callable[[], int | None],
        keep_failed: bool = False,
        failed_before: list[str | None] | None = None,
    ) -> None:
        self._name, self._samples, self._rough_rows, self._keep_failed = name, samples, rough_rows, keep_failed
        self._means, self._usual_means = choose_witnesses(probes, len(samples))
        self._failed_before = failed_before or [None] * len(samples)
        self.verdicts = Verdicts.unchecked(len(samples))._replace(reasons=self._failed_before)
        nothing, blanked = self.verdicts.zeros_missing, self.verdicts.failed & (not keep_failed)
        # Most matrices are precise, and taking that for granted spares them a second start.
        self.screen = Screen(0, blanked, nothing, nothing | bool(self._means), frozenset(self._means))
        self._zeros_are_real, self._rounded = ~nothing, nothing
        self._doubted, self._unjudged = nothing, nothing

    def start(self, scale: str, *, alone: bool) -> Screen:
        """Begin a read of values stored on ``scale``. Unless ``alone``, a lone sample fails and is not refused."""
        self._scale, self._alone = scale, alone
        self._witnessed: dict[str, NDArray[np.float32]] = {}
        self._rows, self._zeros = 0, np.zeros((3, len(self._samples)), int)
        if scale == "m":
            self.screen = replace(self.screen, zero=0.5, precise=np.zeros(len(self._samples), bool))
        return self.screen

    def add(self, findings: Findings) -> bool:
        """Take in a piece's findings."""
        self._rows += findings.rows
        self._zeros += findings.zeros
        if not self.screen.witnesses:
            return False
        self._witnessed.update(zip(findings.witnesses, findings.values, strict=True))
        return len(self._witnessed) == len(self._means) and self._judge()

    def finish(self) -> bool:
        """Judge the zeros of all the rows that were read, and tell the user what was found."""
        if self.screen.witnesses and self._witnessed and self._judge():
            return True
        if self._means and self._mark_zeros(self._zeros, self._usual_means, self._rows / len(self._usual_means)):
            return True
        if zeroed := list(compress(self._samples, self.verdicts.zeros_missing)):
            where = "" if len(zeroed) == len(self._samples) else f" in {count(len(zeroed), 'sample')} ({some(zeroed)})"
            note(f"{self._name} has exact zeros where no array gives them, so zeros{where} were read as missing.")
        if lone := int(self._zeros[2, self.screen.precise & ~self.verdicts.zeros_missing].sum()):
            note(f"{self._name}: {count(lone, 'exact zero')} at methylated probes counted as missing.")
        if doubted := list(compress(self._samples, self._doubted)):
            note(
                f"{self._name}: {count(len(doubted), 'sample')} may have failed ({some(doubted)}), with little of the "
                "usual pattern of high and low probes. Tumours can do that on so few probes, so they were kept. "
                "A whole array would tell."
            )
        if self._unjudged.all():
            note(f"{self._name} has too few probes, or ones too much alike, to tell whether a sample failed.")
        if failed := list(compress(self._samples, self.verdicts.failed)):
            why = "without the pattern of high and low probes that every tissue has"
            note(
                f"{self._name}: {count(len(failed), 'sample')} failed the quality check ({some(failed)}), "
                f"{'now or when it was stored' if any(self._failed_before) else why}."
                + ("" if self._keep_failed else f" Their values were not used. {_SKIP}")
            )
        return False

    def _judge(self) -> bool:
        means = np.array([self._means[probe] for probe in self._witnessed])
        stored = np.array(list(self._witnessed.values()))
        self._witnessed = {}
        zeros_changed = self._judge_zeros(stored, means)
        gaps = (stored == self.screen.zero) & self.screen.zeros_missing
        values = np.where(gaps, np.float32(np.nan), stored) if gaps.any() else stored
        contrasts = _contrasts(values, means, _FEWEST_FOR_MATRIX)
        # Detection p-values are mostly zeros, which would leave nothing to judge.
        overall = _contrasts(stored, means, _FEWEST_FOR_MATRIX) if np.isnan(contrasts).all() else contrasts
        known = overall[~np.isnan(overall)]
        if known.size and known.max() < LEAST_CONTRAST and np.median(known) < _NO_CONTRAST:
            contrasts, failed = overall, np.ones(len(overall), bool)
        else:
            failed = self._failed(values, means, contrasts)
        if failed.all() and (self._alone or len(failed) > 1):
            raise InputError(
                f"{self._name} does not hold methylation levels: probes that are high in any human tissue should "
                f"exceed the low ones by {LEAST_CONTRAST} or more, and here it is {np.median(known):.2f}. "
                f"{_likely_cause(stored, np.median(known), self._scale)} {_SKIP}"
            )
        # Few probes have no contrast, and a scrambled sample's medians can also fall apart by chance.
        with_blood, suspects, strays = _strays(values, means, one_of_several=len(failed) == 1 and not self._alone)
        reasons = [_reason(contrast) if bad else None for contrast, bad in zip(contrasts, failed, strict=True)]
        for at in np.flatnonzero(strays & ~failed).tolist():
            failed[at], reasons[at] = True, _reason(with_blood[at], "correlation with blood", _INVERTED)
        reasons = [before or reason for before, reason in zip(self._failed_before, reasons, strict=True)]
        self.verdicts = self.verdicts._replace(contrasts=contrasts, reasons=reasons)
        failed = self.verdicts.failed
        if self._alone or len(failed) > 1:
            refuse_if_all_failed(self._name, self.verdicts)
        self._doubted = (suspects | (contrasts < LEAST_CONTRAST)) & ~failed
        self._unjudged = np.isnan(with_blood) & np.isnan(contrasts) & ~failed
        self.screen = replace(self.screen, blanked=failed & (not self._keep_failed), witnesses=frozenset())
        return zeros_changed or bool(self.screen.blanked.any())

    def _failed(self, values: NDArray[Any], means: Floats, contrasts: Floats) -> Bools:
        """In a matrix cut to its variable probes, tumours lose their contrast. So only steady probes count there."""
        low = contrasts < LEAST_CONTRAST
        if not low.any():
            return low
        # No tissue has one value everywhere, as a column of detection p-values does.
        flat = low & (_iqr(values.T) < _FLAT_IQR)
        if (self._rough_rows() or 0) < WHOLE_ARRAY_PROBES:
            steady = _steady(values[:, ~flat])
            values, means = values[steady], means[steady]
        return flat | (_contrasts(values, means, _FEWEST_FOR_SAMPLE) < LEAST_CONTRAST)

    def _judge_zeros(self, values: NDArray[Any], means: Floats) -> bool:
        """Zeros are real in sequencing, which has exact ones too, and in betas with one decimal."""
        zeros = _count_zeros(values == self.screen.zero, means, self.screen.zero)
        ones = (values[means > _HIGH] == 1).sum()
        sequenced = ones > max(_ONES_IN_SEQUENCING * (means > _HIGH).sum() * len(self._samples), zeros[1].sum() / 4)
        # A few rows tell how the values were rounded.
        few = values[:: len(values) // 50 + 1]
        tenths, hundredths = (~(np.abs(few * step - np.rint(few * step)) > 1e-4).any(axis=0) for step in (10, 100))
        # A sample of nothing but zeros has no digits to show.
        blank = ~(np.abs(values - self.screen.zero) > 0).any(axis=0)
        self._zeros_are_real = (tenths | sequenced) & ~blank
        self._rounded = hundredths & ~blank
        coarse = self.screen.precise & (self._rounded | self._zeros_are_real)
        self.screen = replace(self.screen, precise=self.screen.precise & ~coarse)
        return self._mark_zeros(zeros, means, 1) or bool(coarse.any())

    def _mark_zeros(self, zeros: Ints, means: Floats, times: float) -> bool:
        """``zeros`` were counted in ``times`` as many probes as have these ``means``."""
        rounded = self._rounded
        found = np.where(self._zeros_are_real, 0, np.where(rounded, zeros[1], zeros[0]))
        cells = times * np.where(rounded, (means > _HIGH).sum(), _far(means, self.screen.zero).sum())
        # Among a clock's few probes, one real zero would pass these shares.
        in_matrix = found.sum() > max(_ZEROS_IN_MATRIX * cells.sum(), 1)
        precise = self.screen.precise
        in_matrix |= zeros[2, precise].sum() > max(_ZEROS_TOO_FAR * times * (means > _TOO_FAR).sum() * precise.sum(), 2)
        missing = (found > np.maximum(_ZEROS_IN_SAMPLE * cells, 1)) | in_matrix
        missing = self.verdicts.zeros_missing | (missing & ~self._zeros_are_real)
        changed = bool((missing != self.verdicts.zeros_missing).any())
        self.verdicts = self.verdicts._replace(zeros_missing=missing)
        self.screen = replace(self.screen, zeros_missing=missing)
        return changed


def judge_sample(betas: Floats, means: Floats) -> tuple[float, str | None]:
    """For a sample that is read alone: its contrast at witnesses with these reference ``means``, and why it fails."""
    [contrast], [sure] = (_contrasts(betas[:, None], means, few) for few in (_FEWEST_FOR_MATRIX, _FEWEST_FOR_SAMPLE))
    return contrast, _reason(contrast) if sure < LEAST_CONTRAST else None


def refuse_if_all_failed(name: str, verdicts: Verdicts) -> None:
    """For samples that fail one by one, as files of one sample do."""
    if verdicts.failed.all():
        raise InputError(f"No sample of {name} holds methylation levels. The first has {verdicts.reasons[0]}. {_SKIP}")


def _contrasts(values: NDArray[Any], means: Floats, fewest: int) -> Floats:
    """Each sample's median at the high probes less that at the low; NaN unless it has ``fewest`` of each."""
    enough = np.minimum(*((~np.isnan(values[kind])).sum(axis=0) for kind in (means > _HIGH, means < _LOW))) >= fewest
    if not enough.any():
        return np.full(values.shape[1], np.nan)
    high, low = (_quantiles(values[kind].T, 0.5)[0] for kind in (means > _HIGH, means < _LOW))
    return np.where(enough, high - low, np.nan)


def _strays(values: NDArray[Any], means: Floats, *, one_of_several: bool) -> tuple[Floats, Bools, Bools]:
    """Each sample's correlation with blood, NaN where that tells nothing; where chance could give it; and which fail.

    A suspect fails unless it is like another sample, as tumours are; or the matrix is cut to its variable probes; or
    it is unlike blood throughout, as a simulation may be. A file that is ``one_of_several`` needs many probes instead.
    """
    measured = ~np.isnan(values)
    counts = np.maximum(measured.sum(axis=0), 1)
    centre, square = (np.einsum("p,ps->s", power, measured) / counts for power in (means, means**2))
    judged = (counts >= _FEWEST_TO_AGREE) & (square - centre**2 >= _LEAST_SPREAD**2)
    with_blood = np.where(judged, _correlations(values, means[:, None])[:, 0], np.nan)
    # Three SDs of a correlation by chance, within limits.
    suspects, strays = with_blood < (3 / np.sqrt(counts)).clip(0.2, 0.3), with_blood < _INVERTED
    if one_of_several or not suspects.any():
        return with_blood, suspects, strays | (suspects & (counts >= _FEWEST_TO_AGREE_ALONE))
    flat = _iqr(values.T) < _FLAT_IQR
    if _steady(values[:, ~flat]).mean() < _LEAST_STEADY or _chosen_to_differ(values, with_blood, suspects & ~flat):
        return with_blood, suspects, suspects & flat
    if np.quantile(with_blood[judged], 0.75) > _ALIKE:
        own, peers = np.flatnonzero(suspects), np.argsort(with_blood, kind="stable")[:_MOST_PEERS]
        alike = (_correlations(values[:, own], values[:, peers]) > _ALIKE) & (own[:, None] != peers)
        # Columns of detection p-values can resemble each other.
        strays[own] |= ~alike.any(axis=1) | flat[own]
    return with_blood, suspects, strays


def _chosen_to_differ(values: NDArray[Any], with_blood: Floats, suspects: Bools) -> bool:
    """Whether a suspect is nowhere near the sample most like blood, as at the top probes of an EWAS of tumours."""
    distances = np.abs(values[:, suspects] - values[:, [np.nanargmax(with_blood)]])
    shared = (~np.isnan(distances)).sum(axis=0)
    return bool((((distances < _NEAR).sum(axis=0) < _LEAST_NEAR * shared) & (shared >= _FEWEST_TO_AGREE)).any())


def _correlations(left: NDArray[Any], right: NDArray[Any]) -> Floats:
    """Pearson's r of each column of ``left`` with each of ``right``, over the rows that both have; 0 if one is flat."""
    y, in_y, found = np.nan_to_num(right.astype(float)), 1.0 - np.isnan(right), []
    for start in range(0, left.shape[1], _SAMPLES_AT_ONCE):
        part = left[:, start : start + _SAMPLES_AT_ONCE].T
        x, in_x = np.nan_to_num(part.astype(float)), 1.0 - np.isnan(part)
        shared, sum_x, sum_y = np.maximum(in_x @ in_y, 1), x @ in_y, in_x @ y
        spreads = (x**2 @ in_y - sum_x**2 / shared) * (in_x @ y**2 - sum_y**2 / shared)
        found.append((x @ y - sum_x * sum_y / shared) / np.sqrt(np.maximum(spreads, 1e-12)))
    return np.concatenate(found)


def _quantiles(rows: NDArray[Any], *shares: float) -> Floats:
    """Shape (shares, rows), skipping gaps. numpy's nanquantile takes a row at a time, and is many times slower."""
    ordered = np.array(rows, order="C")
    ordered.sort()
    places = np.multiply.outer(shares, np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0))
    below, above = (ordered[np.arange(len(ordered)), end(places).astype(int)] for end in (np.floor, np.ceil))
    quantiles: Floats = below + places % 1 * (above - below)
    return quantiles


def _iqr(rows: NDArray[Any]) -> Floats:
    spread: Floats = np.subtract(*_quantiles(rows, 0.75, 0.25))
    return spread


def _steady(values: NDArray[Any]) -> Bools:
    return _iqr(values) < _STEADY_IQR if values.shape[1] >= _FEWEST_FOR_IQR else np.ones(len(values), bool)


def _reason(value: float, measure: str = "contrast", inverted: float = -LEAST_CONTRAST) -> str:
    cause = "inverted values, as in 1 − beta" if value < inverted else "no methylation profile"
    return f"{cause} ({measure} {value:.2f})" if np.isfinite(value) else NO_VALUES


def _likely_cause(values: NDArray[Any], contrast: float, scale: str) -> str:
    known = values[~np.isnan(values)]
    if contrast < -LEAST_CONTRAST:
        return "It looks like 1 − beta, as when the methylated and unmethylated signals are exchanged."
    if min((known < _LOW).mean(), (known > _HIGH).mean()) > 0.15:
        return "The values look like betas under the wrong probe ids, as when the ids were sorted or shuffled alone."
    if scale != "beta":
        return "It looks like bead counts or log2 intensities."
    if np.median(known) < _LOW / 2:
        return "It looks like detection p-values."
    return "It may hold noise, residuals, or betas under the wrong probe ids."
