"""Options that settle what a file cannot show. Each is a flag of every command that reads such a file."""

from dataclasses import dataclass
from typing import Literal

from epibridge.errors import check_choice, check_range
from epibridge.io.containers.options import ContainerOptions
from epibridge.io.sheet_options import SheetOptions
from epibridge.options import option

Scale = Literal["beta", "percent", "m"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions(SheetOptions, ContainerOptions):
    """How to read a matrix and its sample sheet."""

    scale: Scale | None = option(
        None, "What the matrix holds: betas, percentages or M-values. Default: told from the values."
    )
    detection_p: float | None = option(
        None, "Treat values whose detection p-value is above this as missing. Default: keep them."
    )

    def __post_init__(self) -> None:
        SheetOptions.__post_init__(self)
        ContainerOptions.__post_init__(self)
        check_choice("scale", self.scale, Scale)
        check_range("detection_p", self.detection_p, 0, 1)
