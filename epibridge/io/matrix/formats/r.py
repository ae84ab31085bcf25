"""The matrix of betas in an R matrix, data frame, list, SummarizedExperiment or ExpressionSet."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epibridge.errors import InputError, some
from epibridge.io.labels import spelled
from epibridge.io.matrix.formats.arrow import columns_source
from epibridge.io.matrix.formats.assays import choose_assay, densified
from epibridge.io.matrix.source import Source
from epibridge.io.memory import named_source
from epibridge.io.options import ReadOptions
from epibridge.io.probes import NO_PROBES, probe_evidence
from epibridge.io.r import values as r_values
from epibridge.io.r.values import RValue
from epibridge.io.tables.table import Table, as_columns, carried_sheet
from epibridge.record import note

_CHAMP_COMPANION = re.compile(r"(?:.*\$)?(?:intensity|detP|beadcount|M|U|Meth|UnMeth|mset|rgSet)")


@dataclass(frozen=True)
class _Experiment:
    """A Bioconductor object: assays of features × samples, and a data frame about the samples."""

    assays: dict[str, RValue]
    features: list[str] | None
    about_samples: RValue


def r_source(objects: dict[str, RValue], name: str, options: ReadOptions) -> Source:
    """The matrix among R objects: the one that ``options`` names, or the only one with probe ids."""
    with r_values.well_formed(name):
        found = r_values.within_lists(objects)
        label = _choose_object(found, name, options.object)
        value = found[label]
        if _is_one_sample(value):
            probes, sample = value.attributes["names"].strings(), label.rpartition("$")[2] or "sample"
            return named_source(name, value.numbers()[:, None], options, rows=probes, columns=[sample])
        if experiment := _experiment(value):
            return _experiment_source(experiment, name, options)
        if r_values.is_data_frame(value):
            columns = as_columns(r_values.table_columns(value))
            return columns_source(columns, name, labelled=bool(r_values.row_names(value)))
        values, (rows, names) = _values(value, name, options), _names(value)
        return named_source(name, values, options, rows=rows, columns=names, sheet=_champ_sheet(found, label, name))


def _is_one_sample(value: RValue) -> bool:
    """Whether an object is a vector named by probes, which is what R makes of one column of a matrix."""
    names = value.attributes.get("names")
    return value.type == "REAL" and names is not None and probe_evidence(names.strings()) > NO_PROBES


def _champ_sheet(found: dict[str, RValue], label: str, name: str) -> Table | None:
    """The ``pd`` beside ``beta`` in the list that ChAMP loads, if it names the same samples."""
    sheet, samples = found.get(label.removesuffix("beta") + "pd"), _names(found[label])[1]
    columns = sheet.frame_columns() if sheet and r_values.is_data_frame(sheet) else []
    named = list(map(spelled, dict(columns).get("Sample_Name", [])))
    return carried_sheet(name, named, columns) if named == samples else None


def _choose_object(found: dict[str, RValue], name: str, wanted: str | None) -> str:
    tables = {label: value for label, value in found.items() if _is_table(value)}
    if wanted is not None or not any(map(_has_betas, tables.values())):
        tables |= {label: value for label, value in found.items() if _is_one_sample(value)}
    if not tables:
        kinds = {kind for value in found.values() for kind in value.classes[:1]}
        raise InputError(
            f"{name} holds no matrix, data frame, SummarizedExperiment or ExpressionSet"
            + (f", only {some(sorted(kinds))}." if kinds else ".")
        )
    if wanted is not None:
        labels = [label for label in tables if wanted in (label, label.rpartition("$")[2])]
        labels = [wanted] if wanted in labels else labels
        if not labels and list(tables) != [""]:
            raise InputError(f"{name} has no matrix called {wanted}. It has {some(tables, 20)}.")
    else:
        labels = [label for label, value in tables.items() if _is_one_sample(value) or _has_betas(value)]
        labels = [label for label in labels if not _CHAMP_COMPANION.fullmatch(label) or _sibling(label) not in labels]
    labels = labels or list(tables)
    if len(labels) > 1:
        raise InputError(f"{name} holds several matrices: {some(labels, 20)}. Name one with --object.")
    if len(found) > 1:
        note(f"{name}: read {labels[0]}, among {some(found)}.")
    return labels[0]


def _sibling(label: str) -> str:
    """The label of the ``beta`` in the same list."""
    return re.sub(r"[^$]*$", "beta", label, count=1)


def _is_table(value: RValue) -> bool:
    slots = set(value.attributes)
    return (
        r_values.is_matrix(value)
        or r_values.is_data_frame(value)
        or bool(slots & {"Dim", "seed", "colData", "phenoData"})
    )


def _has_betas(value: RValue) -> bool:
    """Whether an object has numbers and probe ids."""
    if _experiment(value):
        return True
    names: list[Any] = _names(value)
    if r_values.is_data_frame(value):
        columns = [column for _, column in value.frame_columns()]
        if all(isinstance(column, list) for column in columns):
            return False
        names += [column for column in columns if isinstance(column, list)]
    return any(probe_evidence(axis) > NO_PROBES for axis in names if axis)


def _names(value: RValue) -> list[list[str] | None]:
    """The row names and column names of any kind of table."""
    if r_values.is_data_frame(value):
        return [r_values.row_names(value), [title for title, _ in value.frame_columns()]]
    return r_values.matrix_names(value)


def _values(value: RValue, name: str, options: ReadOptions) -> NDArray[Any]:
    """The cells of a base matrix, a data frame, or a dense or sparse matrix of the Matrix package."""
    if r_values.is_matrix(value):
        return r_values.matrix_values(value)
    if r_values.is_data_frame(value):
        return np.array([column for _, column in value.frame_columns()]).T
    slots, kind = value.attributes, (value.classes or ["unknown"])[0]
    if kind not in ("dgeMatrix", "dgCMatrix"):
        raise InputError(
            f"{name} keeps its values in a {kind}, which only R can read. In R, save them with "
            "saveRDS(as.matrix(x), 'betas.rds'), or pass the object to the epibridge R package."
        )
    shape = tuple(slots["Dim"].numbers().astype(int))
    if kind == "dgeMatrix":
        return slots["x"].numbers().reshape(shape, order="F")
    from scipy.sparse import csc_array

    sparse = csc_array((slots["x"].numbers(), *(slots[key].numbers().astype(int) for key in "ip")), shape)
    sparse.check_format()
    return densified(sparse, name, options)


def _experiment(value: RValue) -> _Experiment | None:
    slots = value.attributes
    if "phenoData" in slots and "assayData" in slots:
        assays = slots["assayData"].variables() or slots["assayData"].named_items()
        return _Experiment(assays, None, slots["phenoData"].attributes["data"])
    if "colData" not in slots or "assays" not in slots:
        return None
    # Before Bioconductor 3.10 the assays were fields of a reference class, which is an environment.
    holder = slots["assays"].attributes
    fields = holder[".xData"].variables() if ".xData" in holder else holder
    listed = _slot(fields["data"], "listData") if "data" in fields else None
    routes = (["NAMES"], ["rowRanges", "ranges", "NAMES"], ["rowRanges", "partitioning", "NAMES"])
    features = next(filter(None, (ids.strings() for route in routes if (ids := _slot(value, *route)))), None)
    return _Experiment(listed.named_items() if listed else {}, features, slots["colData"])


def _slot(value: RValue, *route: str) -> RValue | None:
    found = value.attributes.get(route[0])
    return _slot(found, *route[1:]) if found and route[1:] else found


def _experiment_source(experiment: _Experiment, name: str, options: ReadOptions) -> Source:
    assay = experiment.assays[choose_assay(experiment.assays, options.assay, name)]
    values, (rows, columns) = _values(assay, name, options), _names(assay)
    # As in Bioconductor, the object's own names outrank those left on an assay.
    samples = r_values.row_names(experiment.about_samples) or columns
    sheet = carried_sheet(name, samples, experiment.about_samples.frame_columns()) if samples else None
    rows = experiment.features or rows
    if rows and samples and values.shape != (len(rows), len(samples)):
        raise InputError(f"{name} is damaged: its names do not fit its values.")
    return named_source(name, values, options, rows=rows, columns=samples, sheet=sheet)
