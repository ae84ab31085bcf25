"""One table has one meaning, whichever way it was saved."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from epibridge import InputError, ReadOptions, open_matrix, write_table
from epibridge.io.write.tables import to_polars

PROBES = [f"cg{7 * n + 29:08}" for n in range(24)]
SAMPLES = ["007", "POS", "P-2"]
VALUES = np.random.default_rng(0).uniform(0.02, 0.98, (24, 3)).round(6)
VALUES[:3, 2] = np.nan
BETAS = pd.DataFrame(VALUES, PROBES, SAMPLES)
ABOUT_PROBES = {
    "pos": np.arange(24) * 1000 + 10_000,
    "start": np.arange(24.0) + 1,
    "chr": np.resize([1, 7], 24),
    "nearest": np.resize(["TP53", "ELOVL2"], 24),
    "remark": [None] * 20 + ["checked"] * 4,
    "flagged": np.resize([True, False], 24),
    "Probe_maf": np.linspace(0.01, 0.4, 24),
    "AddressA": np.arange(24) + 10_600_313,
    "Islands_Name": [None] * 24,
    "SNP_MinorAlleleFrequency": np.resize(["0.25", "0.1;0.3"], 24),
    "Start_hg38": np.arange(24) + 53_434_199,
}
ABOUT_SAMPLES = {"age": [41.5, 7, 63], "sex": ["F", "M", "F"], "plate": [1, 1, 2]}


def every_form(table, folder):
    yield "pandas", table
    yield "polars", to_polars(table)
    yield "pandas of objects", table.astype(object)
    to_polars(table).write_ipc(folder / "b.feather")
    yield "feather", folder / "b.feather"
    table.to_csv(folder / "b.txt", sep=";", decimal=",")
    yield "numbered rows and decimal commas", folder / "b.txt"
    for extension in ("csv", "tsv.gz", "parquet", "xlsx", "rds"):
        write_table(table, folder / f"b.{extension}")
        yield extension, folder / f"b.{extension}"


def interleaved(data, table, others):
    for title in data.draw(st.lists(st.sampled_from(sorted(others)), unique=True, max_size=5)):
        table.insert(data.draw(st.integers(0, table.shape[1])), title, others[title])
    return table


@settings(max_examples=30)
@given(data=st.data(), turned=st.booleans(), named=st.booleans())
def test_one_table_in_every_format_gives_one_result(tmp_path_factory, data, turned, named):
    table = (BETAS.T if turned else BETAS).reset_index(drop=True)
    if named or not turned:
        ids = ("sample", SAMPLES) if turned else ("cpg", PROBES)
        table.insert(data.draw(st.integers(0, table.shape[1])), *ids)
    table = interleaved(data, table, ABOUT_SAMPLES if turned else ABOUT_PROBES)
    for form, stored in every_form(table, tmp_path_factory.getbasetemp()):
        matrix = open_matrix(stored)
        assert matrix.samples == (SAMPLES if named or not turned else ["row 1", "row 2", "row 3"]), form
        assert_allclose(matrix.load().take(PROBES), VALUES, rtol=1e-15, err_msg=form)
        sheet = matrix.join_sheet()
        assert {*(sheet.columns if sheet else ())} - {""} == ABOUT_SAMPLES.keys() & set(table), form
        if "age" in table:
            assert sheet.ages().tolist() == ABOUT_SAMPLES["age"], form


@pytest.mark.parametrize("title", ["pos", "nearest"])
def test_positions_and_text_between_the_samples_are_set_aside(tmp_path, notes, title):
    table = BETAS.reset_index(names="cpg")
    table.insert(2, title, ABOUT_PROBES[title])
    for form, stored in every_form(table, tmp_path):
        assert open_matrix(stored).samples == SAMPLES, form
    assert f"set aside 1 column other than samples: {title}" in notes()


def test_a_sample_that_starts_with_text_is_an_error_and_is_not_set_aside(tmp_path):
    table = BETAS.reset_index(names="cpg").astype({"POS": str})
    table.loc[:11, "POS"] = "failed"
    wide = pd.DataFrame(np.tile(VALUES[:, :1], 1000)).add_prefix("S").join(table).set_index("cpg")
    for _, stored in [*every_form(table, tmp_path), ("wide", wide.to_csv(tmp_path / "w.csv") or tmp_path / "w.csv")]:
        with pytest.raises(InputError, match="failed"):
            open_matrix(stored).load()


def test_a_control_called_pos_in_whole_percentages_is_a_sample(tmp_path):
    table = pd.DataFrame({"cpg": PROBES, "A": np.resize([5, 50, 90], 24), "POS": np.resize([98, 100], 24)})
    for form, stored in every_form(table, tmp_path):
        assert open_matrix(stored).samples == ["A", "POS"], form


def test_ids_may_stand_far_from_either_edge(tmp_path):
    table = pd.DataFrame(np.tile(VALUES[:, :1], 150)).add_prefix("S")
    table.insert(80, "cpg", PROBES)
    for form, stored in every_form(table, tmp_path):
        assert open_matrix(stored).probes() == PROBES, form


@pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")
def test_samples_with_no_ids_are_named_by_their_row(tmp_path):
    data = pytest.importorskip("anndata").AnnData(VALUES.T, var=pd.DataFrame(index=pd.Index(PROBES, dtype=object)))
    data.write_h5ad(tmp_path / "b.h5ad")
    forms = [*every_form(BETAS.T.reset_index(drop=True), tmp_path), ("AnnData", data), ("h5ad", tmp_path / "b.h5ad")]
    for form, stored in forms:
        assert open_matrix(stored).samples == ["row 1", "row 2", "row 3"], form


def test_two_columns_of_ages_that_differ_are_an_error(tmp_path):
    table = BETAS.T.assign(age=[1, 2, 3], later=[4, 5, 6]).rename(columns={"later": "age"})
    table.to_csv(tmp_path / "b.csv")
    for stored in (table, tmp_path / "b.csv"):
        with pytest.raises(InputError, match="repeats the column age"):
            open_matrix(stored).join_sheet().ages()


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("word", [".", "-", "None", "n/a", "#N/A", "<NA>", "#DIV/0!"])
def test_a_word_for_a_gap_is_a_gap_in_every_format(tmp_path, word, turned):
    table = BETAS.map(lambda value: word if np.isnan(value) else str(value))
    table = table.T.reset_index(names="sample") if turned else table.reset_index(names="cpg")
    for form, stored in every_form(table, tmp_path):
        if "decimal commas" not in form:
            assert_allclose(open_matrix(stored).load().take(PROBES), VALUES, rtol=1e-15, err_msg=form)


def test_a_p_value_may_be_a_bound_in_every_format(tmp_path):
    bounds = {f"{sample} Detection Pval": ["<1E-16"] * 23 + ["1"] for sample in SAMPLES}
    for form, stored in every_form(BETAS.reset_index(names="cpg").assign(**bounds), tmp_path):
        values = open_matrix(stored, ReadOptions(detection_p=0.01)).load().take(PROBES)
        assert_allclose(values, [*VALUES[:23], [np.nan] * 3], rtol=1e-15, err_msg=form)


@pytest.mark.parametrize("name", ["b.csv", "b.xlsx"])
def test_a_row_of_units_is_skipped_in_a_workbook_as_in_text(tmp_path, name):
    table = BETAS.fillna(0.5).astype(str).reset_index(names="cpg")
    write_table(pd.concat([pd.DataFrame([["", *["beta"] * 3]], columns=table.columns), table]), tmp_path / name)
    assert_allclose(open_matrix(tmp_path / name).load().values, BETAS.fillna(0.5))


@pytest.mark.parametrize("name", ["b.csv", "b.xlsx"])
@pytest.mark.parametrize("groups", [["group", "case", "other", "control"], ["", "case", "case", "control"]])
def test_a_row_of_groups_above_the_header_names_no_samples(tmp_path, name, groups):
    table = BETAS.fillna(0.5).reset_index(names="ID_REF")
    rows = pd.DataFrame([groups, list(table), *table.to_numpy()])
    save = rows.to_csv if name.endswith("csv") else partial(rows.to_excel, engine="xlsxwriter")
    save(tmp_path / name, header=False, index=False)
    matrix = open_matrix(tmp_path / name)
    assert matrix.samples == SAMPLES
    assert_allclose(matrix.load().values, BETAS.fillna(0.5))


def test_a_worksheets_cell_may_be_wrapped_unless_it_is_a_probe_id(tmp_path):
    table = BETAS.reset_index(names="ID_REF").assign(**{"nearest\ngene": "TP53\nELOVL2"})
    write_table(table, path := tmp_path / "b.xlsx")
    assert open_matrix(path).samples == SAMPLES
    write_table(table.replace(PROBES[5], f"{PROBES[5]}\nnew"), path)
    with pytest.raises(InputError, match="line 7: a probe id holds a line break"):
        open_matrix(path)
