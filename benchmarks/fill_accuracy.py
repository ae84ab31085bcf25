"""The error of each missing-data rule on a real matrix that has all of some clocks' probes.

python benchmarks/fill_accuracy.py BETAS CLOCK...
"""

import logging
import sys

import numpy as np
import pandas as pd

import epibridge

DRAWS = 200

if __name__ == "__main__":
    logging.getLogger("epibridge").setLevel(logging.ERROR)
    matrix = epibridge.open_matrix(sys.argv[1])
    random = np.random.default_rng(0)
    for clock in epibridge.load_clocks(sys.argv[2:]):
        betas = pd.DataFrame(matrix.select(clock.probes).take(clock.probes), clock.probes)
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
