"""The shape model with joints."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from .. import _arguments
from .._arguments import Floats
from ._alignment import Weights
from ._joints import Joint, checked_joints, find_joints, to_joints, to_links
from ._model import ShapeModel
from ._parts import Link


class PolarPDM(ShapeModel):
    """A 2-D shape model with joints, whose parts swing on arcs (Heap and Hogg, 1996).

    Parameters
    ----------
    n_components
        An int keeps that many modes; a float, the fewest that hold that share of the variance.
    joints
        A list of ``(pivot, reference, members)``, all landmark indices, or "auto" to find them
        from the shapes. The members are modelled by radius and angle about the pivot, with the
        angle measured from the direction of the reference and scaled by the mean radius. A pivot
        or a reference may be a member of another joint. The shapes are aligned on the landmarks
        that are members of none.

    The rest is as in ``ShapeModel``. ``joints_`` lists the joints in use, and ``components_`` are
    the directions in which the landmarks set out from ``mean_``, each relative to its joint.

    >>> swing = np.linspace(-1, 1, 21)
    >>> arms = [[[0, 0], [0, 1], [1, 0], [1 + np.cos(a), np.sin(a)]] for a in swing]
    >>> iurs.PolarPDM(0.999, joints=[(2, 0, [3])]).fit(arms).n_components_
    1
    """

    __module__ = "iurs"

    def __init__(
        self,
        n_components: float,
        joints: Iterable[tuple[int, int, Iterable[int]]] | Literal["auto"],
        *,
        weights: Weights = None,
        scale: bool = True,
        projection: str = "tangent",
        frame: str = "first",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            n_components,
            weights=weights,
            scale=scale,
            projection=projection,
            frame=frame,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.joints = joints if isinstance(joints, str) else checked_joints(joints)

    @property
    def joints_(self) -> list[Joint]:
        return to_joints(self._trained().parts.links)

    def _links(self, shapes: Floats) -> tuple[Link, ...]:
        if shapes.shape[2] != 2:
            raise ValueError(f"shapes has shape {shapes.shape}; joints need 2-D shapes")
        if not isinstance(self.joints, str):
            return to_links(checked_joints(self.joints), shapes.shape[1])
        _arguments.choice(self.joints, "joints", ("auto",))
        return find_joints(shapes, bool(self.scale), self._jobs())

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"joints": self.joints}
