"""The kinds of value in a clock file, each read from the plain data of `read_yaml` and checked."""

import base64
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epibridge.clocks.format.yaml_text import Quoted
from epibridge.errors import InputError, some, suggestion
from epibridge.io.probes import is_probe, term_ids

Parser = Callable[[Any], Any]
_NAME = re.compile(r"[^\W_][\w.+-]{0,99}")
_INTERCEPT = re.compile(r"^\(*intercept\)*$", re.IGNORECASE | re.MULTILINE)
_PRECISIONS = {"float16": "<f2", "float32": "<f4", "float64": "<f8"}


class Unweighted(dict[str, float]):
    """Probes that were listed without numbers. Each has the weight 1."""


@contextmanager
def under(place: str) -> Iterator[None]:
    """Begin the block's error with ``place``."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def fields(keys: Any, parsers: Mapping[str, Parser], required: Collection[str] = ()) -> dict[str, Any]:
    """A mapping with each value read by its key's parser."""
    if not isinstance(keys, dict):
        raise InputError("expected keys and values.")
    parsed = {}
    for key, value in keys.items():
        if key not in parsers:
            raise InputError(f"unknown key {key:.60}.{suggestion(key[:60], parsers)}")
        with under(key):
            parsed[str(key)] = parsers[key](value)
    for key in required:
        if key not in keys:
            raise InputError(f"the key {key} is missing.")
    return parsed


def list_of(parse: Parser) -> Callable[[Any], tuple[Any, ...]]:
    def items(value: Any) -> tuple[Any, ...]:
        if not isinstance(value, list):
            raise InputError("expected a list such as [a, b].")
        parsed = []
        for position, item in enumerate(value, start=1):
            with under(f"item {position}"):
                parsed.append(parse(item))
        return tuple(parsed)

    return items


def one_of(choices: Collection[str]) -> Callable[[Any], str]:
    def choice(value: Any) -> str:
        if text(value) not in choices:
            raise InputError(f"expected one of {', '.join(choices)}, not {value!r:.40}.")
        return text(value)

    return choice


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError("expected text.")
    return str(value).strip()


def name(value: Any) -> str:
    given = text(value)
    if not _NAME.fullmatch(given) or given.lower() in ("all", "sample", "cohort"):
        raise InputError(f"{given!r:.60} cannot name a clock. Use up to 100 letters, digits and _ . + -")
    return given


def number(value: Any) -> float:
    with suppress(TypeError, ValueError):
        if "_" not in value and math.isfinite(parsed := float(value)):
            return parsed
    raise InputError(f"expected a number such as -1.5 or 2e-3, not {value!r:.40}.")


def pair(fits: Callable[[float, float], bool], expected: str) -> Callable[[Any], tuple[float, ...]]:
    def both(value: Any) -> tuple[float, ...]:
        numbers = list_of(number)(value)
        if len(numbers) != 2 or not fits(*numbers):
            raise InputError(f"expected {expected}.")
        return numbers

    return both


def weights_or_probes(value: Any) -> dict[str, float]:
    """Numbers by probe, from a mapping or from lines of text; or probes alone, as `Unweighted`."""
    ids, cells = _columns(value)
    probes = term_ids(ids)
    if misplaced := _INTERCEPT.search("\n".join(probes)):
        raise InputError(f"{misplaced[0]} is not a probe. Give it under the key intercept.")
    numbers = [1.0] * len(probes) if cells is None else _all(probes, cells)
    table = (Unweighted if cells is None else dict)(zip(probes, numbers, strict=True))
    if len(table) < len(probes):
        raise InputError(f"{Counter(probes).most_common(1)[0][0]:.60} is repeated.")
    return table


def by_probe(value: Any) -> dict[str, float]:
    table = weights_or_probes(value)
    if isinstance(table, Unweighted):
        raise InputError("expected lines such as `cg00000029: 3.25`.")
    return table


def beta(value: Any) -> float:
    if not -0.5 <= number(value) <= 1.5:
        raise InputError("expected a beta value from 0 to 1.")
    return number(value)


def betas_by_probe(value: Any) -> dict[str, float]:
    betas = by_probe(value)
    if outside := [probe for probe, found in betas.items() if not -0.5 <= found <= 1.5 and is_probe(probe)]:
        raise InputError(f"{some(outside)}: expected a beta value from 0 to 1.")
    return betas


def _columns(value: Any) -> tuple[list[str], list[Any] | None]:
    if isinstance(value, dict):
        return list(value), list(value.values())
    if isinstance(value, list):
        return list(list_of(text)(value)), None
    words, lines = value.split(), value.strip().count("\n") + 1
    if len(words) == lines:
        return words, None
    if len(words) == 2 * lines and ":" not in value:
        return words[::2], words[1::2]
    raise InputError("expected lines such as `cg00000029: 3.25`, or after | lines such as `cg00000029 3.25`.")


def _all(probes: list[str], cells: list[Any]) -> list[float]:
    """The numbers of a whole table at once; one by one only to name a bad one."""
    with suppress(TypeError, ValueError):
        if "_" not in "".join(cells) and math.isfinite(sum(numbers := list(map(float, cells)))):
            return numbers
    for probe, cell in zip(probes, cells, strict=True):
        with under(probe[:60]):
            number(cell)
    return list(map(float, cells))


def array(value: Any) -> NDArray[np.floating[Any]]:
    """A list of numbers, or ``float32:`` (or 16, or 64) and then their little-endian bytes in base64."""
    if isinstance(value, list):
        return np.array(list_of(number)(value), dtype=float)
    precision, _, encoded = text(value).partition(":")
    with suppress(KeyError, ValueError):
        if np.isfinite(numbers := np.frombuffer(base64.b64decode(encoded), _PRECISIONS[precision])).all():
            return numbers
    raise InputError("expected a list of numbers, or float32: and then finite numbers in base64.")


def array_text(numbers: NDArray[np.floating[Any]]) -> str:
    """What `array` reads."""
    stored = numbers.astype(_PRECISIONS[numbers.dtype.name])
    return f"{numbers.dtype.name}:{base64.b64encode(stored.tobytes()).decode()}"


def provenance(value: Any) -> Any:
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
