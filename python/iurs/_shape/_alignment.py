"""Procrustes analysis, ordinary and generalised."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from .. import _arguments
from .._arguments import Floats
from .._core import shape as core
from .._errors import ConvergenceWarning, DataWarning, warn
from .._progress import progress
from ._inputs import shape_or_set, shape_set, weight_vector
from ._pose import Pose

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Weights: TypeAlias = "ArrayLike | Literal['stability'] | None"

PROJECTIONS = ("tangent", "orthogonal", "none")
FRAMES = ("first", "unit")


class Alignment:
    """What ``procrustes`` returns.

    Attributes
    ----------
    aligned : (N, dim) or (M, N, dim)
        The source, moved onto the target.
    pose
        The ``Pose`` that moved it; for a set, a list of them.
    squared_error
        The weighted sum of squared distances to the target; for a set, an array ``(M,)``.

    >>> iurs.procrustes([[0, 0], [1, 0]], [[0, 0], [0, 3]]).pose
    Pose(scale=3, angle=1.5708, translation=(0, 0))
    """

    __module__ = "iurs"

    def __init__(self, aligned: Floats, rows: Floats) -> None:
        self.aligned = aligned
        self._rows = rows  # unpacked on demand: most callers want `aligned` alone

    @property
    def squared_error(self) -> Any:
        errors = self._table()[:, 0]
        return float(errors[0]) if self.aligned.ndim == 2 else errors

    @property
    def pose(self) -> Any:
        dim = self.aligned.shape[-1]
        poses = [
            Pose._from_parts(float(row[1]), row[2 + dim :].reshape(dim, dim).T, row[2 : 2 + dim])
            for row in self._table()
        ]
        return poses[0] if self.aligned.ndim == 2 else poses

    def _table(self) -> Floats:
        dim = self.aligned.shape[-1]
        return self._rows.reshape(-1, 2 + dim + dim * dim)

    def __repr__(self) -> str:
        if self.aligned.ndim == 3:
            return f"Alignment({len(self.aligned)} shapes)"
        return f"Alignment({self.pose!r}, squared_error={self.squared_error:.6g})"


def procrustes(
    source: ArrayLike,
    target: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    scale: bool = True,
    reflection: bool = False,
    n_jobs: int | None = None,
) -> Alignment:
    """Move ``source`` onto ``target``: minimise ``Σ w_i |s R p_i + t - q_i|²`` in closed form.

    Parameters
    ----------
    source : (N, dim) or (M, N, dim)
        A shape or a set. NaN marks a missing landmark, which stays missing.
    target : (N, dim)
        It may lack landmarks too.
    weights : (N,)
        0 or more. A common factor changes only ``squared_error``.
    scale, reflection
        Whether the pose may scale and mirror. A mirror that is not allowed but would fit far
        better gives a ``DataWarning``.

    >>> triangle = np.array([[0, 0], [4, 0], [0, 3]])
    >>> found = iurs.procrustes(triangle, iurs.Pose(2, 0.5, (7, 1))(triangle))
    >>> found.pose
    Pose(scale=2, angle=0.5, translation=(7, 1))
    """
    sources, single = shape_or_set(source, "source")
    goal = _arguments.points(target, "target")
    if goal.shape[1] != sources.shape[2]:
        raise ValueError(f"target has shape {goal.shape}; give {sources.shape[1:]}, as source has")
    aligned, rows, mirrored = core.align_to_target(
        sources,
        goal,
        None if weights is None else weight_vector(weights),
        bool(scale),
        bool(reflection),
        _arguments.jobs(n_jobs),
    )
    if mirrored:
        names = "source" if single else _names("source", mirrored)
        warn(f"{names}: a mirror image fits far better; give reflection=True", DataWarning)
    return Alignment(aligned[0] if single else aligned, rows)


class GeneralizedAlignment:
    """What ``generalized_procrustes`` returns.

    Attributes
    ----------
    aligned : (M, N, dim)
        Missing landmarks stay NaN.
    mean : (N, dim)
        The full Procrustes mean, to which the shapes are aligned.
    distances : (M,)
        Each shape's Procrustes distance ρ from the mean, in radians; ``sin ρ`` is the "full"
        distance. With ``scale=False`` it is the root of the squared error, in the data's units,
        for weights that average 1.
    weights : (N,) or None
        The weights that were used.
    mirrored
        The indices of the shapes that fit far better mirrored.
    n_iter, converged
        The rounds made, and whether the mean came to rest.

    >>> iurs.generalized_procrustes(iurs.datasets.hand_shapes(20, random_state=0)).converged
    True
    """

    __module__ = "iurs"

    def __init__(
        self,
        found: tuple[Floats, Floats, Floats, list[int], int, bool, bool],
        weights: Floats | None,
        rigid: bool,
    ) -> None:
        self.aligned, self.mean, self._errors, self.mirrored = found[:4]
        self.n_iter, self.converged, self._has_gaps = found[4:]
        self.weights, self._rigid = weights, rigid

    @property
    def distances(self) -> Floats:
        roots: Floats = np.sqrt(self._errors)
        return roots if self._rigid else np.arcsin(np.minimum(roots, 1))

    def __repr__(self) -> str:
        return (
            f"GeneralizedAlignment({len(self.aligned)} shapes of {len(self.mean)} landmarks, "
            f"n_iter={self.n_iter}, converged={self.converged})"
        )


def generalized_procrustes(
    shapes: ArrayLike,
    *,
    weights: Weights = None,
    scale: bool = True,
    projection: str = "tangent",
    frame: str = "first",
    n_jobs: int | None = None,
    verbose: int = 0,
) -> GeneralizedAlignment:
    """Align all shapes to their mean, until the mean stops moving.

    Parameters
    ----------
    shapes : (M, N, dim)
        NaN marks a missing landmark. Shapes that fit far better mirrored give a ``DataWarning``.
    weights : (N,) or "stability"
        "stability" favours the landmarks whose distances to the others vary least.
    scale
        False keeps the sizes, and ``projection`` then has no effect.
    projection
        "tangent" scales each shape into the tangent plane at the mean; "orthogonal" gives it the
        mean's size and projects it on that plane; "none" scales it by least squares.
    frame
        "first" aligns the mean with the first shape. "unit" centres it, lays it along its
        principal axes and, unless ``scale`` is False, gives it size 1.

    >>> hands = iurs.datasets.hand_shapes(20, random_state=0)
    >>> found = iurs.generalized_procrustes(hands, frame="unit")
    >>> round(float(np.linalg.norm(found.mean)), 9)
    1.0
    """
    shapes, jobs = shape_set(shapes), _arguments.jobs(n_jobs)
    rule = convention(scale, projection)
    return align(shapes, resolve_weights(weights, shapes, jobs), rule, frame, jobs, verbose)


def convention(scale: bool, projection: str) -> str:
    """The core's name for the way that shapes are scaled."""
    checked = _arguments.choice(projection, "projection", PROJECTIONS)
    return checked if scale else "rigid"


def align(
    shapes: Floats, weights: Floats | None, rule: str, frame: str, jobs: int | None, verbose: int
) -> GeneralizedAlignment:
    """``generalized_procrustes`` on coerced arguments."""
    unit = _arguments.choice(frame, "frame", FRAMES) == "unit"
    with progress(verbose, "Aligning", "step") as report:
        raw = core.align_to_mean(shapes, weights, rule, unit, jobs, report)
    found = GeneralizedAlignment(raw, weights, rule == "rigid")
    warn_of_mirrors("shapes", found.mirrored)
    if not found.converged:
        warn(
            f"the mean still moves after {found.n_iter} rounds: the shapes have little in "
            "common; check that their landmarks are in one order",
            ConvergenceWarning,
        )
    return found


def warn_of_mirrors(argument: str, indices: list[int]) -> None:
    """Names the shapes that seem to be seen from the other side, if there are any."""
    if indices:
        warn(
            f"{_names(argument, indices)}: a mirror image fits far better; "
            "negate one coordinate of a specimen that was digitised from the other side",
            DataWarning,
        )


def resolve_weights(weights: Weights, shapes: Floats, jobs: int | None) -> Floats | None:
    """The weights as numbers, in an array of their own."""
    if weights is None:
        return None
    if not isinstance(weights, str):
        return weight_vector(weights).copy()
    _arguments.choice(weights, "weights", ("stability",))
    aligned, mean, *_ = core.align_to_mean(shapes, None, "none", True, jobs, None)
    whole = np.where(np.isnan(aligned), mean, aligned)
    sizes = np.linalg.norm(whole - whole.mean(axis=1, keepdims=True), axis=(1, 2), keepdims=True)
    variances = core.distance_variances(aligned / sizes, jobs)
    totals = variances.sum(axis=1)
    for row in np.flatnonzero(np.isnan(totals)):  # pairs seen less than twice count as typical
        known = variances[row, ~np.isnan(variances[row])]
        totals[row] = known.mean() * len(mean) if len(known) > 1 else np.inf
    stable: Floats = 1 / np.maximum(totals, 1e-24)
    return stable if stable.any() else np.ones(len(mean))


def _names(argument: str, indices: list[int]) -> str:
    listed = ", ".join(f"{argument}[{index}]" for index in indices[:10])
    return listed if len(indices) <= 10 else f"{listed} and {len(indices) - 10} more"
