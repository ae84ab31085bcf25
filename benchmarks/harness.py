"""What the benchmarks share: timing, memory, generated inputs and the results table."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

EPIBRIDGE = [sys.executable, "-m", "epibridge"]
DATA = Path(os.environ.get("EPIBRIDGE_BENCHMARK_DATA", Path(tempfile.gettempdir(), "epibridge-benchmarks")))

# Linux passes a parent's peak memory on to its child, so a small process does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float | None = None


def process(*command, repeats=3):
    """The best wall time and the highest peak memory of a whole process."""
    runs = []
    for _ in range(repeats):
        done = subprocess.run([sys.executable, "-c", _MEASURE, *map(str, command)], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        runs.append([float(number) for number in done.stdout.split()])
    return Cost(min(run[0] for run in runs), max(run[1] for run in runs))


def python(code, *arguments, repeats=3):
    """As `process`, for a Python program."""
    return process(sys.executable, "-c", code, *arguments, repeats=repeats)


def call(function, repeats=3):
    """The best wall time of a call in this process."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return Cost(min(times))


def row(job, ours, peer_name, peer, target):
    """Print one line of the table: job, our time and memory, peer, its time, how many times faster, target."""
    memory = f"{ours.megabytes:.0f} MB" if ours.megabytes else ""
    versus = f"{peer_name} | {peer.seconds:.3g} s | {peer.seconds / ours.seconds:.3g}×" if peer else "| |"
    print(f"| {job} | {ours.seconds:.3g} s | {memory} | {versus} | {target} |", flush=True)


def generated(name, write):
    """The file ``name`` in the data folder, made by ``write(path)`` unless it is there."""
    path = DATA / name
    if not path.exists():
        DATA.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"draft-{os.getpid()}-{name}")
        write(draft)
        draft.rename(path)
    return path


def main(jobs):
    """Run the jobs named on the command line, or all of them."""
    for name in sys.argv[1:] or jobs:
        jobs[name]()
