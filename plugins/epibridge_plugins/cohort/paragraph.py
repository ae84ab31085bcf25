"""The methods paragraph, written from what a run did, and the phrases that reports share with it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from epibridge import run_record
from epibridge.plugin import count, in_words, listed, plain_name
from epibridge_plugins.cohort.associating import Tested, adjusted_unasked, kept
from epibridge_plugins.cohort.changing import Followed

_MOST_NAMES = 12
_SPELLED = {"bmi": "body mass index", "fid": "family", "died": "death", "dead": "death", "alive": "death"}
_SPELLED |= dict.fromkeys(("event", "status", "vital status"), "the event")
_COMPARISONS = {
    "welch": "Welch's t test",
    "ranksum": "the Wilcoxon rank-sum test",
    "sign": "the exact sign test",
    "signrank": "the Wilcoxon signed-rank test",
}
_ROBUST = {
    "linear": "with a small-sample correction and t tests on one less than the number of clusters",
    "logistic": "scaled by G/(G − 1) for G clusters",
}
_SAFER = {
    "sandwich": "Bias-reduced sandwich errors with Satterthwaite's degrees of freedom (Bell and McCaffrey 2002) "
    "replaced the model's where they widened the interval by over 5%",
    "score test": "Bias-reduced sandwich errors (Bell and McCaffrey 2002) were raised where the robust score test "
    "(Lin and Wei 1989) did not reject the interval's limit nearer to no effect",
    "skewed Welch": "Where scores were skewed, the degrees of freedom were the effective number of samples",
    "Brunner-Munzel": "The test of Brunner and Munzel (2000) replaced the rank-sum test where its evidence was weaker",
    "regression": "To allow for covariates or related samples, means were compared by linear regression",
    "regression on ranks": "To allow for covariates or related samples, ranks were compared by linear regression",
    "survey, few heavy samples": "Errors allowed for the leverage of heavily weighted samples where that widened the "
    "interval by over 5%",
    "Meier": "The fixed effect's error allowed for estimated weights (Meier 1953)",
}
_METRICS = {
    "C-index": "Cox models and Harrell's C (Harrell et al. 1982), with infinitesimal jackknife errors",
    "AUC": "logistic models and the area under the ROC curve, with the errors of DeLong et al. (1988)",
    "R2": "linear models and R², with errors from each sample's influence",
}
_CLUSTERED = "bias-reduced sandwich estimates, with Satterthwaite's degrees of freedom (Bell and McCaffrey 2002)"
_FDR = "by the method of Benjamini and Hochberg (1995)"
_MIXED = {"linear": "restricted maximum likelihood", "logistic": "adaptive Gauss-Hermite quadrature"}


def methods_text(result: pd.DataFrame) -> str:
    """A paragraph for a paper's methods, on a table from `associate`, `change`, `compare` or `reliability`."""
    writers = {"change": _change, "compare": _compare, "reliability": _reliability}
    record = run_record(result)
    sentences = writers.get(record["command"], _associate)(result)
    return " ".join([*filter(None, sentences), f"The analysis used epibridge {record['versions']['epibridge']}."])


def listing(items: Iterable[object]) -> str:
    """``A, B and C``, with no repeats."""
    return listed(dict.fromkeys(items), _MOST_NAMES)


def named(column: str) -> str:
    """A sheet's column for a reader: ``participant_id`` is ``participant``."""
    if column.startswith("cells_"):
        return "estimated cell fractions"
    return _SPELLED.get(plain_name(column)) or re.sub(r" (id|ID)\b", "", in_words(column))


def p_text(p: float) -> str:
    """``p = 0.03``, or a bound for a very small one."""
    return "p < 1e-300" if p < 1e-300 else f"p = {p:.2g}"


def _associate(result: pd.DataFrame) -> Iterator[str]:
    data = kept(result, "associate", Tested)
    for part in (_models, _survey, _dependence, _inference):
        yield from part(result, data)
    if data.design.preset == "paper":
        yield "Options that are not stated followed the preset paper, which makes no adjustment unasked."


def _models(result: pd.DataFrame, data: Tested) -> Iterator[str]:
    scores, roles = listing(map(in_words, result["score"])), {role: named(name) for role, name in data.roles.items()}
    scores = f"each of {scores}" if result["score"].nunique() > 1 else scores
    for model, rows in result.groupby("model", sort=False):
        traits = listing(_trait(name, data) for name in dict.fromkeys(rows["trait"]))
        if model in _COMPARISONS:
            pairs = f", in samples paired by {roles['pair']}" if "pair" in roles else ""
            yield f"We compared {scores} between the groups of {traits} by {_COMPARISONS[model]}{pairs}."
        elif model == "cox":
            by_age = any("age" in plain_name(data.roles.get(role, "")).split() for role in ("time", "entry"))
            yield (
                f"We related {scores} to the hazard of {traits} by Cox regression with Efron's method for ties and "
                f"{'age' if by_age else 'follow-up time'} as the time scale"
                + ", with delayed entry" * ("entry" in roles)
                + (f", stratified by {roles['strata']}." if "strata" in roles else ".")
            )
        elif data.design.score_as_outcome:
            yield f"We regressed {scores} on {traits} in separate linear models."
        else:
            yield f"We regressed {traits} on {scores} in separate {model} models."
    if covariates := data.design.covariates:
        yield f"Models were adjusted for {listing(map(named, covariates))}."
    elif not set(result["model"]) & set(_COMPARISONS) and not adjusted_unasked(result):
        yield "Models had no covariates."
    for name, adjusted in adjusted_unasked(result).items():
        where, which = ", where the trait varied within cohorts" * (name == "cohort"), listing(map(in_words, adjusted))
        yield f"Analyses of {which} were {'also ' * bool(covariates)}adjusted for {name}{where}."
    if "interaction" in roles:
        yield f"Whether the effect differed with {roles['interaction']} was tested by their product in the same model."


def _trait(name: str, data: Tested) -> str:
    levels = [one.levels for one in data.traits if one.name == name and one.levels and one.levels != ("1", "0")]
    return named(name) + (f" ({listing(level for level, _ in levels)} against {levels[0][1]})" if levels else "")


def _survey(result: pd.DataFrame, data: Tested) -> Iterator[str]:
    if (survey := data.design.survey) is None:
        return
    if "survey_weights" in data.roles:
        yield "Models were fitted with the survey's sampling weights."
    strata = f" in {survey.strata.nunique():,} strata" * ("survey_strata" in data.roles)
    yield (
        f"Standard errors were found by linearisation (Binder {1992 if 'ph_p' in result else 1983}) over "
        f"{len(survey.strata):,} sampling units{strata}, in which samples with missing values still counted."
    )
    if data.design.robust or "ph_p" not in result:
        yield "Tests used the t distribution, with degrees of freedom from the design."


def _dependence(result: pd.DataFrame, data: Tested) -> Iterator[str]:
    models = list(dict.fromkeys(result["model"]))
    cluster, errors = (
        named(data.roles.get("cluster", "")),
        result["errors"].value_counts() if "errors" in result else {},
    )
    if cluster and data.design.survey:
        yield f"Each {cluster} was one sampling unit."
    elif cluster and "pair" in data.roles:
        yield f"Differences were averaged within each {cluster}."
    elif cluster and "random_intercept" in data.roles:
        yield f"Sandwich errors were also computed with clusters of {cluster}."
    elif cluster and data.design.robust:
        yield f"Standard errors were clustered by {cluster}, as {_CLUSTERED}."
        errors = {kind: rows for kind, rows in errors.items() if kind != "sandwich"}
    elif cluster:
        details = "; ".join(f"{model}: {_ROBUST[model]}" for model in models if model in _ROBUST)
        yield f"Standard errors were sandwich estimates clustered by {cluster}{f' ({details})' if details else ''}."
    for kind, rows in errors.items():
        if sentence := _SAFER.get(str(kind)):
            yield f"{sentence} ({rows:,} of {count(result['p'].count(), 'test')})."
    if groups := data.roles.get("random_intercept"):
        fitting = listing(_MIXED[model] for model in models)
        yield f"Each {named(groups)} had a normal random intercept, fitted by {fitting}."
    if "ph_p" in result and result["ph_p"].notna().any():
        yield (
            "Proportional hazards were checked by a score test on the Kaplan-Meier time scale, which gave p < 0.05 "
            f"for the score in {(result['ph_p'] < 0.05).sum()} of {count(result['ph_p'].count(), 'model')}."
        )


def _inference(result: pd.DataFrame, data: Tested) -> Iterator[str]:
    fits = result[result["pooling"].isna()] if "pooling" in result else result
    fits = fits[fits["term"] == "interaction"] if "term" in fits else fits
    estimated = fits[fits["reason"].isna()]
    if len(estimated):
        yield f"Each analysis used the samples with complete data (n = {_span(estimated['n'])})."
    if len(estimated) < len(fits):
        reasons = listing(reason.partition(":")[0] for reason in fits["reason"].dropna())
        yield f"Of {len(fits):,} planned, {len(fits) - len(estimated):,} gave no estimate ({reasons})."
    if by := data.roles.get("by"):
        yield f"Each level of {named(by)} ({fits['cohort'].nunique()} in all) was analysed apart."
        if result["q"].notna().any():
            yield (
                "Estimates were pooled by inverse variance, under a fixed effect and under random effects "
                "(DerSimonian and Laird 1986), with Cochran's Q and I² for heterogeneity."
            )
            if data.design.pools_by_t:
                yield "The random-effects mean had Hartung and Knapp's (2001) t test, with no narrowing of its error."
            if data.design.robust:
                yield "Q was tested with Welch's (1951) allowance for small cohorts."
    sides = {"greater": "one-sided, for a positive effect", "less": "one-sided, for a negative effect"}
    yield f"Tests were {sides.get(data.design.alternative, 'two-sided')}."
    tests = estimated["cohort"].value_counts().max() if by else len(estimated)
    if tests > 1 or "term" in result:
        family = "within each cohort and each pooled analysis" if by else f"over {tests:,} tests"
        family = "over the tests of interaction, and apart over the others," if "term" in result else family
        yield f"The false discovery rate was controlled {family} {_FDR}."


def _change(result: pd.DataFrame) -> Iterator[str]:
    data, settled = kept(result, "change", Followed), run_record(result)["details"]["settled options"]
    trial, scores, mixed = data.trial, listing(map(in_words, result["score"])), (result["model"] == "mixed").any()
    arms = trial.arms and f"{listing(trial.arms[1:])} with {trial.arms[0]}"
    if mixed:
        yield (
            f"We modelled {scores} over all visits by linear mixed models with a random intercept for each person, "
            f"fitted by restricted maximum likelihood, and estimated the slope per {trial.visits.unit}."
        )
        yield f"We compared the slopes of {arms} by the product of arm and time." if arms else ""
    elif arms:
        yield (
            f"For {scores}, we compared {arms} at each later visit ({listing(trial.visits.names[1:])}) by linear "
            "regression of the score on arm and the baseline score (Vickers and Altman 2001, BMJ 323:1123-1124)."
        )
    else:
        yield f"We tested the mean change in {scores} from baseline to each later visit by paired t tests."
    if result["contrast"].str.endswith("elapsed").any():
        yield "For clocks in years, we also tested the change less the time elapsed."
    if data.fixed:
        yield f"Models were adjusted for {listing(map(named, data.fixed))} at baseline."
    if data.varying:
        yield f"Models allowed for changes in {listing(map(named, data.varying))}."
    if (trial.visits.row >= 0).sum() > len(trial.visits.person):
        yield "Technical replicates were averaged."
    if settled["cluster"]:
        yield f"Standard errors allowed for related people, by {_CLUSTERED}."
    elif sandwiches := int((result["errors"] == "sandwich").sum()):
        yield (
            f"Where they widened the interval by over 5% ({sandwiches:,} of {result['p'].count():,} tests), "
            f"standard errors were {_CLUSTERED}{', clustered by person' * int(mixed)}."
        )
    if len(sizes := result.loc[result["p"].notna(), "n"]):
        yield f"Analyses used {'every available visit of' if mixed else 'the complete data of'} {_span(sizes)} people."
    yield f"Tests were two-sided, and the false discovery rate was controlled {_FDR}."


def _reliability(result: pd.DataFrame) -> Iterator[str]:
    options, people = run_record(result)["options"], result["n"].fillna(0).max()
    yield (
        f"We assessed {listing(map(in_words, result['score']))} in technical replicates from {people:,} people, by "
        "the two-way random, absolute-agreement, single-measure intraclass correlation (Shrout and Fleiss 1979). The "
        "technical standard deviation was the root of the mean variance between replicates, and the smallest "
        "detectable change was 1.96 × √2 times that."
    )
    if options["change"] is not None:
        spread = f"true changes with a standard deviation of {options['change_sd']:g}"
        yield (
            f"Sample sizes give {options['power']:.0%} power for a change of {options['change']:g} in a two-sided t "
            f"test at 0.05, assuming technical noise and {spread if options['change_sd'] else 'no other variation'}."
        )


def _compare(result: pd.DataFrame) -> Iterator[str]:
    settled, first = run_record(result)["details"]["settled options"], result.iloc[0]
    outcome = "the time to " * (first["metric"] == "C-index") + named(first["trait"])
    yield (
        f"We compared how well {listing(map(in_words, result['score']))} predict {outcome} in the "
        f"{_span(result['n'])} samples with complete data, by {_METRICS[first['metric']]}."
    )
    base = listing(map(named, settled["adjust"])) or "no covariates"
    yield f"Each score was added in turn to a model with {base}, and judged in the samples to which it was fitted."
    if settled["cluster"]:
        yield "Errors allowed for related samples."
    yield (
        "Whether a score adds anything was tested by its coefficient (Pepe et al. 2013, Statistics in Medicine "
        f"32:1467-1482), and the false discovery rate was controlled {_FDR}."
    )
    if len(result) > 1:
        chosen = ", corrected for the choice of the best by Bonferroni's method" * (settled["errors"] == "robust")
        yield f"Each score was compared with the best by a paired test{chosen}."


def _span(sizes: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{n:,}" for n in (sizes.min(), sizes.max())))
