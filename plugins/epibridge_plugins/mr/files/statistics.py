"""Summary statistics of any supported format as blocks with the same columns."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar

import polars as pl

from epibridge import InputError, UsageError, Workers
from epibridge.plugin import (
    check_range,
    chromosome_numbers,
    detail,
    note,
    open_table,
    parallel_map,
    parse_build,
    some,
)
from epibridge_plugins.mr.files import columns, effects
from epibridge_plugins.mr.files.formats import (
    BESD_ROLES,
    VCF_ROLES,
    VCF_START,
    Besd,
    Metadata,
    SnpList,
    Vcf,
    read_metadata,
)
from epibridge_plugins.mr.files.values import parse_roles, parse_text, without
from epibridge_plugins.mr.options import StudyLike, TraitType, as_study

T = TypeVar("T")
_MOST_THREADS = 8

_SCHEMA = pl.Schema(
    dict.fromkeys(("trait", "snp", "ea", "oa"), pl.String)
    | {"chr": pl.Int8, "pos": pl.Int64, "trait_chr": pl.Int8, "trait_pos": pl.Int64}
    | dict.fromkeys(("eaf", "beta", "se", "n", "info", "case_information"), pl.Float64)
)
SNP_COLUMNS = ["snp", "chr", "pos", "ea", "oa", "eaf", "beta", "se", "n"]
_EXTENSIONS = re.compile(r"(\.(gz|bgz|bz2|xz|zst|zip|tsv|csv|txt|ma|vcf|parquet|besd|sumstats))+$", re.IGNORECASE)
_ADDITIVE = "ADD"
# Squares and ratios of estimates beyond this range overflow.
_LARGEST = 1e50


class Statistics:
    """An opened study. ``role`` (meqtl, outcome, …) words its messages and names its options.

    ``build`` and ``type`` are None unless stated. ``dropped`` counts the unusable rows read so far, by reason.
    With ``z_only``, a file of z-scores needs no frequencies: its effects are z with an SE of 1.

    ``sign`` says what becomes of an effect allele that the header leaves open. It is ``unused`` where the sign of a
    whole file does not matter. ``by_panel`` leaves the columns that frequencies must confirm in ``unconfirmed``.
    """

    def __init__(
        self,
        study: StudyLike,
        role: str,
        *,
        many_traits: bool = False,
        z_only: bool = False,
        sign: Literal["needed", "by_panel", "unused"] = "needed",
    ) -> None:
        self.study, self.role = as_study(study), role
        check_range(f"{role}_n", self.study.n, 3, above=True)
        check_range(f"{role}_sd", self.study.sd, 0, above=True)
        self.option = f"--{role}-columns"
        self._given = columns.given_roles(self.study.columns, self.option)
        self._many_traits, self._z_only = many_traits, z_only
        self._is_gwas = role in ("outcome", "gwas")
        self.dropped: Counter[str] = Counter()
        source = self.study.source
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        self.name = path.name if path else f"the {role} table"
        self.label = self.study.name or self.study.trait or (_EXTENSIONS.sub("", path.name) if path else role)
        self._metadata = read_metadata(path) if path and path.name else Metadata()
        self._producer, self._p_roles = columns.UNKNOWN, dict[str, str]()
        shown = self._open(path)
        self._metadata = replace(self._metadata, n=self.study.n or self._metadata.n)
        self._snp_list = SnpList(self.study.snps) if self.study.snps else None
        self._check_roles()
        if not self._besd:
            self._inspect()
        binary = self._metadata.case_control or self._metadata.cases or self.roles.keys() & {"ratio", "cases"}
        self.type: TraitType | None = self.study.type or shown or ("binary" if binary else None)
        # Without its positions, a file takes the panel's, whatever its own build.
        self.build = None if self._given.get("pos") == "none" else parse_build(self._metadata.build)
        self.unconfirmed = None if sign == "unused" else self._open_question(sign == "by_panel")
        detail(f"columns of {self.name}", self.roles | self._p_roles)
        note(self._reading())

    @property
    def fixed_format(self) -> bool:
        """Whether the format, and not a header, says what each field is."""
        return bool(self._besd or self._vcf)

    def _open(self, path: Path | None) -> TraitType | None:
        """Find the format and the roles, and return the type that the format states."""
        self._besd = self._vcf = None
        if path and (path.suffix == ".besd" or (not path.exists() and Path(f"{path}.besd").exists())):
            self._besd = Besd(path if path.suffix == ".besd" else Path(f"{path}.besd"))
            self.roles = self._fixed_roles(BESD_ROLES)
            if self._is_gwas and not self.study.trait and len(self._besd.probes) > 1:
                raise InputError(f"{self.name} holds several probes. Choose one with --{self.role}-trait.")
            return "quant"
        gcta = path is not None and path.name.lower().removesuffix(".gz").endswith(".ma")
        self._table = open_table(self.study.source, self.name, spaced=gcta)
        header = self._table.header
        if header[: len(VCF_START)] == VCF_START:
            self._vcf = Vcf(self._table, self.study.trait, self.role)
            self.roles, self._metadata = self._fixed_roles(VCF_ROLES), self._vcf.metadata
            return self._vcf.type
        self._producer = columns.GCTA if gcta else columns.recognise(header)
        self.roles = columns.find_roles(self._table, self._given, self._producer)
        annotation = self.roles.get("trait", "").lower() in ("gene", "gene_id") and "trait_pos" not in self.roles
        if annotation and self._is_gwas and not self.study.trait:
            # In a GWAS, a gene column only annotates the SNP.
            del self.roles["trait"]
        # These producers' ids hold positions. A column of them was added later, perhaps by a lift-over.
        if self._producer.build and "pos" not in self.roles:
            self._metadata = replace(self._metadata, build=self._producer.build)
        if (cases := columns.pgc_group(header, "a")) and (controls := columns.pgc_group(header, "u")):
            ill, well = float(cases[1]), float(controls[1])
            self._metadata = replace(self._metadata, n=ill + well or None, cases=ill or None, controls=well or None)
        # The Neale lab gives this column for diseases alone.
        return "binary" if columns.find_column(self._table, "expected_case_minor_ac") else None

    def _fixed_roles(self, roles: tuple[str, ...]) -> dict[str, str]:
        optional = ("snp", "chr", "pos", "eaf", "n", "info", "p")
        if any(column != "none" or role not in optional for role, column in self._given.items()):
            raise UsageError(
                f"The format of {self.name} fixes its columns, so --{self.role}-columns can only set "
                f"{', '.join(optional)} to none."
            )
        return {role: role for role in roles if role.removeprefix("log10") not in self._given}

    def _inspect(self) -> None:
        """Test the roles on the first block. Afterwards p has a role only where it stands in for the SE."""
        settled = self._vcf or "ea" in self._given or self._producer.name
        rivals = [] if settled else columns.possible_rivals(self._table, self.roles)
        with Workers(jobs=1):
            block = next(self._table.map([*self._columns(), *rivals], self._unpacked))
        if rivals:
            columns.refuse_rivals(block, rivals, self.roles, self.name, self.option)
        self._forget_idle_columns(block)
        self._check_roles()
        if p_roles := self.roles.keys() & effects.P_ROLES:
            if self._has_se():
                effects.check_against_p(block, self.roles, self.name, self.option)
            own = {role: self.roles.pop(role) for role in p_roles}
            self._p_roles = {} if self._has_se() else own

    def _forget_idle_columns(self, block: pl.DataFrame) -> None:
        """The GWAS Catalog's files have columns for every kind of estimate, and leave most of them empty.

        A test column counts only if it marks additive effects, as those of PLINK and REGENIE do.
        """

        def empty(role: str) -> bool:
            return role in self.roles and parse_text(block[self.roles[role]]).is_null().all()

        if "test" in self.roles and not (parse_text(block[self.roles["test"]]) == _ADDITIVE).any():
            del self.roles["test"]
        if empty("cases"):
            del self.roles["cases"]
        for alternatives in (("beta", "ratio", "z"), ("se", "variance", "lower", "z", *effects.P_ROLES)):
            idle = list(filter(empty, alternatives))
            if self.roles.keys() & alternatives != set(idle):
                self.roles = {role: column for role, column in self.roles.items() if role not in idle}
        self._has_frequencies = "eaf" in self.roles and not empty("eaf")

    def _has_se(self) -> bool:
        return bool(self.roles.keys() & {"se", "variance", "z"}) or self.roles.keys() >= {"lower", "upper"}

    def _open_question(self, by_panel: bool) -> tuple[str, str] | None:
        """The allele columns that the panel's frequencies must confirm, or `InputError` if nothing can."""
        stated = "ea" in self._given or self._given.get("oa", "none") != "none"
        pair = None if self.fixed_format or stated else columns.numbered_pair(self._table, self.roles, self._producer)
        if pair and not (self._has_frequencies and (by_panel or self._producer is not columns.MAYBE_MUNGED)):
            raise columns.which_allele(self.name, pair, self.option)
        return pair if self._producer is columns.MAYBE_MUNGED else None

    def _reading(self) -> str:
        """Which effect and which allele are used, in words."""
        if self.fixed_format:
            return f"{self.name}: the effects are {'ES, for ALT' if self._vcf else 'for the first allele of the .esi'}."
        effect = next(self.roles[role] for role in ("beta", "ratio", "z") if role in self.roles)
        allele = self.roles.get("ea") or f"the last part of {self.roles['variant']}"
        source = f" ({self._producer.name})" if self._producer.name else ""
        derived = "".join(f" The SEs come from {column}." for column in self._p_roles.values())
        return f"{self.name}{source}: the effects are {effect}, for the allele in {allele}.{derived}"

    def _columns(self) -> list[str]:
        return self._vcf.columns if self._vcf else [*self.roles.values(), *self._p_roles.values()]

    def _unpacked(self, block: pl.DataFrame) -> pl.DataFrame:
        return self._vcf.unpack(block) if self._vcf else block

    def _check_roles(self) -> None:
        has = self.roles.keys()
        from_z = "z" in has and (self._z_only or has & {"eaf", "minor"} or self._snp_list is not None)
        needs = {
            "ea": has & {"ea", "variant"},
            "snp": "snp" in has or has >= {"chr", "pos"},
            "beta": from_z or has & {"beta", "ratio"},
            "se": self._has_se() or has & set(effects.P_ROLES),
            "trait": "trait" in has or not (self._many_traits or (self.study.trait and not self._vcf)),
        }
        if "z" in has and not needs["beta"]:
            raise InputError(
                f"{self.name} has z-scores, which need allele frequencies to become effects. "
                f"Name a column with --{self.role}-columns eaf=NAME. "
                "eQTLGen's frequency file goes to --eqtl-snps or --exposure-snps."
            )
        if lacking := [role for role, met in needs.items() if not met]:
            header = self.roles if self._besd else self._table.header
            raise InputError(
                f"{self.name} has no known column for {some(lacking)}. Its columns are {some(header, 15)}. "
                f"Name them with --{self.role}-columns {','.join(f'{role}=NAME' for role in lacking)}."
            )

    def map(self, work: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        """``work`` of each block of usable rows, then `InputError` if there was none. It may run on any thread."""

        def tidied(block: pl.DataFrame) -> tuple[T, int, Counter[str]]:
            rows, dropped = self._usable(self._effects(self._parsed(self._unpacked(block))))
            return work(rows), len(rows), dropped

        blocks: Iterator[tuple[T, int, Counter[str]]]
        if self._besd:
            blocks = parallel_map(tidied, self._besd.blocks(self.study.trait), local=True, most=_MOST_THREADS)
        else:
            blocks = self._table.map(self._columns(), tidied)
        usable = 0
        for result, rows, dropped in blocks:
            self.dropped += dropped
            usable += rows
            yield result
        if self.dropped["p_is_zero"]:
            note(f"{self.name} has rows with a p of 0, which gives no SE. They are its strongest, and were left out.")
        if not usable:
            wanted = f" for {self.study.trait}" if self.study.trait else ""
            raise InputError(f"{self.name} has no row{wanted} with alleles, an effect and a positive standard error.")

    def peek(self) -> pl.DataFrame:
        """The first block, for checks that should not wait for the whole file."""
        counted = self.dropped.copy()
        with Workers(jobs=1):
            first = next(self.map(lambda rows: rows))
        self.dropped = counted
        return first

    def seems_quantitative(self) -> bool:
        """Whether the SEs imply a trait with a variance near 1, which those of a disease cannot.

        That variance is 2f(1 − f) n SE². Log odds give at least 4, and a linear model of 0 and 1 at most 0.25.
        Effects that come from z-scores alone give 1 whatever the trait.
        """
        if self._producer.name == "MTAG" or not self.roles.keys() & {"beta", "se", "variance"}:
            return False
        eaf = pl.col("eaf")
        common = self.peek().filter(eaf.is_between(0.05, 0.95))
        variance = common.select((2 * eaf * (1 - eaf) * pl.col("n") * pl.col("se") ** 2).median()).item()
        return variance is not None and bool(0.4 < variance < 1.6)

    def collect(self, work: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows) -> pl.DataFrame:
        """The blocks of `map` as one frame."""
        return pl.concat(self.map(work), rechunk=True)

    def sift(self, work: Callable[[pl.DataFrame], tuple[pl.DataFrame, Counter[str]]]) -> pl.DataFrame:
        """As `collect`, for ``work`` that also counts the rows that it leaves out."""
        blocks = []
        for rows, dropped in self.map(work):
            blocks.append(rows)
            self.dropped += dropped
        return pl.concat(blocks, rechunk=True)

    def losses(self) -> str:
        """`dropped` in words."""
        return f"rows dropped: {', '.join(f'{rows:,} {reason}' for reason, rows in self.dropped.most_common() if rows)}"

    def _parsed(self, block: pl.DataFrame) -> pl.DataFrame:
        if self.study.trait and "trait" in self.roles:
            block = block.filter(parse_text(block[self.roles["trait"]]) == self.study.trait)
        rows = parse_roles(block, self.roles, self.name)
        if self._p_roles:
            rows = rows.with_columns(z_of_p=effects.z_of_p(block, self._p_roles))
        if self._metadata.zero_based and "pos" in rows:
            rows = rows.with_columns(pl.col("pos") + 1)
        if self._is_gwas and "trait" in rows and len(traits := rows["trait"].drop_nulls().unique()) > 1:
            raise InputError(
                f"{self.name} holds several traits ({some(traits.sort().to_list())}). Choose one with "
                f"--{self.role}-trait, or ignore that column with --{self.role}-columns trait=none."
            )
        rows = rows.with_columns(pl.lit(None, kind).alias(role) for role, kind in _SCHEMA.items() if role not in rows)
        if "ref" in rows:
            ea, ref, alt = pl.col("ea"), pl.col("ref"), pl.col("alt")
            rows = rows.with_columns(oa=pl.when(ea == alt).then(ref).when(ea == ref).then(alt))
        if "variant" in rows:
            rows = columns.from_variant_ids(rows)
        if "pos" not in self.roles:
            # An id such as chr7:12345:SNP carries its position.
            ids = rows["variant" if "variant" in rows and "pos" not in self._given else "snp"]
            parts = ids.str.replace_all("_", ":", literal=True).str.split_exact(":", 1).struct.unnest()
            position = parts[:, 1].cast(pl.Int32, strict=False).cast(pl.Int64)
            chromosome = chromosome_numbers(parts[:, 0].set(position.is_null(), None))
            rows = rows.with_columns(chr=chromosome, pos=position.set(chromosome.is_null(), None))
        return self._snp_list.annotate(rows) if self._snp_list else rows

    def _effects(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Fill ``beta``, ``se``, ``eaf`` and ``n`` from whatever the file gives."""
        if (rows["eaf"] > 1).any():
            raise InputError(f"{self.name} has allele frequencies above 1. They must be proportions.")
        rows = effects.with_sample_sizes(rows.with_columns(pl.when(pl.col("eaf") >= 0).then("eaf")), self._metadata)
        if "beta" in self.roles and not (self._many_traits or "beta" in self._given):
            effects.refuse_ratios(rows["beta"].drop_nulls(), self.name, self.option, self.roles["beta"])
        return effects.with_effects(rows, self.roles, self.name, self._z_only)

    def _usable(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, Counter[str]]:
        faults = {
            "no_estimate": ~(
                (pl.col("beta").abs() < _LARGEST) & pl.col("se").is_between(1 / _LARGEST, _LARGEST)
            ).fill_null(False),
            "no_allele": pl.col("ea").is_null(),
        }
        if "failed_qc" in rows:
            faults["failed_qc"] = pl.col("failed_qc")
        if "z_of_p" in rows:
            faults = {"p_is_zero": pl.col("z_of_p").is_infinite()} | faults
        if "test" in rows:
            faults = {"other_model_term": pl.col("test") != _ADDITIVE} | faults
        dropped: Counter[str] = Counter()
        return without(rows, faults, dropped).select(_SCHEMA.names()), dropped
