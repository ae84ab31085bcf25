"""Install everything that the tests need, R included, and run them. Further arguments go to pytest.

python3 scripts/test.py
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def python(*arguments):
    # ABI mode lets rpy2 install before there is an R.
    status = subprocess.call([PYTHON, *arguments], cwd=ROOT, env=os.environ | {"RPY2_CFFI_MODE": "ABI"})
    if status:
        sys.exit(status)


if __name__ == "__main__":
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    python("-m", "pip", "install", "--quiet", "--editable", ".[dev]")
    python("-m", "epibridge", "r", "install")
    python("-m", "pytest", "--numprocesses", "auto", "--dist", "worksteal", *sys.argv[1:])
