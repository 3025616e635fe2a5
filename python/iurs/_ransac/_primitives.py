"""Built-in models of curves and surfaces."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from .._arguments import Floats, floats, number, points
from ._model import Arrays, Data, Model, P, numbers

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import ArrayLike


class LinearParameters(NamedTuple):
    """``y = X @ coef + intercept``, with ``coef`` of shape ``(d,)``.

    >>> coef, intercept = iurs.models.Linear().fit(([0, 1, 2], [1, 3, 5]))
    """

    coef: Floats
    intercept: float


class LineParameters(NamedTuple):
    """The centre of the inliers and a unit direction, each ``(dim,)``.

    >>> point, direction = iurs.models.Line().fit([[0, 0], [3, 4]])
    """

    point: Floats
    direction: Floats


class PlaneParameters(NamedTuple):
    """``normal @ x + offset = 0``, with a unit ``normal`` of shape ``(3,)``.

    >>> normal, offset = iurs.models.Plane().fit(np.eye(3))
    """

    normal: Floats
    offset: float


class SphereParameters(NamedTuple):
    """A circle or a sphere, with ``center`` of shape ``(dim,)``.

    >>> center, radius = iurs.models.Circle().fit([[5, 0], [0, 5], [-5, 0]])
    """

    center: Floats
    radius: float


class EllipseParameters(NamedTuple):
    """``axes`` are the half-axes, larger first; ``angle``, in [0, pi), turns x onto the larger.

    >>> ellipse = iurs.models.EllipseParameters(center=(0, 0), axes=(3, 1), angle=0)
    >>> iurs.models.Ellipse().residuals([[5, 0]], ellipse).round(6)
    array([2.])
    """

    center: Floats
    axes: Floats
    angle: float


class CylinderParameters(NamedTuple):
    """A point of the axis and its unit direction, each ``(3,)``, and the radius.

    >>> pipe = iurs.models.CylinderParameters(point=(0, 0, 0), direction=(0, 0, 1), radius=2)
    >>> iurs.models.Cylinder().residuals(([[5, 0, 9]], [[1, 0, 0]]), pipe)
    array([3.])
    """

    point: Floats
    direction: Floats
    radius: float


class Linear(Model[LinearParameters]):
    """Linear regression on ``(X, y)``, of shapes ``(N, d)`` or ``(N,)``, and ``(N,)``.

    The residual is vertical.

    >>> x, y = [0, 1, 2, 3, 4], [1, 3, 5, 70, 9]
    >>> iurs.ransac((x, y), iurs.models.Linear(), 0.5).parameters.coef.round(6)
    array([2.])
    """

    _name, _sides = "Linear", ("X", "y")
    _degeneracy = (
        "a column of X is constant or follows from others, as in a full one-hot code; "
        "drop it, since the intercept is always fitted"
    )

    def _arrays(self, data: Data) -> Arrays:
        x, y = map(floats, self._split(data), self._sides)
        if y.ndim == 0 or y.size != len(y):
            raise ValueError(f"y has shape {y.shape}; give one value a row, as (N,)")
        return x[:, None] if x.ndim == 1 else points(x, "X"), y.reshape(-1, 1)

    def _unpack(self, values: Floats) -> LinearParameters:
        return LinearParameters(values[:-1], values.item(-1))


class Line(Model[LineParameters]):
    """A line through ``(N, 2)`` or ``(N, 3)`` points. The residual is orthogonal.

    >>> iurs.models.Line().fit([[0, 0], [3, 4], [6, 8]]).direction.round(6)
    array([0.6, 0.8])
    """

    _name, _widths = "Line", ((2,), (3,))

    def _unpack(self, values: Floats) -> LineParameters:
        dim = len(values) // 2
        return LineParameters(values[:dim], values[dim:])


class Plane(Model[PlaneParameters]):
    """A plane through ``(N, 3)`` points. The residual is orthogonal.

    With ``normal`` and ``max_angle``, the plane's normal stays within that many radians of it, and
    points the same way. ``normal`` alone fixes the direction.

    >>> floor = iurs.models.Plane(normal=(0, 0, 1), max_angle=0.1)
    >>> round(floor.fit([[0, 0, 2], [1, 0, 2], [0, 1, 2], [1, 1, 2]]).offset, 6)
    -2.0
    """

    _name, _widths = "Plane", ((3,),)

    def __init__(self, normal: ArrayLike | None = None, max_angle: float | None = None) -> None:
        if normal is None and max_angle is not None:
            raise ValueError("max_angle is measured from normal; give normal too")
        self.normal = None if normal is None else numbers(normal, "normal", (3,))
        self.max_angle = None if max_angle is None else number(max_angle, "max_angle")
        self._check_settings()

    def _settings(self) -> Sequence[float]:
        return () if self.normal is None else (*self.normal, self.max_angle or 0.0)

    def _unpack(self, values: Floats) -> PlaneParameters:
        return PlaneParameters(values[:3], values.item(3))


class _Round(Model[P]):
    def __init__(self, radius_range: tuple[float, float] | None = None) -> None:
        self.radius_range = radius_range
        if radius_range is not None:
            self.radius_range = tuple(numbers(radius_range, "radius_range", (2,)).tolist())
        self._check_settings()

    def _settings(self) -> Sequence[float]:
        return self.radius_range or ()


class _Ball(_Round[SphereParameters]):
    def _unpack(self, values: Floats) -> SphereParameters:
        return SphereParameters(values[:-1], values.item(-1))


class Circle(_Ball):
    """A circle through ``(N, 2)`` points, with its radius within ``(low, high)`` if given.

    >>> round(iurs.models.Circle().fit([[5, 0], [0, 5], [-5, 0], [3, -4]]).radius, 6)
    5.0
    """

    _name, _widths = "Circle", ((2,),)


class Sphere(_Ball):
    """A sphere through ``(N, 3)`` points, with its radius within ``(low, high)`` if given.

    >>> round(iurs.models.Sphere().fit(np.r_[np.eye(3), -np.eye(3)]).radius, 6)
    1.0
    """

    _name, _widths = "Sphere", ((3,),)


class Ellipse(Model[EllipseParameters]):
    """An ellipse through ``(N, 2)`` points. The residual is the distance to the curve.

    >>> t = np.arange(8)
    >>> iurs.models.Ellipse().fit(np.c_[3 * np.cos(t), np.sin(t)]).axes.round(6)
    array([3., 1.])
    """

    _name, _widths = "Ellipse", ((2,),)

    def _unpack(self, values: Floats) -> EllipseParameters:
        angle = math.atan2(values[5], values[4]) % math.pi
        return EllipseParameters(values[:2], values[2:4], 0.0 if math.pi - angle < 1e-12 else angle)

    def _pack(self, parameters: Any) -> list[float]:
        *rest, angle = super()._pack(parameters)
        return [*rest, math.cos(angle), math.sin(angle)]


class Cylinder(_Round[CylinderParameters]):
    """A cylinder through ``(points, normals)``, each ``(N, 3)``.

    The normals may have any length and sign. They guide the samples only: the residual is the
    point's distance to the surface. The radius stays within ``(low, high)`` if that is given.

    >>> t = np.arange(12)
    >>> normals = np.c_[np.cos(t), np.sin(t), 0 * t]
    >>> round(iurs.models.Cylinder().fit((2 * normals + np.outer(t, [0, 0, 1]), normals)).radius, 6)
    2.0
    """

    _name, _sides, _widths = "Cylinder", ("points", "normals"), ((3, 3),)

    def _unpack(self, values: Floats) -> CylinderParameters:
        return CylinderParameters(values[:3], values[3:6], values.item(6))
