import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def stored(reference):
    """stored("real_counts.csv") is that table of R's answers, indexed by its first column."""
    return lambda name: pd.read_csv(reference / "sem" / name, index_col=0, float_precision="round_trip")


@pytest.fixture(scope="session")
def simulate():
    """Betas with heavy tails around three levels."""

    def betas(probes=300, samples=40, seed=0, missing=0.0):
        random = np.random.default_rng(seed)
        values = random.choice([0.15, 0.5, 0.85], (probes, 1)) + 0.01 * random.standard_t(2, (probes, samples))
        values[random.random(values.shape) < missing] = np.nan
        ids = [f"cg{n:08}" for n in range(probes)]
        return pd.DataFrame(values.clip(0, 1), ids, [f"S{n}" for n in range(samples)])

    return betas


@pytest.fixture(scope="session")
def replicates():
    """Pairs whose outliers recur on every other probe and are noise on the rest, where the IQR is smaller."""

    def cohort(subjects=30, probes=600, seed=0, informative=True):
        random = np.random.default_rng(seed)
        real = np.arange(probes)[:, None] % 2 == 0
        spread = np.where(real & informative, 0.012, 0.004)
        values = random.choice([0.3, 0.5, 0.7], (probes, 1)) + spread * random.normal(size=(probes, 2 * subjects))
        for row in range(probes):
            first = random.integers(2 * subjects)
            columns = [first, (first + subjects) % (2 * subjects)] if real[row, 0] else [first]
            values[row, columns] += random.choice([-1, 1]) * spread[row, 0] * random.uniform(12, 16)
        samples = [f"S{n}" for n in range(2 * subjects)]
        sheet = pd.DataFrame(
            {
                "sample": samples,
                "person": np.tile(np.arange(subjects), 2),
                "age": np.tile(random.uniform(20, 80, subjects), 2),
            }
        )
        return pd.DataFrame(values, [f"cg{n:08}" for n in range(probes)], samples), sheet

    return cohort
