"""Polars frames as the pandas frames that users get."""

from typing import Any

import pandas as pd
import polars as pl


def to_pandas(frame: pl.DataFrame) -> pd.DataFrame:
    """Unlike polars' own conversion, this needs no pyarrow."""

    def convert(column: pl.Series) -> Any:
        if column.null_count() and (column.dtype == pl.Boolean or column.dtype.is_integer()):
            masked = pd.arrays.BooleanArray if column.dtype == pl.Boolean else pd.arrays.IntegerArray
            return masked(convert(column.fill_null(strategy="zero")), column.is_null().to_numpy(writable=True))
        return (column.cast(pl.Int64) if column.dtype.is_integer() else column).to_numpy(writable=True)

    return pd.DataFrame({column.name: convert(column) for column in frame}, copy=False)
