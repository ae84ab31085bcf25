"""A clock's results in one run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from epibridge.arrays import Bools, Floats
from epibridge.errors import count, some

MADE_FOR = "it was made for"


@dataclass
class Scores:
    """Each array has shape (samples,), and a score is NaN where it is withheld.

    ``parts`` has the score under ``""`` and any further outputs. ``notes`` say what was filled or withheld,
    each under a topic in words that fit any clock.
    """

    coverage: Floats
    absent: list[str]
    gaps: int
    background_coverage: Floats | None = None
    background_absent: int = 0
    background_narrowed: bool = False
    corrected_for_filter: bool = False
    parts: dict[str, Floats] = field(default_factory=dict)
    fill_se: Floats | None = None
    depth_se: Floats | None = None
    # How much the score moves with its weighted sum.
    slope: Floats | float = 1.0
    calibrated_to: str | None = None
    fell_back: bool = False
    notes: dict[str, str] = field(default_factory=dict)
    withheld: dict[str, set[str]] = field(default_factory=dict)

    def columns(self, name: str) -> dict[str, Floats]:
        """The output columns of a clock called ``name``."""
        about = {"coverage": self.coverage, "background_coverage": self.background_coverage, "fill_se": self.fill_se}
        about["depth_se"] = self.depth_se
        named = {f"{name}_{part}": values for part, values in (about | self.parts).items() if values is not None}
        return {name: named.pop(f"{name}_")} | named

    def withhold(self, samples: Sequence[str], withheld: Bools, reason: str) -> None:
        """Note the samples that get no score, if there are any."""
        if names := list(compress(samples, withheld)):
            message = f"no score for {count(len(names), 'sample')} ({some(names)}): {reason}."
            self.notes[f"Some samples have no score, as {reason}"] = message
            self.withheld[reason] = set(names)

    def reasons(self, samples: Sequence[str]) -> str:
        """Why these samples have no score."""
        return "; ".join(reason for reason, names in self.withheld.items() if not names.isdisjoint(samples))


def why_withheld(samples: Sequence[str], runs: Sequence[tuple[slice, Mapping[str, Scores]]]) -> list[str | None]:
    """Each sample's missing scores with their reasons. A clock for another tissue is no fault of the sample's."""
    found: list[dict[str, list[str]]] = [defaultdict(list) for _ in samples]
    for rows, results in runs:
        for clock, scores in results.items():
            reasons = {reason: names for reason, names in scores.withheld.items() if not reason.startswith(MADE_FOR)}
            for row in rows.start + np.flatnonzero(np.isnan(scores.parts[""])) if reasons else ():
                for reason in (reason for reason, names in reasons.items() if samples[row] in names):
                    found[row][reason].append(clock)
    return ["; ".join(f"no {some(clocks)}, as {reason}" for reason, clocks in own.items()) or None for own in found]
