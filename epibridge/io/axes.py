"""Which axis of a table holds the probes, and what its other names mean. Text files and containers share this."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from epibridge.errors import InputError, count, some
from epibridge.io.probes import is_probe, probe_evidence
from epibridge.record import note

# Ids are looked for among this many leading columns.
ID_COLUMNS = 30
# Each pattern takes the sample's name, which may be absent, and the kind of column that follows it.
_KINDS = {
    "p": r"(?:detect(?:ion)?[ ._-]*p[ ._-]*(?:val(?:ue)?s?)?|p[ ._-]?val(?:ue)?s?|det[ ._-]?p)(?:[._]+\d+)?",
    "unmethylated": r"un[ ._-]?methylated(?:[ ._-]*(?:signal|intensity))?|signal[ ._-]?a",
    "methylated": r"methylated(?:[ ._-]*(?:signal|intensity))?|signal[ ._-]?b",
    "beta": r"avg[ ._-]?beta|beta(?:[ ._-]?values?)?",
}
_COLUMN = re.compile(
    r"(?P<sample>.*?)(?:^|[ ._:-]+)(?:" + "|".join(f"(?P<{kind}>{form})" for kind, form in _KINDS.items()) + ")",
    re.IGNORECASE | re.DOTALL,
)
_HINT = re.compile(r"val|det|methylated|signal|beta", re.IGNORECASE)
# Columns of Illumina's manifests and TCGA's tables, some of which hold numbers.
_ANNOTATION = re.compile(
    r"index|chr|chrom|chromosome|mapinfo|pos|position|start|end|strand|genome.build|genomic.coordinate|"
    r"gene|gene.symbol|gene.type|symbol|ucsc.\w+|relation.to.\w+|address[ab].id|infinium.design.type|"
    r"color.channel|probeid.[ab]|coordinate.3[67]|chromosome.3[67]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class SampleColumns:
    """The positions of each sample's columns in a table with probes in rows.

    ``values`` are methylated signals if there are ``unmethylated`` ones. ``detection`` is empty or one per sample.
    """

    samples: tuple[str, ...]
    values: tuple[int, ...]
    unmethylated: tuple[int, ...] = ()
    detection: tuple[int, ...] = ()


def are_row_numbers(names: Sequence[str]) -> bool:
    """Whether ``names`` count up from 0 or 1, as the row labels of pandas and R do by default."""
    return any(all(name == str(at) for at, name in enumerate(names, first)) for first in (0, 1))


def probes_are_columns(row_names: Sequence[str], column_names: Sequence[str]) -> bool:
    """Whether samples are in rows. The names decide, never the shape."""
    return probe_evidence(column_names) > probe_evidence(row_names)


def probe_columns(names: Sequence[str], source: str) -> list[int]:
    """The positions of the probes among the columns of a table with samples in rows."""
    found = [at for at, name in enumerate(names) if is_probe(name)]
    note(f"{source} has samples in rows and probes in columns.")
    if len(found) < len(names):
        others = [name or "one with no name" for name in names if not is_probe(name)]
        note(f"{source}: set aside {count(len(others), 'column')} other than probes: {some(others)}.")
    return found


def sample_columns(names: Sequence[str], source: str) -> SampleColumns:
    """Tell samples from detection p-values, signals and annotation by the names of the columns."""
    kinds: dict[str, list[tuple[str, int]]] = {kind: [] for kind in (*_KINDS, "plain", "annotation")}
    for at, name in enumerate(names):
        # Bounding the length keeps the search quick whatever the header holds.
        match = _COLUMN.fullmatch(name) if len(name) < 300 and _HINT.search(name) else None
        if match:
            kinds[str(match.lastgroup)].append((match["sample"], at))
        else:
            kinds["annotation" if _ANNOTATION.fullmatch(name) else "plain"].append((name, at))
    chosen = kinds["plain"]
    report = any("avg" in names[at].lower() for _, at in kinds["beta"])
    signals = not report and kinds["methylated"] and kinds["unmethylated"]
    if report or (kinds["beta"] and (signals or not chosen) and (kinds["p"] or signals)):
        chosen, signals = [(sample or names[at], at) for sample, at in kinds["beta"]], False
    elif signals and not {sample for sample, _ in kinds["methylated"]} <= {sample for sample, _ in chosen}:
        chosen = kinds["methylated"]
    else:
        ordinary = kinds["beta"] + ([] if signals else kinds["methylated"] + kinds["unmethylated"])
        chosen, signals = sorted(chosen + [(names[at], at) for _, at in ordinary], key=lambda pair: pair[1]), False
    unmethylated = _paired(chosen, kinds["unmethylated"]) if signals else ()
    if signals and not unmethylated:
        raise InputError(f"{source}: its methylated and unmethylated signal columns do not pair up by sample.")
    columns = SampleColumns(
        tuple(sample for sample, _ in chosen), tuple(at for _, at in chosen), unmethylated, _paired(chosen, kinds["p"])
    )
    _report(columns, names, source)
    return columns


def _paired(samples: list[tuple[str, int]], others: list[tuple[str, int]]) -> tuple[int, ...]:
    """Each sample's column among ``others``, by name or else by following it; empty unless all have one."""
    named = dict(others)
    if len(named) == len(others) and all(sample in named for sample, _ in samples):
        return tuple(named[sample] for sample, _ in samples)
    following = tuple(at + 1 for _, at in samples)
    return following if following == tuple(at for _, at in others) else ()


def _report(columns: SampleColumns, names: Sequence[str], source: str) -> None:
    used = {*columns.values, *columns.unmethylated, *columns.detection}
    if columns.unmethylated:
        note(f"{source} holds signals. Betas were computed as M / (M + U + 100), and are not normalised.")
    if columns.detection:
        note(f"{source}: {count(len(columns.detection), 'column')} of detection p-values, which are not samples.")
    if unused := [name for at, name in enumerate(names) if at not in used]:
        note(f"{source}: set aside {count(len(unused), 'column')} other than samples: {some(unused)}.")
