"""Where sites lie: their positions and sequences by the array's manifest, and the regions that hold them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from epibridge import InputError
from epibridge.plugin import Bools, Manifest, Regions, Table, count, note, some, whole_file

FLANK = 2000
SEQUENCES = ("SourceSeq", "sequence")


def positions(manifest: Manifest) -> pd.DataFrame:
    """``chromosome`` and ``position`` (from 1) by site, for the sites that are mapped."""
    sites, chromosomes, places = (column.to_numpy() for column in manifest.positions())
    chromosome, place, _ = manifest.place_columns()
    build = f"its build, {manifest.build}" if manifest.build else "the same build"
    note(f"Positions are {chromosome} and {place} of {manifest.name}. BED files must be on {build}.")
    return pd.DataFrame({"chromosome": chromosomes, "position": places}, sites)


def island_zones(islands: Regions, places: pd.DataFrame) -> dict[str, Bools]:
    """Islands, their shores (2 kb on each side), shelves (the next 2 kb) and the open sea."""
    island, shore, shelf = (islands.widened(FLANK * step).covers(places) for step in range(3))
    return {"island": island, "shore": shore & ~island, "shelf": shelf & ~shore, "open sea": ~shelf}


def gene_zones(genes: Regions, places: pd.DataFrame) -> dict[str, Bools]:
    """Promoters (2 kb upstream, by strand), gene bodies, and what is neither."""
    intervals = genes.intervals
    if not intervals["strand"].isin(["+", "-"]).all():
        raise InputError(f"{genes.name}: promoters need each gene's strand, + or -, in the sixth column.")
    starts = np.where(intervals["strand"] == "+", intervals["start"] - FLANK, intervals["end"])
    promoter = replace(genes, intervals=intervals.assign(start=starts, end=starts + FLANK)).covers(places)
    body = genes.covers(places)
    return {"promoter": promoter, "gene body": body, "intergenic": ~(promoter | body)}


def write_fasta(manifest: Table, sites: Iterable[str], path: str | os.PathLike[str]) -> None:
    """Write each site's unconverted source sequence. The probe's own sequence would hide motifs."""
    column = manifest.find(*SEQUENCES)
    if column is None:
        raise InputError(f"{manifest.name} has no column SourceSeq or sequence.")
    sequences = pd.Series(manifest.words(column), manifest.site_ids(), dtype=object).dropna()
    chosen = sequences[~sequences.index.duplicated()].reindex(sorted(sites))
    known = chosen.dropna()
    if known.empty or not np.all(known.str.fullmatch("[ACGTRYSWKMBDHVN]+", case=False)):
        raise InputError(f"Column {column} of {manifest.name} does not hold DNA sequences for these sites.")
    if len(lacking := chosen.index.difference(known.index)):
        note(f"{manifest.name} has no sequence for {count(len(lacking), 'site')}: {some(lacking, 3)}.")
    with whole_file(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(f">{site}\n{sequence}\n" for site, sequence in known.items())
