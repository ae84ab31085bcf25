"""Reading a clock file: its keys, and which of them go together."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from epibridge.clocks.engine.network import ACTIVATIONS, Layer
from epibridge.clocks.engine.normalize import NORMALIZERS, WITHIN_COHORT
from epibridge.clocks.engine.summaries import SUMMARIES
from epibridge.clocks.format import values
from epibridge.clocks.format.values import Parser, Unweighted, fields, list_of, one_of, under
from epibridge.clocks.format.yaml_text import read_yaml
from epibridge.clocks.model import Clock, Component, Example, WeightedSum
from epibridge.clocks.transforms import Transform
from epibridge.errors import InputError, some
from epibridge.record import record_input

FORMAT = 1
SCHEMA = Path(__file__).with_name("clock.schema.json")
# The shipped clocks use the first three. Files that users wrote or exported may have any.
VERIFIED = ("authors-code", "authors-weights", "second-hand", "independent", "weights-only")
_SEXES = ("female", "male")
_RESERVED_PARTS = ("coverage", "background_coverage", "fill_se", "EAA", "IAA")


def read_clock(path: str | os.PathLike[str]) -> Clock:
    """Read and check a clock file. An error names the file and the key."""
    file = record_input(path)
    return parse_clock(read_yaml(file), file.name)


def parse_clock(keys: Any, file: str) -> Clock:
    """A clock from the plain data of `read_yaml`."""
    if not isinstance(keys, dict):
        raise InputError(f"{file} is not a clock file: it needs the keys format, name, unit and coefficients.")
    with under(file):
        if keys.get("format", str(FORMAT)) != str(FORMAT):
            raise InputError(f"format is {keys['format']!s:.40}, but this epibridge reads format {FORMAT}.")
        required = ["format", "name", "unit"] + ["coefficients"] * ("components" not in keys)
        # A forgotten intercept would shift every score, so a weighted sum must state it even when it is 0.
        parsed = fields(keys, KEYS, required + ["intercept"] * keys.keys().isdisjoint({"summary", "layers"}))
        del parsed["format"]
        clock = Clock(**parsed)
        for check in (_check_model, _check_summary, _check_normalize, _check_layers, _check_examples):
            check(clock)
    return clock


def _check_model(clock: Clock) -> None:
    if not any(any(part.coefficients.values()) for part in clock.sums()):
        raise InputError("coefficients: there must be at least one that is not 0.")
    if isinstance(clock.coefficients, Unweighted) and not (clock.summary or clock.layers):
        raise InputError("coefficients: expected lines such as `cg00000029: 3.25`.")
    for part in clock.sums():
        _check_components(part)


def _check_components(parent: WeightedSum) -> None:
    uses = Counter((part.name, sex) for part in parent.components for sex in _SEXES if part.sex in (None, sex))
    if repeated := sorted({name for (name, _), times in uses.items() if times > 1}):
        raise InputError(f"components: {some(repeated)} is repeated. Two of one name must each have their own sex.")
    if taken := [part.name for part in parent.components if part.name in _RESERVED_PARTS]:
        raise InputError(f"components: {some(taken)} is the name of another output column.")


def _check_summary(clock: Clock) -> None:
    if clock.summary and (clock.intercept or not clock.is_linear or clock.normalize not in (None, *WITHIN_COHORT)):
        raise InputError("summary: a summary takes coefficients alone, with no intercept and no whole-array normalize.")
    if clock.baselines and clock.summary not in ("divisions", "decay") and clock.normalize != "quantiles":
        raise InputError("baselines: they are for the summaries `divisions` and `decay`, and for `quantiles`.")
    if unknown := [probe for probe in (*clock.baselines, *clock.rates) if probe not in clock.coefficients]:
        raise InputError(f"baselines and rates: there is no coefficient for {some(unknown)}.")
    if clock.summary == "divisions" and min(clock.coefficients.values()) <= 0:
        raise InputError("coefficients: the summary `divisions` needs them all above 0.")
    if clock.summary == "divisions" and max(clock.baselines.values(), default=0) >= 1:
        raise InputError("baselines: the summary `divisions` needs them all below 1.")
    if clock.rates and clock.summary != "decay":
        raise InputError("rates: only the summary `decay` takes them.")
    if clock.summary == "decay" and not all(0 < clock.rates.get(probe, 0) <= 1 for probe in clock.probes):
        raise InputError("rates: the summary `decay` needs one for every probe, above 0 and at most 1.")


def _check_normalize(clock: Clock) -> None:
    if clock.calibration and clock.normalize:
        raise InputError("calibration: it does not go with normalize.")
    if clock.standardize and (not clock.components or any(part.sex for part in clock.components)):
        raise InputError("standardize: it needs components that apply to both sexes.")
    if (clock.standardize or clock.cohort_scale) and (clock.transform or clock.summary or clock.layers):
        raise InputError("standardize and cohort_scale: they are for a weighted sum with no transform.")
    if (clock.normalize == "quantiles") != bool(clock.background):
        raise InputError("background: it goes with `normalize: quantiles`, and each needs the other.")
    if clock.background and (outside := [probe for probe in clock.probes if probe not in clock.background]):
        raise InputError(f"background: it must hold the clock's own probes too, and lacks {some(outside)}.")


def _check_layers(clock: Clock) -> None:
    if not clock.layers:
        return
    if clock.intercept or clock.squares or set(clock.coefficients.values()) != {1}:
        raise InputError("layers: they take a list of probes under coefficients, and no intercept or squares.")
    inputs = len(clock.coefficients)
    for position, layer in enumerate(clock.layers, start=1):
        units = len(layer.biases)
        if not units or len(layer.weights) != units * inputs:
            raise InputError(f"layers: item {position} needs a bias per unit, and {inputs} weights for each.")
        if layer.activation == "gaussian" and layer.biases.min() <= 0:
            raise InputError(f"layers: item {position} is gaussian, so its biases must be above 0.")
        inputs = units
    if inputs != 1:
        raise InputError("layers: the last must have one unit.")


def _check_examples(clock: Clock) -> None:
    if clock.expected and (clock.normalize or clock.calibration or clock.is_relative):
        raise InputError("expected: this clock's scores depend on a whole matrix. Use `clocks check --betas`.")
    for position, example in enumerate(clock.expected, start=1):
        lacking = [need for need in clock.needs if getattr(example, need) is None]
        if not isinstance(example.betas, float):
            lacking += [probe for probe in clock.probes if probe not in example.betas]
        if lacking:
            raise InputError(f"expected: item {position} lacks {some(lacking)}.")


def _component(keys: Any) -> Component:
    return Component(**fields(keys, COMPONENT_KEYS, ("name", "weight", "intercept")))


def _example_betas(value: Any) -> Any:
    return values.beta(value) if isinstance(value, str) and "\n" not in value else values.betas_by_probe(value)


_SUM_KEYS: dict[str, Parser] = {
    "intercept": values.number,
    "covariates": lambda keys: fields(keys, {"age": values.number, "female": values.number}),
    "coefficients": values.by_probe,
    "squares": values.by_probe,
    "components": list_of(_component),
}
COMPONENT_KEYS: dict[str, Parser] = {"name": values.name, "sex": one_of(_SEXES), "weight": values.number, **_SUM_KEYS}
LAYER_KEYS: dict[str, Parser] = {"activation": one_of(ACTIVATIONS), "weights": values.array, "biases": values.array}
EXAMPLE_KEYS: dict[str, Parser] = {
    **dict.fromkeys(["score", "tolerance", "age"], values.number),
    "sex": one_of(_SEXES),
    "betas": _example_betas,
}
# Files are written in this order.
KEYS: dict[str, Parser] = {
    "format": values.text,
    "name": values.name,
    "aliases": list_of(values.name),
    **dict.fromkeys(["description", "caveat", "kind", "unit", "tissue"], values.text),
    "training_ages": values.pair(lambda youngest, oldest: youngest <= oldest, "[youngest, oldest] in years"),
    **dict.fromkeys(["citation", "doi", "source", "terms"], values.text),
    "verified": one_of(VERIFIED),
    "evidence": list_of(values.text),
    "provenance": values.provenance,
    "omitted_step": values.text,
    "calibration": values.name,
    "normalize": one_of(NORMALIZERS),
    "summary": one_of(SUMMARIES),
    "transform": lambda value: Transform.named(values.text(value)[:100]).name,
    "fallback": values.name,
    "standardize": one_of(["components"]),
    "cohort_scale": values.pair(lambda mean, sd: sd > 0, "[mean, SD], with an SD above 0"),
    **_SUM_KEYS,
    "coefficients": values.weights_or_probes,
    "layers": list_of(lambda keys: Layer(**fields(keys, LAYER_KEYS, LAYER_KEYS))),
    "baselines": values.betas_by_probe,
    "rates": values.by_probe,
    "background": values.betas_by_probe,
    "reference_means": values.betas_by_probe,
    "expected": list_of(lambda keys: Example(**fields(keys, EXAMPLE_KEYS, ("score", "betas")))),
}
