"""From the options that all SEM analyses share to a `Caller`, and what to tell the user after it has run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypedDict, TypeVar

import numpy as np

from epibridge import InputError, ReadOptions, UsageError, open_matrix
from epibridge.plugin import (
    Block,
    Bools,
    Floats,
    Ints,
    Matrix,
    MatrixLike,
    Preset,
    ProbeIndex,
    SiteList,
    as_list,
    by_preset,
    check_choice,
    check_range,
    count,
    detail,
    note,
    some,
    suggestion,
    unlisted_sex_probes,
)
from epibridge_plugins.sem.archive import is_archive
from epibridge_plugins.sem.calling import THIN_REFERENCE, Caller, Coverage
from epibridge_plugins.sem.manifests import Annotation, read_annotation
from epibridge_plugins.sem.references.building import Reference, check_size, classified, describe_matrix, read_reference
from epibridge_plugins.sem.references.members import (
    EXCERPT_PROBES,
    FEWEST_PROBES,
    UNMEASURED,
    excerpt,
    fingerprinted_columns,
    matching_columns,
)
from epibridge_plugins.sem.references.statistics import Statistics, describe

if TYPE_CHECKING:
    from epibridge.plugin import TableLike

Part = TypeVar("Part")
Whole = TypeVar("Whole")
ProbeList: TypeAlias = "str | os.PathLike[str] | Iterable[str]"

_MOST_SELECTED_VALUES = 2_000_000
_COMPARABLE_COVERAGE = 0.9
# In a reference this large, one value hardly moves the fences.
_UNMOVED_BY_ONE = 500
_OTHER_WAYS = "Or give its --manifest, or --keep-xy if everybody is of one sex."
_FATES = ("listed", "excluded", "xy", "absent", "sparse", "flat", "tested")


class CallOptions(TypedDict, total=False):
    """How SEMs are called.

    ``reference``: a matrix, a `Reference` or its file; by default the samples themselves.
    ``classes``: a table of ``probe`` and ``class``, in place of clustering.
    ``probes``, ``exclude``: ids, a list or table of them, or a clock, to test alone or to leave out.
    ``manifest``: probe annotation, which adds to those known on X and Y.
    ``drop_snps`` leaves out its SNP probes, found in ``snp_columns`` if given.
    ``skew_adjusted``: Hubert and Vandervieren's fences.
    ``min_observed``: how many measured reference values a probe needs; by default 2.
    ``keep_xy``: also test the probes on X and Y.
    ``scale_loads``: scale the log loads for each sample's missing values, as is the default.
    ``leave_one_out``: leave the reference's samples out of their own fences; by default, if others are analysed too.
    ``preset``: ``"paper"`` keeps X and Y, does not scale, and leaves nobody out. The options above win.
    """

    reference: MatrixLike | Reference | None
    classes: TableLike | None
    probes: ProbeList | None
    exclude: ProbeList | None
    manifest: TableLike | None
    drop_snps: bool
    snp_columns: Sequence[str] | None
    skew_adjusted: bool
    min_observed: int
    keep_xy: bool | None
    scale_loads: bool | None
    leave_one_out: bool | None
    preset: Preset


@dataclass(frozen=True)
class CallPlan:
    """A matrix and the rules for calling in it. ``source`` is the matrix itself, another, or a saved reference.

    ``measured`` marks the source's samples that have values. ``columns`` has each analysed sample's place among the
    source's, as `matching_columns` gives it. Both are None unless the source is a matrix that was read ahead.
    """

    matrix: Matrix
    source: Matrix | Reference
    caller: Caller
    scale_loads: bool
    leave_one_out: bool | None
    measured: Bools | None
    columns: Ints | None
    preset: Preset

    @property
    def reference_samples(self) -> int:
        """How many samples the reference has."""
        return self.caller.reference.samples if self.caller.reference else len(self.matrix.samples)

    def counted(self, tested: Ints) -> Bools:
        """Which samples have counts, given their numbers of probes ``tested``. The paper counts an empty one as 0."""
        return ~self.matrix.verdicts.failed if self.preset == "paper" else tested > 0

    def scan(self, work: Callable[[Block], Part], gather: Callable[[Iterator[Part]], Whole]) -> Whole:
        """As `Matrix.scan`, but the rows outside a short list of probes are not parsed."""
        wanted = self.caller.include
        if wanted is not None and len(wanted) * len(self.matrix.samples) <= _MOST_SELECTED_VALUES:
            return gather(iter([work(self.matrix.select(wanted.names()))]))
        return self.matrix.scan(work, gather)

    def review(self, coverage: Coverage) -> None:
        """Say which probes were not tested and why, and refuse a run that tested none."""
        fates, name, manifest = coverage.fates, self.matrix.name, self.caller.manifest
        detail("probes", {fate: fates[fate] for fate in _FATES})
        tested, reference = coverage.by_sample, self.caller.reference
        size = reference.samples if reference else int(np.count_nonzero(tested))
        detail("reference samples", size)
        if not fates["listed"]:
            raise InputError(f"None of the probes to test is in {name}, which has {some(self.matrix.first_ids())}, ….")
        if manifest and not fates["annotated"]:
            raise InputError(f"{manifest.name} has no probe in common with {name}.")
        if manifest and (unlisted := fates["read"] - fates["annotated"]):
            note(f"{manifest.name} lacks {count(unlisted, 'probe')}, which are kept without annotation.")
        if self.caller.include is not None:
            note(f"{name} has {count(fates['listed'], 'probe')} of the list to test.")
        if self.caller.exclude is not None:
            note(f"Left out as excluded or SNP probes: {count(fates['excluded'], 'probe')}.")
        reasons = {
            "xy": "on X or Y (--keep-xy tests them)",
            "absent": "not in the reference",
            "sparse": f"with under {self.caller.min_observed} measured values in the reference",
            "flat": "with an IQR of 0",
        }
        untested = "; ".join(f"{count(fates[fate], 'probe')} {why}" for fate, why in reasons.items() if fates[fate])
        if not tested.any():
            raise InputError(f"No value of {name} can be tested{': ' * bool(untested)}{untested}.")
        if untested:
            note(f"Not tested: {untested}.")
        if fates["thin"] and size >= THIN_REFERENCE:
            note(
                f"The quartiles of {count(fates['thin'], 'probe')} rest on under {THIN_REFERENCE} measured values. "
                "--min-observed leaves such probes out."
            )
        if empty := list(compress(self.matrix.samples, tested == 0)):
            note(f"No result for {count(len(empty), 'sample')} with no value to test: {some(empty)}.")
        if low := list(compress(self.matrix.samples, (tested > 0) & (tested < _COMPARABLE_COVERAGE * fates["tested"]))):
            note(
                f"Over {1 - _COMPARABLE_COVERAGE:.0%} of values are missing in {count(len(low), 'sample')} "
                f"({some(low)}), so their counts are low. The log loads are {'not ' * (not self.scale_loads)}scaled "
                "for that."
            )


def open_inputs(
    betas: MatrixLike, options: CallOptions, reading: ReadOptions | None
) -> tuple[Matrix, Matrix | Reference]:
    """The matrix to test and its reference, which may be that same object."""
    for unknown in options.keys() - CallOptions.__annotations__:
        raise UsageError(f"There is no option {unknown}.{suggestion(unknown, CallOptions.__annotations__)}")
    check_choice("preset", options.get("preset", "default"), Preset)
    check_range("min_observed", options.get("min_observed"), 2)
    matrix, reference = open_matrix(betas, reading, any_features=True), options.get("reference")
    if reference is None or reference is betas:
        return matrix, matrix
    if isinstance(reference, Reference):
        return matrix, reference
    if isinstance(reference, str | os.PathLike):
        if isinstance(betas, str | os.PathLike) and Path(betas).resolve() == Path(reference).resolve():
            return matrix, matrix
        if is_archive(Path(reference)):
            return matrix, read_reference(reference)
    return matrix, open_matrix(reference, reading, any_features=True)


def plan_calls(
    matrix: Matrix, source: Matrix | Reference, options: CallOptions, seed: int, *, classes: bool, moments: bool
) -> CallPlan:
    """Settle the rules, and read the reference unless the calls can be made in the same pass.

    With ``classes`` the reference gets probe classes, and with ``moments`` it has what a filter needs.
    """
    skew_adjusted, given = options.get("skew_adjusted", False), options.get("classes")
    preset = options.get("preset", "default")
    keep_xy = by_preset(preset, options.get("keep_xy"), default=False, paper=True)
    scale_loads = by_preset(preset, options.get("scale_loads"), default=True, paper=False)
    leave_one_out: bool | None = by_preset(preset, options.get("leave_one_out"), default=None, paper=False)
    include, exclude, manifest = _selection(options)
    unlisted = None
    if not (keep_xy or (manifest and manifest.sex_linked)):
        unlisted = ProbeIndex.of(found) if (found := unlisted_sex_probes(matrix, _OTHER_WAYS)) else None
    reference, measured, columns, members = None, None, None, None
    if isinstance(source, Reference):
        if skew_adjusted and "medcouple" not in source.statistics:
            raise InputError(f"{source.name} has no medcouples. Save it with `sem reference --skew-adjusted`.")
        if moments and "kurtosis" not in source.statistics:
            raise InputError(f"{source.name} lacks what a filter needs. Save it with `sem reference --for-filter`.")
        reference = source
        members = None if leave_one_out is False else _saved_members(matrix, source, leave_one_out)
    elif classes or moments or source is not matrix:
        statistics = partial(describe, moments=moments or (classes and given is None), medcouple=skew_adjusted)
        reference, measured, columns = _read_ahead(matrix, source, statistics)
        members = left_out_members(columns >= 0, columns, leave_one_out)
        if members is not None and not np.array_equal(np.sort(columns[members]), np.flatnonzero(measured)):
            reference = describe_matrix(source, partial(statistics, leave_one_out=True)).reference
    elif leave_one_out:
        members = np.ones(len(matrix.samples), bool)
    check_size(reference.samples if reference else len(matrix.samples), source.name)
    if reference and classes:
        reference = classified(reference, given, seed)
    left = 0 if members is None else int(members.sum())
    if left:
        note(f"The reference holds {left:,} of the samples. Each is judged by fences made without it.")
    detail("rules", {"preset": preset, "keep_xy": keep_xy, "scale_loads": scale_loads, "left_out_of_own_fences": left})
    min_observed = options.get("min_observed", 2)
    caller = Caller(reference, include, exclude, manifest, skew_adjusted, min_observed, keep_xy, members, unlisted)
    return CallPlan(matrix, source, caller, scale_loads, leave_one_out, measured, columns, preset)


def left_out_members(inside: Bools, columns: Ints, leave_one_out: bool | None) -> Bools | None:
    """Those of the samples ``inside`` a reference to leave out of their own fences, or None.

    A sample widens its own fences. That distorts a comparison only if others, from outside, are analysed too.
    """
    wanted = (~inside & (columns != UNMEASURED)).any() if leave_one_out is None else leave_one_out
    return inside if wanted and inside.any() else None


def _read_ahead(
    matrix: Matrix, source: Matrix, statistics: Callable[[Floats], Statistics]
) -> tuple[Reference, Bools, Ints]:
    if source is matrix:
        reference, measured, _ = describe_matrix(source, statistics)
        return reference, measured, np.where(measured, np.arange(len(measured)), UNMEASURED)
    own = excerpt(matrix)
    reference, measured, other = describe_matrix(source, statistics, own.probes)
    if len(other.probes) < min(2 * FEWEST_PROBES, len(own.probes)):
        probes = ProbeIndex(reference.probes.ids[:: len(reference.probes) // EXCERPT_PROBES + 1]).names()
        own, other = matrix.select(probes), source.select(probes)
    return reference, measured, matching_columns(own.take(other.probes), other.values)


def _saved_members(matrix: Matrix, saved: Reference, leave_one_out: bool | None) -> Bools | None:
    columns = fingerprinted_columns(matrix, saved.fingerprints) if saved.fingerprints else None
    remedy = "their loads are too low beside the others'. Give its matrix as --reference"
    if columns is None or (columns == UNMEASURED).all():
        note(f"It is not known whether {saved.name} holds any of these samples. If it holds some, {remedy}.")
        return None
    members = left_out_members(columns >= 0, columns, leave_one_out)
    if members is not None and members.sum() != saved.samples:
        if saved.samples >= _UNMOVED_BY_ONE and leave_one_out is None:
            return None
        raise InputError(
            f"{members.sum():,} of these samples are among the {saved.samples:,} of {saved.name}, so {remedy}, analyse "
            "all of its samples or none, or accept that with --no-leave-one-out."
        )
    return members


def _selection(options: CallOptions) -> tuple[ProbeIndex | None, ProbeIndex | None, Annotation | None]:
    lists = options.get("probes"), options.get("exclude")
    include, exclude = (None if one is None else SiteList.read(one, "the list of probes").ids for one in lists)
    snp_columns, annotation, manifest = as_list(options.get("snp_columns") or ()), options.get("manifest"), None
    drop_snps = options.get("drop_snps", False) or bool(snp_columns)
    if annotation is not None:
        manifest, snps = read_annotation(annotation, drop_snps, snp_columns)
        exclude = [*(exclude or ()), *snps] if drop_snps else exclude
    elif drop_snps:
        raise UsageError("--drop-snps needs --manifest. A plain list of SNP probes goes to --exclude.")
    include_index, exclude_index = (None if ids is None else ProbeIndex.of(ids) for ids in (include, exclude))
    return include_index, exclude_index, manifest
