"""What a cluster does to a program: no folder to write to, damaged caches, forks, and files that change."""

import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import epibridge
from epibridge import InputError
from epibridge.io.files import LineRun
from epibridge.io.matrix.blocks import Matrix
from epibridge_plugins import mr
from epibridge_plugins.mr.files.panel import read_rows

ROOT = Path(__file__).parents[2]
KERNEL = """
from epibridge.runtime.compiling import kernel

@kernel()
def triple(x):
    return 3 * x

print(triple(14), sum(triple.stats.cache_hits.values()))
"""
FORKS = """
import multiprocessing, epibridge

def rows(_):
    return len(epibridge.read_table("sheet.csv"))

def in_a_pool(method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        try:
            return pool.apply_async(rows, [0]).get(100)
        except epibridge.UsageError as error:
            return error

if __name__ == "__main__":
    epibridge.read_table
    print(in_a_pool("fork"), rows(0), in_a_pool("fork"), in_a_pool("spawn"), sep="\\n")
"""


def run_script(folder, code, limit=None, **variables):
    if not (folder / "script.py").exists():
        (folder / "script.py").write_text(code)
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"} | variables
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=folder, env=environment, preexec_fn=limit, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_no_folder_for_the_cache(tmp_path):
    # Not even root can make a folder in a file.
    (blocked := tmp_path / "__pycache__").touch()
    assert run_script(tmp_path, KERNEL, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "42 0"


def test_a_full_or_damaged_cache_costs_only_time_and_mends_itself(tmp_path):
    full = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))  # noqa: E731
    assert run_script(tmp_path, KERNEL, full, PYTHONDONTWRITEBYTECODE="1") == "42 0"
    [index] = tmp_path.glob("*/*.nbi")
    index.write_bytes(index.read_bytes()[:30])
    assert run_script(tmp_path, KERNEL) == "42 0"
    [code] = tmp_path.glob("*/*.nbc")
    # Inside the machine code, where it still unpickles.
    stored = code.read_bytes()
    code.write_bytes(stored[:1000] + bytes(500) + stored[1500:])
    assert run_script(tmp_path, KERNEL) == "42 0"
    assert run_script(tmp_path, KERNEL) == "42 1"


def test_every_compiled_loop_has_that_cache():
    sources = [path for folder in ("epibridge", "plugins") for path in (ROOT / folder).rglob("*.py")]
    assert not [path for path in sources if "cache=True" in path.read_text(encoding="utf-8")]


def test_a_fork_works_or_names_the_remedy(tmp_path):
    (tmp_path / "sheet.csv").write_text("id,age\na,1\nb,2\n")
    before, here, after, spawned = run_script(tmp_path, FORKS).splitlines()
    assert here == spawned == "2"
    assert before == "2" or sys.platform != "linux"
    assert 'get_context("spawn")' in after


@pytest.fixture
def betas():
    probes = pd.Index([f"cg9{row:07d}" for row in range(3000)], name="probe")
    return pd.DataFrame(np.random.default_rng(0).random((3000, 12)), probes).add_prefix("S")


def grow(path):
    with path.open("ab") as file:
        file.write(b"cg80000000" + b",0.5" * 12 + b"\n")


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def edit(path):
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"0.5", b"0.6"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns + 10**9))


@pytest.mark.parametrize("change", [grow, cut, edit])
@pytest.mark.parametrize("name", ["betas.csv", "betas.csv.gz", "betas.parquet", "betas.feather"])
def test_a_matrix_that_changes_is_an_error_and_nothing_is_written(name, change, betas, tmp_path, cli, monkeypatch):
    getattr(betas.reset_index(), "to_" + name.split(".")[1])(
        path := tmp_path / name, **{"index": False} if "csv" in name else {}
    )
    opened, scan = epibridge.open_matrix(path), Matrix.scan
    monkeypatch.setattr(Matrix, "scan", lambda *arguments: change(path) or scan(*arguments))
    cli("convert", path, "-o", tmp_path / "out.csv").refused(f"{name} changed during the run")
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(InputError, match="changed during the run"):
        opened.select(["cg90000001"])


@pytest.mark.parametrize("name", ["panel.bed", "lifespan.tsv"])
def test_any_input_that_changes_is_an_error(name, tmp_path, monkeypatch):
    from epibridge_plugins.mr.files.panel import Beds

    mr.example(tmp_path, cpgs=5)
    load = Beds.load
    monkeypatch.setattr(Beds, "load", lambda *arguments: cut(tmp_path / name) or load(*arguments))
    with pytest.raises(InputError, match=f"{name} changed during the run"):
        mr.run(*(tmp_path / file for file in ("meqtl.tsv", "cpgs.tsv", "lifespan.tsv", "panel")))


def test_bytes_that_were_read_outlive_the_file(tmp_path):
    (path := tmp_path / "lines").write_bytes(b"line\n" * 10_000)
    lines = LineRun(path, 0, 50_000, 1).read()
    os.truncate(path, 0)
    assert lines == b"line\n" * 10_000


def test_rows_are_read_in_any_order(tmp_path):
    random = np.random.default_rng(0)
    stored = random.integers(256, size=(5000, 301), dtype=np.uint8)
    (path := tmp_path / "rows").write_bytes(b"abc" + stored.tobytes())
    for number in (0, 1, 7, 6000):
        rows = random.integers(5000, size=number, dtype=np.uint32)
        assert np.array_equal(read_rows(path, 3, 301, rows), stored[rows])


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mapped files")
def test_a_feather_file_is_never_mapped(tmp_path):
    """A mapped file that is cut short kills the process."""
    frame = pl.DataFrame(np.random.default_rng(0).random((300, 2000)))
    frame = frame.with_columns(id=pl.Series([f"cg{90_000_000 + row}" for row in range(300)]))
    frame.write_ipc(path := tmp_path / "betas.feather")
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(lambda: (epibridge.open_matrix(path).load().values, len(epibridge.read_table(path))))
        while not reading.done():
            assert str(path) not in Path("/proc/self/maps").read_text()
    assert np.array_equal(reading.result()[0], frame.drop("id").to_numpy()) and reading.result()[1] == 300
