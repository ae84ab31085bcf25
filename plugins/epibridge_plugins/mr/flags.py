"""The command-line flags that describe each input file, and their `Study`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar, cast

from epibridge.cli.command import split_commas
from epibridge.errors import UsageError
from epibridge.options import option
from epibridge_plugins.mr.study import Study, TraitType

T = TypeVar("T")

COLUMNS_HELP = "Columns with unusual names, as in beta=Effect,se=StdErr."
N_HELP = "The sample size, if the file has none."
_SD_HELP = "The SD of a quantitative trait, for colocalisation. Default: estimated."


def column_roles(text: str | None) -> dict[str, str]:
    """``role=name,…`` as a mapping."""
    pairs = [item.partition("=") for item in (text or "").split(",") if item.strip()]
    if not all(role.strip() and name.strip() for role, _, name in pairs):
        raise UsageError(f"Name columns as role=NAME, such as beta=Effect,se=StdErr, not {text}.")
    return {role.strip().lower(): name.strip() for role, _, name in pairs}


@dataclass(frozen=True)
class MeqtlFlags:
    """How to read the meQTL file."""

    meqtl_columns: str | None = option(None, COLUMNS_HELP, metavar="ROLE=NAME,…")
    meqtl_snps: Path | None = option(None, "GoDMC's snps.csv.gz, for rsIDs and quality flags.")
    meqtl_n: float | None = option(None, N_HELP)

    def study(self, path: Path, sd: float | None = None) -> Study:
        """The file with these settings."""
        return Study(path, column_roles(self.meqtl_columns), self.meqtl_n, sd=sd, snps=self.meqtl_snps)


@dataclass(frozen=True)
class ExposureFlags:
    """How to read the exposure of a colocalisation."""

    exposure_columns: str | None = option(None, COLUMNS_HELP, metavar="ROLE=NAME,…")
    exposure_trait: str | None = option(None, "The CpG, gene or VCF column to use, if the file has several.")
    exposure_snps: Path | None = option(None, "GoDMC's snps.csv.gz, or eQTLGen's allele frequency file.")
    exposure_type: Literal["quant", "binary"] | None = option(None, "Default: quant, unless the file shows otherwise.")
    exposure_n: float | None = option(None, N_HELP)
    exposure_sd: float | None = option(None, _SD_HELP)

    def study(self, path: Path) -> Study:
        """The file with these settings."""
        columns = column_roles(self.exposure_columns)
        return Study(
            path,
            columns,
            self.exposure_n,
            self.exposure_type,
            self.exposure_sd,
            self.exposure_trait,
            self.exposure_snps,
        )


@dataclass(frozen=True)
class OutcomeFlags:
    """How to read the outcomes. Each flag is given once for all of them, or once for each."""

    outcome_type: list[str] | None = option(
        None, "Quantitative, or log odds; colocalisation needs it unless the file shows it.", metavar="quant|binary"
    )
    outcome_name: list[str] | None = option(None, "The outcome's name in the results. Default: the file's.")
    outcome_columns: list[str] | None = option(None, COLUMNS_HELP, metavar="ROLE=NAME,…")
    outcome_trait: list[str] | None = option(None, "The VCF column or gene to use, if the file has several.")
    outcome_n: list[float] | None = option(None, N_HELP)
    outcome_sd: list[float] | None = option(None, _SD_HELP)

    def studies(self, paths: Sequence[str | Path]) -> list[Study]:
        """The files with these settings."""

        def each(values: list[T] | None, flag: str) -> Sequence[T | None]:
            if values and len(values) not in (1, len(paths)):
                raise UsageError(f"Give --outcome-{flag} once, or once for each outcome ({len(paths)}).")
            return values * (len(paths) // len(values)) if values else [None] * len(paths)

        settings = zip(
            paths,
            each(self.outcome_columns, "columns"),
            each(self.outcome_n, "n"),
            each(split_commas(self.outcome_type), "type"),
            each(self.outcome_sd, "sd"),
            each(self.outcome_trait, "trait"),
            each(split_commas(self.outcome_name), "name"),
            strict=True,
        )
        return [
            Study(path, column_roles(columns), n, cast("TraitType | None", kind), sd, trait, label=name)
            for path, columns, n, kind, sd, trait, name in settings
        ]
