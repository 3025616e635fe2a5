"""The model that learns what an object's landmarks look like, and finds them in new images."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sized
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import _arguments
from .._arguments import Floats, Seed
from .._core import locate as core
from .._errors import DataWarning, NotFittedError, warn
from .._progress import progress
from .._shape import PointDistributionModel, generalized_procrustes
from .._storage import Saveable
from ._colours import choose_mix
from ._fit import ShapeFit
from ._inputs import Start, core_bounds, image_array, resolve_contours, start_shape
from ._options import Contour, PoseBounds
from ._streams import batches, each_image

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

_SEARCHES = ("cascade", "profile")


class ActiveShapeModel(Saveable):
    """Learns landmarks from annotated images, and finds them in new ones.

    Parameters
    ----------
    search
        ``"cascade"`` uses regressions on gradient descriptors and is the accurate one.
        ``"profile"`` uses grey-level profiles across the contours and trains in milliseconds.
    contours
        How the landmarks are chained, for the profiles and for drawing. The default is one chain
        through all of them, closed if its ends are neighbours.
    random_state
        Seeds the training. Locating draws no random numbers.

    Attributes
    ----------
    mean_ : (N, 2)
        The mean shape, at the average place, size and angle of the training shapes. Poses are
        relative to it.
    components_ : (K, N, 2)
        The main modes of the training shapes, which ``fit.parameters`` weights.
    explained_variance_ : (K,)
    contours_

    >>> images, shapes = iurs.datasets.hands(21, random_state=0)
    >>> asm = iurs.ActiveShapeModel(random_state=0).fit(images[:20], shapes[:20])
    >>> fit = asm.locate(images[20])
    >>> fit.ok, bool(np.linalg.norm(fit.shape - shapes[20], axis=1).mean() < 2)
    (True, True)
    """

    __module__ = "iurs"

    mean_: Floats
    components_: Floats
    explained_variance_: Floats
    contours_: tuple[Contour, ...]

    def __init__(
        self,
        search: str = "cascade",
        *,
        contours: Iterable[Contour] | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.search = _arguments.choice(search, "search", _SEARCHES)
        self.contours = list(contours) if isinstance(contours, Iterator) else contours
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self._locator: core.Locator | None = None

    def fit(self, images: Iterable[ArrayLike], shapes: ArrayLike) -> Self:
        """Train on ``M`` images and their ``(M, N, 2)`` landmarks, of which NaN marks missing ones.

        The images may differ in size and type. They are taken as they come, and only a small grey
        copy of the part around each object is kept. A ``DataWarning`` says if the landmarks have no
        common look, as when they miss the objects.

        >>> images, shapes = iurs.datasets.hands(10, random_state=0)
        >>> iurs.ActiveShapeModel("profile").fit(iter(images), shapes).mean_.shape
        (57, 2)
        """
        search = _arguments.choice(self.search, "search", _SEARCHES)
        n_jobs, seed = _arguments.jobs(self.n_jobs), _arguments.seed(self.random_state)
        points, marked, mean = _training_shapes(shapes)
        stream = each_image(images)
        if isinstance(images, Sized) and len(images) != len(points):
            raise ValueError(
                f"there are {len(images)} images for {len(points)} shapes; give one for each"
            )
        contours = resolve_contours(self.contours, mean)
        mix, stream = choose_mix(stream, points)
        trainer = core.Trainer(search, mix, points, marked, mean, contours)
        with progress(self.verbose, "reading") as report:
            for done, image in enumerate(stream, 1):
                trainer.add(image)
                if report:
                    report(done, len(points), np.nan)
        with progress(self.verbose, "training", "error in %") as report:
            locator = trainer.finish(seed, n_jobs, report)
        if not locator.has_learned():
            warn(
                "the landmarks do not look alike from one image to the next, so no fit will be "
                "ok; draw a shape over its image, and check that shapes are (x, y) in pixels from "
                "the top left, in the order of the images and at their size",
                DataWarning,
            )
        return self._adopt(locator, contours)

    def locate(
        self,
        image: ArrayLike,
        start: Start | None = None,
        *,
        bounds: PoseBounds | None = None,
        history: bool = False,
    ) -> ShapeFit:
        """Find the object in an ``(H, W)`` or ``(H, W, C)`` image.

        ``start`` is a ``Pose`` of ``mean_``, an ``(N, 2)`` shape, a box ``(x0, y0, x1, y1)`` around
        the landmarks, or an earlier fit. With none, the whole image is searched. Check ``fit.ok``:
        an image without the object gives a fit too.

        >>> images, shapes = iurs.datasets.hands(11, random_state=0)
        >>> asm = iurs.ActiveShapeModel("profile", random_state=0).fit(images[:10], shapes[:10])
        >>> box = *shapes[10].min(axis=0), *shapes[10].max(axis=0)
        >>> asm.locate(images[10], box).ok, asm.locate(np.zeros((256, 256)), box).ok
        (True, False)
        """
        raw = self._trained().locate(
            image_array(image, "image"),
            self._start(start),
            core_bounds(bounds),
            bool(history),
            _arguments.jobs(self.n_jobs),
        )
        return ShapeFit._from_core(raw, self.contours_)

    def locate_many(
        self,
        images: Iterable[ArrayLike],
        starts: Iterable[Start | None] | None = None,
        *,
        bounds: PoseBounds | None = None,
        history: bool = False,
    ) -> list[ShapeFit]:
        """``locate`` in every image, on all cores. ``starts`` has one entry for each image.

        Only a few images are held at a time, so give a generator that reads them.

        >>> images, shapes = iurs.datasets.hands(14, random_state=0)
        >>> asm = iurs.ActiveShapeModel("profile", random_state=0).fit(images[:10], shapes[:10])
        >>> fits = asm.locate_many(images[10:])
        >>> to_check = sorted(range(4), key=lambda i: fits[i].confidence)
        """
        return list(self.locate_iter(images, starts, bounds=bounds, history=history))

    def locate_iter(
        self,
        images: Iterable[ArrayLike],
        starts: Iterable[Start | None] | None = None,
        *,
        bounds: PoseBounds | None = None,
        history: bool = False,
    ) -> Iterator[ShapeFit]:
        """``locate_many`` as a generator, whose memory does not grow with the number of images.

        If an image cannot be read or is refused, the fits of all before it come first.

        >>> images, shapes = iurs.datasets.hands(14, random_state=0)
        >>> asm = iurs.ActiveShapeModel("profile", random_state=0).fit(images[:10], shapes[:10])
        >>> next(asm.locate_iter(images[10:])).shape.shape
        (57, 2)
        """
        locator = self._trained()
        options = core_bounds(bounds), bool(history), _arguments.jobs(self.n_jobs)
        total = len(images) if isinstance(images, Sized) else 0
        done = 0
        with progress(self.verbose, "locating") as report:
            for batch in batches(images, starts, self._start):
                try:
                    results: Iterable[Any] = locator.locate_many(batch, done, *options)
                except ValueError:  # Go one by one, up to the image at fault.
                    numbered = enumerate(batch, done)
                    results = (locator.locate_many([job], i, *options)[0] for i, job in numbered)
                yield from (ShapeFit._from_core(raw, self.contours_) for raw in results)
                done += len(batch)
                if report:
                    report(done, max(total, done), np.nan)

    def __repr__(self) -> str:
        state = "untrained" if self._locator is None else f"{len(self.mean_)} landmarks"
        return f"ActiveShapeModel({self.search!r}, {state})"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_locator": self._locator and self._locator.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _locator=state["_locator"] and core.Locator(state["_locator"]))

    def _state(self) -> dict[str, Any]:
        model = self._trained().state()
        contours = [{"indices": chain.indices, "closed": chain.closed} for chain in self.contours_]
        return {"contours": contours, "model": model}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        locator = core.Locator(state["model"])
        (search,) = state["model"]["method"]
        contours = tuple(Contour(**chain) for chain in state["contours"])
        model = cls(search, contours=contours)._adopt(locator, contours)
        if any(max(chain.indices) >= len(model.mean_) for chain in contours):
            raise ValueError("its contours name landmarks that it lacks")
        return model

    def _adopt(self, locator: core.Locator, contours: tuple[Contour, ...]) -> Self:
        self._locator, self.contours_ = locator, contours
        self.mean_, modes, self.explained_variance_ = locator.shape_model()
        self.components_ = modes.reshape(len(modes), *self.mean_.shape)
        return self

    def _trained(self) -> core.Locator:
        if self._locator is None:
            raise NotFittedError(
                "this ActiveShapeModel is not trained; call fit(images, shapes) first"
            )
        return self._locator

    def _start(self, start: Start | None) -> Floats | None:
        return None if start is None else start_shape(start, self.mean_)


def _training_shapes(shapes: ArrayLike) -> tuple[Floats, NDArray[np.bool_], Floats]:
    """The shapes with their gaps filled in, which landmarks were marked, and the mean shape."""
    points = _arguments.floats(shapes, "shapes")
    if points.ndim == 4 and points.shape[2] == 1:
        points = points[:, :, 0]
    if points.ndim != 3 or len(points) == 0 or points.shape[1] < 3 or points.shape[2] != 2:
        raise ValueError(
            f"shapes has shape {points.shape}; give (M, N, 2): for each image, the (x, y) of "
            "3 or more landmarks"
        )
    marked = np.asarray(~np.isnan(points).any(axis=2))
    if marked.all():
        return points, marked, generalized_procrustes(points).mean
    pdm = PointDistributionModel().fit(points)
    return np.where(marked[..., None], points, pdm.complete(points)), marked, pdm.mean_
