"""The cohort store gives its input's results, opens elsewhere, and survives a failed addition."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import epibridge
from epibridge import InputError, ReadOptions, UsageError
from epibridge.io.matrix import selection, stores
from epibridge.io.matrix.blocks import Block
from epibridge.io.matrix.formats import store
from epibridge.known_probes.blood import blood_profile
from epibridge_plugins import cohort, sem


@pytest.fixture
def betas():
    """Thirty arrays with gaps, of which the third has failed."""
    ids, means = blood_profile()
    rows = np.union1d(
        np.arange(0, len(ids), 100), np.searchsorted(ids.astype(str), epibridge.load_clock("Hannum").probes)
    )
    random = np.random.default_rng(0)
    values = (means[rows, None] + random.normal(0, 0.02, (len(rows), 30))).clip(0.001, 0.999)
    values[random.random(values.shape) < 0.01] = np.nan
    random.shuffle(values[:, 2])
    return pd.DataFrame(values, ids[rows].astype(str), [f"é{n:02}" for n in range(30)])


@pytest.fixture
def sheet(betas):
    columns = {"age": np.arange(30.5, 60), "group": ["a", "b"] * 15, "code": [f"{n:03}" for n in range(30)]}
    return pd.DataFrame({"sample": betas.columns, **columns, "mg/dl": 1, "qc_reason": "mine"})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cohort.h5ad"


def loaded(path, **options):
    matrix = epibridge.open_matrix(path, ReadOptions(**options))
    block = matrix.load()
    return pd.DataFrame(block.values, block.probes, matrix.samples)


@given(st.integers(1, 60), st.integers(1, 9), st.sampled_from([8, 100, 1000]), st.integers(20, 300), st.data())
def test_any_probes_come_back_in_any_chunks(tmp_path_factory, probes, samples, chunk_bytes, piece_values, data):
    random, path = np.random.default_rng(probes), tmp_path_factory.mktemp("store") / "cohort.h5ad"
    betas = pd.DataFrame(
        random.uniform(0.3, 0.9, (probes, samples)), [f"cg9{n:07}" for n in random.permutation(probes)]
    )
    wanted = data.draw(st.lists(st.sampled_from([*betas.index, "cg9", "cg900000001"]), unique=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store, "_CHUNK_BYTES", chunk_bytes)
        patch.setattr(store, "_PIECE_VALUES", piece_values)
        epibridge.convert(betas.add_prefix("s"), path)
        np.testing.assert_array_equal(epibridge.open_matrix(path).select(wanted).take(wanted), betas.reindex(wanted))
        pd.testing.assert_frame_equal(loaded(path), betas.add_prefix("s"), check_exact=True)


def test_results_are_those_of_the_input(betas, sheet, path):
    epibridge.convert(betas, path, samples=sheet)
    scores = epibridge.apply(path, "Hannum")
    pd.testing.assert_frame_equal(scores, epibridge.apply(betas, "Hannum", samples=sheet), check_exact=True)
    assert scores["qc"].notna().tolist() == [sample == "é02" for sample in betas]
    pd.testing.assert_frame_equal(sem.detect(path), sem.detect(betas, samples=sheet), check_exact=True)
    tables = [cohort.associate(scores, given, score="Hannum", trait="group") for given in (path, sheet)]
    pd.testing.assert_frame_equal(*tables)
    pd.testing.assert_frame_equal(loaded(path, qc=False), betas, check_exact=True)
    assert epibridge.open_matrix(path).join_sheet().typed("code") == sheet["code"].tolist()


@pytest.mark.parametrize(
    "command",
    [
        "qc",
        "sem reliability --subject person",
        "train screen --adjust group",
        "train trajectories --probes Hannum",
        "train transfer --by group --folds 3",
        "stochastic fit --like Hannum --young 40 --old 50",
    ],
)
def test_commands_give_from_the_store_what_they_give_from_text(betas, sheet, path, cli, command):
    text, sheet_file = path.with_name("betas.csv"), path.with_name("sheet.csv")
    betas.add(np.linspace(0, 0.1, 30)).clip(upper=1).to_csv(text)
    sheet.assign(person=np.arange(30) // 2).sample(frac=1, random_state=0).to_csv(sheet_file, index=False)
    assert cli("convert", text, "--samples", sheet_file, "-o", path).status == 0
    expected = cli(*command.split(), text, "--samples", sheet_file).table
    assert len(expected)
    pd.testing.assert_frame_equal(cli(*command.split(), path).table, expected, check_exact=True)


def test_a_store_written_without_checks_is_checked_when_read(betas, path):
    epibridge.convert(betas, path, reading=ReadOptions(qc=False))
    assert epibridge.apply(path, "Hannum")["qc"].notna().sum() == 1


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"Age": [6, 18, 30], "Sex": [1, 2, 2]}, {"age_unit": "months", "sex_codes": "1=male,2=female"}),
        (
            {"age": [7, 8, 9], "at_swab": [0.5, 1.5, 2.5], "sex": list("FFM"), "karyotype": ["XY", "XX", "XX"]},
            {"age_column": "at_swab", "sex_column": "karyotype"},
        ),
        ({"sample": ["", "é00", "é01", "é03"], "age": ["months", "6", "18", "30"], "sex": ["", "M", "F", "F"]}, {}),
    ],
)
def test_ages_and_sexes_mean_what_they_meant_to_convert(betas, path, columns, options):
    sheet = pd.DataFrame({"sample": ["é00", "é01", "é03"], **columns})
    epibridge.convert(betas[["é00", "é01", "é03"]], path, samples=sheet, reading=ReadOptions(**options))
    epibridge.convert(betas[["é04"]], path, samples={"sample": ["é04"], "age": [40], "sex": ["M"]}, add=True)
    for again in {}, {name: value for name, value in options.items() if "column" not in name}:
        stored = epibridge.open_matrix(path, ReadOptions(**again)).join_sheet()
        assert stored.ages().tolist() == [0.5, 1.5, 2.5, 40]
        assert stored.females().tolist() == [0, 1, 1, 0]


def test_ids_that_look_like_decimals_stay_apart(betas, path):
    sheet = {"sample": ["é00", "é01"], "subject": ["1.10", "1.2"], "cage": ["3.1", "3.10"], "bmi": ["20.10", "31.25"]}
    epibridge.convert(betas[sheet["sample"]], path, samples=sheet)
    stored = anndata.read_h5ad(path).obs[["subject", "cage", "bmi"]]
    assert stored.to_numpy().tolist() == [["1.10", "3.1", 20.1], ["1.2", "3.10", 31.25]]


def test_options_that_come_too_late_are_named(betas, path, caplog):
    epibridge.convert(betas, path)
    loaded(path, preprocess="raw", detection_p=0.001)
    assert "--preprocess, --detection-p had no effect" in caplog.text


def test_single_precision(betas, path):
    epibridge.convert(betas, path, single=True)
    pd.testing.assert_frame_equal(loaded(path, qc=False), betas.astype(np.float32).astype(float), check_exact=True)


def test_plates_are_added_by_name(betas, sheet, path):
    first, second = betas.iloc[50:, :20], betas.iloc[:-80, 20:][::-1]
    epibridge.convert(first, path, samples=sheet.drop(columns="group"))
    later = sheet.assign(**{"mg/dl": "high"}).rename(columns={"age": "Age"})
    assert epibridge.convert(second, path, samples=later, add=True)["samples"][0] == 30
    pd.testing.assert_frame_equal(loaded(path, qc=False).sort_index(), pd.concat([first, second], axis=1).sort_index())
    joined = epibridge.open_matrix(path).join_sheet()
    np.testing.assert_array_equal(joined.ages(), sheet["age"])
    assert joined.words("group") == [None] * 20 + ["a", "b"] * 5
    assert joined.words("mg/dl") == ["1"] * 20 + ["high"] * 10
    assert loaded(path).isna().all().tolist() == [sample == "é02" for sample in betas]
    with pytest.raises(InputError, match="already has 10 samples"):
        epibridge.convert(second, path, add=True)
    with pytest.raises(UsageError, match="--single"):
        epibridge.convert(second.add_prefix("x"), path, add=True, single=True)
    with pytest.raises(InputError, match="Leave out --add"):
        epibridge.convert(second, path.with_name("other.h5ad"), add=True)


def test_anndata_opens_it_and_what_it_writes_is_an_ordinary_file(betas, sheet, path):
    epibridge.convert(betas, path, samples=sheet)
    data = anndata.read_h5ad(path)
    pd.testing.assert_frame_equal(
        data.to_df().T, betas, check_exact=True, check_index_type=False, check_column_type=False
    )
    assert data.obs["age"].tolist() == sheet["age"].tolist()
    assert data.uns["epibridge"]["format"] == 1
    data[3:, ::-1].copy().write_h5ad(path)
    pd.testing.assert_frame_equal(loaded(path), betas.iloc[::-1, 3:])


def test_names_that_were_changed_in_place_are_read(betas, sheet, path):
    epibridge.convert(betas, path, samples=sheet)
    data = anndata.read_h5ad(path, backed="r+")
    data.obs["later"] = 1.5
    data.write()
    data.file.close()
    assert epibridge.open_matrix(path).join_sheet().numbers("later").tolist() == [1.5] * 30
    epibridge.convert(betas, path)
    with h5py.File(path, "r+") as file:
        file["X"][...], file["var/_index"][...] = file["X"][()][:, ::-1], file["var/_index"][()][::-1]
    pd.testing.assert_frame_equal(loaded(path, qc=False), betas[::-1])


def test_a_failure_that_the_betas_do_not_show_outlives_rewriting(betas, path):
    epibridge.convert(betas, path)
    with h5py.File(path, "r+") as file:
        file["obs/qc_reason"][5] = "poor bisulfite conversion"
    anndata.read_h5ad(path)[4:].copy().write_h5ad(path, compression="gzip")
    for rewritten in (path, anndata.read_h5ad(path), anndata.read_h5ad(path).T):
        table = epibridge.apply(rewritten, "Hannum").set_index("sample")
        assert table["qc"][table["Hannum"].isna()].to_dict() == {"é05": "poor bisulfite conversion"}
    assert loaded(path, qc=False)["é05"].notna().any()


def test_a_store_that_is_replaced_meanwhile_is_neither_read_nor_overwritten(betas, path, monkeypatch):
    epibridge.convert(betas, path)
    epibridge.convert(betas.iloc[:, :20], other := path.with_name("other.h5ad"))
    matrix, theirs = epibridge.open_matrix(path), other.read_bytes()
    monkeypatch.setattr(os, "fsync", lambda file: other.replace(path))
    with pytest.raises(InputError, match="changed during the run"):
        epibridge.convert(betas.add_prefix("x"), path, add=True)
    assert path.read_bytes() == theirs
    with pytest.raises(InputError, match="changed during the run"):
        matrix.load()


@pytest.mark.parametrize("samples", [1, 255, 256, 257])
def test_a_selection_in_a_file_gives_its_rows_and_slabs(samples, monkeypatch):
    monkeypatch.setattr(stores, "MOST_VALUES_IN_MEMORY", 10)
    monkeypatch.setattr(selection, "PART_VALUES", 1000)
    random = np.random.default_rng(samples)
    given = pd.DataFrame(random.random((40, samples))).rename(index=str)
    held = selection.Selection(samples, [Block(list(given.index), given.to_numpy(copy=True))])
    wanted = ["absent", "7", "8", "8", "later", *random.permutation(given.index)]
    for probe in ("later", "8"):
        np.testing.assert_array_equal(held.take(wanted), given.reindex(wanted))
        given.loc[probe] = random.random(samples)
        held.add(Block([probe], given.loc[[probe]].to_numpy()))
    take = held.by_slab(wanted, slabs := held.slabs(len(wanted)))
    np.testing.assert_array_equal(np.hstack(list(map(take, slabs))), given.reindex(wanted))


def test_r_opens_it(betas, path, r_with, tmp_path):
    epibridge.convert(betas, path)
    (script := tmp_path / "read.R").write_text('read <- function(file) rhdf5::h5read(file, "X")')
    np.testing.assert_array_equal(r_with("rhdf5").call(script, "read", file=path), betas)


def test_a_store_of_format_1_opens():
    path = Path(__file__).with_name("store_format_1.h5ad")
    np.testing.assert_array_equal(loaded(path), [[0.25, 0.5], [np.nan, 0.75], [0.125, 0.875]])
    matrix = epibridge.open_matrix(path)
    assert matrix.select(["cg90000001"]).values[0, 1] == 0.75
    assert matrix.join_sheet().ages().tolist() == [30, 41.5]
    assert matrix.join_sheet().typed("code") == ["007", "x"]


def test_a_later_format_and_a_cut_file_are_refused(betas, path):
    epibridge.convert(betas, path)
    with h5py.File(path, "r+") as file:
        file["X"].attrs["epibridge-store"] = 2
    with pytest.raises(InputError, match="Upgrade epibridge"):
        loaded(path)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match="cut-off"):
        loaded(path)


@pytest.mark.parametrize("share", [0.001, 0.5, 1.97, "killed"])
def test_a_full_disk_or_a_kill_leaves_the_store_whole(betas, path, share):
    epibridge.convert(betas, path)
    betas.add_prefix("x").to_csv(plate := path.with_name("plate.csv"))
    before, stall = path.read_bytes(), "os.fsync = lambda file: time.sleep(100);" * (share == "killed")

    def little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        room = resource.RLIM_INFINITY if stall else int(share * betas.size * 8)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    program = f"import os, sys, time; from epibridge.cli.main import run; {stall} sys.exit(run(sys.argv[1:]))"
    command = [sys.executable, "-B", "-c", program, "convert", plate, "-o", path, "--add"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=little_room) as run:
        while stall and run.poll() is None:
            if any(draft.stat().st_size for draft in path.parent.glob(".part-*")):
                run.kill()
            time.sleep(0.01)
        errors = run.communicate()[1]
    assert run.returncode == (-signal.SIGKILL if stall else 1), errors
    assert stall or ("Cannot write" in errors and "Traceback" not in errors), errors
    assert path.read_bytes() == before


def test_workers_read_their_own_parts(betas, path, tmp_path):
    distributed = pytest.importorskip("distributed")
    epibridge.convert(betas, path)
    assert epibridge.open_matrix(path).shareable
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with (
        distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **settings) as cluster,
        epibridge.Workers(scheduler=cluster.scheduler_address),
    ):
        scores = epibridge.apply(path, "Hannum")
    pd.testing.assert_frame_equal(scores, epibridge.apply(betas, "Hannum"))
