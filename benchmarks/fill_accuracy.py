"""The error of each missing-data rule on a real matrix that has all of some clocks' probes.

python benchmarks/fill_accuracy.py BETAS CLOCK... [--groups SHEET ABSENT_PROBES | --halves ABSENT_PROBES]
"""

import argparse
import logging

import numpy as np
import pandas as pd

import epibridge

DRAWS = 200


def absent_probes(betas, clock, random):
    """Random probes are absent from every sample."""
    truth = epibridge.apply(betas, clock, missing="error")[clock.name]
    for share in (0.1, 0.29):
        errors, covered = {"drop": [], "mean": [], "fill": []}, []
        for _ in range(DRAWS):
            kept = betas[random.permutation(len(betas)) >= int(share * len(betas))]
            for rule in errors:
                table = epibridge.apply(kept, clock, missing=rule)
                errors[rule].append(table[clock.name] - truth)
            covered.append(errors["fill"][-1].abs() <= 2 * table[f"{clock.name}_fill_se"])
        cells = " | ".join(f"{np.sqrt(np.nanmean(np.square(found))):.1f}" for found in errors.values())
        print(f"| {clock.name} | {share:.0%} | {cells} | {np.mean(covered):.0%} |")


def mixed_arrays(betas, clock, sheet, dropped):
    """One group lacks the ``dropped`` probes."""
    truth = epibridge.apply(betas, clock).set_index("sample")[clock.name]
    old, young, men = sheet["age"] > 70, sheet["age"] < 50, sheet["sex"] == "M"
    pairs = {"Over 70, against under 50": (old, young), "Under 50, against over 70": (young, old), "Men": (men, ~men)}
    for name, (masked, whole) in pairs.items():
        files = [betas[sheet.index[whole]], betas[sheet.index[masked]].drop(dropped, errors="ignore")]
        runs = [epibridge.apply(files[1], clock), epibridge.apply(files, clock, missing="mean", pool=True)]
        runs = [run.set_index("sample").loc[files[1].columns] for run in [*runs, epibridge.apply(files, clock)]]
        errors = [(run[clock.name] - truth).dropna() for run in runs]
        covered = (errors[-1].abs() <= 2 * runs[-1][f"{clock.name}_fill_se"]).mean()
        print(f"| {name} | {' | '.join(f'{each.mean():.2f}' for each in errors)} | {covered:.0%} |")


def halves(betas, clock, dropped, random):
    """A random half of the samples lacks the ``dropped`` probes, and then the other half. In SDs of the score."""
    betas = betas.dropna()
    truth, errors, covered = epibridge.apply(betas, clock)[clock.name], {"drop": [], "fill": []}, []
    for half in (random.permutation(len(truth)) % 2 == 0 for _ in range(10)):
        for masked in (half, ~half):
            given = betas.mask(np.outer(betas.index.isin(dropped), masked))
            for rule in errors:
                table = epibridge.apply(given, clock, missing=rule)
                errors[rule].append((table[clock.name] - truth)[masked])
            covered.append(errors["fill"][-1].abs() <= 2 * table[f"{clock.name}_fill_se"][masked])
    cells = " | ".join(f"{np.mean(found) / truth.std():.3f}" for found in errors.values())
    print(f"| {clock.name} | {cells} | {np.mean(covered):.0%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("betas")
    parser.add_argument("clocks", nargs="+")
    parser.add_argument("--groups", nargs=2, metavar=("SHEET", "ABSENT_PROBES"))
    parser.add_argument("--halves", metavar="ABSENT_PROBES")
    arguments = parser.parse_args()
    logging.getLogger("epibridge").setLevel(logging.ERROR)
    matrix, random = epibridge.open_matrix(arguments.betas), np.random.default_rng(0)
    for clock in epibridge.load_clocks(arguments.clocks):
        betas = pd.DataFrame(matrix.select(clock.probes).take(clock.probes), clock.probes, matrix.samples)
        if arguments.groups:
            sheet, dropped = (pd.read_csv(path, index_col=0, dtype={0: str}) for path in arguments.groups)
            mixed_arrays(betas, clock, sheet, dropped.index)
        elif arguments.halves:
            halves(betas, clock, pd.read_csv(arguments.halves, index_col=0).index, random)
        else:
            absent_probes(betas, clock, random)
