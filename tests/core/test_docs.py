"""Every bash and python block of the manual runs, page by page and in order, in an empty folder."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(bash|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, request):
    blocks = BLOCK.findall(page.read_text())
    if any("epibridge validate" in code or "epibridge r " in code for _, code in blocks):
        request.getfixturevalue("r_with")
    # One Python process runs the page, so that its blocks share their names.
    program = "\n".join(
        code if language == "python" else f"subprocess.run(['bash', '-euc', {code!r}], check=True)"
        for language, code in blocks
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "-c", f"import subprocess\n{program}"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_the_reference_pages_are_current():
    for page, build in runpy.run_path(ROOT / "scripts/build_reference.py")["PAGES"].items():
        assert (ROOT / "docs" / page).read_text() == build(), "run scripts/build_reference.py"
