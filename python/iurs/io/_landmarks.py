"""The content of a landmark file, whatever its format."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from .._arguments import Floats, floats
from .._locate._options import Contour

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


@dataclass(eq=False, repr=False)
class Landmarks:
    """``M`` shapes of ``N`` landmarks, with what their file says about them.

    Attributes
    ----------
    points
        ``(M, N, dim)``, NaN where a landmark is missing.
    names
        A name for each shape; by default its number, from 1.
    images
        The name of each shape's image, or None.
    contours
        The chains of landmarks that the file joins, or None.
    scales
        ``(M,)``, real units per coordinate unit, NaN where not given. Never applied.
    curves
        For each shape, its traced curves as arrays ``(k, dim)``.
    landmark_names
        ``N`` names, or None.
    labels
        Further facts, such as sex or site: for each heading, a text per shape.
    y_up
        Whether y counts up from the bottom row of the image, as in a TPS file.

    >>> landmarks = iurs.io.Landmarks(iurs.datasets.hand_shapes(2), names=["left", "right"])
    >>> landmarks
    Landmarks(2 shapes, 57 landmarks, 2-D)
    """

    points: Floats
    names: list[str] = field(default_factory=list)
    images: list[str | None] = field(default_factory=list)
    contours: list[Contour] | None = None
    scales: Floats = field(default_factory=lambda: np.empty(0))
    curves: list[list[Floats]] = field(default_factory=list)
    landmark_names: list[str] | None = None
    labels: dict[str, list[str]] = field(default_factory=dict)
    y_up: bool = False

    def __post_init__(self) -> None:
        points = floats(self.points, "points")
        self.points = points[None] if points.ndim == 2 else points
        if self.points.ndim != 3 or self.points.shape[2] not in (2, 3) or not len(self.points):
            raise ValueError(
                f"points has shape {points.shape}; give (M, N, dim) or (N, dim), with dim 2 or 3"
            )
        count = len(self)
        self.names = list(map(str, self.names)) or list(map(str, range(1, count + 1)))
        self.images = [str(image) if image else None for image in self.images] or [None] * count
        scales = floats(self.scales, "scales").ravel()
        self.scales = scales if scales.size else np.full(count, np.nan)
        self.curves = list(self.curves) or [[] for _ in range(count)]
        facts = {name: getattr(self, name) for name in ("names", "images", "scales", "curves")}
        for name, values in (*facts.items(), *self.labels.items()):
            if len(values) != count:
                raise ValueError(f"{name} has {len(values)} entries; give one a shape, {count}")
        if self.landmark_names is not None and len(self.landmark_names) != self.points.shape[1]:
            raise ValueError(
                f"landmark_names has {len(self.landmark_names)} entries; "
                f"give one a landmark, {self.points.shape[1]}"
            )

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return "Landmarks({} shapes, {} landmarks, {}-D)".format(*self.points.shape)

    @property
    def marked(self) -> NDArray[np.bool_]:
        """``(M,)``, whether a shape has any landmark or curve. A file may list unmarked images."""
        has_points = ~np.isnan(self.points).all(axis=(1, 2))
        return np.asarray(has_points | np.array(list(map(bool, self.curves))))

    def select(self, rows: ArrayLike | slice) -> Landmarks:
        """The shapes that an index array, a mask or a slice picks.

        >>> iurs.io.Landmarks(iurs.datasets.hand_shapes(5)).select([0, 3]).names
        ['1', '4']
        """
        picked = np.arange(len(self))[rows if isinstance(rows, slice) else np.atleast_1d(rows)]
        return replace(
            self,
            points=self.points[picked],
            names=[self.names[row] for row in picked],
            images=[self.images[row] for row in picked],
            scales=self.scales[picked],
            curves=[self.curves[row] for row in picked],
            labels={name: [texts[row] for row in picked] for name, texts in self.labels.items()},
        )

    def flipped(self, heights: ArrayLike) -> Landmarks:
        """The shapes with y counted from the other edge of images of these heights (or height).

        >>> iurs.io.Landmarks([[5, 10]], y_up=True).flipped(40).points
        array([[[ 5., 29.]]])
        """
        last_rows = floats(heights, "heights").ravel() - 1
        if last_rows.size not in (1, len(self)):
            raise ValueError(f"heights has {last_rows.size} entries; give 1 or {len(self)}")
        last_rows = np.broadcast_to(last_rows, len(self))

        def flip(points: Floats, last_row: Floats | np.float64) -> Floats:
            points = points.copy()
            points[..., 1] = last_row - points[..., 1]
            return points

        curves = [[flip(c, last) for c in curves] for curves, last in zip(self.curves, last_rows)]
        points = flip(self.points, last_rows[:, None])
        return replace(self, points=points, curves=curves, y_up=not self.y_up)

    def with_curves(self) -> Landmarks:
        """The shapes with the points of their curves as further landmarks, a contour a curve.

        >>> curve = np.array([[0, 1], [1, 2], [2, 1]])
        >>> iurs.io.Landmarks([[0, 0], [2, 0]], curves=[[curve]]).with_curves()
        Landmarks(1 shapes, 5 landmarks, 2-D)
        """
        marked = self.marked
        lengths = [[len(curve) for curve in curves] for curves in self.curves]
        usual = next((counts for counts in lengths if counts), [])
        traced = np.full((len(self), sum(usual), self.points.shape[2]), np.nan)
        for row, counts in enumerate(lengths):
            if counts != usual and marked[row]:
                raise ValueError(
                    f"the curves of {self.names[row]} have {counts} points and others have "
                    f"{usual}; resample the curves to equal counts"
                )
            if counts:
                traced[row] = np.concatenate(self.curves[row])
        ends = np.cumsum([self.points.shape[1], *usual]).tolist()
        added = [Contour(range(a, b), False) for a, b in pairwise(ends) if b - a > 1]
        return replace(
            self,
            points=np.concatenate([self.points, traced], axis=1),
            contours=(self.contours or []) + added or None,
            curves=[],
            landmark_names=None if usual else self.landmark_names,
        )


def pooled(parts: Sequence[Landmarks]) -> Landmarks:
    """The shapes of several sets that have the same landmarks."""
    headings = dict.fromkeys(name for part in parts for name in part.labels)
    return replace(
        parts[0],
        points=np.concatenate([part.points for part in parts]),
        names=[name for part in parts for name in part.names],
        images=[image for part in parts for image in part.images],
        scales=np.concatenate([part.scales for part in parts]),
        curves=[curves for part in parts for curves in part.curves],
        labels={
            name: [text for part in parts for text in part.labels.get(name, [""] * len(part))]
            for name in headings
        },
    )


def labels_from(facts: Sequence[Mapping[str, object]]) -> dict[str, list[str]]:
    """The facts of each shape as labels, with "" where a shape lacks one."""
    headings = dict.fromkeys(name for fact in facts for name in fact)
    return {name: [str(fact.get(name, "")) for fact in facts] for name in headings}


def contours_from_links(links: Iterable[Sequence[int]], count: int) -> list[Contour] | None:
    """Links between ``count`` landmarks, as chains that end where they branch.

    A link to a landmark that does not exist only affects drawing, and is left out.
    """
    unused: dict[int, set[int]] = {}
    for a, b in links:
        if a != b and a in range(count) and b in range(count):
            unused.setdefault(int(a), set()).add(int(b))
            unused.setdefault(int(b), set()).add(int(a))
    ends = {landmark for landmark, neighbours in unused.items() if len(neighbours) != 2}
    contours = []
    for start in sorted(unused, key=lambda landmark: (landmark not in ends, landmark)):
        for second in sorted(unused[start]):
            chain, following = [start], second
            while following in unused[chain[-1]]:
                unused[chain[-1]].remove(following)
                unused[following].remove(chain[-1])
                chain.append(following)
                if following not in ends:
                    following = min(unused[following], default=following)
            if len(chain) > 1:
                closed = chain[-1] == start
                contours.append(Contour(chain[:-1] if closed else chain, closed))
    return contours or None


def links_of(contours: Iterable[Contour] | None) -> list[tuple[int, int]]:
    """The pairs of landmarks that the contours join."""
    links: list[tuple[int, int]] = []
    for contour in contours or ():
        chain = [int(index) for index in contour.indices]
        links += zip(chain, chain[1:] + chain[:1] if contour.closed else chain[1:])
    return links
