"""A Dask array as a source of statistics. The rows stay on the workers.

Each task runs on one thread, as Dask brings its own. Tasks are pure, so the scheduler can repeat
those of a lost worker, and their results are added in a fixed order.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import dask
import dask.array
import numpy as np

from .._core import mixture as core
from ._data import answer, matrix, rows, with_two_axes

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._arguments import Floats
    from .._core.mixture import _Parameters

# Dask is only partly annotated.
_dask: Any = dask
_FAN_IN = 16


class Blocks:
    """The blocks of whole rows of ``X``, each with its weights."""

    def __init__(self, X: Any, sample_weight: Any) -> None:
        self.array = with_two_axes(_as_array(X))
        if self.array.numblocks[1] > 1:
            self.array = self.array.rechunk({1: -1})
        self.dim: int = self.array.shape[1]
        values = self.array.to_delayed().ravel()
        self.blocks = list(zip(values, self._split(sample_weight)))

    def _split(self, sample_weight: Any) -> list[Any]:
        count, length = self.array.numblocks[0], self.array.shape[0]
        if sample_weight is None or np.isscalar(sample_weight):
            return [sample_weight] * count
        weights = _as_array(sample_weight)
        if weights.shape == (length,) and not np.isnan(length):
            weights = weights.rechunk((self.array.chunks[0],))
        elif weights.numblocks != (count,) or not np.isnan(length + weights.shape[0]):
            raise ValueError(
                f"sample_weight has shape {weights.shape} for {length} rows; give one weight a "
                "row, in the chunks of X if their sizes are unknown"
            )
        return list(weights.to_delayed())

    def surveys(self) -> list[Floats]:
        return list(_dask.compute(*(_task(core.survey, *block) for block in self.blocks)))

    def sample(self, survey: Floats, size: int, seed: int) -> tuple[Floats, Floats]:
        tasks = (
            _task(core.sample, *block, survey, size, (seed + index) % 2**64)
            for index, block in enumerate(self.blocks)
        )
        values, weights = zip(*_dask.compute(*tasks))
        return np.concatenate(values), np.concatenate(weights)

    def statistics(self, parameters: _Parameters, moments: bool) -> Floats:
        shared = _dask.delayed(parameters, traverse=False)
        parts = [_task(core.statistics, *block, shared, moments) for block in self.blocks]
        while len(parts) > 1:
            groups = range(0, len(parts), _FAN_IN)
            parts = [_dask.delayed(sum)(parts[first : first + _FAN_IN]) for first in groups]
        total: Floats = parts[0].compute()
        return total

    def answer(
        self, name: str, parameters: _Parameters, shape: tuple[int, ...], dtype: type
    ) -> Any:
        return self.array.map_blocks(
            _answer_block,
            core_name=name,
            parameters=parameters,
            drop_axis=() if shape else 1,
            chunks=(self.array.chunks[0], *shape),
            meta=np.empty((0,) * (1 + len(shape)), dtype),
        )


def _as_array(collection: Any) -> Any:
    is_frame = hasattr(collection, "to_dask_array")
    return collection.to_dask_array() if is_frame else _dask.array.asarray(collection)


def _task(function: Callable[..., Any], values: Any, weights: Any, *arguments: Any) -> Any:
    return _dask.delayed(_on_block)(function, values, weights, *arguments)


def _on_block(function: Callable[..., Any], values: Any, weights: Any, *arguments: Any) -> Any:
    return function(rows(matrix(values), weights), *arguments, 1)


def _answer_block(values: Any, core_name: str, parameters: _Parameters) -> Any:
    return answer(core_name, rows(matrix(values)), parameters, 1)
