"""The shipped cell references, and those that are downloaded."""

from functools import partial
from pathlib import Path

from epibridge.plugin import Block, CellReference, collecting_notes, required
from epibridge_plugins.cells.plugin import EPIDISH_FILES, PLACENTAL_FILES

DATA = Path(__file__).with_name("data")


def _shipped(name: str, description: str, citation: str) -> CellReference:
    return CellReference(name, partial(_read_shipped, name), description, citation, tissue="blood")


def _read_shipped(name: str) -> tuple[Block, list[str]]:
    # A shipped file is part of the package's version, not an input of the run.
    with collecting_notes():
        return CellReference.read_profiles(DATA / f"{name}.csv")


def _read_downloaded(name: str) -> tuple[Block, list[str]]:
    return CellReference.read_profiles(required(name, by=name))


REFERENCES = [
    _shipped(
        "blood-epic-12",
        "12 blood cell types, for EPIC",
        "EpiDISH's cent12CT, from the data of Salas et al. 2022, Nature Communications 13:761; "
        "doi:10.1038/s41467-021-27864-7",
    ),
    _shipped(
        "blood-450k-6",
        "6 blood cell types, for 450K",
        "biolearn's reference from the data of Reinius et al. 2012, PLoS ONE 7:e41361",
    ),
    *(
        CellReference(name, partial(_read_downloaded, name), description, "from EpiDISH")
        for name, (description, _) in EPIDISH_FILES.items()
    ),
    *(
        CellReference(
            name,
            partial(_read_downloaded, name),
            description,
            "from planet, with the data of Yuan et al. 2021, BMC Genomics 22:6",
            tissue="placenta" if name == "plCellCpGsThird" else None,
            # Term placentas fit with errors of up to 0.105, and blood with 0.13 or more.
            largest_error=0.125,
        )
        for name, (description, _) in PLACENTAL_FILES.items()
    ),
]
