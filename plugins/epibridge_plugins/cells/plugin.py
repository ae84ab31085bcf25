"""What the cells plugin registers."""

from epibridge import Command, hookimpl
from epibridge.plugin import PublishedFile

_EPIDISH = "sjczheng/EpiDISH/1b9a3e7d5d0ab82e15ca3957fa2565cefce52fd0/data"
_PLANET = "wvictor14/planet/e0e5c23e8f788d3fe112d6d33a5c9b25a021ec23/data"
EPIDISH_FILES = {
    "cent12CT": ("12 blood cell types, for EPIC", "4a6bc14ab354242f9be49824366bbecba5ee851626880ee00a66c2c7ac47c469"),
    "cent12CT450k": (
        "12 blood cell types, for 450K",
        "9bbf8979e3e4729c3777162ce31ca4938c8c6608b0a37f182995c7bffa84d555",
    ),
    "centDHSbloodDMC": ("7 blood cell types", "a24f37e87e15789da7103d57c186ca7e102998c8a9e564e2cf89093129f16e3b"),
    "centEpiFibIC": (
        "epithelial, fibroblast and immune cells",
        "5bd51e4c9d8727d1cf443dbcb7709a42190a81904c7079c604f6e83a60fd63e1",
    ),
    "centEpiFibFatIC": (
        "epithelial, fibroblast, fat and immune cells",
        "c9ce6282368f4c2604998753bf619ea389bb13a7b5d58341a82614af144db6b8",
    ),
    "centBloodSub": (
        "7 blood cell types, for tissues with epithelial cells",
        "45c867691eef7b05341f352fd7bdf168b558b2874da16d5f4ad13b55d6afb96e",
    ),
}
PLACENTAL_FILES = {
    "plCellCpGsThird": (
        "6 placental cell types, third trimester",
        "70a5b009850acb79e996860ea1db42f8f19e29bf3e2c9ea0d96f6a46ca4085d0",
    ),
    "plCellCpGsFirst": (
        "6 placental cell types, first trimester",
        "d25d5bc371bb23da5187342a32b215f7ff0ed3728ab19396307c007ccd2891de",
    ),
}


@hookimpl
def epibridge_commands() -> list[Command]:
    return [Command("cells", "Estimate cell fractions.", "epibridge_plugins.cells.cli:cells")]


@hookimpl
def epibridge_published_files() -> list[PublishedFile]:
    return [
        *(
            PublishedFile.on_github(name, f"{_EPIDISH}/{name}.m.rda", sha256, description)
            for name, (description, sha256) in EPIDISH_FILES.items()
        ),
        # `download clocks` brings these too, for the acceleration of placental clocks.
        *(
            PublishedFile.on_github(name, f"{_PLANET}/{name}.rda", sha256, description, "clocks")
            for name, (description, sha256) in PLACENTAL_FILES.items()
        ),
    ]


@hookimpl
def epibridge_cell_references() -> str:
    return "epibridge_plugins.cells.references:REFERENCES"


@hookimpl
def epibridge_report_sections() -> str:
    return "epibridge_plugins.cells.report:SECTIONS"


@hookimpl
def epibridge_checks() -> str:
    return "epibridge_plugins.cells.checks:CHECKS"
