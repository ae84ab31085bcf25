"""Objects of an R that the caller has started through rpy2, seen as those of an R file are."""

from __future__ import annotations

from typing import Any

import numpy as np
import rpy2.rinterface as ri
from numpy.typing import NDArray

from epibridge.io.r.values import RValue
from epibridge.rbridge.values import from_r


class LiveValue(RValue):
    """An rpy2 object. It is read at rpy2's low level, where the caller's conversion rules do not apply."""

    def __init__(self, value: Any) -> None:
        self._value = ri.baseenv["identity"](value)

    @property
    def type(self) -> str:
        return str(self._value.typeof.name.removesuffix("SXP"))

    @property
    def attributes(self) -> dict[str, RValue]:
        if self.type not in ("REAL", "INT", "LGL", "STR", "VEC", "S4"):
            return {}
        return {name: LiveValue(self._value.do_slot(name)) for name in self._value.list_attrs() if self._holds(name)}

    def _holds(self, name: str) -> bool:
        """An empty slot is stored as a symbol, which R would try to look up if it were passed to a function."""
        return self._value.do_slot(name).typeof not in (ri.RTYPES.SYMSXP, ri.RTYPES.LANGSXP, ri.RTYPES.NILSXP)

    def items(self) -> list[RValue]:
        return [LiveValue(item) for item in self._value] if self.type == "VEC" else []

    def variables(self) -> dict[str, RValue]:
        return {name: LiveValue(self._value[name]) for name in self._value} if self.type == "ENV" else {}

    def numbers(self) -> NDArray[np.float64]:
        # Multiplying makes R's NA, a signalling NaN, an ordinary one.
        with np.errstate(invalid="ignore"):
            return np.multiply(from_r(self._value).ravel(order="K"), 1.0)  # type: ignore[no-any-return]

    def strings(self) -> list[str]:
        return [text or "" for text in from_r(self._value)] if self.type == "STR" else []
