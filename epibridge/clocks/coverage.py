"""Which clocks a matrix can support."""

from __future__ import annotations

from itertools import compress

import numpy as np

from epibridge.clocks.engine.all_clocks import AllClocks
from epibridge.clocks.engine.measure import Covariates, Measured, measure, needs_moments
from epibridge.clocks.engine.missing import Policy, Unscorable, users_means
from epibridge.clocks.engine.results import Scores
from epibridge.clocks.engine.score import tally
from epibridge.clocks.engine.steps import Calibrations
from epibridge.clocks.loading import Choice, ClocksLike, choose_clocks, needed_probes
from epibridge.clocks.model import Clock
from epibridge.errors import count, some
from epibridge.io.matrix.blocks import MatrixLike
from epibridge.io.matrix.open import open_matrix
from epibridge.io.options import ReadOptions
from epibridge.io.probes import is_probe
from epibridge.io.write.tables import Columns, returning_frame
from epibridge.options import MissingRule
from epibridge.record import note, recorded

# The longer list still fits a spreadsheet's cell.
_LISTED_IN_GROUP, _LISTED_BY_NAME = 10, 2000


@returning_frame
@recorded("clocks coverage")
def clock_coverage(
    betas: MatrixLike,
    clocks: ClocksLike = "all",
    *,
    by_probe: bool = False,
    missing: MissingRule = "fill",
    fill_from: MatrixLike | None = None,
    min_coverage: float = 0.7,
    partial_array: bool = False,
    reading: ReadOptions | None = None,
) -> Columns:
    """Which clocks `apply` could score with these options, given the ages, sexes or cells that they need.

    Returns:
        A row per clock: ``clock``, ``kind``, ``usable``, ``probes``, ``absent``, ``coverage`` and
        ``background_coverage`` (means over the samples), ``samples_scored``, ``fill_se`` (the median), ``needs``,
        ``reason`` and ``absent_probes``. With ``by_probe``, a row per absent probe: ``clock``, ``probe``, ``role``.
    """
    choices = choose_clocks(clocks)
    chosen = [choice.clock for choice in choices]
    probes = needed_probes(chosen)
    policy = Policy(missing, min_coverage, partial_array, users_means(fill_from, probes, reading))
    moments = not by_probe and needs_moments(chosen)
    calibrations = Calibrations([] if by_probe else chosen)
    whole = moments or any(clock.calibration for clock in chosen)
    matrix = open_matrix(
        betas, reading, any_features=not any(map(is_probe, probes)), expected=None if whole else probes
    )
    measured = measure(matrix, probes | calibrations.probes([matrix]), moments=moments)
    if by_probe:
        return _absent_probes(chosen, measured)
    # Only the probes are judged, so any age, sex and cell fractions will do.
    ones = np.ones(len(matrix.samples))
    calibrated = calibrations.apply([matrix], [slice(0, len(ones))], measured, trial=True)
    covariates = Covariates(matrix.samples, ones, ones, ones[:, None], failed=matrix.verdicts.failed)
    outcomes = AllClocks(measured, covariates, policy, calibrated=calibrated).outcomes(choices)
    rows = [_row(choice, outcome, measured) for choice, outcome in zip(choices, outcomes, strict=True)]
    usable = sum(isinstance(outcome, Scores) for outcome in outcomes)
    note(f"{matrix.name} supports {usable:,} of {count(len(rows), 'clock')}.")
    return Columns({column: [row[column] for row in rows] for column in rows[0]})


def _row(choice: Choice, outcome: Scores | Unscorable, measured: Measured) -> dict[str, object]:
    clock, usable = choice.clock, isinstance(outcome, Scores)
    found = outcome if isinstance(outcome, Scores) else tally(clock, measured.betas)[0]
    scored = ~np.isnan(found.parts[""]) if usable else np.zeros(0, bool)
    return {
        "clock": clock.name,
        "kind": clock.kind,
        "usable": usable,
        "probes": len(clock.probes),
        "absent": len(found.absent),
        "coverage": float(found.coverage.mean()),
        "background_coverage": np.nan if found.background_coverage is None else float(found.background_coverage.mean()),
        "samples_scored": int(scored.sum()),
        "fill_se": np.nan if found.fill_se is None else float(np.median(found.fill_se[scored])),
        "needs": " ".join(clock.needs) or None,
        "reason": None if usable else str(outcome),
        "absent_probes": some(found.absent, _LISTED_IN_GROUP if choice.optional else _LISTED_BY_NAME) or None,
    }


def _absent_probes(clocks: list[Clock], measured: Measured) -> Columns:
    probes = list(needed_probes(clocks))
    present = set(compress(probes, measured.betas.summary(probes).counts))
    rows = [
        (clock.name, probe, role)
        for clock in clocks
        for probe, role in (
            dict.fromkeys(clock.background, "background") | dict.fromkeys(clock.probes, "model")
        ).items()
        if probe not in present
    ]
    return Columns({column: [row[at] for row in rows] for at, column in enumerate(("clock", "probe", "role"))})
