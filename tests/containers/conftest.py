from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import epibridge
from epibridge.record import recording


@pytest.fixture(scope="session")
def betas():
    """The clean matrix: Hannum's probes in four samples, with a gap."""
    probes = list(epibridge.load_clock("Hannum").probes)
    values = np.random.default_rng(0).uniform(0.02, 0.98, (len(probes), 4))
    values[3, 1] = np.nan
    return pd.DataFrame(values, index=probes, columns=["007", "P-2", "2001_R01C01", "é"])


@pytest.fixture(scope="session")
def ages():
    return [41.5, 7.0, np.nan, 63.0]


@pytest.fixture(scope="session")
def reads_clean(betas):
    """reads_clean(source, option=...) asserts that it holds the clean matrix, and returns it opened."""

    def check(source, **options):
        matrix = epibridge.open_matrix(source, epibridge.ReadOptions(**options))
        assert matrix.samples == list(betas)
        whole, few = matrix.load(), matrix.select(betas.index[2::9])
        assert whole.probes == list(betas.index)
        assert_array_equal(whole.values, betas)
        assert_array_equal(few.take(betas.index[2::9]), betas[2::9])
        return matrix

    return check


@pytest.fixture
def notes():
    with recording() as record:
        yield lambda: "\n".join(record["notes"])


@pytest.fixture(scope="session")
def written_by_r(r_with, betas, ages, tmp_path_factory):
    """written_by_r("function", packages...) is the folder that this function of write_files.R has filled."""
    folders = {}

    def write(function, *packages):
        if function not in folders:
            folder = tmp_path_factory.mktemp(function)
            given = {"values": betas.to_numpy(), "probes": list(betas.index), "samples": list(betas), "ages": ages}
            r_with(*packages).call(Path(__file__).with_name("write_files.R"), function, folder=folder, **given)
            folders[function] = folder
        return folders[function]

    return write
