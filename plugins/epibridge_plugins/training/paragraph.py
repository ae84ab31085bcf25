"""The methods paragraph of each command, written from its run record."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from epibridge import InputError, run_record
from epibridge_plugins.training.options import Model

_PORTER = "Porter et al. (2021, Aging Cell 20:e13492)"
OPENINGS = {
    "train fit": "We trained an elastic-net clock.",
    "train causal": "Following Ying et al. (2024, Nature Aging 4:231-246), we trained an elastic-net clock of age.",
    "train knockout": f"Following {_PORTER}, we repeatedly trained elastic-net clocks and removed their sites.",
    "train transfer": f"Following {_PORTER}, we trained an elastic-net clock in each group and tested it in all.",
    "train screen": "We regressed each site on age.",
    "train trajectories": "At each site we tested a natural spline in age (knots at the quartiles) against a line.",
    "enrich": "We compared the set of sites with the rest of its background.",
}
_Facts = dict[str, Any]


def methods_paragraph(result: pd.DataFrame) -> str:
    """What was done, for a paper's methods section. ``result`` is any table of `train` or `enrich`."""
    record = run_record(result)
    command, options, details = record["command"], record["options"], record["details"]
    if command not in OPENINGS:
        raise InputError(f"This table comes from {command}, not from train or enrich.")
    if command == "enrich":
        body = _enrichment(result, options)
    else:
        body = _clocks(options, details) if "model" in options else _site_tests(options, details)
    preset = "the paper preset" if options["preset"] == "paper" else "the default preset"
    return " ".join([OPENINGS[command], *body, f"We used epibridge {record['versions']['epibridge']} with {preset}."])


def _samples(details: _Facts, treated: str) -> str:
    samples, groups, reasons = (details["groups"][key] for key in ("samples", "groups", "by"))
    if groups == samples:
        return f"The {samples:,} samples were taken as unrelated."
    return f"The {samples:,} samples formed {groups:,} groups (by {', '.join(reasons)}), which {treated}."


def _clocks(options: _Facts, details: _Facts) -> Iterator[str]:
    model, preparation = Model(**options["model"] or {}), options["preparation"] or {}
    if causal := details.get("clock", {}).get("causal"):
        colocalised = f" and PP.H4 above {causal['min_h4']:g}" if "min_h4" in causal else ""
        yield f"Candidates were the {causal['kind']} sites with an FDR under {causal['fdr']:g}{colocalised}."
        yield f"Penalties fell with the causality score (tau {causal['tau']:g}; limits: {causal['limits']})."
        if options.get("time"):
            beside = ", ".join(["age", *details["covariates"]])
            yield f"Held-out age acceleration entered a Cox model of {options['event']}, beside {beside}."
        if isinstance(options["tau"], list) and len(options["tau"]) > 1:
            rule = "the evidence for survival" if options.get("choose") == "survival" else "the error in age"
            yield f"Tau was chosen among {len(options['tau'])} values by {rule} in cross-validation."
    yield _samples(details, "were never split between training and testing")
    if preparation.get("combat"):
        yield f"Effects of {preparation['combat']} were removed from the training samples with ComBat."
    if preparation.get("select"):
        yield f"Sites were selected in the training samples by the statistic {preparation['select']}."
    if options.get("compare"):
        yield "Other ways of selecting sites were compared on the same folds."
    if details.get("subsample", 1) < 1:
        yield f"Each clock drew {details['subsample']:.0%} of the training samples."
    chosen = f"chosen by {model.folds}-fold cross-validation (rule {model.rule})"
    yield f"Alpha was {model.alpha:g}, and lambda was {chosen if model.penalty is None else f'{model.penalty:g}'}."
    yield f"The convergence threshold was {details['threshold']:g}."
    if options["holdout"]:
        yield f"About {options['holdout']:.0%} of the samples were held out for testing (seed {options['seed']})."
    if batches := details.get("confounding"):
        where = "could be measured only within batches" if "within batches" in details else "was tested across batches"
        yield f"The target followed {batches['column']}, and accuracy {where}."


def _site_tests(options: _Facts, details: _Facts) -> Iterator[str]:
    if details.get("covariates"):
        yield f"The models were adjusted for {', '.join(details['covariates'])}."
    if options.get("tissue"):
        yield f"Age, {options['tissue']} and their interaction had type II tests."
    yield _samples(details, "were the clusters of the standard errors")
    robust = options["preset"] != "paper" or options["group"]
    tests = "Wald tests with leverage-corrected sandwich errors" if robust else "ordinary F-tests"
    yield f"P-values came from {tests}, and were adjusted by the method of Benjamini and Hochberg (1995)."


def _enrichment(table: pd.DataFrame, options: _Facts) -> Iterator[str]:
    if not table["p"].count():
        yield "No tests were made."
        return
    if options.get("sign"):
        yield f"The set was limited to sites with a {options['sign']} effect."
    tests, paper = table["test"].unique().tolist(), options["preset"] == "paper"
    if by_sites := [test for test in tests if test != "wallenius"]:
        sites = "every site" if paper else "one random site of each cluster with gaps of up to 1 kb"
        yield f"The tests ({', '.join(by_sites)}) used {sites}."
    if "wallenius" in tests:
        yield (
            "Gene sets were tested by Wallenius' distribution, allowing for each gene's number of probes "
            "(Young et al. 2010, Genome Biology 11:R14; Phipson et al. 2016, Bioinformatics 32:286-288)."
        )
        if not paper:
            yield "A site in several genes counted for the one with the most probes."
    yield "P-values were adjusted by the method of Benjamini and Hochberg (1995)."
