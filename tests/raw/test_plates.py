"""A folder of IDATs as users have it: its names, sheets and manifests, and pairs that went wrong."""

import gzip
import json
import shutil
import struct
import tracemalloc
from contextlib import suppress

import distributed
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import epibridge
from epibridge.io.matrix import stores
from epibridge.io.matrix.formats.idat.parser import Idat, first_addresses, read_idat
from epibridge.io.probes import ProbeIndex
from epibridge.io.tables import designs, manifests
from epibridge.io.tables.designs import read_design
from epibridge.io.tables.manifests import Manifest
from epibridge.rbridge.arguments import bind
from epibridge_plugins import qc, sem

BAD = "5723646052_R04C01"


@pytest.fixture
def reading(small_manifest):
    return epibridge.ReadOptions(manifest=small_manifest)


@pytest.fixture
def sheet(idat):
    return pd.concat(map(pd.read_csv, sorted(idat.glob("*/450k_subset/samples.csv")))).sort_values("sample")


@pytest.fixture
def rewrite(plate, idat_bytes):
    """rewrite("Grn", means=function) changes that field of the sample BAD."""

    def change(colour, **changes):
        file = read_idat(path := plate / f"{BAD}_{colour}.idat")
        path.write_bytes(idat_bytes(file._replace(**{key: how(getattr(file, key)) for key, how in changes.items()})))

    return change


def test_sexes_and_donors_of_real_samples(cli, idat, plate, sheet, small_manifest, tmp_path):
    sheet.to_csv(plate / "samples.csv", index=False)
    table = cli("qc", plate, "--manifest", small_manifest, "--report", tmp_path / "qc.html").table
    assert list(table["sample"]) == list(sheet["sample"]) and table["passed"].all()
    assert list(table["predicted_sex"].str[0].str.upper()) == list(sheet["sex"])
    assert table["predicted_sex"].equals(table["intensity_sex"])
    firsts = sheet.groupby("person")["sample"].transform("first")
    assert list(table["same_donor_as"].fillna(table["sample"])) == list(firsts)
    theirs = pd.read_csv(idat / "expected/qc.csv").query("set == '450k_subset'").merge(table, on="sample")
    np.testing.assert_allclose(theirs["snp_outliers"], theirs["snp_outlier_log2_odds"], 1e-6)
    assert list(table["chip"].astype(str) + "_" + table["position"]) == list(table["sample"])
    page = (tmp_path / "qc.html").read_text()
    assert "by chip and position" in page and "noob background correction" in page


def test_women_do_not_fail_for_their_gaps_on_y(idat, reading):
    table = qc.check(idat / "pairs/450k_subset", reading=reading)
    assert table["passed"].all() and table["missing"].max() > 0.3


def test_an_exchanged_sample_is_found(plate, sheet, reading):
    table = qc.check(plate, sheet.assign(sex=sheet["sex"].mask(sheet["sample"] == BAD, "M")), reading=reading)
    assert table.dropna(subset="reason").set_index("sample")["reason"].to_dict() == {
        BAD: "stated male, but looks female"
    }


def exchange(plate, rewrite):
    green, red = (plate / f"{BAD}_{colour}.idat" for colour in ("Grn", "Red"))
    kept = green.read_bytes()
    red.replace(green)
    red.write_bytes(kept)


def patch(plate, how):
    path = plate / f"{BAD}_Red.idat"
    path.write_bytes(how(path.read_bytes()))


def unconvert(plate, rewrite, manifest):
    design, addresses = read_design(manifest), read_idat(plate / f"{BAD}_Grn.idat").addresses
    controls = np.isin(addresses, design.control_addresses[design.controls("BISULFITE CONVERSION II")])
    rewrite("Grn", means=lambda means: np.where(controls, 40_000, means))


FAULTS = {
    "red file is missing": lambda plate, rewrite: (plate / f"{BAD}_Red.idat").unlink(),
    "green file is missing": lambda plate, rewrite: (plate / f"{BAD}_Grn.idat").unlink(),
    "is cut off.": lambda plate, rewrite: patch(plate, lambda data: data[: len(data) // 2]),
    "stream ends early": lambda plate, rewrite: patch(plate, lambda data: gzip.compress(data)[:-9]),
    "is empty": lambda plate, rewrite: patch(plate, lambda data: b""),
    "encrypted": lambda plate, rewrite: patch(plate, lambda data: b"IDAT\1\0\0\0" + bytes(range(200))),
    "not an IDAT": lambda plate, rewrite: patch(plate, lambda data: b"<html>"),
    "colours are exchanged": exchange,
    "same colour": lambda plate, rewrite: patch(plate, lambda data: (plate / f"{BAD}_Grn.idat").read_bytes()),
    "different samples": lambda plate, rewrite: rewrite("Red", position=lambda own: "R01C01"),
    "different addresses": lambda plate, rewrite: rewrite("Red", addresses=lambda own: own + 1),
    "genotyping array": lambda plate, rewrite: rewrite("Grn", addresses=lambda own: own + 10**8),
    "blank scan": lambda plate, rewrite: rewrite("Grn", means=np.zeros_like),
}


@pytest.mark.parametrize("cause", [*FAULTS, "bisulfite conversion"])
def test_a_bad_pair_is_named_and_costs_only_itself(plate, rewrite, reading, cause):
    before = epibridge.open_matrix(plate, reading).load()
    FAULTS.get(cause, lambda *both: unconvert(*both, reading.manifest))(plate, rewrite)
    # Even a conversion must not keep its values, since nothing in them would show the fault later.
    matrix = epibridge.open_matrix(plate, reading, keep_failed=True)
    after, bad = matrix.load(), np.array(matrix.samples) == BAD
    assert list(matrix.verdicts.failed) == list(bad)
    assert cause in f"{matrix.verdicts.reasons[bad.argmax()]}."
    assert np.isnan(after.values[:, bad]).all()
    np.testing.assert_array_equal(after.values[:, ~bad], before.values[:, ~bad])


def test_qc_keeps_the_metrics_of_a_failed_sample_and_no_qc_its_values(plate, rewrite, reading):
    unconvert(plate, rewrite, reading.manifest)
    row = qc.check(plate, reading=reading).set_index("sample").loc[BAD]
    assert not row["passed"] and row["bisulfite_conversion_ii"] < 1 and "conversion_ii" in row["failed_controls"]
    matrix = epibridge.open_matrix(plate, epibridge.ReadOptions(manifest=reading.manifest, qc=False))
    assert not np.isnan(matrix.load().values).all(axis=0).any()


def test_from_a_plate_to_a_report(cli, idat, idat_bytes, tmp_path):
    folder = shutil.copytree(idat / "pairs/27k_real", tmp_path / "plate", copy_function=shutil.copyfile)
    folder.chmod(0o700)
    for colour in "Grn", "Red":
        file = read_idat(folder / f"5318317007_A_{colour}.idat.gz")
        beads = np.where(np.arange(len(file.beads)) % 7, file.beads, 2)
        (folder / f"thin_{colour}.idat").write_bytes(idat_bytes(file._replace(beads=beads)))
    manifest = ["--manifest", idat / "manifests/27K.csv.gz"]
    done = cli(
        "apply", folder, "--clock", "Horvath", *manifest, "-o", tmp_path / "a.csv", "--report", tmp_path / "a.html"
    )
    assert done.status == 0, done.err
    table = pd.read_csv(tmp_path / "a.csv")
    assert table["Horvath"][1] == pytest.approx(82.2017053367152, abs=1e-5)
    assert np.isnan(table["Horvath"][2]) and "too few beads" in table["qc"][2]
    page = (tmp_path / "a.html").read_text()
    assert "fewer than 3 beads" in page and "values failed (1 sample)" in page and "Chips and controls" in page
    assert "whose median beta" not in page
    record = json.loads((tmp_path / "a.csv.json").read_text())
    assert sum(".idat" in file["path"] for file in record["inputs"]) == 6
    assert cli("convert", folder, *manifest, "-o", tmp_path / "b.h5ad").status == 0
    again = cli("apply", tmp_path / "b.h5ad", "--clock", "Horvath", "--report", tmp_path / "b.html").table
    np.testing.assert_allclose(again["Horvath"], table["Horvath"], 1e-6)
    page = (tmp_path / "b.html").read_text()
    assert "values failed (1 sample)" in page and "whose median beta" not in page
    assert again["qc"][2] == table["qc"][2]
    assert cli("sem", "detect", folder, *manifest).status == 0


def test_a_spill_holds_neither_its_samples_twice_nor_all_ids_as_text(monkeypatch):
    monkeypatch.setattr(stores, "_PIECE_VALUES", 4000)
    monkeypatch.setattr(stores, "_portion", lambda values: 400_000)
    values = np.random.default_rng(0).random((50_000, 8))
    ids = ProbeIndex.of(f"cg{number:08}" for number in range(len(values)))
    tracemalloc.start()
    spill = stores.Spill.of_samples(np.hsplit(values, 8))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 2
    pieces = [piece.open() for piece in stores.SpillSource("a", ids, list("abcdefgh"), spill).pieces(None)]
    assert [name for piece in pieces for name in piece.ids] == ids.names()
    np.testing.assert_array_equal(np.vstack([piece.values(range(len(piece.ids))) for piece in pieces]), values)


def test_geo_names_nested_folders_and_a_sheet_for_each_plate(plate, sheet, reading):
    before = epibridge.open_matrix(plate, reading).load()
    accessions = {sample: f"GSM{100 + at}" for at, sample in enumerate(sheet["sample"])}
    for path in list(plate.iterdir()):
        (chip := plate / "scans" / path.name[:10]).mkdir(parents=True, exist_ok=True)
        (chip / f"{accessions[path.name[:17]]}_{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
        (chip / f"._{path.name}").write_bytes(b"macOS")
        path.unlink()
    for chip, rows in sheet.groupby(sheet["sample"].str[:10]):
        columns = {"Sample_Name": rows["person"], "Sentrix_ID": chip, "Sentrix_Position": rows["sample"].str[11:]}
        text = pd.DataFrame(columns | {"age": rows["age"]})[::-1].to_csv(index=False)
        (plate / "scans" / chip / "project.csv").write_text(f"[Header],,,\nDate,1/2/2020,,\n,,,\n[Data],,,\n{text}")
    matrix = epibridge.open_matrix(plate, reading)
    np.testing.assert_array_equal(matrix.load().values, before.values)
    assert list(matrix.join_sheet().ages()) == list(sheet["age"])
    by_accession = {"geo_accession": list(accessions.values())[::-1], "age": list(sheet["age"])[::-1]}
    assert list(matrix.join_sheet(by_accession).ages()) == list(sheet["age"])


def test_a_sheet_of_other_samples_in_the_folder_stops_nothing(plate, reading, caplog):
    (plate / "SampleSheet.csv").write_text("sample,age\nother,50\n")
    assert epibridge.open_matrix(plate, reading).join_sheet() is None
    assert "SampleSheet.csv was not used" in caplog.text


def test_files_from_a_shell_are_one_cohort_and_namesakes_are_refused(cli, plate, small_manifest):
    whole = cli("qc", plate, "--manifest", small_manifest).table
    for pattern in "*.idat", "*_Grn.idat":
        pd.testing.assert_frame_equal(cli("qc", *plate.glob(pattern), "--manifest", small_manifest).table, whole)
    (plate / "rescan").mkdir()
    shutil.copy(plate / f"{BAD}_Grn.idat", plate / "rescan")
    cli("qc", plate, "--manifest", small_manifest).refused("rescan", "same sample")


def test_a_missing_or_wrong_manifest_is_named(cli, idat, plate, small_manifest, tmp_path):
    def run(folder, *manifest):
        return cli("apply", folder, "--clock", "Horvath", *(["--manifest", *manifest] if manifest else []))

    run(idat / "pairs/450k_hybrid").refused("`epibridge download 450K`")
    run(idat / "pairs/msa_simulated", "msa").refused("`epibridge download MSA`")
    run(idat / "pairs/27k_real").refused("27K", "--manifest")
    run(idat / "pairs/450k_hybrid", idat / "manifests/27K.csv.gz").refused("wrong manifest", "450K")
    # It has the right addresses, but noob would take its background from a few probes.
    run(idat / "pairs/450k_hybrid", small_manifest).refused("wrong manifest")
    run(plate, idat / "manifests/27K.csv.gz").refused("another manifest")
    (tmp_path / "cut.csv").write_text(small_manifest.read_text().partition("[Controls]")[0])
    run(plate, tmp_path / "cut.csv").refused("[Controls]")
    (tmp_path / "places.csv").write_text("cpg,chr,pos\ncg00000029,1,5\n")
    run(plate, tmp_path / "places.csv").refused("AddressA_ID")


def test_the_compact_copy_follows_its_manifest_and_may_be_damaged(small_manifest, tmp_path, monkeypatch):
    monkeypatch.setenv("EPIBRIDGE_CACHE", str(tmp_path / "cache"))
    path = shutil.copy(small_manifest, tmp_path / "own.csv")
    first = read_design(path)
    [copy] = (tmp_path / "cache/compact").iterdir()
    copy.write_bytes(copy.read_bytes()[:500])
    assert all(map(np.array_equal, read_design(path), first))
    path.write_text(path.read_text().replace(first.sites[0].decode(), "cg00000000"))
    assert read_design(path).sites[0] == b"cg00000000"


def test_a_downloaded_manifest_gives_positions_by_name(cli, idat, with_msa):
    manifest, theirs = Manifest("MSA"), pd.read_csv(idat / "manifests/MSA.csv.gz", nrows=300).dropna(subset="pos")
    placed = {site: (chromosome, place) for site, chromosome, place in manifest.positions().head(300).iter_rows()}
    theirs = theirs.assign(site=theirs["probe"].str[:10]).drop_duplicates("site")
    assert manifest.build == "GRCh38"
    assert [placed[site] for site in theirs["site"]] == list(zip(theirs["chr"].str[3:], theirs["pos"] + 1, strict=True))
    assert cli("download", "msa").out.count("MSA-") == 3


def test_enrich_takes_its_positions_from_an_arrays_name(cli, with_msa, tmp_path):
    assert cli("clocks", "probes", "Hannum", "-o", tmp_path / "hannum.bed").status == 0
    hannum, pheno = (set(clock.probes) for clock in epibridge.load_clocks(["Hannum", "PhenoAge"]))
    options = ["--background", "PhenoAge", "--manifest", "MSA", "--bed", tmp_path / "hannum.bed"]
    done = cli("enrich", ",".join(sorted(hannum & pheno)), *options)
    assert "GRCh38" in done.err and done.table["p"][0] < 1e-3


def test_threads_and_a_cluster_give_the_same(plate, reading, tmp_path):
    (plate / f"{BAD}_Red.idat").write_bytes(b"IDAT")
    with epibridge.Workers(jobs=1):
        serial = epibridge.open_matrix(plate, reading).load()
    with epibridge.Workers(jobs=3):
        matrix = epibridge.open_matrix(plate, reading)
        np.testing.assert_array_equal(matrix.select(serial.probes[::9]).values, serial.values[::9])
    (calls := tmp_path / "calls").mkdir()
    (calls / "a.cov").write_text("chr1\t9\t9\t25\t5\t15\n")
    (calls / "b.cov").write_text("chr1\t10\t10\t75\t15\t5\n")
    (tmp_path / "places.csv").write_text("cpg,chr,pos\ncg90000001,1,9\n")
    counted = epibridge.ReadOptions(manifest=tmp_path / "places.csv")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, local_directory=tmp_path, **loopback) as cluster,
        epibridge.Workers(scheduler=cluster.scheduler_address),
    ):
        for folder, options, wanted in (plate, reading, serial.values), (calls, counted, [[0.25, 0.75]]):
            np.testing.assert_array_equal(epibridge.open_matrix(folder, options).load().values, wanted)


def test_in_r_a_functions_own_manifest_also_reads_its_idats():
    arguments = bind(sem.detect, "sem_detect", ["plate"], {"manifest": "a.csv", "min_beads": 2.0})[0].arguments
    assert arguments["options"]["manifest"] == str(arguments["reading"].manifest) == "a.csv"
    assert arguments["reading"].min_beads == 2


@pytest.fixture(scope="module")
def tiny(idat_bytes, tmp_path_factory):
    file = Idat(np.arange(5, 25), np.arange(100, 120), np.full(20, 9), "200100010001", "R01C01")
    return idat_bytes(file), tmp_path_factory.mktemp("fuzz") / "a_Grn.idat"


@settings(max_examples=500)
@given(
    st.lists(st.tuples(st.integers(0, 250), st.binary(min_size=1, max_size=4)), max_size=4),
    st.none() | st.integers(0, 250),
    st.booleans(),
)
def test_any_damage_gives_a_message_or_whole_arrays(tiny, changes, end, packed):
    data, path = bytearray(tiny[0]), tiny[1]
    for at, replacement in changes:
        data[at : at + len(replacement)] = replacement
    path.write_bytes((gzip.compress(data) if packed else data)[:end])
    with suppress(epibridge.InputError):
        first_addresses(path, 10)
        file = read_idat(path)
        assert 0 < len(file.addresses) == len(file.means) == len(file.beads) <= len(data) / 4


@pytest.mark.parametrize("claim", [-1, 0, 21, 5_000_000, 2**31 - 1])
def test_a_false_size_is_refused_before_memory_is_taken(tiny, claim):
    data, path = tiny
    path.write_bytes(data[:-5] + struct.pack("<i", claim) + data[-1:])
    tracemalloc.start()
    with pytest.raises(epibridge.InputError, match="header claims"):
        read_idat(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


def test_a_manifest_read_in_parts_gives_the_same_design(small_manifest, monkeypatch):
    whole = designs._design(small_manifest, small_manifest)
    monkeypatch.setattr(manifests, "_ROWS_AT_ONCE", 97)
    assert all(map(np.array_equal, whole, designs._design(small_manifest, small_manifest)))
    assert (whole.sites[:-1] < whole.sites[1:]).all() and len(whole.site) > 97
