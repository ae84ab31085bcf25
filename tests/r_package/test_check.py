import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "r_assets" / "package"
FIRST_CALL = """
x <- matrix(runif(4e4), ncol = 20, dimnames = list(sprintf("cg%08d", 1:2000), LETTERS[1:20]))
held <- epibridge:::to_python(x)
# A view of R's memory is read-only, and a copy is not.
is_copy <- reticulate::py_eval("lambda held: held.table._values.flags.writeable")
stopifnot(is_copy(epibridge:::serialised(x)))
cat(if (is_copy(held) && reticulate::py_numpy_available()) "copied" else "shared", "")
sheet <- data.frame(sample = colnames(x), age = 21:40)
system(sprintf("(sleep 1; kill -INT %d) &", Sys.getpid()))
cat(tryCatch(repeat epibridge::train_screen(x, sheet, mutual_information = TRUE), interrupt = \\(i) "interrupted"), "")
cat(nrow(epibridge::sem_detect(x)))
"""


def run_r(session, folder, *arguments):
    """Run ``R ARGUMENTS`` in ``folder``, with this Python, and with no repository to consult."""
    (folder / "src/contrib").mkdir(parents=True, exist_ok=True)
    (folder / "src/contrib/PACKAGES").touch()
    (folder / "profile.R").write_text('options(repos = c(CRAN = paste0("file://", Sys.getenv("EMPTY_REPOSITORY"))))\n')
    environment = os.environ | {
        "RETICULATE_PYTHON": sys.executable,
        "R_PROFILE_USER": str(folder / "profile.R"),
        "EMPTY_REPOSITORY": str(folder),
        "R_LIBS": str(folder),
        "_R_CHECK_FORCE_SUGGESTS_": "false",
    }
    command = [session.install.home / "bin" / "R", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def built(r_with, tmp_path):
    run_r(r_with("reticulate"), tmp_path, "CMD", "build", PACKAGE)
    return tmp_path / f"epibridge_{version('epibridge')}.tar.gz"


def test_r_cmd_check_with_bioconductor(r_with, built, tmp_path):
    session = r_with("reticulate", "testthat", "SummarizedExperiment", "Biobase")
    assert "Status: OK" in run_r(session, tmp_path, "CMD", "check", "--no-manual", built)
    assert "FAIL 0 | WARN 0 | SKIP 0" in (tmp_path / "epibridge.Rcheck/tests/testthat.Rout").read_text()


def test_testthat_in_the_first_r(r_with, built, tmp_path):
    """The private R has a newer reticulate, which shares a matrix with numpy."""
    session = r_with("reticulate", "testthat")
    run_r(session, tmp_path, "CMD", "INSTALL", built)
    code = "testthat::test_dir(commandArgs(TRUE), package = 'epibridge', load_package = 'installed')"
    tests = shutil.copytree(PACKAGE / "tests/testthat", tmp_path / "testthat")
    assert "FAIL 0 | WARN 0" in run_r(session, tmp_path, "--no-echo", "-e", code, "--args", tests)


def test_the_first_call_shares_the_matrix_and_ctrl_c_leaves_the_session_working(r_with, built, tmp_path):
    session = r_with("reticulate")
    run_r(session, tmp_path, "CMD", "INSTALL", built)
    (tmp_path / "first.R").write_text(FIRST_CALL)
    assert run_r(session, tmp_path, "--no-echo", "-f", "first.R").split() == ["shared", "interrupted", "20"]
