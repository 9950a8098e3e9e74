"""Arrow's tables as a source of blocks: Parquet, Feather, and any frame with the Arrow interface, such as polars'."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute

from stepsel.arrays import Floats
from stepsel.io.blocks import Coded, Declared, RawBlock, Source, as_indices
from stepsel.io.buffers import floats_of
from stepsel.io.cells import tidy
from stepsel.io.files import File
from stepsel.io.typed.guard import guarded, reading
from stepsel.io.typed.memory import in_memory, rows_in_block

Batches: TypeAlias = Callable[
    [], Iterable[Sequence[Any]]
]  # gives the same runs of rows each time: an array for each column
Spellers: TypeAlias = Mapping[int, Callable[[Any], str]]  # for the columns whose values are not spelt by `str`

_TICKS_IN_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def from_arrow_table(table: Any, decimal: str) -> Source:
    header, batches, likely_text, declared = _described(table.schema, table.to_batches)
    return in_memory(header, decimal, lambda text: blocks_of(batches, text), likely_text, declared)


def from_file(file: File, kind: str, decimal: str) -> Source:
    with reading(file, kind):
        if kind == "parquet":
            from pyarrow.parquet import ParquetFile

            parquet = ParquetFile(file.rewound())
            schema = parquet.schema_arrow
        else:
            feather = pa.ipc.open_file(file.rewound())
            schema = feather.schema

    def record_batches() -> Iterator[Any]:
        if kind == "parquet":
            yield from parquet.iter_batches(8 * rows_in_block(len(schema)))
        else:
            yield from map(feather.get_batch, range(feather.num_record_batches))

    header, batches, likely_text, declared = _described(schema, lambda: guarded(file, kind, record_batches()))

    def blocks(text: Set[int]) -> Iterator[RawBlock]:
        return guarded(file, kind, blocks_of(batches, text))

    return Source(file.name, "row", header, decimal, {"format": kind}, blocks, file.digest, likely_text, declared)


def _described(
    schema: Any, record_batches: Callable[[], Iterable[Any]]
) -> tuple[list[str], Batches, set[int], dict[int, Declared]]:
    """pandas saves an index without a name as a column too, and says only in its notes that numbers are categories."""
    schema, record_batches = _with_range_index(schema, record_batches)
    kept = [j for j, name in enumerate(schema.names) if not name.startswith("__index_level_")]
    of_pandas = (schema.pandas_metadata or {}).get("columns", [])
    categorical = {each.get("field_name") for each in of_pandas if each.get("pandas_type") == "categorical"}

    def batches() -> Iterator[list[Any]]:
        return ([batch.column(j) for j in kept] for batch in record_batches())

    fields = [schema.field(j) for j in kept]
    orders: dict[int, dict[str, None]] = {j: {} for j, field in enumerate(fields) if pa.types.is_dictionary(field.type)}
    for arrays in batches() if orders else ():
        for j, order in orders.items():
            order.update(
                dict.fromkeys(tidy(str(level)) for level in arrays[j].dictionary.to_pylist() if level is not None)
            )
    declared = {j: _declared(field.type) for j, field in enumerate(fields)}
    declared |= {j: Declared("categorical") for j, field in enumerate(fields) if field.name in categorical}
    declared |= {j: Declared("categorical", list(order)) for j, order in orders.items()}
    likely_text = {j for j, field in enumerate(fields) if not _is_number(field.type) and declared[j].kind != "nested"}
    return [tidy(field.name) for field in fields], batches, likely_text, declared


def _with_range_index(schema: Any, batches: Callable[[], Iterable[Any]]) -> tuple[Any, Callable[[], Iterable[Any]]]:
    """pandas saves an index of evenly spaced numbers, such as years, in its notes alone."""
    index = next(iter((schema.pandas_metadata or {}).get("index_columns", [])), None)
    if not isinstance(index, dict) or index.get("name") is None:
        return schema, batches
    values, field = np.arange(index["start"], index["stop"], index["step"]), pa.field(str(index["name"]), pa.int64())
    if len(values) != sum(batch.num_rows for batch in batches()):  # rows were dropped after pandas wrote the notes
        return schema, batches

    def extended() -> Iterator[Any]:
        done = 0
        for batch in batches():
            yield batch.append_column(field, pa.array(values[done : done + batch.num_rows]))
            done += batch.num_rows

    return schema.append(field), extended


def _declared(kind: Any) -> Declared:
    if pa.types.is_duration(kind):
        return Declared("duration")
    if pa.types.is_temporal(kind) or getattr(kind, "extension_name", "") == "pandas.period":
        return Declared("date")
    return Declared("nested" if pa.types.is_nested(getattr(kind, "storage_type", kind)) else "")


def _is_number(kind: Any) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration, pa.types.is_null)
    return any(test(kind) for test in tests)


def blocks_of(batches: Batches, text: Set[int], spellers: Spellers | None = None) -> Iterator[RawBlock]:
    done, spellers = 0, spellers or {}
    for arrays in batches():
        step = rows_in_block(len(arrays))
        for start in range(0, len(arrays[0]) if arrays else 0, step):
            parts = [array.slice(start, step) for array in arrays]
            columns = [_column(part, j in text, spellers.get(j, str)) for j, part in enumerate(parts)]
            yield RawBlock(np.arange(len(parts[0])) + done + 1, columns)
            done += len(parts[0])


def _column(array: Any, as_text: bool, spell: Callable[[Any], str]) -> Floats | Coded:
    array = getattr(array, "storage", array)
    if pa.types.is_duration(kind := array.type):
        array = pyarrow.compute.divide(
            array.cast(pa.int64()).cast(pa.float64(), safe=False), _TICKS_IN_SECOND[kind.unit]
        )
    elif pa.types.is_nested(kind):
        if not as_text:
            return np.zeros(len(array))
        array = pa.array([None if cell is None else str(cell) for cell in array.to_pylist()], pa.string())
    elif pa.types.is_decimal(kind):  # by way of its digits, which rounds as reading text does
        array = array.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_float16(kind) or pa.types.is_null(kind):
        array = array.cast(pa.float64())
    elif pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        array = array.cast(pa.string())
    if not as_text and (_is_number(array.type) or pa.types.is_boolean(array.type)):
        return floats_of(array.cast(pa.float64(), safe=False))
    encoded = array.dictionary_encode()
    positions = as_indices(floats_of(encoded.indices.cast(pa.float64())))
    present, codes = np.unique(positions, return_inverse=True)
    values = [None, *encoded.dictionary.to_pylist()]
    cells = (values[position + 1] for position in present.tolist())
    return Coded(codes, ["" if cell is None or cell != cell else spell(_decoded(cell)) for cell in cells])


def _decoded(cell: Any) -> Any:
    """Some writers leave text without its type."""
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell
