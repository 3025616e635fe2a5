"""One run of a custom model: what the core calls, and the checks on what comes back."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import floats

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._custom import Custom


def each(value: Any, function: Callable[[Any], Any]) -> Any:
    """Apply a function to an array, or to each array of a tuple."""
    if not isinstance(value, tuple):
        return function(value)
    return getattr(value, "_make", tuple)(map(function, value))


def as_rows(data: Any) -> Any:
    """The data as an array or a tuple of arrays with as many rows each."""
    data = each(data, np.asarray)
    arrays = data if isinstance(data, tuple) else (data,)
    if len({array.shape[:1] for array in arrays}) != 1 or arrays[0].ndim == 0:
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise ValueError(f"data has shape {shapes or '()'}; give arrays with as many rows each")
    for array in arrays:
        if array.dtype.kind in "fc" and not np.isfinite(array).all():
            row = np.argwhere(~np.isfinite(array))[0, 0]
            raise ValueError(f"data holds NaN or infinity in row {row}; drop such rows")
    return data


def count_rows(data: Any) -> int:
    return len(data[0] if isinstance(data, tuple) else data)


class Session:
    """A *group* is what one call of ``fit`` returned: one model, or a stack if vectorized."""

    def __init__(self, data: Any, model: Custom, is_valid: Callable[[Any], object] | None) -> None:
        self.data = as_rows(data)
        self.rows = count_rows(self.data)
        self.model = model
        self.sample_size = model.sample_size
        self.vectorized = model.vectorized
        self.has_residuals = model.residuals is not None
        self.has_refit = model.refit is not None
        self._judge: Any = model.residuals or model.inliers
        self._is_valid = is_valid
        self._shuffled: Any = None

    def take(self, rows: NDArray[np.intp]) -> Any:
        if isinstance(self.data, tuple):
            return each(self.data, lambda array: array.take(rows, 0))
        return self.data.take(rows, 0)

    def fit(self, rows: NDArray[np.intp]) -> tuple[Any, list[bool]]:
        """The group for these samples, and which of its models exist."""
        if not self.vectorized:
            parameters = self.model.fit(self.take(rows))
            return parameters, [parameters is not None]
        samples = rows.reshape(-1, self.sample_size)
        stack = each(self.model.fit(self.take(samples)), np.asarray)
        exists = np.ones(len(samples), bool)
        for part in stack if isinstance(stack, tuple) else (stack,):
            if part.shape[:1] != exists.shape:
                raise ValueError(
                    f"fit returned shape {part.shape} for {len(samples)} samples; "
                    "with vectorized=True, stack the parameters along the first axis"
                )
            if part.dtype.kind in "fc":
                exists &= np.isfinite(part).reshape(len(samples), -1).all(axis=1)
        return stack, exists.tolist()

    def refit(self, rows: NDArray[np.intp]) -> tuple[Any, list[bool]]:
        assert self.model.refit
        parameters = self.model.refit(self.take(rows))
        return (None, [False]) if parameters is None else (self.group(parameters), [True])

    def group(self, parameters: Any) -> Any:
        """The group of one model."""
        return each(parameters, lambda p: np.asarray(p)[None]) if self.vectorized else parameters

    def member(self, group: Any, place: int) -> Any:
        """One model of a group."""
        return each(group, lambda stack: stack[place]) if self.vectorized else group

    def is_valid(self, group: Any, place: int) -> object:
        return self._is_valid is None or self._is_valid(self.member(group, place))

    def shuffle(self, order: NDArray[np.intp]) -> None:
        self._shuffled = self.take(order)

    def judge(self, group: Any, places: list[int], part: tuple[int, int] | None) -> NDArray[Any]:
        """The residuals, or the flags as bytes, of a part of the shuffled rows or of all rows."""
        data, rows = self.data, self.rows
        if part:
            start, stop = part
            data, rows = each(self._shuffled, lambda array: array[start:stop]), stop - start
        shape: tuple[int, ...] = (rows,)
        if self.vectorized:
            group, shape = each(group, lambda stack: stack[places]), (len(places), rows)
        verdicts = self._judge(data, group)
        if self.has_residuals:
            name, verdicts = "residuals", np.asarray(verdicts)
            if verdicts.dtype.kind == "b":
                raise TypeError("residuals returned booleans; pass that function as inliers")
            verdicts = floats(verdicts, "the result of residuals")
        else:
            name, verdicts = "inliers", np.ascontiguousarray(verdicts)
            if verdicts.dtype.kind != "b":
                raise TypeError(
                    f"inliers returned dtype {verdicts.dtype}; return a boolean for each row, "
                    "or pass a function of distances as residuals"
                )
            verdicts = verdicts.view(np.uint8)
        if verdicts.shape != shape and verdicts.shape != (*shape, 1):
            raise ValueError(
                f"{name} returned shape {verdicts.shape}, not {shape}; "
                "return one value for each row of the data that it is given"
            )
        return verdicts  # type: ignore[no-any-return]
