"""Between scikit-learn's shapes of the parameters and the core's.

The core holds a covariance as its whitener: the lower triangular ``W`` with ``WᵀW = Σ⁻¹``, or the
diagonal of that, flattened into one row.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._arguments import floats

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._arguments import Floats

COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")


class Parameters(NamedTuple):
    """A mixture as the core takes it."""

    covariance_type: str
    weights: Floats
    means: Floats
    whiteners: Floats


def has_matrices(covariance_type: str) -> bool:
    return covariance_type in ("full", "tied")


def covariance_shape(covariance_type: str, count: int, dim: int) -> tuple[int, ...]:
    shapes = {"full": (count, dim, dim), "tied": (dim, dim), "diag": (count, dim)}
    return shapes.get(covariance_type, (count,))


def unflatten(rows: Floats, covariance_type: str, count: int, dim: int) -> Floats:
    """From the core's layout to that of ``covariances_``."""
    if covariance_type == "spherical":
        return rows[:, 0].copy()
    return rows.reshape(covariance_shape(covariance_type, count, dim))


def flatten(array: Floats, covariance_type: str, dim: int) -> Floats:
    """From the layout of ``covariances_`` to the core's."""
    if covariance_type == "spherical":
        return array[:, None].repeat(dim, axis=1)
    return array.reshape(-1, dim * dim if has_matrices(covariance_type) else dim)


def shaped(value: ArrayLike, name: str, shape: tuple[int, ...]) -> Floats:
    """A finite array of this shape, of which axes of length 1 may be left out."""
    array = floats(value, name)
    if array.shape != shape and array.squeeze().shape != tuple(n for n in shape if n != 1):
        raise ValueError(f"{name} has shape {array.shape}; give {shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity; give finite numbers")
    return array.reshape(shape)


def checked_weights(value: ArrayLike, name: str, count: int) -> Floats:
    weights = shaped(value, name, (count,))
    least, total = weights.min(), weights.sum()
    if least < 0 or abs(total - 1) > 1e-6:
        raise ValueError(
            f"{name} adds up to {total:.7g}, and the least is {least:.7g}; "
            "give weights of at least 0 that add up to 1"
        )
    return weights / total if abs(total - 1) > 1e-14 else weights


def whiteners(
    value: ArrayLike, name: str, covariance_type: str, count: int, dim: int, *, invert: bool
) -> Floats:
    """The whiteners of precisions, or with ``invert`` of covariances."""
    array = shaped(value, name, covariance_shape(covariance_type, count, dim))
    if not has_matrices(covariance_type):
        if array.min() <= 0:
            raise ValueError(f"{name} holds {array.min():g}; give positive numbers")
        return flatten(array ** (-0.5 if invert else 0.5), covariance_type, dim)
    scales = np.sqrt(np.abs(array.diagonal(0, -2, -1)))
    if (
        abs(array - array.swapaxes(-1, -2)) > 1e-5 * scales[..., None] * scales[..., None, :]
    ).any():
        raise ValueError(f"{name} is not symmetric; give symmetric, positive definite matrices")
    try:
        if invert:
            # On an upper triangle the solver swaps no rows, so the zeros stay exact.
            upper = np.linalg.inv(np.linalg.cholesky(array).swapaxes(-1, -2))
        else:
            upper = np.linalg.cholesky(array[..., ::-1, ::-1])[..., ::-1, ::-1]
    except np.linalg.LinAlgError:
        raise ValueError(f"{name} is not positive definite; add a little to its diagonal") from None
    return flatten(upper.swapaxes(-1, -2), covariance_type, dim)


def from_attributes(covariance_type: str, weights: Any, means: Any, factors: Any) -> Parameters:
    """The mixture of ``weights_``, ``means_`` and ``precisions_cholesky_``, which users may set."""
    means, factors = floats(means, "means_"), np.asarray(factors, float)
    count, dim = means.shape
    if factors.shape != covariance_shape(covariance_type, count, dim):
        raise ValueError(
            f"covariance_type is {covariance_type!r}, but precisions_cholesky_ has shape "
            f"{factors.shape}; fit the mixture again"
        )
    lower = factors.swapaxes(-1, -2) if has_matrices(covariance_type) else factors
    rows = flatten(floats(lower, "precisions_cholesky_"), covariance_type, dim)
    return Parameters(covariance_type, floats(weights, "weights_"), means, rows)


def partial(
    covariance_type: str,
    count: int,
    dim: int,
    weights: Floats | None,
    means: Floats | None,
    whiteners: Floats | None,
) -> tuple[Parameters, tuple[bool, bool, bool]]:
    """A mixture with placeholders for the parts that are None, and which parts are not."""
    given = weights is not None, means is not None, whiteners is not None
    if whiteners is None:
        unit = np.eye(dim) if has_matrices(covariance_type) else np.ones(dim)
        whiteners = np.broadcast_to(
            unit.ravel(), (1 if covariance_type == "tied" else count, unit.size)
        )
    weights = np.full(count, 1 / count) if weights is None else weights
    means = np.zeros((count, dim)) if means is None else means
    return Parameters(covariance_type, weights, means, whiteners), given
