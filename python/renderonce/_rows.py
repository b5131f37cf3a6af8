"""From frames and mappings to rows. Text and numbers go to the Rust half as they are."""

import datetime
import enum
import json
import math
import os
import uuid
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, Protocol

from . import _native
from ._errors import InputError

# A frame is read in slices, so that its cells are never all Python objects at once.
_SLICE_ROWS = 20_000


class Frame(Protocol):
    """A DataFrame of pandas or polars."""

    @property
    def columns(self) -> Any: ...

    def __len__(self) -> int: ...


def read(table: Frame | Iterable[Mapping[str, object]]) -> _native.Rows:
    rows = _native.Rows(to_json)
    frame: Any = table
    if hasattr(frame, "iter_slices"):
        names = frame.columns
        for start in range(0, len(frame) or 1, _SLICE_ROWS):
            columns = frame.slice(start, _SLICE_ROWS).get_columns()
            rows.add_columns(names, [_of_polars(column) for column in columns])
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        # An index with a name is a column, as after `set_index("sku")`.
        levels = [it for it in frame.index.names if it is not None and it not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        names = [str(name) for name in frame.columns]
        for start in range(0, len(frame) or 1, _SLICE_ROWS):
            part = frame.iloc[start : start + _SLICE_ROWS]
            rows.add_columns(names, [_of_pandas(column) for _, column in part.items()])
    elif isinstance(table, Iterable) and not isinstance(table, str | bytes | Mapping):
        rows.add_mappings(table)
    else:
        hint = "pass a DataFrame of pandas or polars, or an iterable of mappings"
        raise InputError("invalid_catalog", f"`rows` is a {type(table).__name__}", hint)
    return rows


# These convert a whole column as `_plain` would each of its cells, which is ten times as slow.
def _of_polars(column: Any) -> list[Any]:
    kind = str(column.dtype.base_type())
    if kind == "Datetime":
        zone = "%:z" if column.dtype.time_zone else ""
        column = column.dt.to_string("%Y-%m-%dT%H:%M:%S" + zone).str.strip_suffix("T00:00:00")
    elif kind in ("Date", "Decimal"):
        column = column.cast(str)
    elif kind in ("Float16", "Float32"):
        # Widened as it is, 19.9 would become 19.899999618530273.
        column = column.cast(str).cast(float)
    cells: list[Any] = column.to_list()
    return cells


def _of_pandas(column: Any) -> list[Any]:
    kind = column.dtype
    if kind.kind == "M" and str(kind).startswith("datetime64") and column.dt.tz is None:
        texts = column.to_numpy("M8[s]").astype(str).tolist()
        return [None if text == "NaT" else text.removesuffix("T00:00:00") for text in texts]
    if kind.kind == "f" and kind.itemsize < 8:
        narrow = column.to_numpy(f"f{kind.itemsize}", na_value=math.nan)
        cells: list[Any] = narrow.astype(str).astype(float).tolist()
    else:
        cells = column.astype(object).to_numpy(na_value=None).tolist()
    return cells


def to_json(value: object) -> str:
    return json.dumps(_plain(value), allow_nan=False)


def _plain(value: Any) -> object:
    """What a file would hold. Nothing falls back on `str`, whose text may differ from run to run
    and would then be paid for each time."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, Decimal):
        return format(value, "f") if value.is_finite() else _plain(float(value))
    if isinstance(value, datetime.datetime):
        return value.isoformat(timespec="seconds").removesuffix("T00:00:00")
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return {name: _plain(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(element) for element in value]
    if type(value).__module__ == "numpy":
        return _of_numpy(value)
    raise TypeError(f"a cell cannot hold a {type(value).__name__}")


def _of_numpy(value: Any) -> object:
    if value.ndim > 0:
        return [_plain(element) for element in value]
    if value.dtype.kind == "f":
        return _plain(float(str(value)))
    return _plain((value.astype("M8[s]") if value.dtype.kind == "M" else value).item())
