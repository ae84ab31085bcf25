"""The arrays whose manifests ``epibridge download`` fetches: their files, and those files as tables."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from epibridge.downloads import downloaded, required
from epibridge.errors import InputError
from epibridge.hookspecs import PublishedFile

if TYPE_CHECKING:
    import polars as pl

Part = Literal["addresses", "positions", "controls"]
ALL_ARRAYS = "hg38"

_ANNOTATION = "zhou-lab/InfiniumAnnotation/e91f9e992cc60f2f52f15c564e359ac6718d4cfd"
_CONTROLS = "brj0/mepylome-data/504988957221eabdb99717ddbad7cfcd71c65341/manifest_files_v0"


class _Array(NamedTuple):
    """An array's name in each of the two repositories, and the SHA-256 of each `Part`."""

    annotation: str
    controls: str
    hashes: tuple[str, str, str]


# Newest first, which is the order in which they are asked for a site's position.
ARRAYS = {
    "MSA": _Array(
        "MSA",
        "msa48",
        (
            "f89fa5ff525b4fd08b9c24303eabf8dc697fadbd4f35a1b606d19e4fb2199b2c",
            "08f4c9a307cbbc271007c6d1318435df9877d04cd46a3f9a8e2c80d6529227fc",
            "8970c55bde44b19ca6a4a2c426861a43e979e25fd6e436058be6ef33f65de5d1",
        ),
    ),
    "EPICv2": _Array(
        "EPICv2",
        "epicv2",
        (
            "52f8c45dc9d90c59367e020489a295b4b0c4f434e20930c44fe6cc079ba2de7d",
            "6c2213eff46a14a1cb414f60b2f12ec25bfce949c2419498a919c316aa9be12e",
            "06e493d5adeaba6a10c29caffd1646ace09ad0b441a55ce02bf995b83e615c5a",
        ),
    ),
    "EPIC": _Array(
        "EPIC",
        "epic",
        (
            "a55f9587ec0228406bb731a56bebb54bbde7f898d53c2afcfdd50b1b3e950d01",
            "08904e7dd06f0df739951eec6b672723021f2a25d704ead436145eff650703e7",
            "a201a02ed999b38f057048c2ade7895b494194d6f2cac182947487530c5d9696",
        ),
    ),
    "450K": _Array(
        "HM450",
        "450k",
        (
            "e5106a34e970f61b36fc70661239c4a1176c816f13af6a5dde61db9b2af9ae44",
            "bedd968a41a2f287e18d94c86f34d46fd640086bd3c43639bd0a878ea64f3a40",
            "755de71c4b43accf2305ab7de797d0740fbbbb4bc223d89628cb6036ed566d18",
        ),
    ),
}


def published_manifests() -> list[PublishedFile]:
    """Three files for each array. ``download ARRAY`` fetches them, and ``download manifests`` those of all."""
    files = []
    for name, (folder, controls, hashes) in ARRAYS.items():
        stem, credit = f"{_ANNOTATION}/{folder}/{folder}", "(Zhou et al. 2017), derived from Illumina's manifest"
        parts = {
            "addresses": (f"{stem}.ordering.tsv.gz", f"The {name} array's bead addresses {credit}"),
            "positions": (f"{stem}.hg38.coord.tsv.gz", f"The {name} array's hg38 positions {credit}"),
            "controls": (
                f"{_CONTROLS}/manifest-{controls}_control-probes.csv.gz",
                f"The {name} array's control probes, from mepylome; MIT",
            ),
        }
        for (part, (path, about)), sha256 in zip(parts.items(), hashes, strict=True):
            files.append(PublishedFile.on_github(f"{name}-{part}", path, sha256, about, "manifests"))
    return files


def array_file(array: str, part: Part) -> Path:
    """A downloaded file, or an `InputError` that gives the command."""
    return required(f"{array}-{part}", by=array)


def downloaded_arrays(*parts: Part) -> list[str]:
    """The arrays that have these parts in the cache."""
    return [array for array in ARRAYS if all(downloaded(f"{array}-{part}") for part in parts)]


def named_arrays(source: object) -> list[str] | None:
    """The arrays that a word such as ``EPIC`` stands for, or for ``hg38`` all that were downloaded. None for a file."""
    if not isinstance(source, str | os.PathLike) or os.path.isfile(source):  # noqa: PTH113 (Path raises if long)
        return None
    if (word := os.fspath(source).lower()) != ALL_ARRAYS:
        return [array for array in ARRAYS if array.lower() == word] or None
    if arrays := downloaded_arrays("addresses", "positions"):
        return arrays
    raise InputError(
        "The probes' hg38 positions are not shipped. Run `epibridge download manifests` once, or give a manifest."
    )


def published_table(arrays: list[str]) -> pl.DataFrame:
    """The probes of these arrays under the column names of Illumina's manifests, on hg38."""
    import polars as pl

    def read(array: str, part: Part, **columns: type[pl.DataType]) -> pl.DataFrame:
        file = pl.scan_csv(array_file(array, part), separator="\t", null_values="NA", infer_schema=False, glob=False)
        return file.select(pl.col(name).cast(kind, strict=False) for name, kind in columns.items()).collect()

    # The positions have no ids: they follow the addresses row for row.
    rows = pl.concat(
        read(array, "addresses", Probe_ID=pl.String, U=pl.Int64, M=pl.Int64, col=pl.String).hstack(
            read(array, "positions", CpG_chrm=pl.String, CpG_beg=pl.Int64)
        )
        for array in arrays
    ).lazy()
    rows = rows.filter(~pl.col("Probe_ID").str.starts_with("ctl"))
    if len(arrays) > 1:
        rows = rows.drop_nulls("CpG_beg").unique("Probe_ID", keep="first", maintain_order=True)
    return rows.select(
        IlmnID="Probe_ID",
        Name=pl.col("Probe_ID").str.replace(r"_[TB][CO]\d\d+$", ""),
        AddressA_ID="U",
        AddressB_ID="M",
        Color_Channel=pl.col("col").replace_strict({"G": "Grn", "R": "Red"}, default=None),
        Genome_Build=pl.lit("GRCh38"),
        CHR="CpG_chrm",
        MAPINFO=pl.col("CpG_beg") + 1,
    ).collect()
