"""Install everything that the tests need, R included, and run them. Further arguments go to pytest.

python3 scripts/test.py             every test, with the newest libraries
python3 scripts/test.py --lowest    after that, a quick subset with the lowest versions that pyproject.toml allows
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PROGRAM = "Scripts/python.exe" if os.name == "nt" else "bin/python"
PYTHON = ENVIRONMENT / PROGRAM
PYTEST = ("-m", "pytest", "--numprocesses", "auto", "--dist", "worksteal")
TOOLS = ("hypothesis", "jsonschema", "psutil", "pyarrow", "pytest", "pytest-xdist", "statsmodels")
# Between them these use every library that epibridge depends on.
QUICK = (
    "apply/test_report.py",
    "cohort/test_regression.py",
    "containers/test_anndata.py",
    "containers/test_columnar.py::test_an_index_stored_by_pandas",
    "containers/test_columnar.py::test_every_format_names_samples_by_their_own_ids",
    "containers/test_download.py",
    "containers/test_writing.py::test_text_stays_text_in_a_workbook",
    "containers/test_writing.py::test_an_rds_result_is_identical_to_the_data_frame_made_in_r",
    "core/test_arguments.py",
    "core/test_cluster.py::test_a_bad_line_on_a_worker_is_a_plain_message",
    "core/test_machines.py",
    "core/test_outputs.py",
    "core/test_r_bridge.py",
    "matrices/test_convert.py",
    "sem/test_filter.py::test_votes_equal_scikit_learn",
    "sheets/test_tables.py::test_every_spelling_gives_the_clean_table",
    "sheets/test_tables.py::test_results_come_back_as_input",
    "sheets/test_tables.py::test_the_reader_of_large_tables_agrees_with_the_plain_one",
    "sheets/test_tables.py::test_workbook",
)


def python(*arguments, program=PYTHON, **variables):
    # ABI mode lets rpy2 install before there is an R.
    status = subprocess.call([program, *arguments], cwd=ROOT, env=os.environ | {"RPY2_CFFI_MODE": "ABI"} | variables)
    if status:
        sys.exit(status)


def test_lowest(arguments):
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, PROGRAM)
        install = ("-m", "uv", "pip", "install", "--quiet", "--python", program)
        python("-m", "uv", "venv", "--quiet", "--python", PYTHON, folder)
        python(*install, "--resolution", "lowest-direct", "--editable", ".[r,anndata,cluster]")
        # With the exact versions as constraints, no tool can raise a library above its floor.
        floors = Path(folder, "floors.txt")
        freeze = [PYTHON, "-m", "uv", "pip", "freeze", "--quiet", "--exclude-editable", "--python", program]
        floors.write_bytes(subprocess.check_output(freeze))
        python(*install, "--constraints", floors, *TOOLS)
        python(*PYTEST, *(f"tests/{name}" for name in QUICK), *arguments, program=program, NUMBA_CACHE_DIR=folder)


def test_all(arguments):
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    python("-m", "pip", "install", "--quiet", "--editable", ".[dev]")
    python("-m", "epibridge", "r", "install")
    python(*PYTEST, *arguments)


if __name__ == "__main__":
    test_lowest(sys.argv[2:]) if sys.argv[1:2] == ["--lowest"] else test_all(sys.argv[1:])
