import io
import os
import re
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

from epibridge.cli.main import run
from epibridge.errors import RError
from epibridge.rbridge.session import RSessions

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def unavailable(reason):
    """Skip, except where everything must be present."""
    (pytest.fail if os.environ.get("EPIBRIDGE_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def reference():
    """The folder of public data with R's answers."""
    folder = os.environ.get("EPIBRIDGE_REFERENCE_DATA")
    if not folder:
        unavailable("EPIBRIDGE_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def r_with():
    """r_with("glmnet", ...) is a running R that has those packages."""
    try:
        sessions = RSessions()
    except RError as error:
        unavailable(str(error))
    with sessions:
        yield lambda *packages: sessions.find(*packages) or unavailable(f"no R has {packages}")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), dtype={"sample": str}, float_precision="round_trip")

    def refused(self, *words, status=1):
        assert self.status == status, self.err
        assert self.out == ""
        for word in words:
            assert word in self.err


@pytest.fixture(scope="session")
def cli():
    """cli("apply", path, "--clock", "Horvath") runs a command in this process."""

    def run_command(*arguments):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            status = run([str(argument) for argument in arguments])
        # A report leaves out a section that raises, which must not hide a fault in one of ours.
        assert not re.search(r"section (?!mine ).* is broken", err.getvalue()), err.getvalue()
        return Outcome(status, out.getvalue(), err.getvalue())

    return run_command


@pytest.fixture(scope="session")
def clock_data(reference):
    """The folder of real matrices and sheets, with R's scores in ``expected``."""
    return reference / "clocks"


@pytest.fixture(scope="session")
def expected(clock_data):
    return pd.read_csv(clock_data / "expected.csv", dtype={"sample": str}, float_precision="round_trip")
