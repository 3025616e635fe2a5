"""What the built-in models share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeAlias, TypeVar

import numpy as np

from .._arguments import Floats, floats, points
from .._core import ransac as core
from ._results import NoModelError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import ArrayLike

P = TypeVar("P")
Data: TypeAlias = "ArrayLike | tuple[ArrayLike, ...]"
Arrays: TypeAlias = "tuple[Floats, Floats | None]"


class Model(Generic[P]):
    """The base of the built-in models.

    >>> points = [[0, 1], [1, 3], [2, 5]]
    >>> line = iurs.models.Line()
    >>> line.residuals(points, line.fit(points)).round(9)
    array([0., 0., 0.])
    """

    _name: ClassVar[str]
    """The core's name for the model."""
    _sides: ClassVar[tuple[str, ...]] = ("data",)
    """The names of the arrays that make up the data."""
    _widths: ClassVar[tuple[tuple[int, ...], ...]]
    """The column counts that those arrays may have together."""

    _degeneracy: ClassVar[str] = (
        "the points repeat or are aligned; give points that are spread out, or fit a simpler model"
    )
    """The usual reason why no sample fixes the model, and the remedy."""

    def fit(self, data: Data) -> P:
        """The parameters with the least sum of squared residuals over all rows.

        Raises `iurs.NoModelError` if the data cannot fix them.
        """
        arrays = self._arrays(data)
        values = core.least_squares(self._spec(), arrays)
        if values is None:
            raise NoModelError(unfixable(self, len(arrays[0]), self._sample_size(arrays)))
        return self._unpack(values)

    def residuals(self, data: Data, parameters: P) -> Floats:
        """The distance of each row from the model, as ``(N,)``."""
        return core.residuals(self._spec(), self._arrays(data), self._pack(parameters))

    def __repr__(self) -> str:
        given = (f"{k}={np.asarray(v).tolist()}" for k, v in vars(self).items() if v is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    def _settings(self) -> Sequence[float]:
        return ()

    def _spec(self) -> tuple[str, Sequence[float]]:
        return self._name, self._settings()

    def _check_settings(self) -> None:
        core.sample_size(self._spec(), self._widths[0][0])

    def _sample_size(self, arrays: Arrays) -> int:
        return core.sample_size(self._spec(), arrays[0].shape[1])

    def _unpack(self, values: Floats) -> P:
        """The core's flat numbers as users get them."""
        raise NotImplementedError

    def _pack(self, parameters: Any) -> list[float]:
        """The inverse of `_unpack`."""
        if not isinstance(parameters, tuple | list):
            raise TypeError(
                f"parameters is a {type(parameters).__name__}; "
                f"give the parameters of a {self._name} fit, as in result.parameters"
            )
        return [value for part in parameters for value in floats(part, "parameters").flat]

    def _split(self, data: Any) -> Any:
        """The two arrays of a model that takes a pair."""
        is_stack = isinstance(data, np.ndarray) and data.ndim > 2
        if not (is_stack or isinstance(data, tuple | list)) or len(data) != 2:
            raise ValueError(
                f"data for {self._name} is two arrays; give ({', '.join(self._sides)})"
            )
        return data

    def _arrays(self, data: Any) -> Arrays:
        second: Floats | None = None
        if len(self._sides) == 1:
            first = points(data, "data")
            widths: tuple[int, ...] = (first.shape[1],)
        else:
            first, second = map(points, self._split(data), self._sides)
            widths = first.shape[1], second.shape[1]
        if widths not in self._widths:
            shapes = " and ".join(
                str(array.shape) for array in (first, second) if array is not None
            )
            wanted = ", or ".join(" and ".join(f"(N, {d})" for d in way) for way in self._widths)
            raise ValueError(f"data has shape {shapes}; {self._name} takes {wanted}")
        return first, second


def unfixable(model: Any, rows: int, sample_size: int) -> str:
    """Why no sample gave a model."""
    name = type(model).__name__
    if rows < sample_size:
        remedy = "give more rows" + ("" if isinstance(model, Model) else ", or arrays in a tuple")
        return f"{name} needs {sample_size} points, but data has {rows}; {remedy}"
    return f"data is degenerate, as no {sample_size} rows fix the {name} model: {model._degeneracy}"


def numbers(value: ArrayLike, name: str, shape: tuple[int, ...]) -> Floats:
    """A copy of an array that must have the given shape."""
    array = floats(value, name)
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}; give an array of shape {shape}")
    return array.copy()
