"""Colocalisation by approximate Bayes factors, as the R package coloc's ``coloc.abf`` computes it, and the
conditional and joint analysis that first tells a trait's signals apart, as PWCoCo does it.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from epibridge import InputError
from epibridge.plugin import Floats
from epibridge_plugins.mr.methods.basics import effects, z_threshold

POSTERIORS = ("PP.H0", "PP.H1", "PP.H2", "PP.H3", "PP.H4")
BINARY_PRIOR_SD = 0.2
PRIOR_SD_PER_TRAIT_SD = 0.15
_COLLINEAR_R2 = 0.9
# The |z|, with the panel's error, that a further signal needs. It answers for one region's SNPs, not the genome's.
_BEYOND_PANEL_NOISE = z_threshold(1e-5)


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
    most = max(logs)
    total = most + math.log(sum(math.exp(log - most) for log in logs))
    top = int(shared.argmax())
    return {
        "nsnps": snps,
        **{name: math.exp(log - total) for name, log in zip(POSTERIORS, logs, strict=True)},
        "conditional_H4": math.exp(logs[4] - np.logaddexp(logs[3], logs[4])),
        "top_snp": top,
        "top_snp_pp": math.exp(shared[top] - c),
    }


def _log_factors(b: Floats, se: Floats, prior_sd: float) -> Floats:
    variance = se * se
    total = variance + prior_sd**2
    return (np.log(variance / total) + prior_sd**2 / total * (b * b / variance)) / 2


def phenotypic_variance(b: Floats, se: Floats, frequency: Floats, n: Floats) -> float:
    """The median of the trait variances that the SNPs imply."""
    return float(np.nanmedian(2 * frequency * (1 - frequency) * n * (se**2 + b**2 / (n - 1))))


class JointModel:
    """Effects ``b`` and ``se`` of J SNPs. ``ld_with(j)`` gives the signed correlations (J,) of SNP j with all.

    With the ``panel_size`` behind those, conditional SEs include their sampling error, which PWCoCo ignores. Beside a
    strong signal, that error alone leaves residuals that look like further signals.
    """

    def __init__(
        self,
        b: Floats,
        se: Floats,
        frequency: Floats,
        variance: float,
        ld_with: Callable[[int], Floats],
        panel_size: int | None = None,
    ) -> None:
        self.b, self.se, self.variance, self._panel_size = b, se, variance, panel_size
        self._ld_with = cache(ld_with)
        self._heterozygosity = 2 * frequency * (1 - frequency)
        n = (variance - self._heterozygosity * b**2) / (self._heterozygosity * se**2) + 1
        self.n = np.where(n > 0, n, np.nan)
        self._information = self._heterozygosity * self.n

    def conditioned(self, given: list[int]) -> tuple[Floats, Floats]:
        """Each SNP's effect and SE given the SNPs ``given``; the effect is NaN for those collinear with them."""
        ld, products = self._columns(given)
        joint = np.linalg.solve(products[given], (self._information * self.b)[given])
        explained = np.einsum("js,sj->j", ld, np.linalg.solve(ld[given], ld.T))
        b = np.where(explained < _COLLINEAR_R2, self.b - products @ joint / self._information, np.nan)
        variance = self.variance / self._information
        if self._panel_size:
            removed = joint * np.sqrt(self._heterozygosity[given])
            # The error of a regression, among the panel's people, of what is taken away on each SNP.
            unshared = np.maximum(removed @ ld[given] @ removed - (ld @ removed) ** 2, 0)
            variance = variance + unshared / (self._heterozygosity * self._panel_size)
        return b, np.sqrt(variance)

    def signals(self, p: float) -> list[int]:
        """The SNPs that stepwise selection finds independently associated at ``p``."""
        threshold = z_threshold(p)
        z = np.where(np.isnan(self.n), 0, np.abs(self.b / self.se))
        if z.max(initial=0) <= threshold:
            return []
        chosen = [int(z.argmax())]
        # A SNP that was removed stays out, so the search cannot cycle.
        removed: list[int] = []
        while chosen:
            b, se = self.conditioned(chosen)
            z = np.abs(b) / np.sqrt(self.variance / self._information)
            z = np.where(np.abs(b) / se > min(threshold, _BEYOND_PANEL_NOISE), z, 0)
            z[removed] = 0
            candidates = np.argsort(-z, kind="stable")[: np.count_nonzero(z > threshold)].tolist()
            added = next((snp for snp in candidates if self._separable([*chosen, snp])), None)
            if added is None:
                break
            chosen.append(added)
            while len(chosen) > 1 and (z := self._joint_z(chosen)).min() < threshold:
                removed.append(chosen.pop(int(z.argmin())))
        return chosen

    def _columns(self, snps: list[int]) -> tuple[Floats, Floats]:
        """The correlations and the genotype cross-products of every SNP with ``snps``, both (J, len(snps))."""
        ld = np.column_stack([self._ld_with(snp) for snp in snps])
        scale = np.sqrt(np.outer(self._heterozygosity, self._heterozygosity[snps]))
        return ld, ld * np.minimum.outer(self.n, self.n[snps]) * scale

    def _separable(self, snps: list[int]) -> bool:
        inflation = np.diag(np.linalg.inv(self._columns(snps)[0][snps]))
        return bool(((inflation > 0) & (inflation <= 1 / (1 - _COLLINEAR_R2))).all())

    def _joint_z(self, snps: list[int]) -> Floats:
        inverse = np.linalg.inv(self._columns(snps)[1][snps])
        return np.asarray(
            np.abs(inverse @ (self._information * self.b)[snps]) / np.sqrt(self.variance * np.diag(inverse))
        )
