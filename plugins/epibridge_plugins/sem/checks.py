"""SEM calls, probe classes and the ICC against R: SEMdetectR where it is installed, else our own R script."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from epibridge import InputError
from epibridge.plugin import Check, Comparison, Matrix, RSession, collecting_notes
from epibridge_plugins import sem
from epibridge_r import script

_TOLERANCE = 1e-9
# R takes a third of a millisecond for each probe.
_MOST_PROBES, _MOST_VALUES = 5000, 2_000_000
_FEWEST_SAMPLES = 8


def _betas(matrix: Matrix | None) -> pd.DataFrame:
    """Evenly spaced probes of ``matrix``, or rounded random betas with ties, outliers and values on the fences."""
    if matrix is None:
        random = np.random.default_rng(5)
        means = random.choice([0.1, 0.5, 0.88], (600, 1)) + random.normal(0, 0.03, (600, 1))
        values = (means + 0.015 * random.standard_t(3, (600, 62))).clip(0, 1).round(2)
        return pd.DataFrame(values, [f"cg{n:08}" for n in range(600)], [f"S{n}" for n in range(62)])
    if len(matrix.samples) < _FEWEST_SAMPLES:
        raise InputError(f"it has under {_FEWEST_SAMPLES} samples.")
    probes = matrix.probes()
    block = matrix.select(probes[:: len(probes) // min(_MOST_PROBES, _MOST_VALUES // len(matrix.samples)) + 1])
    return pd.DataFrame(block.values, block.probes, matrix.samples)


def _source(r: RSession, betas: pd.DataFrame) -> tuple[bool, str]:
    """Whether SEMdetectR can do the work, and the name of what does. It cannot take missing values."""
    version = r.versions(["SEMdetectR"])["SEMdetectR"]
    usable = version is not None and not betas.isna().any(axis=None)
    return usable, f"SEMdetectR {version}" if usable else "own R script"


def _calls(r: RSession, matrix: Matrix | None) -> list[Comparison]:
    betas = _betas(matrix)
    # Advice on the size of a test reference helps nobody.
    with collecting_notes():
        return [*_counts(r, betas), *_classes(r, betas)]


def _counts(r: RSession, betas: pd.DataFrame) -> Iterator[Comparison]:
    half = betas.shape[1] // 2
    gapped = betas.mask(np.random.default_rng(6).random(betas.shape) < 0.02)
    cases = {
        "own reference": (betas, betas),
        "external reference": (betas.iloc[:, half:], betas.iloc[:, :half]),
        "missing values": (gapped, gapped),
    }
    for case, (tested, reference) in cases.items():
        package, source = _source(r, pd.concat([tested, reference], axis=1))
        ours = sem.detect(tested, preset="paper", reference=None if reference is tested else reference[::-1])
        theirs = r.call(
            script("sem"), "counts", betas=tested.to_numpy(), reference=reference.to_numpy(), package=package
        )
        yield Comparison(f"sem counts, {case}", source, ours[["hypoSEM", "hyperSEM"]], theirs, 0)


def _classes(r: RSession, betas: pd.DataFrame) -> Iterator[Comparison]:
    from epibridge_plugins.sem.calling import SUBTYPE_LOADS
    from epibridge_plugins.sem.references.classes import within_sum_of_squares, z_scores
    from epibridge_plugins.sem.references.statistics import with_spreads

    betas = betas[betas.nunique(axis=1) > 1]
    reference = sem.build_reference(betas, for_filter=True)
    betas = betas.loc[reference.probes.names()]
    package, source = _source(r, betas)
    theirs = r.call(script("sem"), "classes", betas=betas.to_numpy(), package=package)
    ours = pd.DataFrame(with_spreads(reference.statistics))
    yield Comparison("sem probe statistics", source, ours, theirs["statistics"], _TOLERANCE)
    objective = within_sum_of_squares(z_scores(reference.statistics), np.asarray(reference.classes, dtype=int))
    excess = np.maximum(objective, theirs["objective"])
    yield Comparison("sem clustering, excess of the objective", source, excess, theirs["objective"], _TOLERANCE, True)
    counted = sem.detect(
        betas, preset="paper", classes=pd.DataFrame({"probe": betas.index, "class": theirs["class"].astype(int)})
    )
    yield Comparison("sem subtype counts, given R's classes", source, counted[list(SUBTYPE_LOADS)], theirs["counts"], 0)


def _icc(r: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    from epibridge.stats.icc import icc

    random = np.random.default_rng(7)
    for replicates in (2, 3):
        ratings = random.normal(size=(30, 1)) + random.normal(0.2 * np.arange(replicates), 0.6, (30, replicates))
        ratings[3, 1] = np.nan
        fit = icc(ratings)
        ours = [fit.estimate, fit.lower, fit.upper, fit.f, fit.df2, fit.p]
        theirs = r.call(script("sem"), "agreement", ratings=ratings)
        yield Comparison(f"sem ICC, {replicates} replicates", "irr", ours, theirs, _TOLERANCE)


CHECKS = [
    Check("sem calls", (), _calls, preferred=("SEMdetectR",)),
    Check("sem ICC", ("irr",), _icc),
]
