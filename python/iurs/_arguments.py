"""Coercion of arguments to the types that the Rust core takes. The core checks their values."""

from __future__ import annotations

import operator
import os
from collections.abc import Collection
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = "NDArray[np.float64]"
Seed: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"

_FLOAT = np.dtype(np.float64)


def real_array(value: Any, name: str) -> NDArray[Any]:
    """Real numbers in their own dtype and layout. Masked and absent entries become NaN."""
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O" and hasattr(value, "to_numpy"):
            array = value.to_numpy(dtype=object, na_value=np.nan)
        if array.dtype.kind == "O":
            array = array.astype(_FLOAT)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} has dtype {array.dtype}; convert it to real numbers")
    if hasattr(value, "recordmask"):  # a masked array, found without importing numpy.ma
        array = np.where(np.ma.getmaskarray(value), np.nan, array)
    return array


def floats(value: ArrayLike, name: str) -> Floats:
    """An aligned, C-ordered float64 array: the input itself where it already is one."""
    if type(value) is np.ndarray and value.dtype is _FLOAT and value.flags.carray:
        return value
    return np.require(real_array(value, name), _FLOAT, ["C", "A"])


def points(value: ArrayLike, name: str) -> Floats:
    """``floats`` of shape ``(N, d)``, which OpenCV's ``(N, 1, d)`` also gives."""
    array = floats(value, name)
    if array.ndim == 3 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 2:
        raise ValueError(f"{name} has shape {array.shape}; give one point a row, as (N, d)")
    return array


def integer(value: Any, name: str, low: int = 0, high: int = 2**62) -> int:
    """A Python int from ``low`` to ``high``."""
    try:
        whole = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}; give an integer") from None
    if not low <= whole <= high:
        limit = f"at least {low}" if whole < low else f"at most {high:,}"
        raise ValueError(f"{name} is {whole}; give an integer of {limit}")
    return whole


def number(value: Any, name: str) -> float:
    """A Python float."""
    if type(value) is float:
        return value
    is_scalar = isinstance(value, (int, Real))  # int first, as a test for Real is slow
    if is_scalar or (isinstance(value, np.ndarray) and value.ndim == 0):
        return float(value)
    raise TypeError(f"{name} is {value!r}; give a number")


def choice(value: Any, name: str, options: Collection[str]) -> str:
    """One of the strings in ``options``."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} is {value!r}; give one of {', '.join(map(repr, options))}")
    return value


def jobs(n_jobs: int | None) -> int | None:
    """The thread count as the core takes it."""
    return None if n_jobs is None else integer(n_jobs, "n_jobs", -(2**30), 2**30)


def seed(random_state: Seed) -> int:
    """A 64-bit seed. A generator is advanced; None takes fresh entropy."""
    if type(random_state) is int and 0 <= random_state < 2**64:
        return random_state
    if random_state is None:
        return int.from_bytes(os.urandom(8))
    if isinstance(random_state, int | np.integer):
        return integer(random_state, "random_state", 0, 2**128) % 2**64
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(8))
    raise TypeError(
        f"random_state is {random_state!r}; give an int, a Generator, a RandomState or None"
    )
