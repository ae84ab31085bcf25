"""The clock file format: reading with every key checked, and writing."""

import dataclasses
import math
import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from epibridge.clocks.model import Clock
from epibridge.clocks.summaries import SUMMARIES
from epibridge.clocks.transforms import find_transform
from epibridge.clocks.yaml_text import Quoted, dump_yaml, read_yaml
from epibridge.errors import InputError, some, suggestion
from epibridge.io.atomic import whole_file
from epibridge.io.probes import canonical
from epibridge.record import record_input

FORMAT = 1
VERIFIED = ("authors-code", "independent", "weights-only")
_REQUIRED = ("format", "name", "unit", "coefficients")
_NAME = re.compile(r"[^\W_][\w.+-]*")


def read_clock(path: str | os.PathLike[str]) -> Clock:
    """Read and check a clock file. An error names the file and the key."""
    file = record_input(path)
    return parse_clock(read_yaml(file), file.name)


def write_clock(clock: Clock, path: str | os.PathLike[str]) -> None:
    """Write a clock file, whole or not at all. What is written is checked as `read_clock` would."""
    with whole_file(path) as draft:
        draft.write_text(clock_text(clock), encoding="utf-8")
        parse_clock(read_yaml(draft), os.fspath(path))


def clock_text(clock: Clock) -> str:
    """The YAML of a clock."""
    return dump_yaml({"format": FORMAT} | _stated_keys(clock))


def describe_clock(clock: Clock) -> str:
    """The YAML of a clock, with the number of its probes in place of their figures."""
    shown = [field.name for field in dataclasses.fields(Clock) if field.repr]
    return dump_yaml({k: v for k, v in _stated_keys(clock).items() if k in shown} | {"probes": len(clock.probes)})


def _stated_keys(clock: Clock) -> dict[str, Any]:
    keys = {field.name: _data(getattr(clock, field.name)) for field in dataclasses.fields(Clock)}
    return {key: value for key, value in keys.items() if value not in (None, [], {})}


def parse_clock(keys: Any, file: str) -> Clock:
    """A clock from the plain data of `read_yaml`."""
    if not isinstance(keys, dict):
        raise InputError(f"{file} is not a clock file: it needs the keys {', '.join(_REQUIRED)}.")
    if keys.get("format", str(FORMAT)) != str(FORMAT):
        raise InputError(f"{file}: format is {keys['format']}, but this epibridge reads format {FORMAT}.")
    fields = {}
    for key, value in keys.items():
        if key not in _KEYS:
            raise InputError(f"{file}: unknown key {key}.{suggestion(key, _KEYS)}")
        try:
            fields[key] = _KEYS[key](value)
        except InputError as error:
            raise InputError(f"{file}: {key}: {error}") from None
    # A forgotten intercept would shift every score, so a weighted sum must state it even when it is 0.
    for key in _REQUIRED if "summary" in keys else (*_REQUIRED, "intercept"):
        if key not in keys:
            raise InputError(f"{file}: the key {key} is missing.")
    del fields["format"]
    clock = Clock(**fields)
    _check_combination(clock, file)
    return clock


def _check_combination(clock: Clock, file: str) -> None:
    if not any(clock.coefficients.values()):
        raise InputError(f"{file}: coefficients: there must be at least one that is not 0.")
    if clock.summary and (clock.transform or clock.normalize or clock.intercept):
        raise InputError(f"{file}: summary: a summary takes no intercept, transform or normalize.")
    if clock.baselines and clock.summary != "divisions":
        raise InputError(f"{file}: baselines: only the summary `divisions` takes them.")
    if clock.summary == "divisions" and min(clock.coefficients.values()) <= 0:
        raise InputError(f"{file}: coefficients: the summary `divisions` needs them all above 0.")


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError("expected text.")
    return str(value).strip()


def _name(value: Any) -> str:
    name = _text(value)
    if not _NAME.fullmatch(name) or name.lower() in ("all", "sample", "cohort"):
        raise InputError(f"{name!r} cannot name a clock. Use letters, digits and _ . + -")
    return name


def _number(value: Any) -> float:
    with suppress(TypeError, ValueError):
        if "_" not in value and math.isfinite(number := float(value)):
            return number
    raise InputError(f"expected a number such as -1.5 or 2e-3, not {value!r:.40}.")


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise InputError("expected a list such as [a, b].")
    return value


def _age_range(value: Any) -> tuple[float, ...]:
    ages = tuple(map(_number, _list(value)))
    if len(ages) != 2 or ages[0] > ages[1]:
        raise InputError("expected [youngest, oldest] in years.")
    return ages


def _by_probe(value: Any) -> dict[str, float]:
    if not isinstance(value, dict):
        raise InputError("expected lines such as `cg00000029: 3.25`.")
    numbers = {}
    for probe, number in zip(canonical(list(value)), value.values(), strict=True):
        if probe in numbers:
            raise InputError(f"{probe} is repeated.")
        if probe.strip("()").lower() == "intercept":
            raise InputError(f"{probe} is not a probe. Give it under the key intercept.")
        try:
            numbers[probe] = _number(number)
        except InputError as error:
            raise InputError(f"{probe}: {error}") from None
    return numbers


def _betas_by_probe(value: Any) -> dict[str, float]:
    betas = _by_probe(value)
    if outside := [probe for probe, beta in betas.items() if not -0.5 <= beta <= 1.5]:
        raise InputError(f"{some(outside)}: expected a beta value from 0 to 1.")
    return betas


def _one_of(choices: Collection[str]) -> Callable[[Any], str]:
    def choice(value: Any) -> str:
        if _text(value) not in choices:
            raise InputError(f"expected one of {', '.join(choices)}, not {value!r}.")
        return _text(value)

    return choice


def _provenance(value: Any) -> Any:
    if not isinstance(value, dict):
        raise InputError("expected keys and values.")
    return _free_form(value)


def _free_form(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _free_form(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_free_form(item) for item in value]
    if not isinstance(value, Quoted):
        if re.fullmatch(r"-?(0|[1-9]\d{0,30})", value):
            return int(value)
        if re.fullmatch(r"-?\d+\.\d+(e[-+]\d+)?", value):
            return float(value)
        return {"true": True, "false": False, "null": None, ".nan": math.nan}.get(value, value)
    return str(value)


def _data(value: Any) -> Any:
    """``value`` in the built-in types that YAML can write."""
    if hasattr(value, "items"):
        return {str(key): _data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_data(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


_KEYS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["format", "description", "kind", "unit", "tissue", "citation", "doi", "source", "terms"], _text),
    "name": _name,
    "aliases": lambda value: tuple(map(_name, _list(value))),
    "training_ages": _age_range,
    "verified": _one_of(VERIFIED),
    "provenance": _provenance,
    "normalize": _one_of(["array-z-score"]),
    "summary": _one_of(SUMMARIES),
    "transform": lambda value: find_transform(_text(value)).name,
    "intercept": _number,
    "coefficients": _by_probe,
    "baselines": _betas_by_probe,
    "reference_means": _betas_by_probe,
}
