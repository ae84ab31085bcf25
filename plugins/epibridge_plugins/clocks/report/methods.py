"""A methods paragraph, written from what a run of ``apply`` did."""

from collections import defaultdict

import pandas as pd

from epibridge.clocks.missing import LARGEST_FILL_SE_YEARS
from epibridge.errors import count
from epibridge.record import RunRecord, run_record
from epibridge_plugins.clocks.report.tables import clocks_of, coverage, run_of

_ABSENT = {
    "fill": "were imputed from reference means, adjusted by how far the sample's measured probes lay from theirs",
    "mean": "were set to reference means",
    "drop": "were left out",
}
_CELL_METHODS = {"rpc": "robust partial correlations", "cp": "constrained projection"}


def methods_paragraph(result: pd.DataFrame) -> str:
    """The methods of a result of `epibridge.apply`, with citations, for a paper."""
    record = run_record(result)
    return " ".join(
        [_scores(result, record), *_missing(result, record), *_cells(record), *_acceleration(result, record)]
    )


def _and(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _scores(result: pd.DataFrame, record: RunRecord) -> str:
    by_paper = defaultdict(list)
    for clock in clocks_of(result):
        by_paper["; ".join(filter(None, [clock.citation, clock.doi and f"doi:{clock.doi}"]))].append(clock.name)
    cited = [f"{_and(names)} ({paper})" if paper else _and(names) for paper, names in by_paper.items()]
    cohorts = f" in {result['cohort'].nunique()} cohorts" if "cohort" in result else ""
    engine = ", with predictions by glmnet in R" if record["options"]["engine"] == "r" else ""
    return (
        f"We computed {'; '.join(cited)} from the methylation beta values of {count(len(result), 'sample')}{cohorts} "
        f"with epibridge {record['versions']['epibridge']}{engine}."
    )


def _missing(result: pd.DataFrame, record: RunRecord) -> list[str]:
    options, table = record["options"], coverage(result).set_index("clock")
    summaries = [clock.name for clock in clocks_of(result) if clock.summary]
    skipping, sums = table.loc[summaries], table.drop(summaries)
    sentences = []
    if sums["gaps"].any():
        sentences.append("A missing value was replaced by that probe's mean over the cohort.")
    if len(lacking := sums[sums["absent"] > 0]):
        counts = [f"{row['absent']:.0f} of {row['probes']:.0f} for {name}" for name, row in lacking.iterrows()]
        own = " The reference means were our own where we had them." if options["fill_from"] else ""
        sentences.append(f"Absent probes ({_and(counts)}) {_ABSENT[options['missing']]}.{own}")
    if len(skipped := skipping[skipping["gaps"] + skipping["absent"] > 0]):
        sentences.append(f"{_and(list(skipped.index))} used each sample's measured probes only.")
    if withheld := int(result[table.index].isna().any(axis=1).sum()):
        sentences.append(
            f"A score was withheld where under {options['min_coverage']:.0%} of a clock's probes were measured or the "
            f"standard error of imputation passed {LARGEST_FILL_SE_YEARS} years ({count(withheld, 'sample')})."
        )
    if whole := [clock.name for clock in clocks_of(result) if clock.normalize == "array-z-score"]:
        sentences.append(f"For {_and(whole)}, each sample was standardised over all the probes in the matrix.")
    return sentences


def _cells(record: RunRecord) -> list[str]:
    if "cell fractions" not in record.kept:
        return []
    if "cell methods" not in record.kept:
        return ["Cell fractions were estimated beforehand."]
    return [
        f"Cell fractions were estimated by {_CELL_METHODS[method]} (Teschendorff et al. 2017, BMC Bioinformatics "
        f"18:105) with the reference {reference.name}{f' ({reference.citation})' if reference.citation else ''}."
        for method, reference in record.kept["cell methods"]
    ]


def _acceleration(result: pd.DataFrame, record: RunRecord) -> list[str]:
    made = {kind for kind in ("EAA", "IAA") for clock in clocks_of(result) if f"{clock.name}_{kind}" in result}
    if not made:
        return []
    options = record["options"]
    intrinsic = ", and intrinsic acceleration (IAA) the residual on age and all cell fractions but one"
    also = intrinsic if "IAA" in made else ""
    within = options["by"] or ("cohort" if len(run_of(result).cohorts.matrices) > 1 else None)
    where = [f"within each {within}"] * bool(within) + [f"in samples with {options['controls']}"] * bool(
        options["controls"]
    )
    return [
        f"Age acceleration (EAA) is the residual of a linear regression of the score on age{also}.",
        *([f"The regressions were fitted {', '.join(where)}."] if where else []),
    ]
