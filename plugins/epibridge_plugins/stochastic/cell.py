"""One CpG in single cells: a two-state Markov chain."""

import numpy as np
import pandas as pd

from epibridge.errors import UsageError
from epibridge.record import recorded
from epibridge_plugins.stochastic.options import MOST_STEPS, check_shares

_MOST_CELLS = 10**12


@recorded("stochastic cell")
def single_cell(
    gain: float, loss: float, steps: int, *, start: float = 0.0, cells: int | None = None, seed: int = 0
) -> pd.DataFrame:
    """Methylation of a CpG that a cell gains with probability ``gain``, and loses with ``loss``, in each step.

    Returns ``step`` from 0 to ``steps`` and the ``expected`` share of methylated cells, which begins at ``start``.
    With ``cells``, ``simulated`` is that share in one population of so many independent cells.
    """
    check_shares(gain=gain, loss=loss, start=start)
    if not 0 <= steps <= MOST_STEPS:
        raise UsageError(f"--steps must be from 0 to {MOST_STEPS:,}, not {steps}.")
    step = np.arange(steps + 1)
    settled = gain / (gain + loss) if gain + loss else start
    table = pd.DataFrame({"step": step, "expected": settled + (start - settled) * (1.0 - gain - loss) ** step})
    if cells is None:
        return table
    if not 1 <= cells <= _MOST_CELLS:
        raise UsageError(f"--cells must be from 1 to {_MOST_CELLS:,}, not {cells}.")
    random = np.random.default_rng(seed)
    methylated = [random.binomial(cells, start)]
    for _ in range(steps):
        now = methylated[-1]
        methylated.append(now + random.binomial(cells - now, gain) - random.binomial(now, loss))
    return table.assign(simulated=np.array(methylated) / cells)
