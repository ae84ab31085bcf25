"""A methods paragraph, written from what a run of ``apply`` did."""

from collections import defaultdict

import pandas as pd

from epibridge import run_record
from epibridge.plugin import LEAST_CONTRAST, Applied, RunRecord, count, in_words, listed
from epibridge_plugins.clocks.tables import clocks_of, coverage, run_of

_ABSENT = {
    "fill": "were imputed from reference means, adjusted by how far the sample's measured probes lay from theirs",
    "mean": "were set to reference means",
    "drop": "were left out",
}
_GAPS_FILLED = (
    "A value that other samples had was imputed from that probe's regression on the score in those samples or, with "
    f"under {Applied.FEWEST_FOR_LINE} of them, from their mean, "
    "adjusted by how far the sample's other probes lay from theirs."
)
_GAPS_AT_MEAN = "A missing value was replaced by that probe's mean over the cohort."
_SUMMARY_GAPS = "a value that other samples had was estimated from those samples, where the authors' code skips it"
_NORMALIZED = {
    "array-z-score": "each sample was standardised over all the probes in the matrix",
    "cohort-z-score": "each probe was standardised over the cohort",
    "cell-adjusted-z-score": "each probe was regressed on cell fractions and standardised over the cohort",
    "quantiles": (
        "each sample's background probes were quantile-normalised to their published means, leaving out any that "
        f"was measured in under {Applied.LEAST_MEASURED_SHARE:.0%} of the samples"
    ),
}


def methods_paragraph(result: pd.DataFrame) -> str:
    """The methods of a result of `epibridge.apply`, with citations, for a paper."""
    record = run_record(result)
    steps = [*_quality(result), *_calibration(result), *_models(result, record), *_missing(result, record)]
    steps += [*_depth(result), *record.kept.get("cell methods", ())]
    return " ".join(
        [*record.kept.get("raw methods", ()), _scores(result, record), *steps, *_acceleration(result, record)]
    )


def _scores(result: pd.DataFrame, record: RunRecord) -> str:
    by_paper = defaultdict(list)
    for clock in clocks_of(result):
        by_paper["; ".join(filter(None, [clock.citation, clock.doi and f"doi:{clock.doi}"]))].append(clock.name)
    cited = [f"{listed(names)} ({paper})" if paper else listed(names) for paper, names in by_paper.items()]
    cohorts = f" in {result['cohort'].nunique()} cohorts" if "cohort" in result else ""
    engine = ", with predictions by glmnet in R" if record["options"]["engine"] == "r" else ""
    return (
        f"We computed the {'scores' if len(clocks_of(result)) > 1 else 'score'} {listed(cited)} "
        f"from the methylation beta values of {count(len(result), 'sample')}{cohorts} "
        f"with epibridge {record['versions']['epibridge']}{engine}."
    )


def _quality(result: pd.DataFrame) -> list[str]:
    verdicts, sentences = run_of(result).cohorts.verdicts, []
    if failed := int(verdicts.failed.sum()) - run_of(result).cohorts.raw_failures():
        strays = any("correlation" in reason for reason in verdicts.reasons if reason)
        also = ", or whose betas did not correlate with reference means from blood" * strays
        sentences.append(
            f"We excluded {count(failed, 'sample')} whose median beta at usually methylated probes exceeded that at "
            f"usually unmethylated ones by less than {LEAST_CONTRAST}{also}."
        )
    if zeroed := int(verdicts.zeros_missing.sum()):
        sentences.append(f"Exact zeros were treated as missing in {count(zeroed, 'sample')}.")
    return sentences


def _calibration(result: pd.DataFrame) -> list[str]:
    every, by_target = [clock.name for clock in clocks_of(result)], defaultdict(list)
    for name in every:
        if target := run_of(result).results(name)[0].calibrated_to:
            by_target[target].append(name)
    method = "by modified BMIQ (Horvath 2013, Genome Biology 14:R115)"
    sentences = []
    for target, names in by_target.items():
        others = [name for name in every if name not in names]
        if run_record(result)["options"]["calibrate"] and len(by_target) == 1 and len(others) <= len(names):
            but = f", except for {listed(others)}" if others else ""
            sentences.append(f"Beta values were first calibrated to {target} {method}{but}.")
        else:
            sentences.append(f"For {listed(names)}, beta values were first calibrated to {target} {method}.")
    waived = (clock for clock in clocks_of(result) if "waived" in clock.provenance)
    return sentences + [f"{clock.name} was {clock.provenance['waived']}" for clock in waived]


def _models(result: pd.DataFrame, record: RunRecord) -> list[str]:
    """What the clocks did besides weighing betas."""
    steps = defaultdict(list)
    for clock in clocks_of(result):
        if clock.normalize:
            steps[_NORMALIZED[clock.normalize]].append(clock.name)
        if clock.standardize:
            steps["each component was standardised over the cohort"].append(clock.name)
        if clock.cohort_scale:
            steps["scores were given a mean of {:.4g} and an SD of {:.4g}".format(*clock.cohort_scale)].append(
                clock.name
            )
        if any(scores.fell_back for scores in run_of(result).results(clock.name)):
            steps[f"samples outside the first model's range were scored by {clock.fallback}"].append(clock.name)
        if given := [need for need in clock.needs if need != "cells"]:
            steps[f"the model also takes each sample's recorded {listed(given)}"].append(clock.name)
    sentences = [f"For {listed(names)}, {step}." for step, names in steps.items()]
    lacking = defaultdict(set)
    for _, cohort in run_of(result).scores:
        for name, scores in cohort.items():
            if scores.corrected_for_filter:
                sentences.append(
                    f"For {name}, the mean and SD were corrected for filtered probes, by the effect of the same filter "
                    "on reference means."
                )
            if scores.background_narrowed:
                sentences.append(f"For {name}, missing background probes were left out of both sample and target.")
            else:
                lacking[name].add(scores.background_absent)
    if counts := [f"{'up to ' * (len(ns) > 1)}{max(ns):,} for {name}" for name, ns in lacking.items() if max(ns)]:
        rule = "drop" if record["options"]["missing"] == "drop" else "mean"
        sentences.append(f"Absent background probes ({listed(counts)}) {_ABSENT[rule]}.")
    return sentences


def _missing(result: pd.DataFrame, record: RunRecord) -> list[str]:
    options, table = record["options"], coverage(result).set_index("clock")
    summaries = [clock.name for clock in clocks_of(result) if clock.summary]
    skipping, sums = table.loc[summaries], table.drop(summaries)
    sentences = []
    if sums["gaps"].any():
        sentences.append(_GAPS_FILLED if options["missing"] == "fill" else _GAPS_AT_MEAN)
    if len(lacking := sums[sums["absent"] > 0]):
        counts = [f"{row['absent']:.0f} of {row['probes']:.0f} for {name}" for name, row in lacking.iterrows()]
        own = " The reference means were our own where we had them." if options["fill_from"] else ""
        sentences.append(f"Absent probes ({listed(counts)}) {_ABSENT[options['missing']]}.{own}")
    uncentred = [clock.name for clock in clocks_of(result) if not clock.normalize]
    fills = skipping.index.isin(uncentred) & (options["missing"] == "fill")
    if len(filled := skipping[fills & (skipping["gaps"] > 0)]):
        sentences.append(f"For {listed(list(filled.index))}, {_SUMMARY_GAPS}.")
    if len(skipped := skipping[fills & (skipping["absent"] > 0)]):
        sentences.append(f"{listed(list(skipped.index))} left out the probes that no sample had.")
    if len(skipped := skipping[~fills & (skipping["gaps"] + skipping["absent"] > 0)]):
        sentences.append(f"{listed(list(skipped.index))} used each sample's measured probes only.")
    if withheld := int(result[table.index].isna().any(axis=1).sum()):
        calibrated = options["calibrate"] or any(clock.calibration for clock in clocks_of(result))
        causes = [
            f"under {options['min_coverage']:.0%} of a clock's probes were measured",
            f"the standard error of imputation passed {Applied.LARGEST_FILL_SE_YEARS} years",
            *["a covariate of the model was unknown"] * any(clock.needs for clock in clocks_of(result)),
            *["the sample failed a quality check"] * bool(run_of(result).cohorts.verdicts.failed.any()),
            *["the clock was made for another tissue"] * _any_withheld(result, "it was made for"),
            *["the whole array was not available"] * _any_withheld(result, "it standardises"),
            *["the sample could not be calibrated"] * bool(calibrated),
            *["the sample needed a second model"] * _any_withheld(result, "they need its second model"),
            *["the model was not defined for the sample"] * _any_withheld(result, Applied.UNDEFINED),
        ]
        sentences.append(f"A score was withheld where {' or '.join(causes)} ({count(withheld, 'sample')}).")
    return sentences


def _any_withheld(result: pd.DataFrame, reason: str) -> bool:
    results = (scores for _, cohort in run_of(result).scores for scores in cohort.values())
    return any(why.startswith(reason) for scores in results for why in scores.withheld)


def _depth(result: pd.DataFrame) -> list[str]:
    if not any(f"{clock.name}_depth_se" in result for clock in clocks_of(result)):
        return []
    return ["Each score's standard error from sequencing depth assumes binomial sampling of reads at each CpG."]


def _acceleration(result: pd.DataFrame, record: RunRecord) -> list[str]:
    made = {kind for kind in ("EAA", "IAA") for clock in clocks_of(result) if f"{clock.name}_{kind}" in result}
    if not made:
        return []
    options = record["options"]
    intrinsic = ", and intrinsic age acceleration (IAA) the residual on age and all cell fractions but one"
    also = intrinsic if "IAA" in made else ""
    within, (column, _, value) = options["by"], (options["controls"] or "").partition("=")
    where = [f"separately for each {in_words(within)}"] if within else []
    where += [f"in the samples whose {in_words(column.strip())} was {value.strip()}"] * bool(column)
    composite = [
        clock.name
        for clock in clocks_of(result)
        if any(f"{clock.name}_{part.name}_EAA" in result for part in clock.components)
    ]
    return [
        f"Age acceleration (EAA) was the residual of a linear regression of the score on age{also}.",
        *[f"The components of {listed(composite)} were adjusted for age in the same way."] * bool(composite),
        *[f"The regressions were fitted {', '.join(where)}."] * bool(where),
        *["One line was fitted over all the cohorts."] * ("cohort" in result and not within),
    ]
