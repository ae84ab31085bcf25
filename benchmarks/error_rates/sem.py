"""SEM loads between groups that do not differ, the agreement of replicates, and what goes with unreliability."""

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.tree import DecisionTreeRegressor

from epibridge.known_probes.sex_chromosomes import on_sex_chromosomes, sex_chromosome_probes
from epibridge.stats.acceleration import acceleration
from epibridge.stats.icc import icc
from epibridge_plugins import sem
from epibridge_plugins.sem.filters.applying import Forest
from epibridge_plugins.sem.report import age_correlations
from error_rates import coverage, null_rate, share

_IDS = np.array([f"cg{number:08}" for number in range(3000)])
AUTOSOMAL = _IDS[~on_sex_chromosomes(_IDS)]


def _people(random, probes, samples, rate=0.01):
    """Logits with heavy tails, and true outliers at a personal rate."""
    means = random.choice([-2.5, 0, 2], (probes, 1), p=[0.4, 0.15, 0.45]) + random.normal(0, 0.3, (probes, 1))
    noise = random.logistic(0, 0.09, (probes, samples))
    struck = random.random((probes, samples)) < rate * random.lognormal(0, 0.35, samples)
    return means + noise - 1.8 * np.sign(means) * struck


def _frame(logits):
    return pd.DataFrame(special.expit(logits), AUTOSOMAL[: len(logits)]).add_prefix("S")


def _unequal_sexes(random, betas, first):
    linked = sorted(sex_chromosome_probes("X"))[: len(betas) // 40]
    values = np.where(first, random.uniform(0.05, 0.4, (len(linked), 1)), 0.45)
    values = (values + random.normal(0, 0.025, values.shape)).clip(0, 1)
    return sem.detect(pd.concat([betas, pd.DataFrame(values, linked, betas.columns)]))


def _classes(betas):
    return pd.DataFrame({"probe": betas.index, "class": np.digitize(np.nanmean(betas, axis=1), [0.3, 0.7]) + 1})


def _unequal_gaps(random, betas, first):
    return sem.detect(betas.mask((random.random(betas.shape) < 0.2) & first), classes=_classes(betas))


def _controls_as_reference(random, betas, first):
    return sem.detect(betas, reference=betas.loc[:, first])


def loads(random, effort):
    settings = {
        "20% men against women": (_unequal_sexes, 16),
        "one group lacks 20% of values": (_unequal_gaps, 40),
        "30 controls are the reference": (_controls_as_reference, 30),
    }
    for setting, (detect, size) in settings.items():
        first, p = np.arange(80) < size, []
        for _ in range(round(700 * effort)):
            logs = detect(random, _frame(_people(random, 1200, 80, 0.03)), first).filter(like="_log10p1")
            logs = logs.to_numpy()[:, logs.std() > 0]
            p.extend(stats.ttest_ind(logs[first], logs[~first], equal_var=False).pvalue)
        yield null_rate("sem detect", f"loads, {setting}", p)


def age(random, effort):
    truths, rows = [], []
    for trial in range(round(4000 * effort)):
        people = np.repeat(np.arange(40), random.integers(1, 4, 40))
        ages, own = random.normal(size=(2, 40))
        slope = 0.5 * (trial % 2)
        load = (slope * ages + own)[people] + random.normal(0, 0.1, len(people))
        rows.append(age_correlations(pd.DataFrame({"totalSEM_log10p1": load}), 60 + 10 * ages[people], people).iloc[0])
        truths.append(slope / (slope**2 + 1) ** 0.5)
    table = pd.DataFrame(rows)
    yield null_rate("sem detect", "load against age, repeat visits", table["p"][::2])
    yield coverage("sem detect", "load against age, repeat visits", table["95% low"], table["95% high"], truths)


def intraclass(random, effort):
    def log_loads(pairs, between, shift):
        logs = random.normal(3.4, between, (pairs, 1)) + random.normal(0, 0.2, (pairs, 2)) + [0, shift]
        return np.log10(random.poisson(np.exp(logs)) + 1)

    trials = round(3000 * effort)
    for pairs, shift in ((10, 0), (36, 0.1)):
        setting = f"ICC, {pairs} pairs" + ", with a batch shift" * bool(shift)
        yield null_rate("sem reliability", setting, [icc(log_loads(pairs, 0, shift)).p for _ in range(trials)])
        many = log_loads(400_000, 0.6, shift)
        between = np.cov(many.T)[0, 1]
        truth = between / (many.var(axis=0).mean() + many.mean(axis=0).var(ddof=1))
        fits = pd.DataFrame(vars(icc(log_loads(pairs, 0.6, shift))) for _ in range(trials))
        yield coverage("sem reliability", setting, fits["lower"], fits["upper"], truth)
    fits = []
    for _ in range(trials):
        ages = random.uniform(20, 80, 20)
        logs = 0.01 * ages[:, None] + random.normal(0, 0.2, (20, 1)) + random.normal(0, 0.1, (20, 2))
        fits.append(vars(icc(acceleration(logs.ravel(), ages.repeat(2)).reshape(-1, 2))))
    fits = pd.DataFrame(fits)
    yield coverage("sem reliability", "ICC adjusted for age, 20 pairs", fits["lower"], fits["upper"], 0.8)


def _replicates(random, probes=500, pairs=30):
    """Probes and subjects differ in how noisy they are, which no feature of the manifest or the sheet explains."""
    logits = np.tile(_people(random, probes, pairs, 0.03), 2)
    noisy = 0.03 * random.lognormal(0, 1.3, (probes, 1)) * np.tile(random.lognormal(0, 0.4, pairs), 2)
    logits += random.normal(0, 0.03, logits.shape) + 1.5 * (random.random(logits.shape) < noisy.clip(0, 0.2) / 2)
    betas = _frame(logits)
    sheet = pd.DataFrame({"sample": betas.columns, "subject": np.tile(range(pairs), 2)})
    sheet["age"], sheet["sex"] = (
        np.tile(values, 2) for values in (random.uniform(20, 80, pairs), ["F", "M"] * (pairs // 2))
    )
    manifest = pd.DataFrame(
        {
            "Name": betas.index,
            "Relation_to_Island": random.choice(["Island", "Shore", "Shelf", "OpenSea"], probes),
            "Color": random.choice(["Red", "Grn"], probes),
            "SourceSeq": ["CG" * times for times in random.integers(1, 6, probes)],
            "DHS": random.random(probes) < 0.2,
        }
    )
    return betas, sheet, manifest


def _useless_filter():
    """Keeps the probes with many CGs, which in `_replicates` says nothing about their calls."""
    tree = DecisionTreeRegressor().fit([[2], [3]], [0, 1])
    return sem.Filter(
        "a filter", dict.fromkeys(["hypo", "hyper"], Forest.from_fitted(["source_cpgs"], [tree])), 60, None
    )


def replicates(random, effort):
    summaries, features, options = [], [], {"cells": "none", "draws": 0, "filter": _useless_filter()}
    for _ in range(round(260 * effort)):
        betas, sheet, manifest = _replicates(random)
        betas.iloc[:, 30:] = betas.iloc[:, 30:].mask(random.random((len(betas), 30)) < 0.1)
        result = sem.reliability(betas, sheet, manifest=manifest, classes=_classes(betas), **options)
        summaries.append(result.summary)
        features.append(result.features)
    summary, features = pd.concat(summaries), pd.concat(features)
    yield null_rate("sem reliability", "shift, one replicate lacks 10% of values", summary["p_shift"])
    directions = summary[summary["load"].isin(["hypoSEM", "hyperSEM", "totalSEM"])]
    yield null_rate("sem reliability", "gain from a useless filter", directions["p_gain"])
    for setting, names in (
        ("features of probes", ["island", "colour", "source_cpgs", "dnase"]),
        ("features of subjects", ["age", "female", "probes_tested"]),
    ):
        yield null_rate("sem reliability", setting, features["p"][features["feature"].isin(names)])
    real = features.query("feature == 'class' and direction == 'hyper'")["p"]
    yield share("sem reliability", "a real feature of probes", "found at p < 0.05", real < 0.05, at_least=0.8)


SIMULATIONS = [loads, age, intraclass, replicates]
