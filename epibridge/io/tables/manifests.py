"""Array manifests and other tables with a row for each site: their ids, chromosomes, positions and genome build."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

import polars as pl

from epibridge.errors import InputError, some
from epibridge.io.tables.published import named_arrays, published_table
from epibridge.io.tables.read import open_table, read_table
from epibridge.io.tables.table import Table, TableLike, letters

# Names of a position in order of preference, those of its chromosome, and what makes it count from 1.
_OWN, _PLAIN = "{0}_chr {0}_chrm probe_chr", "chr chromosome chrom seqnames"
_PLACES = (
    ("{0}_pos probe_bp", f"{_OWN} {_PLAIN}", 0),
    ("pos MAPINFO position bp", f"{_PLAIN} {_OWN}", 0),
    ("{0}_beg", f"{_OWN} {_PLAIN}", 1),
    ("start", f"{_PLAIN} {_OWN}", 0),
)
_BUILD = "Genome_Build"
_ROWS_AT_ONCE = 50_000
_LONGEST_CHROMOSOME = 2**31 - 1
_ALIASES = {"23": "X", "24": "Y", "MT": "M"} | dict.fromkeys(["", "0", "NA", "NAN", "*", "."])
_PLINK_CODES = {"X": "23", "Y": "24", "XY": "25", "M": "26"}


class Manifest(Table):
    """The ids and places in an Illumina, minfi or sesame manifest, and those of ``columns`` that it has.

    ``source`` may be the name of an array whose manifest was downloaded, or ``hg38`` for all of those.
    ``kind`` is what the rows are, as in the column names ``CpG_beg`` and ``gene_pos``.
    """

    def __init__(
        self, source: TableLike, columns: Iterable[str] = (), kind: str = "CpG", *, name: str = "the manifest"
    ) -> None:
        self._places = _place_names(kind)
        source, name = _resolved(source, name)
        vars(self).update(vars(read_table(source, name, columns=[*_usual_columns(kind), *columns])))
        if not len(self):
            raise InputError(f"{self.name} has a header but no rows.")

    def find(self, *names: str) -> str | None:
        """As `Table.find`, and whatever the punctuation, since R turns ``Map Info`` into ``Map.Info``."""
        spellings = {letters(column): column for column in self.columns}
        found = (Table.find(self, name, spellings.get(letters(name), name)) for name in names)
        return next((column for column in found if column is not None), None)

    @cached_property
    def build(self) -> str | None:
        """The genome build that most rows name, as those of an Illumina manifest do."""
        if not self.find(_BUILD):
            return None
        return parse_build(next(iter(self._words(_BUILD).drop_nulls().mode().sort()), None))

    def place_columns(self) -> tuple[str, str, int]:
        """The columns of chromosomes and of positions, and what is added to make those count from 1."""
        for positions, chromosomes, shift in self._places:
            if (position := self.find(*positions)) and (chromosome := self.find(*chromosomes)):
                return chromosome, position, shift
        raise InputError(
            f"{self.name} needs the columns chr and pos, CHR and MAPINFO, or CpG_chrm and CpG_beg. "
            f"It has {some([*self.columns, *self.unread], 12)}."
        )

    def chromosomes(self) -> pl.Series | None:
        """Each row's chromosome as `chromosome_names` spells it, which needs no positions; None if there are none."""
        column = self.find(*self._places[0][1])
        return None if column is None else chromosome_names(self.series(column))

    def positions(self, ids: str | None = None) -> pl.DataFrame:
        """``site``, ``chr`` (see `chromosome_names`) and ``pos`` (from 1), once for each site that is mapped.

        Sites are named as clocks spell them, or else as the column ``ids`` does. Replicate probes take the place of the
        first that is mapped; the very same probe in two places is an error.
        """
        chromosome, position, shift = self.place_columns()
        numbers = pl.Series(position, self.numbers(position) + shift, nan_to_null=True)
        rows = {
            "site": self._words(ids) if ids is not None else pl.Series(self.site_ids()).replace("", None),
            "probe": self.series(self.find("IlmnID") or (self.id_column() if ids is None else ids)),
            "chr": chromosome_names(self.series(chromosome)),
            "pos": base_pairs(numbers, self.name),
        }
        placed = pl.DataFrame(rows).drop_nulls().unique(maintain_order=True)
        if repeated := placed.filter(pl.col("probe").is_duplicated())["site"].unique().sort().to_list():
            raise InputError(f"{self.name} gives more than one position for {some(repeated)}.")
        if placed.is_empty():
            raise InputError(f"{self.name} has no row with an id, a chromosome and a position.")
        return placed.drop("probe").unique("site", keep="first", maintain_order=True)


def manifest_parts(source: TableLike, columns: Iterable[str]) -> Iterator[Manifest]:
    """As `Manifest`, some rows at a time: read whole, an EPIC array's takes 400 MB."""
    stored = open_table(*_resolved(source, "the manifest"))
    places = stored.places([*_usual_columns("CpG"), *columns])
    titles = [stored.header[at] for at in places]
    parts = (part for block in stored.parts(places) for part in block.iter_slices(_ROWS_AT_ONCE))
    for part in chain([next(parts, pl.DataFrame([[]] * len(places)))], parts):
        yield Manifest(Table(map(pl.Series.alias, part, titles), stored.name, separator=stored.separator))


def _resolved(source: TableLike, name: str) -> tuple[TableLike, str]:
    arrays = named_arrays(source)
    return (published_table(arrays), f"the manifest of {some(arrays)}") if arrays else (source, name)


def _place_names(kind: str) -> list[tuple[list[str], list[str], int]]:
    return [(at.format(kind).split(), on.format(kind).split(), shift) for at, on, shift in _PLACES]


def _usual_columns(kind: str) -> list[str]:
    return [*Table.ID_COLUMNS, _BUILD, *(title for at, on, _ in _place_names(kind) for title in at + on)]


def chromosome_names(cells: pl.Series) -> pl.Series:
    """Chromosomes in one spelling: ``chr1`` is ``1``, and ``23`` or ``chrx`` is ``X``. Null for an unmapped site."""
    cells = cells.cast(pl.String)
    spellings = cells.unique().drop_nulls()
    plain = spellings.str.strip_chars().str.to_uppercase().str.strip_prefix("CHR").str.strip_suffix(".0")
    plain = plain.str.replace(r"^0(\d)$", "$1").replace(_ALIASES)
    return cells.replace_strict(spellings, plain, default=None, return_dtype=pl.String)


def chromosome_numbers(cells: pl.Series) -> pl.Series:
    """Chromosomes as PLINK numbers them, however they are spelled: X is 23, Y 24. Null for anything else."""
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        spellings = cells.cast(pl.String).unique().drop_nulls()
        numbers = chromosome_names(spellings).replace(_PLINK_CODES).cast(pl.Float64, strict=False)
        values = cells.cast(pl.String).replace_strict(spellings, numbers, default=None)
    return values.set(~values.is_between(1, 99).fill_null(True), None).cast(pl.Int8)


def base_pairs(numbers: pl.Series, name: str) -> pl.Series:
    """A column of the table ``name`` as whole positions; null for missing ones and for the codes 0 and −9."""
    wrong = numbers.filter((numbers != numbers.floor()) | (numbers > _LONGEST_CHROMOSOME))
    if len(wrong):
        raise InputError(f"{name}: column {numbers.name} must hold positions in base pairs, but has {wrong[0]:g}.")
    return numbers.set((numbers <= 0).fill_null(False), None).cast(pl.Int64)


def parse_build(text: str | None) -> str | None:
    """GRCh36, GRCh37 or GRCh38, from any spelling such as hg19 or 37."""
    number = re.search(r"(?<!\d)(36|37|38|18|19)(?!\d)", text or "")
    return "GRCh" + {"18": "36", "19": "37"}.get(number[1], number[1]) if number else None
