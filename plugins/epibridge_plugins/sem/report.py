"""The report sections of the ``sem`` commands."""

from collections.abc import Iterator

import pandas as pd

from epibridge.plugin import Floats, Ints, Plot, ReportSection, RunRecord, Section, count, some
from epibridge_plugins.sem import figures
from epibridge_plugins.sem.calling import LOG_SUFFIX, MAIN_LOADS, SUBTYPE_LOADS
from epibridge_plugins.sem.features import STRONG_ASSOCIATION
from epibridge_plugins.sem.references.building import ADVISED_SAMPLES

_MOST_FEATURES = 9
_FEWEST_AGES = 4


def _loads(result: pd.DataFrame, record: RunRecord) -> Section:
    introduction = (
        f"A stochastic epigenetic mutation (SEM) is a value far below (hypo) or above (hyper) its probe's quartiles "
        f"in the reference, here {record['details']['reference samples']:,} samples. A load is a sample's number of "
        f"SEMs among {record['details']['probes']['tested']:,} probes. Compare loads only between runs with the "
        "same probes, reference and options."
    )
    figure = Plot(figures.plot_loads(result), "Log loads. A sample far to the right may be a poor array.")
    hypo, hyper = result[["hypoSEM", "hyperSEM"]].median()
    found = f"The median sample has {hypo:,.0f} hypoSEMs and {hyper:,.0f} hyperSEMs."
    failed = list(result["sample"][result["qc"].notna()]) if "qc" in result else []
    attention = [f"No load for {count(len(failed), 'sample')} that failed: {some(failed)}."] if failed else []
    if record["details"]["reference samples"] < ADVISED_SAMPLES:
        attention.append(f"The reference has under {ADVISED_SAMPLES} samples, so calls are less reliable.")
    parts: list[str | pd.DataFrame | Plot] = [introduction, _spread(result, [*MAIN_LOADS, "probes_tested"]), figure]
    return Section("SEM loads", parts, [found], attention)


def _spread(result: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    return result[columns].agg(["mean", "median", "min", "max"]).T.reset_index(names="count")


def age_correlations(loads: pd.DataFrame, ages: Floats, people: Ints) -> pd.DataFrame:
    """Each log load's Pearson correlation with age. Visits are not independent, so a person counts once, by means."""
    from scipy.stats import pearsonr

    rows = []
    for column in (name for name in loads if name.endswith(LOG_SUFFIX)):
        known = pd.DataFrame({"age": ages, "load": loads[column], "person": people}).dropna().groupby("person").mean()
        if len(known) >= _FEWEST_AGES and known.nunique().min() > 1:
            test = pearsonr(known["age"], known["load"])
            rows.append((column, len(known), test.statistic, *test.confidence_interval(), test.pvalue))
    return pd.DataFrame(rows, columns=["load", "n", "r", "95% low", "95% high", "p"])


def _age(result: pd.DataFrame, record: RunRecord) -> Section | None:
    if record.kept.get("sem ages") is None:
        return None
    ages, subjects = record.kept["sem ages"]
    people = pd.factorize(pd.Series([name or row for row, name in enumerate(subjects)], dtype=object))[0]
    table = age_correlations(result, ages, people)
    figure = Plot(figures.plot_load_by_age(result, ages), "Log loads against age, with the least-squares line.")
    total = table[table["load"] == "totalSEM_log10p1"].itertuples()
    found = [f"The total log load correlates with age at r = {row.r:.2f} (p = {row.p:.2g})." for row in total]
    parts: list[str | pd.DataFrame] = ["Pearson correlations with age:", table] if len(table) else []
    return Section("Load against age", [figure, *parts], found)


def _subtypes(result: pd.DataFrame, record: RunRecord) -> Section | None:
    if not set(SUBTYPE_LOADS) <= set(result):
        return None
    table = _spread(result, list(SUBTYPE_LOADS))
    table["% of direction"] = [
        100 * result[name].sum() / max(1, result[name.split("_")[0]].sum()) for name in table["count"]
    ]
    return Section("Subtypes", [Plot(figures.plot_subtypes(result), "Log loads by the class of the probe."), table])


def _agreement(result: pd.DataFrame, record: RunRecord) -> Section:
    tables, deltas, cutoff = record.kept["sem reliability"]
    summary = tables.summary
    percentages = [name for name in summary if name.endswith("shared_percent")]
    iccs = [name for name in summary if name.startswith("icc") and name != "icc_p" and "filtered" not in name]
    return Section(
        "Replicate agreement",
        [
            f"A call is shared if both replicates have it, almost shared if the other lies more than {cutoff:g} IQRs "
            "beyond the quartile, and otherwise unshared. The shared fraction is the mean share of a sample's calls "
            "that its replicate also has.",
            _worded(summary[["load", "mean_load", *percentages, "shared_fraction"]]),
            "Intraclass correlations of the log loads (two-way, absolute agreement), with 95% intervals:",
            _worded(summary[["load", "pairs", *iccs]]),
            *([] if "kept_percent" in summary else _agreement_plots(summary, tables.pairs)),
            Plot(
                figures.plot_mixture(deltas, summary, cutoff),
                "The solid line is the cutoff in use; the dashed one is where a mixture of two Gaussians splits.",
            ),
        ],
        [
            f"{row.load}: {row.shared_fraction:.0%} of a sample's calls recur, and the load's ICC is {row.icc:.2f}."
            for row in summary.head(2).dropna(subset=["shared_fraction", "icc"]).itertuples()
        ],
    )


def _agreement_plots(summary: pd.DataFrame, pairs: pd.DataFrame) -> list[Plot]:
    return [
        Plot(figures.plot_agreement(pairs), "Each point is a subject. The line is equality.", pairs),
        Plot(figures.plot_shared(pairs), "How many of each sample's calls its replicate has too.", pairs),
        Plot(figures.plot_icc(summary), "The agreement of each log load, with 95% intervals.", summary),
    ]


def _filtered(result: pd.DataFrame, record: RunRecord) -> Section | None:
    if record["command"] == "sem train-filter":
        summary, pairs = record.kept["sem training"][0].loads, record.kept["sem training"][0].pairs
    elif "kept_percent" in (summary := record.kept["sem reliability"][0].summary):
        pairs = record.kept["sem reliability"][0].pairs
    else:
        return None
    shown = ["load", "kept_percent", "auc", "shared_fraction", "shared_fraction_filtered", "icc", "icc_filtered"]
    tested = [name for name in summary if "gain" in name]
    directions = summary.head(2).dropna(subset=shown[3:5])
    found = [
        f"{row.load}: the filter keeps {row.kept_percent:.0f}% of the calls, and takes the share that recur from "
        f"{row.shared_fraction:.0%} to {row.shared_fraction_filtered:.0%}."
        for row in directions.itertuples()
    ]
    worse = directions["load"][directions["shared_fraction_filtered"] <= directions["shared_fraction"]]
    attention = [f"The filter does not make {load} calls more reliable." for load in worse]
    parts: list[pd.DataFrame | Plot] = [_worded(summary[shown + tested]), *_agreement_plots(summary, pairs)]
    return Section("Before and after the filter", parts, found, attention)


def _worded(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=lambda name: name.replace("_percent", " %").replace("_", " ").replace("icc", "ICC"))


def _features(result: pd.DataFrame, record: RunRecord) -> Section:
    features, profiles = record.kept["sem reliability"][0].features, record.kept["sem features"]
    strong = features[features["association"].abs() > STRONG_ASSOCIATION]
    text = (
        f"Features whose association with unshared calls is above {STRONG_ASSOCIATION} in size. A positive r means "
        "less reliable."
    )
    ranked = strong.sort_values("association", key=abs, ascending=False).sort_values("direction", kind="stable")
    names = list(features.dropna(subset="p").sort_values("p")["feature"].drop_duplicates()[:_MOST_FEATURES])
    caption = "The features with the smallest p, across calls: percentiles 5, 25, 50, 75 and 95, or shares of levels."
    plots = [Plot(figures.plot_features(profiles, names), caption, profiles)] if names else []
    return Section("What goes with unreliability", [text, _worded(ranked.drop(columns="p")), *plots])


def _size(result: pd.DataFrame, record: RunRecord) -> Section | None:
    by_size = record.kept["sem reliability"][0].by_size
    caption = "Each point is a random subset of the reference; the lines join the means."
    return None if by_size.empty else Section("Reference size", [Plot(figures.plot_reference_size(by_size), caption)])


def _filter(result: pd.DataFrame, record: RunRecord) -> Section:
    training, curves = record.kept["sem training"]
    return Section(
        "Reliability filter",
        [
            "Every figure comes from subjects that the forests had not seen, in training or in tuning. These forests "
            "were trained on your replicates and are not those of Markov, Levine and Higgins-Chen (2024).",
            _worded(training.summary.set_index("load")).T.reset_index(names="figure"),
            Plot(figures.plot_roc(curves), "ROC curves of the held-out votes."),
            Plot(
                figures.plot_importance(training.importance), "Importance in the saved forests, grown on all subjects."
            ),
        ],
    )


def _sentences(record: RunRecord) -> Iterator[str]:
    """The methods paragraph, written from what the run did."""
    details, given = record["details"], record["options"]
    rules, calling = details["rules"], given.get("options", {})
    yield (
        "Following Markov, Levine and Higgins-Chen (2024, GeroScience; doi:10.1007/s11357-024-01191-3), we called a "
        "SEM where a beta value lay over 3 interquartile ranges outside its probe's quartiles in "
        f"{details['reference samples']:,} reference samples, at {details['probes']['tested']:,} probes."
    )
    if calling.get("skew_adjusted"):
        yield "The fences were adjusted for skew by the medcouple."
    yield f"Probes on X and Y were {'kept' if rules['keep_xy'] else 'left out'}."
    if rules["left_out_of_own_fences"]:
        yield "Samples of the reference were judged by fences computed without them."
    if given.get("filter") and record["command"] == "sem detect":
        yield "Only calls that a random forest judged reliable were counted."
    elif given.get("filter"):
        unseen = ", leaving out any pair known to have trained it" * (rules["preset"] != "paper")
        yield f"Agreement was measured before and after a random-forest filter{unseen}."
        yield "The gain in the shared fraction was tested across subjects, with probes as further clusters."
    if given.get("select") == "data":
        yield (
            "Within each fold, the forests took the features whose association with reliability was above 0.1, and "
            "the stronger of any two that correlated above 0.9."
        )
    scaled = ", after dividing the count by the share of probes measured in the sample" * rules["scale_loads"]
    yield f"Loads were analysed as log10(count + 1){scaled}."
    if record["command"] != "sem detect":
        yield "Agreement between replicates was the two-way, absolute-agreement, single-rating intraclass correlation."
    yield f"The analysis used epibridge {record['versions']['epibridge']} with the {rules['preset']} preset."


def _paragraph(result: pd.DataFrame, record: RunRecord) -> Section:
    return Section("Methods", [" ".join(_sentences(record))])


SECTIONS = [
    ReportSection("sem methods", ("sem detect", "sem reliability", "sem train-filter"), _paragraph, 90),
    ReportSection("sem loads", ("sem detect",), _loads, 10),
    ReportSection("sem load against age", ("sem detect",), _age, 20),
    ReportSection("sem subtypes", ("sem detect",), _subtypes, 30),
    ReportSection("sem replicate agreement", ("sem reliability",), _agreement, 10),
    ReportSection("sem filtered agreement", ("sem reliability", "sem train-filter"), _filtered, 15),
    ReportSection("sem unreliability", ("sem reliability",), _features, 20),
    ReportSection("sem reference size", ("sem reliability",), _size, 30),
    ReportSection("sem filter", ("sem train-filter",), _filter, 10),
]
