"""Options that pick a matrix out of a container."""

from dataclasses import dataclass
from typing import Literal

from epibridge.errors import check_choice
from epibridge.options import option

SparseZeros = Literal["missing", "zero"]


@dataclass(frozen=True, kw_only=True)
class ContainerOptions:
    """Which part of a binary file or object to read."""

    object: str | None = option(None, "The matrix to read in an R file (NAME or LIST$NAME) or a workbook.")
    assay: str | None = option(None, "The assay of a Bioconductor object, or the layer of an AnnData, to read.")
    sparse_zeros: SparseZeros | None = option(None, "What a sparse matrix's unstored cells are.")

    def __post_init__(self) -> None:
        check_choice("sparse_zeros", self.sparse_zeros, SparseZeros)
