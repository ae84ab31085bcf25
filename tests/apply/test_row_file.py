import pickle

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import epibridge
from epibridge.clocks import measuring, row_file


@given(st.integers(1, 1500), st.lists(st.integers(0, 999), max_size=30))
def test_any_rows_come_back_as_they_were_added(samples, rows):
    values, file = np.arange(1000.0 * samples).reshape(1000, samples), row_file.RowFile(samples)
    for part in np.split(values, [0, 7, 400]):
        file.append(part)
    np.testing.assert_array_equal(file[np.array(rows, dtype=int)], values[rows])


def test_it_travels_as_an_array():
    file = row_file.RowFile(2)
    file.append(np.eye(2))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(file)), np.eye(2))


def test_scores_from_the_file_are_those_from_memory(betas, monkeypatch):
    betas.iloc[::9, 2] = np.nan
    others = pd.DataFrame(0.5, [f"cg{n}" for n in range(90_000_000, 90_060_000)], betas.columns)
    matrix = epibridge.open_matrix(pd.concat([betas[5:], others]).sample(frac=1, random_state=0))
    clocks = ["Horvath", "Zhang", "EpiTOC2"]
    in_memory = epibridge.apply(matrix, clocks, partial_array=True)
    monkeypatch.setattr(measuring, "MOST_VALUES_IN_MEMORY", 5000)
    monkeypatch.setattr(row_file, "_WINDOW_BYTES", 10_000)
    assert isinstance(measuring.measure(matrix, betas.index, moments=True).values, row_file.RowFile)
    pd.testing.assert_frame_equal(epibridge.apply(matrix, clocks, partial_array=True), in_memory, check_exact=True)
