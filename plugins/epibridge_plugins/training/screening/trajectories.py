"""``train trajectories``: how far each site's course with age departs from a straight line."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from epibridge import InputError, ReadOptions
from epibridge.plugin import (
    Block,
    Columns,
    Floats,
    Ints,
    MatrixLike,
    Preset,
    SiteList,
    check_range,
    keep,
    kernel,
    recorded,
    returning_frame,
)
from epibridge.stats.elastic_net.kernels import products
from epibridge_plugins.training.samples import open_with_sheet, require_ages, usable_samples
from epibridge_plugins.training.screening.linear_tests import f_test, ratio, site_sums
from epibridge_plugins.training.screening.robust_tests import site_fits
from epibridge_plugins.training.screening.screen import joined
from epibridge_plugins.training.site_lists import check_present, record_arrays

if TYPE_CHECKING:
    from epibridge.plugin import SitesLike, TableLike

_GRID_POINTS, _EXAMPLES, _SITES_AT_ONCE = 25, 6, 2000
_FEWEST_SAMPLES, _SPLINE_TERMS = 10, 5
# Smaller steps than this share of a site's SD are rounding, not bends.
_FLAT = 1e-9


@dataclass(frozen=True)
class Example:
    """One site's betas by sample, and its smooth curve on the grid of ages."""

    cpg: str
    f: float
    values: Floats
    curve: Floats


_Part = tuple[dict[str, Any], list[Example]]


@returning_frame
@recorded("train trajectories")
def trajectories(
    betas: MatrixLike,
    samples: TableLike | None = None,
    *,
    probes: SitesLike | None = None,
    span: float = 2 / 3,
    group: str | None = None,
    preset: Preset = "default",
    reading: ReadOptions | None = None,
) -> Columns:
    """Compare each site, or each of ``probes``, with a straight line in age (Porter et al. 2021).

    Returns ``cpg``, ``n``, ``b_age``; ``f``, ``p`` and ``p_fdr`` of a natural spline with 4 degrees of freedom against
    the line; and the ``turning_points``, ``inflections``, ``max_gap`` to the line and ``age_at_max_gap`` of a LOWESS
    curve whose windows hold the share ``span`` of the samples. The test allows for unequal variances and related
    samples, as in `screen`, and bends count only where it passes an FDR of 5%, unless ``preset`` is ``paper``.
    """
    check_range("span", span, 0, 1, above=True)
    matrix, sheet = open_with_sheet(betas, samples, reading)
    ages = require_ages(sheet)
    usable = usable_samples(matrix, sheet, ages, "age", group, preset, _FEWEST_SAMPLES)
    record_arrays(usable.digests)
    work = Curves(usable.columns, ages[usable.columns], span, usable.groups if group or preset != "paper" else None)
    if probes is None:
        table, examples = matrix.scan(work.in_parts, _gather)
    else:
        block = matrix.select(wanted := SiteList.read(probes, "the list of probes").distinct)
        check_present(matrix, wanted, block.probes)
        table, examples = _gather([work.in_parts(block)])
    keep("trajectories", (work.ages, work.grid, examples))
    # Noise alone bends a smooth curve.
    counted = (table["p_fdr"][:] < 0.05) | (preset == "paper")
    for name in "turning_points", "inflections":
        table[name] = [math.nan if math.isnan(bends) else int(bends) for bends in table[name][:] * counted]
    return table


def _gather(blocks: Iterable[list[_Part]]) -> tuple[Columns, list[Example]]:
    best: list[Example] = []

    def tables() -> Iterator[dict[str, Any]]:
        for table, examples in chain.from_iterable(blocks):
            best[:] = sorted(best + examples, key=lambda example: -example.f)[:_EXAMPLES]
            yield table

    return joined(tables()), best


def natural_spline(ages: Floats) -> Floats:
    """An orthonormal basis, shape (terms, samples), of the natural cubic splines with knots at the quartiles."""
    unit = (ages - ages.min()) / np.ptp(ages)
    knots = np.unique(np.quantile(unit, np.linspace(0, 1, _SPLINE_TERMS)))
    cubes = np.maximum(unit - knots[:-1, None], 0) ** 3 / (1 - knots[:-1, None])
    basis = np.vstack([np.ones_like(unit), unit, cubes[:-1] - cubes[-1]])
    if len(basis) < 3 or np.linalg.matrix_rank(basis) < len(basis):
        raise InputError("The samples have too few distinct ages to fit a curve.")
    return np.ascontiguousarray(np.linalg.qr(basis.T)[0].T)


class Curves:
    """The spline and the smoother are both weighted sums of a site's values, so all sites share their weights."""

    def __init__(self, columns: Ints, ages: Floats, span: float, relatives: Ints | None = None) -> None:
        self.columns, self.ages, self.relatives = columns, ages, relatives
        self.grid = np.linspace(ages.min(), ages.max(), _GRID_POINTS)
        self.basis = natural_spline(ages)
        offsets = ages - self.grid[:, None]
        reach = np.sort(np.abs(offsets), axis=1)[:, max(2, int(span * len(ages) + 1e-7)) - 1, None]
        near = np.clip(1 - (np.abs(offsets) / np.maximum(reach, 1e-9)) ** 3, 0, None) ** 3
        self.of_values = np.vstack([near, near * offsets, self.basis])
        pairs = (self.basis[:, None] * self.basis).reshape(-1, len(ages))
        self.of_measured = np.vstack([near, near * offsets, near * offsets**2, pairs])

    def in_parts(self, block: Block) -> list[_Part]:
        """A few sites at a time, because each needs some hundreds of numbers however few the samples are."""
        parts = (slice(start, start + _SITES_AT_ONCE) for start in range(0, len(block.probes), _SITES_AT_ONCE))
        return [self(Block(block.probes[rows], block.values[rows])) for rows in parts]

    def __call__(self, block: Block) -> _Part:
        values = block.values.take(self.columns, axis=1)
        sums, gaps, terms = site_sums(values, self.ages), np.isnan(values), len(self.basis)
        centred = values - sums.mean_y[:, None]
        centred[gaps] = 0
        y0, y1, fitted = np.split(_weighted(centred, self.of_values), _GRID_POINTS * np.arange(1, 3), axis=1)
        # Sites without a gap share one design, the first.
        gapped = sums.n < len(self.ages)
        design = gapped * gapped.cumsum()
        measured = np.vstack([np.ones(len(self.ages)), ~gaps[gapped]])
        s0, s1, s2, gram = np.split(_weighted(measured, self.of_measured), _GRID_POINTS * np.arange(1, 4), axis=1)

        gram = gram.reshape(-1, terms, terms)
        solvable = np.linalg.det(gram) > 1e-12
        inverse = np.linalg.inv(np.where(solvable[:, None, None], gram, np.eye(terms)))
        explained = np.einsum("pa,pab,pb->p", fitted, inverse[design], fitted)
        f, p = f_test(explained - sums.explained, (terms - 2.0) * solvable[design], sums.yy - explained, sums.n - terms)
        if self.relatives is not None:
            test = site_fits(values, self.basis, range(2, terms), self.relatives).test()
            f, p = (np.where(solvable[design], test[name], np.nan) for name in "fp")
        # A site that lies exactly on its line leaves only rounding to compare.
        straight = (sums.yy - sums.explained < 1e-12 * sums.yy) & solvable[design]
        f[straight], p[straight] = 0, 1

        spread = s0 * s2 - s1**2
        # Where a window's samples share one age, the local line is their mean.
        sloped = spread > 1e-9 * s0 * s2
        of_level, of_slope = np.where(sloped, ratio(np.array([s2, s1]), spread), [ratio(1, s0), 0 * s0])
        curves = of_level[design] * y0 - of_slope[design] * y1
        slope = ratio(sums.xy, sums.xx)
        distances = np.abs(curves - slope[:, None] * (self.grid - sums.mean_x[:, None]))
        drawn, flat = ~np.isnan(distances).any(axis=1), _FLAT * np.sqrt(sums.variance)
        table = {"cpg": block.probes, "n": sums.n.astype(np.int64), "b_age": slope, "f": f, "p": p}
        shape = {
            "turning_points": _sign_changes(np.diff(curves), flat),
            "inflections": _sign_changes(np.diff(curves, 2), flat),
            "max_gap": distances.max(axis=1),
            "age_at_max_gap": self.grid[distances.argmax(axis=1)],
        }
        examples = [
            Example(block.probes[row], f[row], values[row].copy(), curves[row] + sums.mean_y[row])
            for row in np.argsort(-f, kind="stable")[:_EXAMPLES]
            if not np.isnan(f[row])
        ]
        return table | {name: np.where(drawn, column, np.nan) for name, column in shape.items()}, examples


def _weighted(rows: Floats, weights: Floats) -> Floats:
    """``rows @ weights.T``, in an order of summation that depends on neither the block nor the threads."""
    return np.ascontiguousarray(products(rows, np.zeros(len(rows)), np.arange(len(rows)), weights).T)


@kernel()
def _sign_changes(steps: Floats, flat: Floats) -> Ints:
    changes = np.zeros(len(steps), np.int64)
    for site in range(len(steps)):
        last = 0.0
        for step in steps[site]:
            if abs(step) > flat[site]:
                changes[site] += step * last < 0
                last = step
    return changes
