"""The transforms that published clocks use."""

import numpy as np

from epibridge.clocks.transforms import Transform

# Horvath 2013: logarithmic up to adulthood at 20 years, linear after it.
HORVATH = Transform(
    "horvath",
    function=lambda x: np.where(x < 0, 21 * np.exp(np.minimum(x, 0)) - 1, 21 * x + 20),
    slope=lambda x: 21 * np.exp(np.minimum(x, 0)),
    inverse=lambda age: np.where(age <= 20, np.log((age + 1) / 21), (age - 20) / 21),
)

TRANSFORMS = [HORVATH]
