"""The shift between two images from their Harris corners, with no descriptors.

Every corner is paired with every nearby corner of the other image. Nearly all pairs are wrong, but
the right ones agree on one shift. The photograph is scikit-image's "camera" (CC0, Lav Varshney).
"""

import timeit

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import camera
from skimage.feature import corner_harris, corner_peaks

import iurs

SHIFT, REACH = np.array([23, -14]), 60
rng, model = np.random.default_rng(0), iurs.models.Translation()
first, second = (
    camera()[40 - y : 470 - y, 40 - x : 470 - x] + rng.normal(0, 4, (430, 430))
    for x, y in ((0, 0), SHIFT)
)
corners = [
    corner_peaks(corner_harris(image), 3, num_peaks=640)[:, ::-1] for image in (first, second)
]


def pairs(count, jitter=0.0):
    """Candidate matches among the strongest corners, moved by Gaussian jitter."""
    a, b = (xy[:count] + rng.normal(0, jitter, xy[:count].shape) for xy in corners)
    i, j = np.nonzero(abs(a[:, None] - b).max(axis=2) < REACH)
    return a[i], b[j]


def shift(matches, jitter=0.0):
    return iurs.ransac(matches, model, 1.5 + 3 * jitter, random_state=0)


figure, (overlay, time, error) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
matches = pairs(40)
result = shift(matches)
print(result, "shift", result.parameters[:2, 2].round(2), "truth", SHIFT)
overlay.imshow(first, cmap="gray")
iurs.plot.ransac(matches, model, result, ax=overlay)

counts = [20, 40, 80, 160, 320, 640]
seconds = [min(timeit.repeat(lambda m=m: shift(m), number=1, repeat=3)) for m in map(pairs, counts)]
time.loglog(counts, 1e3 * np.array(seconds), "o-")
time.set_xticks(counts, map(str, counts))
time.minorticks_off()
time.set(xlabel="corners in each image", ylabel="time (ms)")

jitters = np.linspace(0, 1.5, 7)
found = [[shift(pairs(160, j), j).parameters[:2, 2] for _ in range(20)] for j in jitters]
error.plot(jitters, np.linalg.norm(found - SHIFT, axis=2).mean(axis=1), "o-")
error.set(xlabel="jitter of the corners (px)", ylabel="error of the shift (px)")
figure.savefig("ransac_image_shift.png")
