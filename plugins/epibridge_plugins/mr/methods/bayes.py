"""Colocalisation by approximate Bayes factors, as the R package coloc's ``coloc.abf`` computes it."""

import math

import numpy as np
from numpy.typing import ArrayLike

from epibridge import InputError
from epibridge.plugin import Floats
from epibridge_plugins.mr.methods.arguments import effects

POSTERIORS = ("PP.H0", "PP.H1", "PP.H2", "PP.H3", "PP.H4")
BINARY_PRIOR_SD = 0.2
PRIOR_SD_PER_TRAIT_SD = 0.15


def trait_sd(se: ArrayLike, frequency: ArrayLike, n: ArrayLike) -> float:
    """A quantitative trait's SD, from the SNPs (J,) that have a frequency and a sample size; NaN if none has."""
    precision, frequency = np.asarray(se, dtype=float) ** -2, np.asarray(frequency, dtype=float)
    information = 2 * np.asarray(n, dtype=float) * frequency * (1 - frequency)
    known = information > 0
    if not known.any():
        return math.nan
    return math.sqrt(precision[known] @ information[known] / (precision[known] @ precision[known]))


def coloc_abf(
    b1: ArrayLike,
    se1: ArrayLike,
    b2: ArrayLike,
    se2: ArrayLike,
    *,
    prior_sd: tuple[float, float],
    p1: float = 1e-4,
    p2: float = 1e-4,
    p12: float = 1e-5,
) -> dict[str, float]:
    """Posterior probabilities that two traits share a causal SNP, from effects and SEs of shape (J,).

    ``prior_sd`` is the SD of a true effect on each trait: 0.2 for log odds, else 0.15 × the trait's SD. Returns
    ``nsnps``, ``PP.H0`` to ``PP.H4``, ``conditional_H4`` (H4 given H3 or H4), and the index ``top_snp`` of the
    likeliest shared SNP with its probability ``top_snp_pp`` under H4.
    """
    b1, se1, b2, se2 = effects(b1=b1, se1=se1, b2=b2, se2=se2)
    if b1.ndim != 1 or not all(0 < prior < 1 for prior in (p1, p2, p12)) or not all(sd > 0 for sd in prior_sd):
        raise InputError("Give one region, priors between 0 and 1, and positive prior SDs.")
    snps = len(b1)
    first, second = _log_factors(b1, se1, prior_sd[0]), _log_factors(b2, se2, prior_sd[1])
    factors = np.array([first, second, shared := first + second])
    largest = factors.max(axis=1, keepdims=True)
    # Terms this small add nothing, and exp is slow where it underflows.
    a, b, c = (largest[:, 0] + np.log(np.exp(np.maximum(factors - largest, -700)).sum(axis=1))).tolist()
    log1, log2, log12 = (math.log(prior if prior * snps < 1 else 1 / (snps + 1)) for prior in (p1, p2, p12))
    distinct = a + b + math.log(-math.expm1(c - (a + b))) if c < a + b else -math.inf
    logs = [0, log1 + a, log2 + b, log1 + log2 + distinct, log12 + c]
    weights = [math.exp(log - max(logs)) for log in logs]
    top = int(shared.argmax())
    return {
        "nsnps": snps,
        **{name: weight / sum(weights) for name, weight in zip(POSTERIORS, weights, strict=True)},
        "conditional_H4": math.exp(logs[4] - np.logaddexp(logs[3], logs[4])),
        "top_snp": top,
        "top_snp_pp": math.exp(shared[top] - c),
    }


def _log_factors(b: Floats, se: Floats, prior_sd: float) -> Floats:
    variance = se * se
    total = variance + prior_sd**2
    return (np.log(variance / total) + prior_sd**2 / total * (b * b / variance)) / 2
