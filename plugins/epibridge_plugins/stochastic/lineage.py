"""Which samples a clock was built from, recorded without putting their ids in a file that will be shared."""

import hashlib
from collections.abc import Sequence

import numpy as np

from epibridge.arrays import Bools, Floats
from epibridge.clocks.model import Clock

KEY = "built_from"


def fingerprints(samples: Sequence[str], ages: Floats) -> list[str]:
    """A digest of each id and age in whole years. The age tells apart cohorts that both have a sample ``S1``."""
    texts = (f"{sample}\n{age:.0f}" for sample, age in zip(samples, np.floor(ages), strict=True))
    return ["s" + hashlib.sha256(text.encode()).hexdigest()[:12] for text in texts]


def built_from(clock: Clock, samples: Sequence[str], ages: Floats) -> Bools:
    """Which of ``samples`` went into ``clock``. Another sheet may have rounded their ages differently."""
    recorded = clock.provenance.get(KEY)
    if not isinstance(recorded, list):
        return np.zeros(len(samples), dtype=bool)
    return np.asarray(np.any([np.isin(fingerprints(samples, ages + off), recorded) for off in (-1, 0, 1)], axis=0))
