"""Values between Python and R, inside the worker."""

import os
from typing import Any

import numpy as np
import rpy2.rinterface as ri

_INTEGER_NA = np.iinfo(np.int32).min


def to_r(value: Any) -> Any:
    """A Python value as an R value."""
    if value is None:
        return ri.NULL
    if isinstance(value, dict):
        return ri.baseenv["list"](**{name: to_r(item) for name, item in value.items()})
    array = np.asarray(os.fspath(value) if isinstance(value, os.PathLike) else value)
    flat = array.ravel(order="F")
    if array.dtype.kind == "b":
        vector = ri.BoolSexpVector(flat.tolist())
    elif array.dtype.kind in "iuf":
        vector = ri.FloatSexpVector.from_memoryview(flat.astype(np.float64).data)
    else:
        vector = ri.StrSexpVector(flat.tolist())
    if array.ndim > 1:
        vector.do_slot_assign("dim", ri.IntSexpVector(array.shape))
    return vector


def from_r(value: Any) -> Any:
    """An R value as a Python value."""
    if value.typeof == ri.RTYPES.NILSXP:
        return None
    if value.typeof == ri.RTYPES.VECSXP:
        items = [from_r(item) for item in value]
        names = from_r(ri.baseenv["names"](value))
        return dict(zip(names, items, strict=True)) if names else items
    if value.typeof == ri.RTYPES.STRSXP:
        return [None if text is ri.NA_Character else str(text) for text in value]
    array = np.array(value.memoryview())
    if value.typeof != ri.RTYPES.REALSXP and (array == _INTEGER_NA).any():
        return np.where(array == _INTEGER_NA, np.nan, array)
    return array.astype(bool) if value.typeof == ri.RTYPES.LGLSXP else array
