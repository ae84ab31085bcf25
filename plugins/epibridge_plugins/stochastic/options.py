"""The options that ``fit``, ``simulate`` and ``build`` share, and checks of their ranges."""

import math
from dataclasses import dataclass
from pathlib import Path

from epibridge.errors import UsageError
from epibridge.options import option

MOST_STEPS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class EffectOptions:
    """Which samples and CpGs give the effects of age, and how finely time is divided."""

    controls: str | None = option(None, "Use these samples alone.", metavar="COLUMN=VALUE")
    min_coverage: float = option(0.7, "The share of the CpGs that the matrix, and each sample, must have.")
    steps_per_year: float = option(35.0, "Time steps in a year.")
    agree_with: Path | None = option(None, "Reduced clock: keep the CpGs that behave alike in this second matrix.")
    agree_samples: Path | None = option(None, "The second matrix's sample sheet.")
    agree_within: float = option(0.1, "The two matrices' young means must differ by less than this.")

    def __post_init__(self) -> None:
        check_positive(steps_per_year=self.steps_per_year, agree_within=self.agree_within)
        check_shares(min_coverage=self.min_coverage)
        if self.agree_samples is not None and self.agree_with is None:
            raise UsageError("--agree-samples goes with --agree-with.")


def check_positive(**values: float | None) -> None:
    """Raise `UsageError` unless each option that was given is a finite number above 0."""
    for name, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise UsageError(f"--{name.replace('_', '-')} must be above 0, not {value:g}.")


def check_shares(**values: float) -> None:
    """Raise `UsageError` unless each option is from 0 to 1."""
    for name, value in values.items():
        if not 0 <= value <= 1:
            raise UsageError(f"--{name.replace('_', '-')} must be from 0 to 1, not {value:g}.")
