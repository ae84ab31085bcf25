"""Rewrite the tables of docs/catalogue.md from the shipped clock files.

python scripts/build_catalogue_page.py
"""

from collections import defaultdict
from pathlib import Path

import epibridge
from epibridge.clocks.catalogue import listing
from epibridge_plugins.clocks.plugin import DATA

PAGE = Path(__file__).parents[1] / "docs/catalogue.md"
MARK = "<!-- scripts/build_catalogue_page.py writes the rest of this page. -->\n"
TITLES = ["Name", "Predicts", "Unit", "Tissue", "Probes", "Training ages", "Terms", "Verified", "Paper"]


def row(clock):
    facts = listing(clock)
    needs = f"Needs {' and '.join(clock.needs)}." if clock.needs else None
    return [
        f"`{clock.name}`" + (f" ({', '.join(clock.aliases)})" if clock.aliases else ""),
        " ".join(filter(None, [f"{clock.description}.", needs, clock.caveat and f"**{clock.caveat}**"])),
        clock.unit,
        clock.tissue,
        f"{facts['probes']:,}",
        facts["training_ages"] or "",
        clock.terms,
        clock.verified,
        f"[{clock.citation.partition(',')[0]}](https://doi.org/{clock.doi})",
    ]


def page(clocks):
    kinds = defaultdict(list)
    for clock in sorted(clocks, key=lambda clock: (clock.kind == "protein", clock.kind, clock.name.lower())):
        kinds[clock.kind].append(row(clock))
    sections = [
        f"\n### {kind} ({len(rows)})\n\n"
        + "".join(f"| {' | '.join(cells)} |\n" for cells in [TITLES, ["---"] * len(TITLES), *rows])
        for kind, rows in kinds.items()
    ]
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(map(epibridge.read_clock, DATA.glob("*.yaml"))), encoding="utf-8")
