"""Clocks against R.

R has its own copy of the core clocks' published weights, so a changed clock file fails. For the other kinds of model,
and the calibration, the weights are ours, so those test the arithmetic.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import epibridge
from epibridge import Clock, InputError
from epibridge.plugin import Check, Comparison, Matrix, RSession, blood_means, blood_profile, bmiq
from epibridge_r import script

CORE = ("Horvath", "Hannum", "Zhang", "PhenoAge", "StocH", "StocZ", "StocP", "CausAge", "DamAge", "AdaptAge", "EpiTOC2")
_TOLERANCE = 1e-9
_OWN = "own R script"
_SCRIPT = script("clocks")
_WEIGHTS = _SCRIPT.with_name("core_weights.csv")
_MODELS_SCRIPT = script("catalogue")
_MOST_SAMPLES = 24
_SUMMARISED = ("epiTOC1", "stemTOC", "MiAge", "SmokingIndex", "CRPScore", "CHIP_TET2")


def generated(clock: Clock, samples: int = 12, gaps: float = 0.01) -> pd.DataFrame:
    """Noisy blood on every probe that the clock reads."""
    random, probes = np.random.default_rng(1), list(clock.background or clock.probes)
    noise = random.normal(0, 0.03, (len(probes), samples))
    betas = (np.nan_to_num(blood_means(probes), nan=0.5)[:, None] + noise).clip(0.001, 0.999)
    betas[random.random(betas.shape) < gaps] = np.nan
    return pd.DataFrame(betas, probes)


def _clock(name: str, r: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    clock = epibridge.load_clock(name)
    matrix = matrix or epibridge.open_matrix(generated(clock))
    scored = partial(epibridge.apply, matrix, missing="drop", min_coverage=0, partial_array=True)
    ours = scored(clock)[[name, f"{name}_tnsc2"] if clock.summary else name]
    block = matrix.load() if clock.normalize else matrix.select(clock.probes)
    data = {"betas": block.values, "probes": block.probes}
    yield Comparison(
        name,
        f"{_OWN}, written from the paper",
        ours,
        r.call(_SCRIPT, "score", clock=name, weights=_WEIGHTS, **data),
        _TOLERANCE,
    )
    if name == "EpiTOC2" and r.versions(["EpiMitClocks"])["EpiMitClocks"]:
        # The authors' function gives no score to a sample with a gap.
        whole = pd.DataFrame(block.values, block.probes, matrix.samples).dropna()
        ours = epibridge.apply(whole, clock, min_coverage=0)[[name, f"{name}_tnsc2"]]
        theirs = r.call(_SCRIPT, "epimitclocks", betas=whole.to_numpy(), probes=list(whole.index))
        yield Comparison(name, "EpiMitClocks::epiTOC2", ours, theirs, _TOLERANCE)
    if (
        name.startswith("Stoc")
        and (published := epibridge.downloaded("glmStocALL"))
        and r.versions(["glmnet"])["glmnet"]
    ):
        [fit] = [fit for fit in epibridge.load_clocks(published) if fit.name == name]
        yield Comparison(name, "glmnet on the authors' glmStocALL.Rd", ours, scored(fit, engine="r")[name], _TOLERANCE)


def _fill(r: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    clock = epibridge.load_clock("Horvath")
    betas = generated(clock, gaps=0).drop(clock.probes[::7])
    ours = epibridge.apply(betas, clock)[["Horvath", "Horvath_fill_se"]]
    data = {"betas": betas.to_numpy(), "probes": list(betas.index), "means": blood_means(clock.probes)}
    theirs = r.call(_SCRIPT, "fill_horvath", weights=_WEIGHTS, **data)
    yield Comparison("clocks fill", _OWN, ours, theirs, _TOLERANCE)


def _import(r: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    """glmnet fits a clock and predicts with it; we read the saved fit without R."""
    clock = epibridge.load_clock("Hannum")
    betas = generated(clock, samples=80, gaps=0)
    ages = clock.linear_score(betas.to_numpy()) + np.random.default_rng(2).normal(0, 1, betas.shape[1])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "fit.rds")
        theirs = r.call(_SCRIPT, "fit_and_predict", betas=betas.to_numpy(), probes=clock.probes, ages=ages, file=file)
        ours = epibridge.apply(betas, file)["fit"]
    yield Comparison("clocks import", "glmnet::cv.glmnet and predict", ours, theirs, _TOLERANCE)


def _betas(clock: Clock, matrix: Matrix | None) -> pd.DataFrame:
    """Complete betas in the clock's order: the user's first samples, or generated ones."""
    if matrix is None:
        return generated(clock, gaps=0)
    probes = list(clock.background or clock.probes)
    values = matrix.select(probes).take(probes)[:, :_MOST_SAMPLES]
    if np.isnan(values).any():
        raise InputError(f"this check needs every probe of {clock.name}, with no missing value.")
    return pd.DataFrame(values, probes)


def _compare(check: str, ours: Any, theirs: Any, tolerance: float = 1e-9) -> Comparison:
    return Comparison(f"clocks {check}", _OWN, ours, theirs, tolerance, relative=True)


def _summary(name: str, r: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    clock = epibridge.load_clock(name)
    betas = _betas(clock, matrix)
    tables = {"weights": clock.weights, "baselines": clock.own(clock.baselines), "rates": clock.own(clock.rates)}
    settings = {"summary": clock.summary, "standardise": bool(clock.normalize)}
    theirs = r.call(_MODELS_SCRIPT, "summarise", betas=betas.to_numpy(), **settings, **tables)
    # R's optimize finds a minimum to about the root of the machine's precision.
    yield _compare(name, epibridge.apply(betas, clock)[name], theirs, 1e-6 if clock.summary == "decay" else 1e-9)


def _components(r: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    """R takes the published route, through the Cox score's mean and SD, which the clock file multiplies out."""
    clock = epibridge.load_clock("GrimAge2")
    betas = _betas(clock, matrix)
    ages, females = np.linspace(40, 90, betas.shape[1]), np.arange(betas.shape[1]) % 2
    sheet = pd.DataFrame({"sample": betas.columns.astype(str), "age": ages, "sex": np.where(females, "F", "M")})
    cox, moments = clock.provenance["cox_weights"], clock.provenance["moments"]
    theirs = r.call(
        _MODELS_SCRIPT,
        "grimage",
        terms=np.vstack([np.ones_like(ages), ages, betas]),
        models=np.array(
            [
                [part.intercept, part.covariates.get("age", 0), *(part.coefficients.get(p, 0) for p in clock.probes)]
                for part in clock.components
            ]
        ),
        females=females.astype(float),
        cox=np.array([cox[term] for term in (*(part.name for part in clock.components), "Age", "Female")]),
        moments=np.array([moments[of][moment] for of in ("COX", "Age") for moment in ("mean", "sd")]),
    )
    yield _compare(clock.name, epibridge.apply(betas, clock, samples=sheet)[clock.name], theirs)


def _quantiles(r: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    clock = epibridge.load_clock("DunedinPACE")
    # Rounding makes ties.
    betas = _betas(clock, matrix).round(4)
    weights = np.array([clock.coefficients.get(probe, 0.0) for probe in clock.background])
    target = np.array(list(clock.background.values()))
    theirs = r.call(_MODELS_SCRIPT, "on_quantiles", betas=betas.to_numpy(), target=target, weights=weights)
    yield _compare(clock.name, epibridge.apply(betas, clock)[clock.name], clock.intercept + theirs)


def _layers(name: str, r: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    clock = epibridge.load_clock(name)
    betas = _betas(clock, matrix)
    signal = betas.to_numpy()
    for layer in clock.layers:
        settings = {"weights": layer.matrix(), "biases": layer.biases, "activation": layer.activation}
        signal = np.reshape(r.call(_MODELS_SCRIPT, "layer", signal=signal, **settings), (len(layer.biases), -1))
    yield _compare(name, epibridge.apply(betas, clock, waive=name)[name], signal)


def _calibration(r: RSession, matrix: Matrix | None) -> Iterator[Comparison]:
    """R finds the shapes with optim and the modes with density, so the two agree only closely."""
    ids, means = blood_profile()[0][::50], blood_profile()[1][::50]
    if matrix is None:
        noisy = 0.04 + 0.9 * means**1.1 + np.random.default_rng(1).normal(0, 0.01, len(means))
        sample = noisy.clip(0.001, 0.999)
    else:
        probes = ids.astype(str).tolist()
        sample = matrix.select(probes).take(probes)[:, 0]
    usable = (sample > 0) & (sample < 1)
    sample, target = sample[usable], means[usable]
    try:
        ours = bmiq.calibrate(sample, sample, bmiq.fit_target(target))
    except bmiq.NoMixture:
        raise InputError("this check needs a whole array.") from None
    theirs = r.call(script("calibration"), "calibrate", sample=sample, target=target)
    yield Comparison("clocks calibration", _OWN, ours, theirs, 1e-4)


CHECKS = [
    *(Check(f"clocks {name}", (), partial(_clock, name)) for name in CORE),
    Check("clocks fill", (), _fill),
    Check("clocks import", ("glmnet",), _import),
    *(Check(f"clocks {name}", (), partial(_summary, name)) for name in _SUMMARISED),
    Check("clocks GrimAge2", (), _components),
    Check("clocks DunedinPACE", (), _quantiles),
    *(Check(f"clocks {name}", (), partial(_layers, name)) for name in ("AltumAge", "GPAge10")),
    Check("clocks calibration", (), _calibration),
]
