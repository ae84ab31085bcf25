"""The package as users install it: in an empty environment, outside the checkout, with no R."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_install_runs_the_example(kind, tmp_path):
    uv, source, environment = find_uv_bin(), tmp_path / "source", tmp_path / "environment"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    if kind == "wheel":
        run(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, source)
        [package] = tmp_path.glob("*.whl")
        assert package.stat().st_size < 25e6
    else:
        for arguments in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "a"]):
            run("git", *arguments, cwd=source)
        package = f"git+{source.as_uri()}"
    run(uv, "venv", "--python", sys.executable, environment)
    run(uv, "pip", "install", "--python", environment, package)
    shutil.rmtree(source)
    without_r = {"PATH": str(environment / "bin"), "HOME": os.fspath(tmp_path)}
    options = ["--clock", "StocH", "--example", "--cells", "blood", "--report", "report.html"]
    scores = run(environment / "bin" / "epibridge", "apply", *options, cwd=tmp_path, env=without_r)
    assert scores.startswith("sample,StocH,")
    assert scores.count("simulated") == 40
