"""One clock on one cohort, under the missing-data policy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from epibridge.arrays import Bools, Floats
from epibridge.clocks.means import reference_means
from epibridge.clocks.measuring import Measured
from epibridge.clocks.missing import LARGEST_FILL_SE_YEARS, Policy, fill_absent, fill_gaps
from epibridge.clocks.model import Clock
from epibridge.clocks.summaries import SUMMARIES
from epibridge.clocks.transforms import find_transform
from epibridge.errors import InputError, count, some

WHOLE_ARRAY_PROBES = 200_000
Predictor = Callable[[Clock, Floats], Floats]


class Unscorable(InputError):
    """A clock can score no sample of this cohort."""


@dataclass(frozen=True)
class Covariates:
    """What is known of a cohort's samples. ``ages`` is in years, shape (samples,), NaN where unknown."""

    samples: Sequence[str]
    ages: Floats | None = None


@dataclass
class Scores:
    """A clock's results. Each array has shape (samples,), and a score is NaN where it is withheld.

    ``parts`` has the score under ``""`` and any further outputs; ``notes`` say what was filled or withheld.
    """

    coverage: Floats
    absent: list[str]
    gaps: int
    parts: dict[str, Floats] = field(default_factory=dict)
    fill_se: Floats | None = None
    notes: list[str] = field(default_factory=list)

    def columns(self, name: str) -> dict[str, Floats]:
        """The output columns of a clock called ``name``."""
        columns = {name: self.parts[""], f"{name}_coverage": self.coverage}
        if self.fill_se is not None:
            columns[f"{name}_fill_se"] = self.fill_se
        return columns | {f"{name}_{part}": values for part, values in self.parts.items() if part}


def score(
    clock: Clock,
    measured: Measured,
    covariates: Covariates,
    policy: Policy,
    predict: Predictor = Clock.linear_score,
) -> Scores:
    """Score a cohort. Raises `Unscorable`, with the reason, if no sample gets a score."""
    betas = measured.block.take(clock.probes)
    lacking = np.isnan(betas)
    absent = np.asarray(lacking.all(axis=1))
    scores = Scores(
        coverage=(~lacking).mean(axis=0),
        absent=list(compress(clock.probes, absent)),
        gaps=int(lacking[~absent].sum()),
    )
    covered = _covered(clock, scores, lacking, policy)
    if not covered.all():
        reason = f"coverage is below {policy.min_coverage:.0%}" if policy.min_coverage else "nothing was measured"
        scores.notes.append(_withheld(covariates.samples, ~covered, reason))
    if clock.summary:
        # Blanking the uncovered samples first keeps them out of cohort medians.
        scores.parts = SUMMARIES[clock.summary](clock, np.where(covered, betas, np.nan), covariates.ages)
        if lacking.any():
            scores.notes.append(f"{count(len(scores.absent), 'absent probe')} and {count(scores.gaps, 'gap')} skipped.")
    else:
        _weighted_sum(clock, scores, fill_gaps(betas), absent, measured, policy, predict)
        covered &= ~_too_uncertain(clock, scores, covered, covariates.samples)
    scores.parts = {part: np.where(covered, values, np.nan) for part, values in scores.parts.items()}
    if np.isnan(scores.parts[""]).all():
        raise Unscorable("no sample has values that it can use.")
    return scores


def _covered(clock: Clock, scores: Scores, lacking: Bools, policy: Policy) -> Bools:
    """Which samples have enough of the clock's probes."""
    if lacking.all():
        raise Unscorable(f"none of its {count(len(clock.probes), 'probe')} ({some(clock.probes, 2)}) has a value.")
    if policy.rule == "error" and lacking.any():
        probes = list(compress(clock.probes, np.asarray(lacking.any(axis=1))))
        raise Unscorable(f"{count(len(probes), 'probe')} with missing values ({some(probes)}), and --missing is error.")
    covered: Bools = (scores.coverage >= policy.min_coverage) & (scores.coverage > 0)
    if not covered.any():
        raise Unscorable(
            f"no sample has more than {scores.coverage.max():.1%} of its {count(len(clock.probes), 'probe')}, "
            f"and --min-coverage is {policy.min_coverage:g}."
        )
    return covered


def _weighted_sum(
    clock: Clock,
    scores: Scores,
    values: Floats,
    absent: Bools,
    measured: Measured,
    policy: Policy,
    predict: Predictor,
) -> None:
    normalize = _normalizer(clock, scores, measured, policy)
    values = normalize(values)
    if scores.gaps:
        scores.notes.append(f"{count(scores.gaps, 'gap')} took the probe's mean over the cohort.")
    lacks = f"{len(scores.absent):,} of {count(len(clock.probes), 'probe')} absent"
    error = None
    if absent.any() and policy.rule == "drop":
        values[absent] = 0
        scores.notes.append(f"{lacks} and dropped, which can shift every score by a large amount.")
    elif absent.any():
        means, origins = reference_means(clock, policy.means)
        if unknown := list(compress(clock.probes, absent & np.isnan(means))):
            raise Unscorable(
                f"there is no reference mean for {count(len(unknown), 'absent probe')} ({some(unknown, 3)}). "
                "Give means with --fill-from, or use --missing drop."
            )
        reference = normalize(np.broadcast_to(means[:, None], values.shape))
        if policy.rule == "fill":
            values[absent], error = fill_absent(values, reference, clock.weights, absent)
        else:
            values[absent] = reference[absent]
        how = "filled from" if policy.rule == "fill" else "set to"
        scores.notes.append(f"{lacks} and {how} {' and '.join(sorted(set(compress(origins, absent))))}.")
    transform, total = find_transform(clock.transform), predict(clock, values)
    scores.parts = {"": transform.function(total)}
    if error is not None:
        scores.fill_se = np.where(scores.coverage > 0, error * np.abs(transform.slope(total)), np.nan)
        scores.notes[-1] += f" The median fill_se is {np.nanmedian(scores.fill_se):.2g} ({clock.unit})."


def _normalizer(clock: Clock, scores: Scores, measured: Measured, policy: Policy) -> Callable[[Floats], Floats]:
    if clock.normalize is None:
        return np.asarray
    moments = measured.moments
    assert moments is not None
    if moments.probes < WHOLE_ARRAY_PROBES:
        if not policy.partial_array:
            raise Unscorable(
                f"it standardises each sample over the whole array, and this matrix has only "
                f"{count(moments.probes, 'probe')}. Give the whole array, or accept a bias with --partial-array."
            )
        scores.notes.append(f"standardised over only {count(moments.probes, 'probe')}, so its scores are biased.")
    return lambda values: (values - moments.mean) / moments.sd


def _too_uncertain(clock: Clock, scores: Scores, covered: Bools, samples: Sequence[str]) -> Bools:
    if scores.fill_se is None or clock.unit.lower() not in ("years", "year"):
        return np.zeros_like(covered)
    uncertain: Bools = covered & (scores.fill_se > LARGEST_FILL_SE_YEARS)
    reason = f"filling {count(len(scores.absent), 'absent probe')} gives a fill_se above {LARGEST_FILL_SE_YEARS} years"
    if (uncertain == covered).all():
        raise Unscorable(f"{reason} in every sample.")
    if uncertain.any():
        scores.notes.append(_withheld(samples, uncertain, reason))
    return uncertain


def _withheld(samples: Sequence[str], withheld: Bools, reason: str) -> str:
    names = list(compress(samples, withheld))
    return f"no score for {count(len(names), 'sample')} ({some(names)}): {reason}."
