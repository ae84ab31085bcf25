"""Options that settle what a sample sheet cannot show."""

from dataclasses import dataclass

from epibridge.options import option


@dataclass(frozen=True, kw_only=True)
class SheetOptions:
    """How to read a sample sheet."""

    id_column: str | None = option(None, "The sheet's column of sample ids. Default: the one that matches.")
    age_column: str | None = option(None, "The sheet's column of ages. Default: found by name.")
    sex_column: str | None = option(None, "The sheet's column of sexes. Default: found by name.")
