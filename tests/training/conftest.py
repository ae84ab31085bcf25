from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@dataclass
class Study:
    betas: pd.DataFrame
    sheet: pd.DataFrame
    folder: Path

    @property
    def files(self):
        """The matrix and its sheet as the start of a command."""
        self.betas.to_csv(self.folder / "betas.csv")
        self.sheet[::-1].to_csv(self.folder / "sheet.csv", index=False)
        return [self.folder / "betas.csv", "--samples", self.folder / "sheet.csv"]


@pytest.fixture
def study(tmp_path):
    """80 samples of 40 subjects in two tissues. The first 40 of 150 sites gain 0.003 a year."""
    random = np.random.default_rng(7)
    ages = random.uniform(20, 90, 40).round(1).repeat(2)
    values = random.uniform(0.3, 0.5, (150, 1)) + random.normal(0, 0.04, (150, 80))
    values[:40] += 0.003 * (ages - 20)
    names = [f"S{n}" for n in range(80)]
    sheet = {"sample": names, "age": ages, "subject": np.arange(80) // 2, "tissue": ["blood", "saliva"] * 40}
    betas = pd.DataFrame(values.round(5), pd.Index([f"cg{n:08d}" for n in range(150)], name="cpg"), names)
    return Study(betas, pd.DataFrame(sheet), tmp_path)


@pytest.fixture(scope="session")
def from_r(reference):
    """A table of the training reference data."""
    return lambda name, **options: pd.read_csv(reference / "training" / f"{name}.csv", **options)
