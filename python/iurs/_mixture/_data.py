"""Rows and their weights, as the core reads them: in place, in any dtype and layout."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import numpy as np

from .._arguments import real_array
from .._core import mixture as core

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .._core.mixture import _Parameters, _Rows, _Source, _Table

Array = TypeVar("Array", bound="NDArray[Any]")

_READ_DIRECTLY = frozenset(map(np.dtype, ("f8", "f4", "u1", "u2", "i2", "i4", "i8")))
# Other arrays up to this many values are converted once, and larger ones a part at a time.
_CONVERTED_WHOLE = 2**20


class Data(NamedTuple):
    """What a method was given as ``X`` and ``sample_weight``."""

    source: _Source
    dim: int
    names: NDArray[np.object_] | None


def read(X: Any, sample_weight: Any = None) -> Data:
    """The data, not copied if they are an array already."""
    names = _column_names(X)
    if is_lazy(X):
        from ._dask import Blocks

        blocks = Blocks(X, sample_weight)
        return Data(blocks, blocks.dim, names)
    values = matrix(X)
    return Data(rows(values, sample_weight), values.shape[1], names)


def is_lazy(X: object) -> bool:
    """Whether ``X`` is a Dask collection."""
    return hasattr(type(X), "__dask_graph__")


def matrix(X: Any) -> NDArray[Any]:
    """``X`` as an array of shape ``(N, d)``. scikit-learn checks for some of these wordings."""
    if type(X) is not np.ndarray:
        if hasattr(X, "tocsr"):
            raise TypeError("X is a sparse matrix; convert it with X.toarray()")
    elif X.dtype.kind == "c":
        raise ValueError("Complex data not supported; give X as real numbers")
    return with_two_axes(real_array(X, "X"))


def with_two_axes(X: Array) -> Array:
    """An array of NumPy or Dask as ``(N, d)``."""
    if X.ndim == 3 and X.shape[1] == 1:
        X = cast(Array, X[:, 0])
    if X.ndim != 2:
        raise ValueError(
            f"X has shape {X.shape}; give one point a row, as (N, d). Reshape your data with "
            "X.reshape(-1, 1) for a single column, or X.reshape(-1, d) for rows of d values"
        )
    if X.shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    return X


def rows(values: NDArray[Any], sample_weight: Any = None) -> _Rows:
    """A matrix and its weights as the core takes them."""
    if sample_weight is None:
        return _table(values), None
    weights = real_array(sample_weight, "sample_weight")
    if weights.ndim > 1:
        raise ValueError(f"sample_weight has shape {weights.shape}; give one weight a row, as (N,)")
    column = weights[:, None] if weights.ndim else np.broadcast_to(weights, (len(values), 1))
    return _table(values), _table(column)


def _table(array: NDArray[Any]) -> _Table:
    size = array.itemsize
    in_step = array.flags.aligned and not (array.strides[0] % size or array.strides[1] % size)
    if in_step and array.dtype in _READ_DIRECTLY:
        return array
    if array.size <= _CONVERTED_WHOLE:
        return array.astype(np.float64)
    return array.shape, lambda start, stop: array[start:stop].astype(np.float64)


def _column_names(X: Any) -> NDArray[np.object_] | None:
    """The names of a data frame's columns, if all are text."""
    names = list(getattr(X, "columns", ()))
    return np.array(names, object) if names and all(isinstance(it, str) for it in names) else None


def answer(name: str, source: _Source, parameters: _Parameters, n_jobs: int | None) -> Any:
    """The answer for each row of the core function ``name``; for Dask, a lazy array of them."""
    count, dim = parameters[2].shape
    shape = {"responsibilities": (count,), "impute": (dim,)}.get(name, ())
    dtype = np.int64 if name == "labels" else np.float64
    if not isinstance(source, tuple):
        return source.answer(name, parameters, shape, dtype)
    table = source[0]
    out = np.empty((table[0][0] if isinstance(table, tuple) else len(table), *shape), dtype)
    getattr(core, name)(source, parameters, out, n_jobs)
    return out
