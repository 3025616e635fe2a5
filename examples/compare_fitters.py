"""Compare the four fitters on synthetic hands: accuracy, speed and capture range.

Each is trained on 30 hands and started on 20 others, from the mean shape moved ever farther off.
Prints a table and writes compare_fitters.png.
"""

import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image, ImageDraw

import iurs

OFFSETS = (0.0, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3)  # as shares of the hand's diagonal
FOUND = 2.0  # the error, in percent of the diagonal, under which a fit counts as found


def diagonal(shape):
    return np.hypot(*np.ptp(shape, axis=0))


def silhouette(shape, size):
    """The mask that a perfect segmentation would give. Only fit_mask gets this help."""
    mask = Image.new("1", size)
    ImageDraw.Draw(mask).polygon(shape.round().ravel().tolist(), fill=1)
    return np.asarray(mask)


def rough_start(mean, truth, offset, generator):
    """The mean on the truth, then shifted, scaled and turned in proportion to the offset."""
    heading = generator.uniform(0, 2 * np.pi)
    shift = offset * diagonal(truth) * np.array([np.cos(heading), np.sin(heading)])
    growth, angle = offset * generator.uniform(-1.5, 1.5, 2)
    centre = truth.mean(axis=0)
    pose = iurs.Pose(np.exp(growth), angle, centre + shift)
    return pose(iurs.procrustes(mean, truth).aligned - centre)


images, shapes = iurs.datasets.hands(50, random_state=0)
masks = [silhouette(shape, images[0].shape[1::-1]) for shape in shapes]
pdm = iurs.PointDistributionModel(0.99).fit(shapes[:30])
profile = iurs.ActiveShapeModel("profile", random_state=0).fit(images[:30], shapes[:30])
cascade = iurs.ActiveShapeModel("cascade", random_state=0).fit(images[:30], shapes[:30])
fitters = {
    "edges": lambda i, start: iurs.fit_edges(pdm, iurs.edge_map(images[i]), start),
    "mask": lambda i, start: iurs.fit_mask(pdm, masks[i], start),
    "profile": lambda i, start: profile.locate(images[i], start),
    "cascade": lambda i, start: cascade.locate(images[i], start),
}

# From a poor start the edge search often goes round in circles, which the table shows anyway.
warnings.simplefilter("ignore", iurs.ConvergenceWarning)
ax = plt.figure(layout="constrained").add_subplot()
print(f"{'fitter':8} {'error %':>8} {'ms a fit':>9}  found 9 times in 10 from")
for name, fitter in fitters.items():
    generator, errors, times = np.random.default_rng(0), np.zeros((len(OFFSETS), 20)), []
    for row, column in np.ndindex(errors.shape):
        truth = shapes[30 + column]
        start = rough_start(pdm.mean_, truth, OFFSETS[row], generator)
        clock = time.perf_counter()
        fit = fitter(30 + column, start)
        times.append(time.perf_counter() - clock)
        distances = np.linalg.norm(fit.shape - truth, axis=1)
        errors[row, column] = 100 * distances.mean() / diagonal(truth)
    found = (errors < FOUND).mean(axis=1)
    reached = np.compress(np.cumprod(found >= 0.9), OFFSETS)
    reach = f"{reached[-1]:.0%} of the diagonal away" if len(reached) else "nowhere"
    print(f"{name:8} {np.median(errors[0]):8.2f} {1e3 * np.median(times):9.2f}  {reach}")
    ax.plot(np.multiply(100, OFFSETS), 100 * found, "o-", label=name)

ax.set(xlabel="offset of the start, % of the diagonal", ylabel="hands found, %")
ax.legend()
ax.figure.savefig("compare_fitters.png")
