"""Cell fractions and age acceleration against R."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from epibridge import InputError
from epibridge.plugin import CellReference, Check, Comparison, Floats, Matrix, RSession
from epibridge.stats.acceleration import acceleration
from epibridge.stats.deconvolution import CellMethod
from epibridge_plugins.cells.estimating import estimate
from epibridge_plugins.cells.references import DATA
from epibridge_r import script

_TOLERANCE = 1e-8
_SOLVERS = {"rpc": "MASS::rlm", "cp": "quadprog::solve.QP"}


def _mixtures(profiles: Floats) -> Floats:
    random = np.random.default_rng(1)
    shares = random.dirichlet(np.full(profiles.shape[1], 0.5), 40) * random.uniform(0.9, 1.1, (40, 1))
    betas: Floats = (profiles @ shares.T + 0.02 * random.standard_t(3, (len(profiles), 40))).clip(0, 1)
    betas[:, :10][random.random((len(profiles), 10)) < 0.02] = np.nan
    return betas


def _fractions(method: CellMethod, r: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    compared = False
    for file in sorted(DATA.glob("*.csv")):
        profiles, _ = CellReference.read_profiles(file)
        betas = matrix.select(profiles.probes).take(profiles.probes) if matrix else _mixtures(profiles.values)
        betas = betas[:, np.isnan(betas).mean(axis=0) < 0.3]
        if betas.size:
            compared = True
            ours = estimate(pd.DataFrame(betas, profiles.probes), file.stem, method=method).drop(columns="sample")
            inputs = {"betas": betas, "profiles": profiles.values}
            theirs = r.call(script("cells"), method, **inputs)
            yield Comparison(f"cells {method} {file.stem}", _SOLVERS[method], ours, theirs, _TOLERANCE)
            # EpiDISH's CP takes no gaps.
            shared = ~np.isnan(betas).all(axis=1)
            whole = ~np.isnan(betas[shared]).any(axis=0)
            if whole.sum() > 1 and r.versions(["EpiDISH"])["EpiDISH"]:
                inputs = {"betas": betas[shared][:, whole], "profiles": profiles.values[shared]}
                theirs = r.call(script("cells"), "epidish", method=method.upper(), **inputs)
                yield Comparison(f"cells {method} {file.stem}", "EpiDISH::epidish", ours[whole], theirs, _TOLERANCE)
    if not compared:
        raise InputError("it has too few of the cell references' probes.")


def _acceleration(r: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    random = np.random.default_rng(2)
    ages, fractions = random.uniform(20, 90, 60), random.dirichlet(np.ones(6), 60)
    scores = 0.9 * ages + 20 * fractions[:, 0] + random.normal(0, 4, 60)
    ages[3] = scores[7] = np.nan
    for name, cells in (("EAA", None), ("IAA", fractions)):
        theirs = r.call(script("cells"), "acceleration", scores=scores, ages=ages, fractions=cells)
        yield Comparison(f"cells {name}", "stats::lm", acceleration(scores, ages, cells), theirs, _TOLERANCE)


CHECKS = [
    Check("cells rpc", ("MASS",), partial(_fractions, "rpc")),
    Check("cells cp", ("quadprog",), partial(_fractions, "cp")),
    Check("cells acceleration", (), _acceleration),
]
