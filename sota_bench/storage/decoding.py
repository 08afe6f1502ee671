"""Plain Python values from a workbook, a Parquet file, a DataFrame or a JSON document."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd

from sota_bench.core.rows import column_name
from sota_bench.storage.files import StrPath, parse_json, refuse_large

#: The name of a first column that has none, as pandas and R write an index.
INDEX = ""
_MOST_UNZIPPED = 512 << 20
Sheet = Iterator[list[str]]


@contextmanager
def _as_workbook() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl lets those of its zip and XML readers through
        raise ValueError(f"not an xlsx workbook, or a damaged one: {error!s:.80}") from None


def _lines_of(sheet: Any) -> Sheet:
    with _as_workbook():
        sheet.reset_dimensions()  # some programs claim a million rows, and some only one
        for row in sheet.iter_rows(values_only=True):
            yield ["" if cell is None else str(cell).removesuffix(" 00:00:00") for cell in row]


@contextmanager
def sheets_of(path: StrPath) -> Iterator[list[Sheet]]:
    """The lines of each sheet of an xlsx file. They are read only when they are asked for."""
    from openpyxl import load_workbook

    with _as_workbook(), ZipFile(path) as archive:
        size = sum(each.file_size for each in archive.infolist())
    refuse_large(size, _MOST_UNZIPPED)
    with _as_workbook():
        workbook = load_workbook(path, read_only=True, data_only=True)
    with closing(workbook):
        yield list(map(_lines_of, workbook.worksheets))


def parquet_frame(path: StrPath) -> pd.DataFrame:
    try:
        # Without a nullable type, a gap in a column of long ids would round them all.
        return pd.read_parquet(Path(path).absolute(), dtype_backend="numpy_nullable")
    except Exception as error:  # pyarrow has several kinds
        raise ValueError(f"not a Parquet file, or a damaged one: {error!s:.160}") from None


def _json_values(column: "pd.Series[Any]") -> list[Any]:
    """The values of a DataFrame's column, as they would be in a JSON file."""
    try:
        text = column.to_json(
            orient="records", date_format="iso", date_unit="s", double_precision=15
        )
    except (OverflowError, TypeError, UnicodeError) as error:
        raise ValueError(f"a column holds bytes or other objects; drop it ({error})") from None
    values = (None if each == "" else each for each in parse_json(text.replace('T00:00:00"', '"')))
    # Parquet gives each row's object the keys of all rows.
    return [
        {k: v for k, v in each.items() if v is not None} if type(each) is dict else each
        for each in values
    ]


def frame_columns(
    table: "pd.DataFrame | pd.Series[Any]", label: str
) -> tuple[dict[str, list[Any]], str]:
    """The values of each column and of the index, and the name of the index's column."""
    frame = table.to_frame(label) if isinstance(table, pd.Series) else table
    frame = frame.set_axis([column_name(str(name)) for name in frame.columns], axis="columns")
    if not frame.columns.is_unique:
        raise ValueError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]}")
    levels = [INDEX if name is None else column_name(str(name)) for name in frame.index.names]
    new = {name: at for at, name in enumerate(levels) if name not in frame}
    frame = frame.assign(**{name: frame.index.get_level_values(at) for name, at in new.items()})
    columns = {str(name): _json_values(each) for name, each in frame.reset_index(drop=True).items()}
    return columns, levels[0] if len(levels) == 1 and new else INDEX


def records_of(whole: Any, keys: Collection[str], id_key: str, label: str) -> list[Any]:
    """The records in a JSON list, one record, an object around a list, or labels by id.

    An object that has one of `keys` is a record.
    """
    if not isinstance(whole, dict) or whole.keys() & keys:
        return whole if isinstance(whole, list) else [whole]
    lists = [x for x in whole.values() if isinstance(x, list) and x and isinstance(x[0], dict)]
    if len(lists) > 1:
        raise ValueError("the object holds several lists of records; save one of them alone")
    by_id = ({id_key: k} | (v if isinstance(v, dict) else {label: v}) for k, v in whole.items())
    return lists[0] if lists else list(by_id)
