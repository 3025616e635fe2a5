"""Built-in models of matched points: maps, two-view geometry and camera poses."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._arguments import Floats, floats
from ._model import Model, numbers

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import ArrayLike


class CameraPose(NamedTuple):
    """``X_camera = rotation @ X_world + translation``, of shapes ``(3, 3)`` and ``(3,)``.

    >>> rotation, translation = iurs.models.CameraPose(np.eye(3), np.array([0, 0, 5]))
    >>> camera_centre = -rotation.T @ translation
    """

    rotation: Floats
    translation: Floats


class RelativePose(NamedTuple):
    """``X2 = rotation @ X1 + translation`` with a unit translation, and the essential matrix.

    >>> t = np.array([1.0, 0, 0])
    >>> pose = iurs.models.RelativePose(np.eye(3), t, matrix=np.cross(np.eye(3), t))
    """

    rotation: Floats
    translation: Floats
    matrix: Floats


class _Transform(Model["Floats"]):
    _sides, _widths = ("source", "target"), ((2, 2), (3, 3))

    def _unpack(self, values: Floats) -> Floats:
        dim = 2 if len(values) == 6 else 3
        matrix = np.zeros((dim + 1, dim + 1))
        matrix[:dim, :dim] = values[:-dim].reshape(dim, dim)
        matrix[:dim, dim], matrix[dim, dim] = values[-dim:], 1
        return matrix

    def _pack(self, parameters: Any) -> list[float]:
        matrix = floats(parameters, "parameters")
        if matrix.shape not in ((3, 3), (4, 4)) or matrix[-1, :-1].any() or matrix[-1, -1] != 1:
            raise ValueError(
                f"parameters is not a {self._name} matrix; "
                "give one of shape (3, 3) or (4, 4) whose last row is (0, ..., 0, 1)"
            )
        return [*matrix[:-1, :-1].flat, *matrix[:-1, -1]]


class Translation(_Transform):
    """A shift between ``(source, target)``, both ``(N, 2)`` or ``(N, 3)``.

    As for all maps, the parameters are the homogeneous matrix, and the residual is the distance
    in the target.

    >>> iurs.models.Translation().fit(([[0, 0], [1, 1]], [[3, 4], [4, 5]]))[:2, 2].round(6)
    array([3., 4.])
    """

    _name = "Translation"


class Rigid(_Transform):
    """A turn and a shift, never a mirror, between ``(source, target)`` in 2-D or 3-D.

    >>> matrix = iurs.models.Rigid().fit(([[0, 0], [5, 0]], [[1, 1], [4, 5]]))
    >>> matrix[:2, 0].round(6)
    array([0.6, 0.8])
    """

    _name = "Rigid"


class Similarity(_Transform):
    """A turn, a scaling and a shift, never a mirror, between ``(source, target)`` in 2-D or 3-D.

    >>> matrix = iurs.models.Similarity().fit(([[0, 0], [1, 0]], [[1, 1], [4, 5]]))
    >>> matrix[:2, 0].round(6)
    array([3., 4.])
    """

    _name = "Similarity"


class Affine(_Transform):
    """An invertible linear map and a shift between ``(source, target)`` in 2-D or 3-D.

    >>> source = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    >>> iurs.models.Affine().fit((source, source * [2, -3])).diagonal().round(6)
    array([ 2., -3.,  1.])
    """

    _name = "Affine"


class _Matrix(Model["Floats"]):
    _widths = ((2, 2),)

    def _unpack(self, values: Floats) -> Floats:
        return values.reshape(3, 3)

    def _pack(self, parameters: Any) -> list[float]:
        return [*numbers(parameters, "parameters", (3, 3)).flat]


class Homography(_Matrix):
    """A projective map between ``(source, target)``, both ``(N, 2)``.

    The parameters are the ``(3, 3)`` matrix with 1 as its last entry. The residual is the distance
    in the target.

    >>> square = [[0, 0], [1, 0], [1, 1], [0, 1]]
    >>> iurs.models.Homography().fit((square, [[0, 0], [4, 0], [3, 2], [1, 2]]))[0, :2].round(6)
    array([4., 2.])
    """

    _name, _sides = "Homography", ("source", "target")


class Fundamental(_Matrix):
    """The epipolar geometry of pixels ``(x1, x2)``, both ``(N, 2)``, in two uncalibrated views.

    The parameters are the ``(3, 3)`` matrix of rank 2 and unit norm with ``x2ᵀ F x1 = 0``. The
    residual is the Sampson distance in pixels.

    >>> world = np.random.default_rng(0).uniform(4, 8, (20, 3))
    >>> views = world[:, :2] / world[:, 2:], (world[:, :2] + [1, 0]) / world[:, 2:]
    >>> iurs.ransac(views, iurs.models.Fundamental(), 1e-4).n_inliers
    20
    """

    _name, _sides = "Fundamental", ("x1", "x2")
    _degeneracy = (
        "the points repeat, or one homography maps them, as in a flat scene; fit Homography"
    )


class Essential(Model[RelativePose]):
    """The relative pose from pixels ``(x1, x2)``, both ``(N, 2)``, in two calibrated views.

    ``K1`` and ``K2`` are the ``(3, 3)`` intrinsics; ``K2`` defaults to ``K1``. The residual is the
    Sampson distance in pixels.

    >>> world = np.random.default_rng(0).uniform(4, 8, (20, 3))
    >>> views = world[:, :2] / world[:, 2:], (world[:, :2] + [3, 4]) / world[:, 2:]
    >>> iurs.models.Essential(np.eye(3), np.eye(3)).fit(views).translation[:2].round(6)
    array([0.6, 0.8])
    """

    _name, _sides, _widths = "Essential", ("x1", "x2"), ((2, 2),)

    def __init__(self, K1: ArrayLike, K2: ArrayLike | None = None) -> None:
        self.K1 = numbers(K1, "K1", (3, 3))
        self.K2 = self.K1 if K2 is None else numbers(K2, "K2", (3, 3))
        self._check_settings()

    def _settings(self) -> Sequence[float]:
        return [*self.K1.ravel().tolist(), *self.K2.ravel().tolist()]

    def _unpack(self, values: Floats) -> RelativePose:
        rotation, (x, y, z) = values[9:18].reshape(3, 3), values[18:].tolist()
        return RelativePose(
            rotation, values[18:], np.dot([[0, -z, y], [z, 0, -x], [-y, x, 0]], rotation)
        )

    def _pack(self, parameters: Any) -> list[float]:
        # The core derives its first nine numbers from the pose.
        return [0.0] * 9 + super()._pack(parameters)[:12]


class AbsolutePose(Model[CameraPose]):
    """A camera's pose from ``(world, image)``, of shapes ``(N, 3)`` and ``(N, 2)``.

    ``K`` is the ``(3, 3)`` intrinsics. The residual is the reprojection error in pixels, and
    infinite for a point behind the camera.

    >>> world = np.random.default_rng(0).uniform(0, 1, (10, 3))
    >>> seen = world + [1, 2, 5]
    >>> pose = iurs.models.AbsolutePose(np.eye(3)).fit((world, seen[:, :2] / seen[:, 2:]))
    >>> pose.translation.round(6)
    array([1., 2., 5.])
    """

    _name, _sides, _widths = "AbsolutePose", ("world", "image"), ((3, 2),)

    def __init__(self, K: ArrayLike) -> None:
        self.K = numbers(K, "K", (3, 3))
        self._check_settings()

    def _settings(self) -> Sequence[float]:
        return [*self.K.ravel().tolist()]

    def _unpack(self, values: Floats) -> CameraPose:
        return CameraPose(values[:9].reshape(3, 3), values[9:])
