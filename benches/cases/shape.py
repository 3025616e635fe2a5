"""Alignment, the shape models and the fitters without learning, beside NumPy and SciPy."""

import sys
import warnings
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from skimage.draw import polygon2mask
from skimage.measure import find_contours

import iurs
from harness import Case

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from reference import shape as twin
from reference.families import SHOULDER, arms, cloud, equally_spaced, strips

SETS = [(20, 30, 2), (400, 90, 2), (1000, 240, 3)]
COUNTS = (20, 200, 2000)


def pose(count):
    points, place = cloud(1, count, 2)[0], iurs.Pose(2, 1, (3, 4))
    return lambda: place(
        points
    ), lambda: points @ (place.scale * place.rotation).T + place.translation


def procrustes(size):
    shapes = cloud(*size)
    return lambda: iurs.procrustes(shapes, shapes[0]), lambda: twin.aligned(shapes, shapes[0])


def generalized(size):
    shapes = cloud(*size)
    return lambda: iurs.generalized_procrustes(shapes), lambda: twin.generalized(shapes)


def stability(size):
    shapes = cloud(*size)

    def plain():
        centred = shapes - shapes.mean(axis=1, keepdims=True)
        unit = centred / np.linalg.norm(centred, axis=(1, 2), keepdims=True)
        rows = (np.linalg.norm(unit - unit[:, [k]], axis=2) for k in range(size[1]))
        return twin.generalized(shapes, np.array([1 / row.var(axis=0).sum() for row in rows]))

    return lambda: iurs.generalized_procrustes(shapes, weights="stability"), plain


def plain_model(shapes, weights=None):
    aligned = twin.generalized(shapes, weights)[0]
    return aligned, *twin.components(aligned)


def linear(size):
    shapes = cloud(*size)
    return lambda: iurs.PointDistributionModel().fit(shapes), lambda: plain_model(shapes)


def polynomial(count):
    shapes = strips(count, 0)

    def plain():
        aligned, _, modes = plain_model(shapes)
        rows = aligned.reshape(count, -1)
        return np.polyfit((rows - rows.mean(axis=0)) @ modes[0], rows, 2)

    return lambda: iurs.PolynomialPDM(1).fit(shapes), plain


def polar(count):
    shapes = arms(count, 0)

    def plain():
        z = twin.generalized(shapes, np.arange(14) < 8)[0] @ [1, 1j]
        seen = (z[:, 8:] - z[:, [3]]) / np.sign(z[:, [3]] - z[:, [7]])
        z[:, 8:] = abs(seen) + 1j * np.angle(seen) * abs(seen).mean(axis=0)
        return twin.components(z.view(float))

    return lambda: iurs.PolarPDM(1, SHOULDER).fit(shapes), plain


class Plain:
    """The methods of a fitted linear model, in NumPy."""

    def __init__(self, pdm):
        self.mean, self.aligned = pdm.mean_, pdm.aligned_
        self.modes = pdm.components_.reshape(pdm.n_components_, -1)
        self.deviations = np.sqrt(pdm.explained_variance_)
        self.covariance = np.cov(self.aligned.reshape(len(self.aligned), -1).T)

    def project(self, aligned):
        return (aligned - self.mean).reshape(len(aligned), -1) @ self.modes.T

    def transform(self, shapes):
        return self.project(twin.aligned(shapes, self.mean))

    def mahalanobis(self, shapes):
        return np.linalg.norm(self.transform(shapes) / self.deviations, axis=1)

    def inverse_transform(self, b):
        return (b @ self.modes).reshape(len(b), *self.mean.shape) + self.mean

    def sample(self, n):
        normal = np.random.default_rng().standard_normal((n, len(self.modes)))
        return self.inverse_transform(normal.clip(-3, 3) * self.deviations)

    def reconstruct(self, shapes):
        """One round only, where iurs goes on to the nearest shape."""
        linear, shift = twin.similarity(shapes, self.mean)
        b = self.project(shapes @ linear.swapaxes(1, 2) + shift)
        own = self.inverse_transform(b.clip(-3 * self.deviations, 3 * self.deviations))
        return (own - shift) @ np.linalg.inv(linear).swapaxes(1, 2)

    def complete(self, shapes):
        """Gaussian conditioning, with the pose refitted twice."""
        noisy = self.covariance + 1e-4 * np.eye(self.mean.size)
        for shape in shapes:
            seen = ~np.isnan(shape[:, 0])
            known, own = np.repeat(seen, shape.shape[1]), self.mean
            gain = np.linalg.solve(noisy[known][:, known], self.covariance[known]).T
            for _ in range(3):
                gaps = twin.aligned(shape[seen], own[seen]) - self.mean[seen]
                own = self.mean + (gain @ gaps.ravel()).reshape(shape.shape)

    def evaluate(self):
        rows = self.aligned.reshape(len(self.aligned), -1)
        folds = len(rows) if len(rows) <= 100 else 10
        for fold in range(folds):
            others = np.delete(rows, np.s_[fold::folds], axis=0)
            modes, held = twin.components(others)[1], rows[fold::folds] - others.mean(axis=0)
            for count in range(1, len(self.modes) + 1):
                np.linalg.norm(held - held @ modes[:count].T @ modes[:count], axis=1)
        for _ in self.modes:
            samples = self.sample(1000).reshape(1000, -1)
            ((rows**2).sum(axis=1) - 2 * samples @ rows.T).min(axis=1)


def method(name, arguments):
    def build(size):
        shapes = cloud(*size)
        pdm = iurs.PointDistributionModel(5).fit(shapes)
        own, plain, given = getattr(pdm, name), getattr(Plain(pdm), name), arguments(shapes, pdm)
        own(*given)
        return lambda: own(*given), lambda: plain(*given)

    return Case(f"PointDistributionModel.{name}", SETS, build, "NumPy")


def with_gaps(shapes, _):
    partial = shapes[:20].copy()
    partial[np.random.default_rng(0).random(partial.shape[:2]) < 0.2] = np.nan
    return (partial,)


def place_landmarks(count):
    masks = iurs.datasets.bones(count, random_state=1)[0]

    def plain():
        """Equal spacing from the best start, with no sliding."""
        contours = (max(find_contours(mask), key=len) for mask in masks)
        z = np.array([equally_spaced(contour, 40) for contour in contours]) @ [1, 1j]
        spectra = np.fft.fft(z - z.mean(axis=1, keepdims=True))
        shifts = abs(np.fft.ifft(spectra * spectra[0].conj())).argmax(axis=1)
        return [np.roll(row, -shift) for row, shift in zip(z, shifts)]

    return lambda: iurs.place_landmarks(masks, 40), plain


def hand(landmarks, side):
    """A model of that many landmarks, the mask of a new hand, and a start near it."""
    hands = iurs.datasets.hand_shapes(41, random_state=2) * side / 256
    places = np.linspace(0, 56, landmarks)
    hands = np.apply_along_axis(lambda axis: np.interp(places, np.arange(57), axis), 1, hands)
    pdm = iurs.PointDistributionModel(6).fit(hands[1:])
    start = iurs.procrustes(pdm.mean_, hands[0] + 2).aligned
    return pdm, polygon2mask((side, side), hands[0, :, ::-1]), start


def fit_edges(landmarks):
    pdm, mask, start = hand(landmarks, 512)
    edges = iurs.edge_map(mask)
    warnings.simplefilter("ignore", iurs.ConvergenceWarning)
    rounds = iurs.fit_edges(pdm, edges, start).n_iter
    return (
        lambda: iurs.fit_edges(pdm, edges, start),
        lambda: twin.fit_edges(pdm, edges, start, False, max_iter=rounds),
    )


def fit_mask(side):
    pdm, mask, start = hand(57, side)
    first = iurs.procrustes(pdm.mean_, start).pose

    def disagreement(x):
        own = first(pdm.inverse_transform(x[4:] * np.sqrt(pdm.explained_variance_)))
        shape = iurs.Pose(np.exp(x[0] / 50), x[1] / 50, x[2:4])(own)
        return (polygon2mask(mask.shape, shape[:, ::-1]) ^ mask).sum()

    def plain():
        """Cut short at 60 evaluations, far from its end."""
        return minimize(disagreement, np.zeros(10), method="Powell", options={"maxfev": 60})

    return lambda: iurs.fit_mask(pdm, mask, start), plain


def cases():
    yield Case("Pose", (50, 10_000, 100_000), pose, "NumPy")
    yield Case("procrustes", SETS, procrustes, "NumPy")
    yield Case("generalized_procrustes", SETS, generalized, "NumPy")
    yield Case("stability weights", [*SETS[:2], (300, 240, 3)], stability, "NumPy")
    yield Case("PointDistributionModel.fit", SETS, linear, "NumPy")
    for name in ("transform", "mahalanobis", "reconstruct"):
        yield method(name, lambda shapes, _: (shapes,))
    yield method("inverse_transform", lambda _, pdm: (pdm.scores_,))
    yield method("sample", lambda shapes, _: (len(shapes),))
    yield method("complete", with_gaps)
    yield method("evaluate", lambda *_: ())._replace(sizes=[*SETS[:2], (300, 240, 3)])
    yield Case("PolynomialPDM.fit", COUNTS, polynomial, "NumPy")
    yield Case("PolarPDM.fit", COUNTS, polar, "NumPy")
    yield Case("place_landmarks", (5, 50, 500), place_landmarks, "scikit-image")
    yield Case("fit_edges", (29, 57, 570), fit_edges, "NumPy")
    yield Case("fit_mask", (64, 128, 400), fit_mask, "SciPy")
