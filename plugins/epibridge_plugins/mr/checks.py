"""Comparisons with the R packages MendelianRandomization and coloc, on generated summary statistics."""

from collections.abc import Iterator

import numpy as np

from epibridge.plugin import Check, Comparison, Floats, Matrix, RSession
from epibridge_plugins import mr
from epibridge_r import script

_MR = "MendelianRandomization"


def simulated_instruments(exposures: int, k: int, seed: int = 0) -> dict[str, Floats]:
    """``x``, ``sx``, ``y``, ``sy`` (exposures, k) and ``ld`` (exposures, k, k), with some heterogeneity."""
    random = np.random.default_rng(seed)
    shape = (exposures, k)
    genotypes = random.standard_normal((exposures, k, 4 * k + 10))
    genotypes /= np.linalg.norm(genotypes, axis=2, keepdims=True)
    x, sy = random.normal(0, 0.3, shape), random.uniform(0.002, 0.004, shape)
    y = 0.01 * x + sy * random.standard_normal(shape) * random.uniform(0.5, 2, (exposures, 1))
    return {
        "x": x,
        "sx": random.uniform(0.01, 0.02, shape),
        "y": y,
        "sy": sy,
        "ld": genotypes @ genotypes.swapaxes(1, 2),
    }


def simulated_region(snps: int, seed: int = 0) -> dict[str, Floats]:
    """Two traits with modest signals, so that several hypotheses stay plausible."""
    random = np.random.default_rng(seed)
    maf = random.uniform(0.05, 0.5, snps)
    se = 1 / np.sqrt(2 * maf * (1 - maf) * 5000)
    peak = 4 * np.exp(-(((np.arange(snps) - snps / 2) / 10) ** 2))
    z1, z2 = peak + 0.5 * random.standard_normal((2, snps))
    return {"b1": z1 * se * 1.3, "se1": se * 1.3, "b2": z2 * se, "se2": se, "maf": maf}


def _estimators(session: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    found: dict[str, tuple[list[Floats], list[Floats]]] = {}
    for k in (2, 3, 4, 12):
        data = simulated_instruments(8, k, seed=k)
        x, sx, y, sy, ld = data.values()
        ours = mr.estimate(x, sx, y, sy, ld, preset="paper") | mr.weighted_median(x, sx, y, sy, draws=0)
        for name, theirs in session.call(script("mr"), "estimates", **data, median=True).items():
            sides = found.setdefault(name.split("_")[0], ([], []))
            sides[0].append(ours[name] / theirs)
            sides[1].append(np.ones_like(theirs))
    for method, label in (("ivw", "gIVW"), ("egger", "gEgger"), ("median", "weighted median")):
        python, r = map(np.concatenate, found[method])
        yield Comparison(f"mr {label}", _MR, python, r, 1e-9, relative=True)
    exposures = x[:3].T
    fit = mr.multivariable_ivw(exposures, y[0], sy[0], ld[0])
    theirs = session.call(script("mr"), "multivariable", x=exposures, y=y[0], sy=sy[0], ld=ld[0])
    yield Comparison("mr multivariable IVW", _MR, np.append(fit["b"], fit["se"]), theirs, 1e-10, relative=True)


def _colocalisation(session: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    data = simulated_region(500)
    b1, se1, b2, se2, maf = data.values()
    ours = mr.coloc_abf(b1, se1, b2, se2, prior_sd=(0.15 * mr.trait_sd(se1, maf, 5000), 0.2))
    theirs = session.call(script("mr"), "colocalise", **data, n=5000)
    yield Comparison("mr colocalisation", "coloc", [ours[f"PP.H{h}"] for h in range(5)], theirs, 1e-9)


CHECKS = [Check("mr estimators", (_MR,), _estimators), Check("mr colocalisation", ("coloc",), _colocalisation)]
