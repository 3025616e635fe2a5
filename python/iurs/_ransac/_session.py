"""One run of a custom model: what the core calls, and the checks on what comes back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import Floats, floats

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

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


def take(data: Any, rows: ArrayLike) -> Any:
    return each(data, lambda array: array.take(rows, 0))


def count_rows(data: Any) -> int:
    return len(data[0] if isinstance(data, tuple) else data)


class Session:
    """The core calls ``fit`` and ``judge`` itself, and the methods for all that is not its job.

    A *group* is what one call of ``fit`` returned: one model, or a stack if vectorized.
    """

    def __init__(self, data: Any, model: Custom, is_valid: Callable[[Any], object] | None) -> None:
        self.data = as_rows(data)
        self.rows = count_rows(self.data)
        self.sample_size = model.sample_size
        self.vectorized = model.vectorized
        self.has_residuals = model.residuals is not None
        self.has_refit = model.refit is not None
        self.fit = model.fit
        self.judge: Any = model.residuals or model.inliers
        self._refit: Any = model.refit
        self._is_valid = is_valid
        self._shuffled: Any = None

    def samples(self, rows: NDArray[np.intp]) -> Any:
        """An iterable of the samples whose rows lie one after another."""
        samples = take(self.data, rows.reshape(-1, self.sample_size))
        return zip(*samples) if isinstance(samples, tuple) else samples

    def stack(self, rows: NDArray[np.intp]) -> tuple[Any, list[bool]]:
        """A vectorized model's group for these samples, and which of its models exist."""
        rows = rows.reshape(-1, self.sample_size)
        stack = each(self.fit(take(self.data, rows)), np.asarray)
        exists = np.ones(len(rows), bool)
        for part in stack if isinstance(stack, tuple) else (stack,):
            if part.shape[:1] != exists.shape:
                raise ValueError(
                    f"fit returned shape {part.shape} for {len(rows)} samples; "
                    "with vectorized=True, stack the parameters along the first axis"
                )
            if part.dtype.kind in "fc":
                exists &= np.isfinite(part).reshape(len(rows), -1).all(axis=1)
        return stack, exists.tolist()

    def some(self, stack: Any, places: list[int]) -> Any:
        return take(stack, places)

    def refit(self, rows: NDArray[np.intp]) -> Any:
        parameters = self._refit(take(self.data, rows))
        return None if parameters is None else self.group(parameters)

    def group(self, parameters: Any) -> Any:
        """The group of one model."""
        return each(parameters, lambda p: np.asarray(p)[None]) if self.vectorized else parameters

    def member(self, group: Any, place: int) -> Any:
        """One model of a group."""
        return each(group, lambda stack: stack[place]) if self.vectorized else group

    def is_valid(self, group: Any, place: int) -> object:
        return self._is_valid is None or self._is_valid(self.member(group, place))

    def shuffle(self, order: NDArray[np.intp]) -> None:
        self._shuffled = take(self.data, order)

    def part(self, start: int, stop: int) -> Any:
        """Some of the shuffled rows."""
        if isinstance(self._shuffled, tuple):
            return tuple(array[start:stop] for array in self._shuffled)
        return self._shuffled[start:stop]

    def verdicts(self, answer: Any, shape: Sequence[int]) -> NDArray[Any]:
        """What ``judge`` returned, as contiguous booleans or floats of this shape."""
        array, name = np.asarray(answer), "residuals" if self.has_residuals else "inliers"
        if self.has_residuals == (array.dtype.kind == "b"):
            raise TypeError(
                f"{name} returned dtype {array.dtype}; a function of booleans goes in as inliers, "
                "and one of distances as residuals"
            )
        if array.shape not in ((*shape,), (*shape, 1)):
            raise ValueError(
                f"{name} returned shape {array.shape}, not {tuple(shape)}; "
                "return one value for each row of the data that it is given"
            )
        if self.has_residuals:
            return floats(answer, "the result of residuals")
        return np.ascontiguousarray(array)

    def distances(self, parameters: Any) -> Floats:
        """The residuals of one model. Under an ``inliers`` callback they are 0 or infinite."""
        shape = (1, self.rows) if self.vectorized else (self.rows,)
        verdicts = self.verdicts(self.judge(self.data, self.group(parameters)), shape).ravel()
        return np.abs(verdicts) if self.has_residuals else np.where(verdicts, 0.0, np.inf)
