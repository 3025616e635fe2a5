"""The similarity that places a shape."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from .. import _arguments
from .._arguments import Floats
from .._core import shape as core

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Pose:
    """The map ``p -> scale * rotation @ p + translation``, in 2-D or 3-D.

    Parameters
    ----------
    scale
        Above 0.
    angle
        The turn in 2-D, in radians, from the x axis towards the y axis.
    translation : (dim,)
        Zero by default.
    rotation : (dim, dim)
        An orthogonal matrix, in place of ``angle``. It may include a mirror.
    mirrored
        Negate x before the turn.

    ``pose(points)`` maps an array ``(..., dim)``, and ``second @ first`` composes two poses.

    >>> pose = iurs.Pose(2, np.pi / 2, (10, 0))
    >>> pose([[1, 0]]).round(9)
    array([[10.,  2.]])
    >>> (pose.inverse() @ pose).scale
    1.0
    """

    __module__ = "iurs"
    __slots__ = ("_rotation", "_scale", "_translation")

    def __init__(
        self,
        scale: float = 1.0,
        angle: float = 0.0,
        translation: ArrayLike | None = None,
        *,
        rotation: ArrayLike | None = None,
        mirrored: bool = False,
    ) -> None:
        self._scale = _arguments.number(scale, "scale")
        if not 0 < self._scale < math.inf:
            raise ValueError(f"scale is {scale}; give a finite number above 0")
        shift = None if translation is None else _arguments.floats(translation, "translation")
        turn = _turn(_arguments.number(angle, "angle"), rotation, np.shape(shift) == (3,))  # type: ignore[arg-type]
        if mirrored and np.linalg.det(turn) > 0:
            turn[:, 0] *= -1
        shift = np.zeros(len(turn)) if shift is None else shift.copy()
        if shift.shape != (len(turn),) or not np.isfinite(shift).all():
            raise ValueError(f"translation is {translation!r}; give {len(turn)} finite numbers")
        self._rotation, self._translation = turn, shift

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> Pose:
        """The pose of a homogeneous matrix, ``(3, 3)`` or ``(4, 4)``, or of OpenCV's ``(2, 3)``.

        >>> iurs.Pose.from_matrix([[0, -2, 5], [2, 0, 1]])
        Pose(scale=2, angle=1.5708, translation=(5, 1))
        """
        full = _arguments.floats(matrix, "matrix")
        if full.shape not in ((2, 3), (3, 3), (3, 4), (4, 4)):
            raise ValueError(f"matrix has shape {full.shape}; give (3, 3) or (4, 4)")
        dim = full.shape[1] - 1
        scale = math.hypot(*full[:dim, 0])
        affine = len(full) == dim or np.allclose(full[dim], np.eye(dim + 1)[dim])
        if not (affine and 0 < scale < math.inf and _is_orthogonal(full[:dim, :dim] / scale)):
            raise ValueError(f"matrix is {full.tolist()}; give one that keeps angles")
        return cls(scale, translation=full[:dim, dim], rotation=full[:dim, :dim] / scale)

    @classmethod
    def _from_parts(cls, scale: float, rotation: Floats, translation: Floats) -> Pose:
        pose = object.__new__(cls)
        pose._scale, pose._rotation, pose._translation = scale, rotation, translation
        return pose

    @property
    def scale(self) -> float:
        """The factor on lengths."""
        return self._scale

    @property
    def rotation(self) -> Floats:
        """The orthogonal matrix ``(dim, dim)``, with the mirror if there is one."""
        return self._rotation.copy()

    @property
    def translation(self) -> Floats:
        """Where the origin goes, ``(dim,)``."""
        return self._translation.copy()

    @property
    def mirrored(self) -> bool:
        """Whether x is negated before the turn."""
        (a, b, *_), (c, d, *more), *_ = self._rotation.tolist()
        return bool(np.linalg.det(self._rotation) < 0 if more else a * d < b * c)

    @property
    def angle(self) -> float:
        """The turn, from -π to π. In 3-D it is the turn about the axis, from 0 to π."""
        turn = self.rotation
        if len(turn) == 2:
            return math.atan2(0.0 - turn[0, 1], turn[1, 1])
        turn[:, 0] *= -1 if self.mirrored else 1
        return math.atan2(np.linalg.norm(turn - turn.T) / math.sqrt(2), np.trace(turn) - 1)

    @property
    def matrix(self) -> Floats:
        """The homogeneous matrix, ``(dim + 1, dim + 1)``."""
        matrix = np.zeros((len(self._translation) + 1,) * 2)
        matrix[:-1, :-1] = self._scale * self._rotation
        matrix[:-1, -1] = self._translation
        matrix[-1, -1] = 1
        return matrix

    def inverse(self) -> Pose:
        """The pose that undoes this one.

        >>> iurs.Pose(2, 0, (4, 0)).inverse()
        Pose(scale=0.5, angle=0, translation=(-2, 0))
        """
        back = self._rotation.T
        return self._from_parts(1 / self._scale, back, 0.0 - back @ self._translation / self._scale)

    def __call__(self, points: ArrayLike) -> Floats:
        array, dim = _arguments.floats(points, "points"), len(self._translation)
        if array.shape[-1:] != (dim,):
            raise ValueError(f"points has shape {array.shape}; give (..., {dim}) to a {dim}-D pose")
        return core.place(array, self._scale, self._rotation, self._translation)

    def __matmul__(self, first: Pose) -> Pose:
        if not isinstance(first, Pose):
            return NotImplemented
        scale, translation = self._scale * first._scale, self(first._translation)
        return self._from_parts(scale, self._rotation @ first._rotation, translation)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pose) and np.array_equal(self.matrix, other.matrix)

    def __hash__(self) -> int:
        return hash(tuple(self.matrix.flat))

    def __repr__(self) -> str:
        shift = ", ".join(f"{value:.6g}" for value in self._translation)
        mirror = ", mirrored=True" if self.mirrored else ""
        return (
            f"Pose(scale={self._scale:.6g}, angle={self.angle:.6g}, translation=({shift}){mirror})"
        )


def _turn(angle: float, rotation: ArrayLike | None, in_space: bool) -> Floats:
    """A new matrix for whichever of ``angle`` and ``rotation`` was given."""
    if not math.isfinite(angle) or (angle and (in_space or rotation is not None)):
        raise ValueError(f"angle is {angle}; give a finite angle in 2-D, or else a rotation alone")
    if rotation is None:
        cosine, sine = math.cos(angle), math.sin(angle)
        return np.eye(3) if in_space else np.array([[cosine, -sine], [sine, cosine]])
    matrix = _arguments.floats(rotation, "rotation")
    if matrix.shape not in ((2, 2), (3, 3)) or not _is_orthogonal(matrix):
        raise ValueError(f"rotation is {matrix.tolist()}; give an orthogonal 2 x 2 or 3 x 3 matrix")
    return matrix.copy()


def _is_orthogonal(matrix: Floats) -> bool:
    """To the precision of a matrix that was once single-precision or printed."""
    bounded = (np.abs(matrix) < 2).all()
    return bool(bounded and np.abs(matrix @ matrix.T - np.eye(len(matrix))).max() < 1e-5)
