import gzip
import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import epibridge
from epibridge_plugins.clocks.checks import CORE

MINIMAL = "format: 1\nname: Mine\nunit: years\nintercept: 12.5\ncoefficients:\n  cg00075967: 1e-1\n"


def test_the_example_runs_every_core_clock_and_is_labelled(cli):
    outcome = cli("apply", "--example", "--clock", ",".join(CORE))
    assert outcome.table[list(CORE)].notna().all(axis=None)
    assert outcome.table["sample"].str.startswith("simulated").all()
    assert "simulated" in outcome.err


def test_no_input_says_what_to_give():
    done = subprocess.run(
        [sys.executable, "-m", "epibridge", "apply", "--clock", "StocH"], input="", capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "--example" in done.stderr
    assert "betas.csv" in done.stderr


def test_standard_input_files_and_frames_agree(betas, save, cli):
    table = cli("apply", save(betas), "--clock", "Horvath", "--clock", "stoch").table
    pd.testing.assert_frame_equal(table, epibridge.apply(betas, ["Horvath", "StocH"]), check_exact=True)
    command = [sys.executable, "-m", "epibridge", "apply", "--clock", "Horvath,StocH"]
    piped = subprocess.run(command, input=gzip.compress(betas.to_csv(sep="\t").encode()), capture_output=True)
    assert piped.stdout.decode() == table.to_csv(index=False)


def test_a_plain_run_imports_no_heavy_library(betas, save):
    code = "import sys; from epibridge.cli.main import run; run(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    arguments = ["apply", save(betas), "--clock", "Horvath"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.stdout.startswith("sample,Horvath")
    assert not {"pandas", "polars", "numba", "scipy", "matplotlib", "rpy2"} & set(done.stderr.split())


def test_the_run_record(betas, save, cli, tmp_path):
    path = save(betas.drop("cg00075967"))
    assert cli("apply", path, "--clock", "Horvath", "-o", tmp_path / "ages.tsv").out == ""
    assert len(pd.read_csv(tmp_path / "ages.tsv", sep="\t")) == 12
    record = json.loads((tmp_path / "ages.tsv.json").read_text())
    assert (record["format"], record["command"], record["options"]["missing"]) == (1, "apply", "fill")
    assert record["inputs"][0]["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert record["details"]["missing for Horvath"]["absent"] == ["cg00075967"]
    assert len(record["details"]["clock Horvath"]["sha256"]) == 64
    assert "epibridge" in record["versions"]


def test_all_skips_what_it_cannot_score_but_a_named_clock_fails(betas, save, cli):
    outcome = cli("apply", save(betas), "--clock", "all,Horvath")
    assert "Hannum" in outcome.table
    assert "DamAge" not in outcome.table
    assert "DamAge" in outcome.err
    cli("apply", save(betas), "--clock", "Horvath,DamAge").refused("DamAge")


def _cut(text):
    return text[: len(text) - 30]


@pytest.mark.parametrize(
    ("change", "clock", "words"),
    [
        (str, "Horvat", ["no clock named Horvat", "Did you mean Horvath?"]),
        (str, "Horvath,Horvath2013", ["same name"]),
        (str, "absent.yaml", ["absent.yaml", "no such file"]),
        (None, "Horvath", ["betas.csv", "no such file"]),
        (_cut, "Horvath", ["betas.csv", "cut off"]),
        (lambda text: text[:-5], "Horvath", ["betas.csv", "cut off"]),
        (lambda text: text.replace("cg00075967,0.", "cg00075967,high"), "Horvath", ["line", "s00", "high"]),
        (lambda text: text.replace("cg00075967,0.", "cg00075967,-999."), "Horvath", ["beta"]),
        (lambda text: text.replace("\ncg", "\ncg9"), "Horvath", ["no matching probes"]),
        (str, MINIMAL.replace("intercept", "intersept"), ["mine.yaml", "intersept", "Did you mean intercept?"]),
    ],
)
def test_bad_input_names_its_cause_and_spares_the_earlier_output(change, clock, words, betas, save, cli, tmp_path):
    if change:
        save(change(betas.to_csv()))
    clock = save(clock, "mine.yaml") if "\n" in clock else clock
    earlier = save("earlier", "out.csv")
    files = set(tmp_path.iterdir())
    outcome = cli("apply", tmp_path / "betas.csv", "--clock", clock, "-o", earlier)
    outcome.refused(*words)
    assert len(outcome.err) < 400
    assert earlier.read_text() == "earlier"
    assert set(tmp_path.iterdir()) == files


def test_an_input_is_never_overwritten(betas, save, cli):
    path = save(betas)
    cli("apply", path, "--clock", "Horvath", "-o", path).refused("input")
    assert path.read_text() == betas.to_csv()


def test_a_minimal_clock_file(betas, save, cli):
    table = cli("apply", save(betas), "--clock", save(MINIMAL, "a,b.yaml")).table
    np.testing.assert_allclose(table["Mine"], 12.5 + 0.1 * betas.loc["cg00075967"])


def test_standard_output_is_utf8_in_an_ascii_locale(save):
    clock = save(MINIMAL + "description: β values\n", "mine.yaml")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "epibridge", "clocks", "show", clock]
    assert "β values".encode() in subprocess.run(command, capture_output=True, env=ascii_only).stdout


def test_list_show_and_probes(cli):
    listed = cli("clocks", "list").table.set_index("name")
    assert listed.loc[["Horvath", "Zhang", "DamAge", "EpiTOC2"], "probes"].tolist() == [353, 514, 1089, 163]
    assert listed.loc[list(CORE), ["unit", "tissue", "terms", "verified"]].notna().all(axis=None)
    assert "10.1186/gb-2013-14-10-r115" in cli("clocks", "show", "horvath2013").out
    assert cli("clocks", "probes", "Hannum", "PhenoAge").table["clock"].value_counts().tolist() == [513, 71]
