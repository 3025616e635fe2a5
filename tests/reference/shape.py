"""Plain NumPy twins of the alignment, the principal components, the edge search and the raster."""

import numpy as np


def similarity(source, target, weights=None, scale=True, reflection=False):
    """``s R`` and ``t`` by the singular value decomposition. ``source`` may be a set."""
    w = np.ones(len(target)) if weights is None else weights
    p_mean, q_mean = (w @ source)[..., None, :] / w.sum(), w @ target / w.sum()
    p, q = source - p_mean, target - q_mean
    u, singular, vt = np.linalg.svd((q.T * w) @ p)
    if not reflection:
        sign = np.sign(np.linalg.det(u @ vt))
        u[..., -1] *= sign[..., None]
        singular[..., -1] *= sign
    factor = singular.sum(-1) / ((p * p).sum(-1) @ w) if scale else np.ones(source.shape[:-2])
    linear = u @ vt * factor[..., None, None]
    return linear, q_mean - p_mean @ linear.swapaxes(-1, -2)


def aligned(source, target, *options):
    linear, shift = similarity(source, target, *options)
    return source @ linear.swapaxes(-1, -2) + shift


def generalized(shapes, weights=None, scale=True, projection="tangent"):
    """The aligned shapes and their mean, in the frame of the first shape."""
    w = np.ones(shapes.shape[1]) if weights is None else weights
    mean = shapes[0]
    for _ in range(100):
        last, mean = mean, aligned(shapes, mean, w, scale).mean(axis=0)
        mean = aligned(mean, shapes[0], w, scale)
        if np.abs(mean - last).max() < 1e-12 * np.ptp(mean):
            break
    centre = w @ mean / w.sum()
    fitted, m = aligned(shapes, mean, w, scale) - centre, mean - centre
    squared_cosine = ((fitted * m).sum(-1) @ w / ((m * m).sum(-1) @ w))[:, None, None]
    if scale and projection == "tangent":
        fitted = fitted / squared_cosine
    if scale and projection == "orthogonal":
        fitted = fitted / np.sqrt(squared_cosine) + (1 - np.sqrt(squared_cosine)) * m
    return fitted + centre, mean


def components(shapes):
    """The variances and the modes ``(K, N * dim)``, up to their signs."""
    rows = shapes.reshape(len(shapes), -1)
    _, singular, modes = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    return singular**2 / (len(rows) - 1), modes


def fit_edges(pdm, edges, start, closed, width=10, tol=0.5, max_iter=1000, limit=3.0):
    """The shape and the number of rounds, from the mean placed at ``start``. Points are complex."""

    def points(array):
        return np.ascontiguousarray(array).view(complex)[..., 0]

    mean, modes, shape = points(pdm.mean_), points(pdm.components_), points(start)
    reach, own = limit * np.sqrt(pdm.explained_variance_), mean
    steps = np.array(sorted(range(-width, width + 1), key=abs), float)
    rows, (height, breadth) = np.arange(len(mean)), edges.shape
    ends = {"mode": "wrap" if closed else "clip"}
    after, before = rows.take(rows + 1, **ends), rows.take(rows - 1, **ends)
    for n_iter in range(1, max_iter + 1):  # noqa: B007
        tangents = shape[after] - shape[before]
        lines = shape[:, None] + (1j * tangents / abs(tangents))[:, None] * steps
        x, y = lines.real, lines.imag
        inside = (x >= 0) & (x <= breadth - 1) & (y >= 0) & (y <= height - 1)
        left, top = x.astype(int).clip(0, breadth - 2), y.astype(int).clip(0, height - 2)
        upper, lower = (
            edges[row, left] + (edges[row, left + 1] - edges[row, left].astype(float)) * (x - left)
            for row in (top, top + 1)
        )
        proposals = lines[rows, ((upper + (lower - upper) * (y - top)) * inside).argmax(axis=1)]
        centred = own - own.mean()
        factor = np.vdot(centred, proposals) / np.vdot(centred, centred)
        shift = proposals.mean() - factor * own.mean()
        b = (modes.conj() @ ((proposals - shift) / factor - mean)).real.clip(-reach, reach)
        own = mean + b @ modes
        last, shape = shape, factor * own + shift
        if np.abs((shape - last).view(float)).max() < tol:
            break
    return shape.view(float).reshape(-1, 2), n_iter


def interior(polygon, size):
    """The pixel centres inside a polygon, by the even-odd rule."""
    y, x = np.ogrid[: size[0], : size[1]]
    inside = np.zeros(size, bool)
    for (x0, y0), (x1, y1) in zip(polygon, np.roll(polygon, -1, axis=0)):
        if y0 != y1:
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (x1 - x0) * (y - y0) / (y1 - y0))
    return inside
