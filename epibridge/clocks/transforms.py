"""Named functions from a clock's weighted sum to its unit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from epibridge.arrays import Floats
from epibridge.registry import registry


@dataclass(frozen=True)
class Transform:
    """``function`` maps sums to scores, and ``slope`` is its derivative; ``inverse`` is for training."""

    name: str
    function: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats] | None = None

    @staticmethod
    def named(name: str | None) -> "Transform":
        """The registered transform of this name; the identity for None."""
        return IDENTITY if name is None else registry().get("transforms", name)


IDENTITY = Transform("identity", np.asarray, np.ones_like, np.asarray)
