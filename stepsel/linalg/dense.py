"""Dense matrix operations, each by the quickest route that is accurate for its input.

SciPy's LAPACK has what NumPy's lacks for large matrices, but a small job would spend longer importing it than working.
"""

import importlib
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any, cast

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.borrowing import ONE_BLAS_THREAD
from stepsel.parallel import thread_map

_LARGE = 150_000  # cells
_WORTH_CHOLESKY = 50_000
_STRIP_CELLS = 50_000  # fit the processor's cache
_STACK_CELLS = 1 << 19
_MILD_INFLATION = 100


@contextmanager
def _scipy_linalg() -> Iterator[Any]:
    """SciPy brings a BLAS of its own, which may load after the others were held to one thread."""
    import scipy.linalg

    with ONE_BLAS_THREAD:
        yield scipy.linalg


def householder(rows: Floats) -> Floats:
    """R of the QR decomposition of a matrix, or of each in a stack."""
    if rows.size > _LARGE and not rows[..., 1:, 0].any() and not np.tril(rows, -1).any():  # as for the full model
        return rows[..., : min(rows.shape[-2:]), :].copy()
    if rows.ndim == 2 and rows.size > _LARGE and rows.shape[1] > 4 * len(rows):
        # The first columns settle the rotation, and one product applies it far sooner than LAPACK would.
        rotation, first = np.linalg.qr(rows[:, : len(rows)])
        result = rotation.T @ rows
        result[:, : len(rows)] = first
        return cast(Floats, result)
    # The raw form is R with the reflections under it. NumPy's own way to clear them takes as long as a small QR.
    raw = np.linalg.qr(rows, mode="raw")[0].swapaxes(-1, -2)[..., : min(rows.shape[-2:]), :]
    return cast(Floats, raw * _upper(*raw.shape[-2:]) if raw.shape[-1] <= 128 else np.triu(raw))


def rotated_to(matrix: Floats, columns: list[int]) -> Floats:
    """The matrix with its rows rotated, so that these columns are triangular. It has no more rows than columns."""
    height, width = matrix.shape
    if matrix.size > _LARGE and 4 * len(columns) < height <= width:  # then the other columns need no reflections
        with _scipy_linalg() as linalg:
            (reflections, scales), first = linalg.qr(matrix[:, columns], mode="raw", check_finite=False)
            result = linalg.lapack.dormqr("R", "N", reflections, scales, matrix.T, 64 * (width + 65))[0].T
        result[:, columns] = 0
        result[: len(columns), columns] = first
        return cast(Floats, result)
    order = [*columns, *sorted(set(range(width)).difference(columns))]
    result = np.empty((min(height, width), width))
    result[:, order] = householder(matrix[:, order])
    return cast(Floats, result)


@lru_cache(256)
def _upper(height: int, width: int) -> Floats:
    return np.triu(np.ones((height, width)))


def by_length(lists: Sequence[Sequence[int]], height: int) -> Iterator[tuple[Ints, Ints]]:
    """Lists of columns of one length at a time, with their places: as many as make a modest stack of matrices."""
    grouped = defaultdict(list)
    for place, columns in enumerate(lists):
        grouped[len(columns)].append(place)
    for length, places in grouped.items():
        step = max(1, _STACK_CELLS // max(1, length * height))
        for some in (places[start : start + step] for start in range(0, len(places), step)):
            yield np.array(some), np.array([lists[place] for place in some])


def triangular_factor(rows: Floats) -> Floats:
    """An upper triangular R with R'R = rows'rows."""
    height, width = rows.shape
    if rows.size > _WORTH_CHOLESKY and height > 2 * width and (factor := _cholesky_if_safe(rows)) is not None:
        return factor
    strip = max(_STRIP_CELLS // max(width, 1), 8 * width)
    if height > 2 * strip:
        rows = np.concatenate([householder(rows[i : i + strip]) for i in range(0, height, strip)])
    return householder(rows)


def _cholesky_if_safe(rows: Floats) -> Floats | None:
    """Cross-products take a third of the time. They lose digits as the columns' VIFs grow, so those must be mild."""
    tasks: list[Callable[[], Any]] = [partial(_cholesky, rows)]
    if rows.shape[1] ** 2 >= _LARGE:  # the inverse and the tests will need SciPy, which loads meanwhile
        tasks.append(lambda: [importlib.import_module(name) for name in ("scipy.linalg", "scipy.special")])
    factor, *_ = thread_map(operator.call, tasks)
    if factor is None:
        return None
    with np.errstate(all="ignore"):
        inverse = inverted(factor)
        inflation = np.einsum("ij,ij->i", inverse, inverse) * np.einsum("ij,ij->j", factor, factor)
    return factor if inflation.max() < _MILD_INFLATION else None


def _cholesky(rows: Floats) -> Floats | None:
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        gram = rows.T @ rows
        if 1e-200 < gram.diagonal().min() <= gram.diagonal().max() < 1e200:
            return cast(Floats, np.linalg.cholesky(gram).T)
    return None


def units_for(sizes: Floats) -> Floats:
    """Powers of two, which scale without rounding, and keep squares from overflowing."""
    result: Floats = np.ldexp(1.0, np.frexp(sizes)[1] - 1)
    return result


def lengths_of(rows: Floats) -> Floats:
    """Scaled before they are squared, which would overflow for a row in extreme units."""
    scales = units_for(np.abs(rows).max(axis=1, initial=0))
    scaled = rows / scales[:, None]
    return cast(Floats, np.sqrt(np.einsum("ij,ij->i", scaled, scaled)) * scales)


def inverted(upper: Floats) -> Floats:
    """The inverse of an upper triangular matrix with no zero on its diagonal."""
    if upper.size < _LARGE:
        return cast(Floats, np.linalg.inv(upper))
    with _scipy_linalg() as linalg:
        return cast(Floats, linalg.lapack.dtrtri(upper)[0])


def reflect(rows: Floats, vector: Floats, onto: int) -> None:
    """Apply to contiguous `rows`, in place, the Householder reflection that turns `vector` along one axis."""
    length = math.copysign(math.sqrt(vector.dot(vector)), pivot := vector.item(onto))
    vector[onto] = pivot + length
    weights = vector.dot(rows) / (length * (pivot + length))
    if rows.size < _LARGE:
        rows -= vector[:, None].dot(weights[None])
    else:
        with _scipy_linalg() as linalg:
            linalg.blas.dger(-1.0, weights, vector, a=rows.T, overwrite_a=True)
