"""Models made of Python functions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .._arguments import integer

MAX_SAMPLE_SIZE = 1000


class Custom:
    """A model made of your own functions. The data may have any dtype and trailing shape.

    ``fit(sample)`` gets ``sample_size`` rows, in a tuple if the data are one, and returns any
    object, or None for a degenerate sample. Give one of:

    - ``inliers(data, parameters)``, a boolean per row. It always sees all the data, the largest
      count wins, and no threshold is needed.
    - ``residuals(data, parameters)``, a distance per row that depends on that row alone. This is
      faster on large data, since a hopeless model is dropped after a few rows.

    ``refit(inlier_rows)`` fits many rows, and turns on local optimisation.

    With ``vectorized=True``, ``fit`` gets ``(B, sample_size, ...)`` samples and returns an array of
    ``B`` stacked parameters, or a tuple of such arrays, with NaN for a degenerate sample.
    ``residuals`` or ``inliers`` gets such a stack and returns ``(B, rows)``. ``refit``,
    ``is_valid`` and the result still deal in one model.

    >>> level = iurs.models.Custom(1, np.mean, residuals=lambda x, m: abs(x - m), refit=np.mean)
    >>> float(iurs.ransac([1.0, 1.5, 2.0, 50.0], level, 1).parameters)
    1.5
    """

    _degeneracy = "fit returned None, or NaN, for every sample; check the data and fit"

    def __init__(
        self,
        sample_size: int,
        fit: Callable[[Any], Any],
        *,
        inliers: Callable[[Any, Any], Any] | None = None,
        residuals: Callable[[Any, Any], Any] | None = None,
        refit: Callable[[Any], Any] | None = None,
        vectorized: bool = False,
    ) -> None:
        if (inliers is None) == (residuals is None):
            raise ValueError("Custom needs one way to judge rows; give either inliers or residuals")
        given = {"fit": fit, "inliers": inliers, "residuals": residuals, "refit": refit}
        for name, function in given.items():
            if not callable(function) and (function is not None or name == "fit"):
                raise TypeError(f"{name} is {function!r}; give a function")
        self.sample_size = integer(sample_size, "sample_size", 1, MAX_SAMPLE_SIZE)
        self.fit = fit
        self.inliers = inliers
        self.residuals = residuals
        self.refit = refit
        self.vectorized = bool(vectorized)

    def __repr__(self) -> str:
        judge = "residuals" if self.residuals else "inliers"
        return f"Custom(sample_size={self.sample_size}, with {judge})"


def from_skimage(model_class: type[Any], sample_size: int) -> Custom:
    """A `Custom` model from a scikit-image model class. The parameters are an instance of it.

    >>> from skimage.measure import LineModelND
    >>> model = iurs.models.from_skimage(LineModelND, 2)
    >>> result = iurs.ransac(iurs.datasets.line(0.5, random_state=0), model, 3, random_state=0)
    >>> type(result.parameters).__name__
    'LineModelND'
    """
    if not isinstance(model_class, type) or not hasattr(model_class, "residuals"):
        raise TypeError(f"model_class is {model_class!r}; give a class, such as CircleModel")
    estimate = partial(_estimate, model_class)
    return Custom(sample_size, estimate, residuals=_residuals, refit=estimate)


def _estimate(model_class: type[Any], data: Any) -> Any:
    if hasattr(model_class, "from_estimate"):
        return model_class.from_estimate(*_spread(data)) or None
    model = model_class()  # the interface before scikit-image 0.26
    return None if model.estimate(*_spread(data)) is False else model


def _residuals(data: Any, model: Any) -> Any:
    return model.residuals(*_spread(data))


def _spread(data: Any) -> tuple[Any, ...]:
    return data if isinstance(data, tuple) else (data,)
