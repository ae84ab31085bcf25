"""Effects and SEs from whatever a file gives in their place, and checks that its columns are what they seem."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy.special import ndtri_exp

from epibridge import InputError
from epibridge.plugin import Floats
from epibridge_plugins.mr.files.formats import Metadata
from epibridge_plugins.mr.files.values import numbers, parse_roles
from epibridge_plugins.mr.methods.basics import Z_95

P_ROLES = ("p", "log10p")
_FEWEST_ROWS_TO_JUDGE = 10


def with_sample_sizes(rows: pl.DataFrame, stated: Metadata) -> pl.DataFrame:
    """Fill ``n``, and ``case_information``: cases × controls / (cases + controls). A row's own figures come first."""
    n, cases, controls = (
        pl.when(pl.col(role) > least).then(role) if role in rows else pl.lit(None, pl.Float64)
        for role, least in (("n", 3), ("cases", 0), ("controls", 0))
    )
    n = pl.coalesce(n, cases + controls, pl.lit(stated.n, pl.Float64))
    controls = pl.coalesce(controls, pl.when(n > cases).then(n - cases), pl.lit(stated.controls, pl.Float64))
    cases = pl.coalesce(cases, pl.lit(stated.cases, pl.Float64))
    return rows.with_columns(n=n, case_information=cases * controls / (cases + controls))


def with_effects(rows: pl.DataFrame, roles: Mapping[str, str], name: str, z_only: bool) -> pl.DataFrame:
    """Fill ``beta`` and ``se`` in parsed ``rows`` of the file ``name``. With ``z_only`` a bare z has an SE of 1."""
    beta, se, eaf, n, z = (pl.col(role) for role in ("beta", "se", "eaf", "n", "z"))
    if "variance" in roles:
        rows = rows.with_columns(se=pl.col("variance").sqrt())
    if "ratio" in roles and "beta" not in roles:
        if (rows["ratio"] < 0).any():
            raise InputError(f"{name}: column {roles['ratio']} has negative values, so it is no ratio.")
        rows = rows.with_columns(beta=pl.col("ratio").log())
    elif "beta" not in roles:
        scale = pl.lit(1.0) if z_only else 1 / (2 * eaf * (1 - eaf) * (n + z**2)).sqrt()
        has_se = "se" in roles or "variance" in roles
        return rows.with_columns(beta=z * se) if has_se else rows.with_columns(beta=z * scale, se=scale)
    if roles.keys() >= {"lower", "upper"} and ("ratio" in roles) != ("beta" in roles):
        lower, upper = (pl.col(end) if "beta" in roles else pl.col(end).log() for end in ("lower", "upper"))
        rows = rows.with_columns(se=se.fill_null((upper - lower) / (2 * Z_95)))
    if "z_of_p" in rows:
        return rows.with_columns(se=beta.abs() / pl.col("z_of_p"))
    return rows.with_columns(se=se.fill_null(beta / z)) if "z" in roles else rows


def z_of_p(block: pl.DataFrame, roles: Mapping[str, str]) -> Floats:
    """The |z| of each two-sided p of an unparsed ``block``: infinite for 0, and NaN for a cell that is no p."""
    cells = block[roles.get("log10p") or roles["p"]].cast(pl.String).str.strip_chars()
    if "log10p" in roles:
        log10 = -cells.cast(pl.Float64, strict=False).abs()
    else:
        # Text can hold a p such as 1e-400, which a float cannot.
        digits, power = cells.str.to_lowercase().str.split_exact("e", 1).struct.unnest().cast(pl.Float64, strict=False)
        log10 = digits.log10() + power.fill_null(0)
    logs = log10.to_numpy() * np.log(10)
    return np.asarray(np.abs(ndtri_exp(np.where(logs <= 0, logs, np.nan) - np.log(2))))


def check_against_p(block: pl.DataFrame, roles: Mapping[str, str], name: str, option: str) -> None:
    """Raise `InputError` if effect / SE contradicts the p-values in most rows of an unparsed ``block``."""
    effect = next(role for role in ("beta", "ratio", "z") if role in roles)
    error = next((role for role in ("se", "variance", "z") if role in roles), None)
    if error is None:
        return
    used = {role: roles[role] for role in (effect, error)}
    rows = parse_roles(block, used, name)
    rows = with_effects(rows if "se" in rows else rows.with_columns(se=pl.lit(None, pl.Float64)), used, name, True)
    with np.errstate(divide="ignore", invalid="ignore"):
        ours, theirs = np.abs(numbers(rows, "beta") / numbers(rows, "se")), z_of_p(block, roles)
    # Rounding rules a z near 0.
    judged = np.isfinite(ours + theirs) & (np.maximum(ours, theirs) > 0.5)
    ours, theirs = ours[judged], theirs[judged]
    if len(ours) < _FEWEST_ROWS_TO_JUDGE or (np.ptp(theirs) == 0 < np.ptp(ours)):
        return  # Too few rows, or a placeholder for p.
    # Genomic control moves every z a little, and the t distribution or a floor on p moves large ones more.
    leeway = 1.3 + np.minimum(ours, theirs) / 20
    apart = (ours > leeway * theirs) & (theirs < 8) | (theirs > leeway * ours)
    if apart.mean() > 0.5:
        column = roles.get("log10p") or roles["p"]
        raise InputError(
            f"{name}: {' / '.join(used.values())} contradicts {column} in {apart.mean():.0%} of the rows checked, with "
            f"a median |z| of {np.median(ours):.3g} against {np.median(theirs):.3g}. Name the right columns with "
            f"{option}: beta= or ratio=, and se= or variance=. If it is {column} that belongs to another test, "
            "give p=none."
        )


def refuse_ratios(effects: pl.Series, name: str, option: str, column: str) -> None:
    """Raise `InputError` if ``effects`` that were taken for betas look like odds ratios."""
    near_one = effects.is_between(0.67, 1.5).sum() > len(effects) / 2
    if len(effects) >= _FEWEST_ROWS_TO_JUDGE and (effects > 0).all() and near_one:
        raise InputError(
            f"{name}: the effects in {column} are all positive and mostly near 1, like odds ratios. "
            f"Say which they are with {option} ratio={column} or {option} beta={column}."
        )
