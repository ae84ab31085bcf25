"""Plugins as their authors and users meet them."""

import io
import json
import math
import os
import re
import site
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from uv import find_uv_bin

import epibridge
from epibridge.known_probes.sex_chromosomes import sex_chromosome_probes
from epibridge.plugin import Plot, ReportOutput, ReportSection, Section, command, panels, recorded, registry

MANUAL = (Path(__file__).parents[2] / "docs/plugins.md").read_text(encoding="utf-8")
CLOCK = "format: 1\nname: {}\nkind: mine\nunit: years\nintercept: 10\ncoefficients:\n  cg00075967: 20\n"


@pytest.fixture
def betas(tmp_path):
    (tmp_path / "betas.csv").write_text("cpg,a,b\ncg00075967,0.2,0.5\ncg16867657,0.6,0.1\n")
    return tmp_path / "betas.csv"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "clocks").mkdir()
    (tmp_path / "clocks/lab.yaml").write_text(CLOCK.format("Lab"))
    return tmp_path / "clocks"


def run(*command, **environment):
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, env=variables)


def epibridge_with(modules, tmp_path, *arguments):
    """Run a command with plugins installed as pip leaves them. ``modules`` has each one's source by name."""
    for name, source in modules.items():
        (metadata := tmp_path / f"site/{name}-1.0.dist-info").mkdir(parents=True, exist_ok=True)
        (metadata / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[epibridge]\n{name} = {name}\n")
        (tmp_path / f"site/{name}.py").write_text(source)
    return run(sys.executable, "-m", "epibridge", *arguments, PYTHONPATH=tmp_path / "site")


def installed(package, tmp_path):
    """The Python of a fresh environment, into which ``package`` was installed from its wheel."""
    python, wheel = tmp_path / "env/bin/python", f"dist/{package.name.replace('-', '_')}-0.1.0-py3-none-any.whl"
    for step in [
        ("build", "--wheel", "--python", sys.executable, "-o", tmp_path / "dist", package),
        ("venv", "--python", sys.executable, tmp_path / "env"),
        ("pip", "install", "--no-deps", "--python", python, tmp_path / wheel),
    ]:
        done = run(find_uv_bin(), *step)
        assert done.returncode == 0, done.stderr
    # The new environment borrows epibridge and its dependencies, which would take minutes to install again.
    borrowed = "".join(f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    (next(tmp_path.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(borrowed)
    return python


def test_the_scaffold_builds_installs_into_a_fresh_environment_and_scores(cli, betas, tmp_path):
    package = tmp_path / "lab-clocks"
    assert cli("plugins", "new", "lab-clocks", "-o", package).status == 0
    python = installed(package, tmp_path)
    scored = run(python, "-m", "epibridge", "apply", betas, "--clock", "LabClocks")
    assert scored.stdout == "sample,LabClocks,LabClocks_coverage\na,35.5,1.0\nb,35.0,1.0\n", scored.stderr
    assert "2 passed" in run(python, "-m", "pytest", "-p", "no:hypothesispytest", package).stdout
    cli("apply", betas, "--clock", "LabClocks").refused("no clock named")


def test_the_scaffold_takes_clock_files_and_refuses_what_would_clash(cli, folder, tmp_path):
    package = epibridge.new_plugin("my-lab", clocks=[folder / "lab.yaml"], folder=tmp_path / "new")
    assert [path.name for path in package.rglob("*.yaml")] == ["Lab.yaml"]
    cli("plugins", "new", "my-lab", "-o", package).refused("exists already")
    for name, words, status in [("../x", "cannot name", 2), ("json", "already", 1), ("horvath", "is taken", 1)]:
        cli("plugins", "new", name, "-o", tmp_path / "other").refused(words, status=status)
    assert not (tmp_path / "other").exists()


def test_the_scaffolded_test_fails_with_no_expected_scores(cli, folder, betas, tmp_path):
    package = tmp_path / "new"
    assert "Its test fails until" in cli("plugins", "new", "my-lab", "--clock", folder / "lab.yaml", "-o", package).err
    template = (package / "tests/test_clocks.py").read_text().replace("from my_lab import CLOCKS", "")
    names = {"__file__": package / "tests/test_clocks.py", "CLOCKS": package / "src/my_lab/clocks"}
    exec(template, names)
    test = partial(names["test_the_clock_is_registered_and_gives_its_expected_scores"], *names["FILES"])
    with epibridge.clock_folders(folder):
        with pytest.raises(AssertionError, match="no expected scores"):
            test()
        (package / "tests/Lab-betas.csv").write_bytes(betas.read_bytes())
        (package / "tests/Lab-expected.csv").write_text("sample,score\na,14\nb,20\n")
        test()


def test_a_folder_is_a_plugin_and_one_bad_file_spoils_no_other(cli, betas, folder):
    (folder / "bad.yml").write_text("format: 1\n")
    outcome = cli("apply", betas, "--clock", "mine", "--clock-dir", folder, "--clock-dir", folder)
    assert outcome.table["Lab"].tolist() == [14, 20]
    assert "bad.yml" in outcome.err
    assert cli("plugins", "list", "--clock-dir", folder).table["clocks"].iloc[-1] == 1
    cli("apply", betas, "--clock", "Lab").refused("no clock named")
    cli("clocks", "list", "--clock-dir", folder / "absent").refused("not a folder")


def test_folders_in_the_environment(betas, folder):
    path = os.pathsep.join([str(folder / "absent"), str(folder)])
    done = run(sys.executable, "-m", "epibridge", "apply", betas, "--clock", "lab", EPIBRIDGE_CLOCK_PATH=path)
    assert "a,14.0" in done.stdout
    assert "absent" in done.stderr


@pytest.mark.parametrize("source", ["raise RuntimeError('no luck')", "import sys; sys.exit('no luck')"])
def test_a_plugin_that_raises_on_import_is_reported_and_the_rest_work(source, betas, tmp_path):
    done = epibridge_with({"broken": source}, tmp_path, "apply", betas, "--clock", "Garagnani")
    assert (done.returncode, done.stdout.splitlines()[1]) == (0, "a,0.6,1.0")
    assert re.search("Plugin broken is broken.*no luck", done.stderr)
    assert "Traceback" not in done.stderr


def test_two_plugins_that_claim_one_name_are_an_error(cli, betas, folder, tmp_path):
    hook = f"import epibridge\n@epibridge.hookimpl\ndef epibridge_clocks(): return epibridge.clocks_in({str(folder)!r})"
    done = epibridge_with({"first": hook, "second": hook}, tmp_path, "apply", betas, "--clock", "Lab")
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search("Plugins (first and second|second and first) both claim the name Lab", done.stderr)
    (folder / "alias.yaml").write_text(CLOCK.format("LEVINE"))
    cli("clocks", "list", "--clock-dir", folder).refused("both claim the name LEVINE")


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """Runs a command where the manual's package is installed. Each of its blocks starts with its file's name."""
    package = tmp_path_factory.mktemp("tutorial") / "lab-entropy"
    (package / "lab_entropy").mkdir(parents=True)
    for name, source in re.findall(r"```\w+\n# (\S+)\n(.*?)```", MANUAL, re.DOTALL):
        (package / name).write_text(source, encoding="utf-8")
    return partial(run, installed(package, package.parent), "-m", "epibridge")


def test_the_tutorials_command_writes_a_table_a_record_and_a_report(tutorial, tmp_path):
    betas, table, report = tmp_path / "betas.csv", tmp_path / "entropy.csv", tmp_path / "entropy.html"
    on_x = min(sex_chromosome_probes("X"))
    betas.write_text(f"cpg,a,b\ncg00075967,0.5,0.25\ncg16867657,0.5,NA\n{on_x},0.25,0.5\n")
    quarter = 2 - 0.75 * math.log2(3)
    done = tutorial("entropy", betas, "-o", table, "--report", report)
    assert done.returncode == 0, done.stderr
    assert list(pd.read_csv(table)["entropy"]) == pytest.approx([1, quarter])
    record = json.loads(next(tmp_path.glob("*.json")).read_text())
    assert (record["command"], record["options"]["keep_xy"]) == ("entropy", False)
    assert [Path(read["path"]).name for read in record["inputs"]] == ["betas.csv"]
    assert "The median entropy is 0.906 bits." in report.read_text(encoding="utf-8")
    with_x = pd.read_csv(io.StringIO(tutorial("entropy", betas, "--keep-xy").stdout))
    assert list(with_x["entropy"]) == pytest.approx([(2 + quarter) / 3, (1 + quarter) / 2])


def test_the_tutorials_check_agrees_with_r(tutorial, r_with):
    done = tutorial("validate", "--only", "entropy")
    assert list(pd.read_csv(io.StringIO(done.stdout))["passed"]) == [True], done.stderr


def test_the_transform_and_reader_of_the_manual(tmp_path):
    plugin = {"lab_tools": re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)[-1]}
    (tmp_path / "squared.yaml").write_text(CLOCK.format("Squared") + "transform: square\n")
    (tmp_path / "run.labjson").write_text('{"a": {"cg00075967": 0.5}}')
    scored = epibridge_with(plugin, tmp_path, "apply", tmp_path / "run.labjson", "--clock", tmp_path / "squared.yaml")
    assert "a,400.0" in scored.stdout, scored.stderr


def test_a_plain_function_is_a_command(betas, tmp_path):
    source = (
        "import epibridge\n"
        "def count(betas: str): print(len(epibridge.open_matrix(betas).samples))\n"
        "@epibridge.hookimpl\n"
        "def epibridge_commands(): return [epibridge.Command('count-samples', 'Count.', count)]\n"
    )
    assert epibridge_with({"lab_tools": source}, tmp_path, "count-samples", betas).stdout == "2\n"


def test_labels_in_an_index_reach_the_table_the_report_and_the_figures_data(cli, betas, tmp_path):
    @recorded("means")
    def means(path):
        block = epibridge.open_matrix(path).select("cg00075967")
        return pd.DataFrame({"mean": block.values.mean(axis=1)}, pd.Index(block.probes, name="cpg"))

    @command
    def means_command(path: str, output: ReportOutput):
        output.write(means(path))

    def section(result, record):
        return Section("Means", [result.describe(), Plot(panels()[0], "Means.", result)])

    plugin = SimpleNamespace(
        epibridge_commands=epibridge.hookimpl(lambda: [epibridge.Command("means", "Means.", means_command)]),
        epibridge_report_sections=epibridge.hookimpl(lambda: [ReportSection("means", ("means",), section)]),
    )
    with registry().including(plugin, "means"):
        shown = cli("means", betas, "--report", tmp_path / "means.html", "--figures", tmp_path / "figures").table
        cli("means", betas, "-o", tmp_path / "means.csv")
    for table in shown, *map(pd.read_csv, [tmp_path / "means.csv", *tmp_path.glob("figures/*.csv")]):
        assert list(table) == ["cpg", "mean"] and list(table["cpg"]) == ["cg00075967"]
    assert ">75%<" in (tmp_path / "means.html").read_text(encoding="utf-8")
    assert json.loads((tmp_path / "means.csv.json").read_text())["command"] == "means"
