"""The fitted state of a shape model, and its form in a file."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _arguments
from .._arguments import Floats
from .._core import shape as core
from ._alignment import PROJECTIONS
from ._parts import Parts

MAX_DEGREE = 10


class Fitted(NamedTuple):
    """A trained model. New shapes are aligned to ``reference`` by ``weights`` and ``rule``."""

    parts: Parts
    total_variance: float
    aligned: Floats
    reference: Floats
    weights: Floats | None
    rule: str
    converged: bool

    def to_state(self) -> dict[str, Any]:
        """Flat, with the names of the fields as keys."""
        state = self.parts._asdict() | self._asdict()
        del state["parts"]
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Fitted:
        """The inverse of ``to_state``, for a state that may be damaged."""

        def array(key: str, *sides: int | None) -> Floats:
            values = _arguments.floats(state[key], key)
            fits = values.ndim == len(sides) and all(
                wanted in (None, side) for wanted, side in zip(sides, values.shape)
            )
            if not fits or not (np.abs(values) < 1e290).all():
                raise ValueError(f"{key} has the wrong shape or values")
            return values

        mean, exponents = array("mean", None, None), array("exponents", None, None)
        variances, total = array("variances", None), float(array("total_variance"))
        if mean.shape[1] not in (2, 3) or not np.isin(exponents, range(MAX_DEGREE + 1)).all():
            raise ValueError("mean or exponents has the wrong shape or values")
        if total < 0.999 * variances.sum():
            raise ValueError("total_variance is less than that of the modes")
        parts = Parts(
            mean,
            array("modes", len(variances), *mean.shape),
            variances,
            bool(state["scale"]),
            exponents.astype(np.int64),
            array("bends", len(exponents), *(mean.shape if len(exponents) else (None, None))),
            tuple((member, pivot, reference) for member, pivot, reference in state["links"]),
            tuple(array("middles", None).tolist()),
        )
        aligned, reference = array("aligned", None, *mean.shape), array("reference", *mean.shape)
        weights = None if state["weights"] is None else array("weights", len(mean))
        rule = _arguments.choice(state["rule"], "rule", (*PROJECTIONS, "rigid"))
        # The core checks the rest, as it does in every call.
        if not np.isfinite(core.transform(parts, aligned[[0]], reference, weights, rule, 1)).all():
            raise ValueError("the model's arrays do not fit together")
        return cls(parts, total, aligned, reference, weights, rule, bool(state["converged"]))
