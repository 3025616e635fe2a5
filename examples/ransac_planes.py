"""The planes of a synthetic point cloud: a room's floor, two walls, a table and a ramp."""

import matplotlib.pyplot as plt
import numpy as np

import iurs

rng = np.random.default_rng(0)
patches = [  # points, a corner, two sides; in metres
    (40_000, [0, 0, 0], [[6, 0, 0], [0, 5, 0]]),
    (20_000, [0, 5, 0], [[6, 0, 0], [0, 0, 2.5]]),
    (15_000, [0, 0, 0], [[0, 5, 0], [0, 0, 2.5]]),
    (8_000, [1, 1, 0.8], [[2, 0, 0], [0, 1.2, 0]]),
    (6_000, [4, 2, 0], [[1.5, 0, 0], [0, 3, 1.4]]),
]
surfaces = [corner + rng.uniform(size=(n, 2)) @ sides for n, corner, sides in patches]
cloud = np.concatenate([*surfaces, rng.uniform(0, [6, 5, 2.5], (5_000, 3))])
cloud = rng.permutation(cloud + rng.normal(0, 0.005, cloud.shape))

found = iurs.ransac_multi(cloud, iurs.models.Plane(), threshold=0.015, random_state=0)
print(found)
for plane in found.models:
    print("normal", plane.normal.round(2) + 0, f"offset {plane.offset:.2f}")

upright = iurs.models.Plane(normal=(1, 0, 0), max_angle=np.radians(5))
print("the wall that faces x:", iurs.ransac(cloud, upright, 0.015, random_state=0))

iurs.plot.structures(cloud, iurs.models.Plane(), found)
plt.savefig("ransac_planes.png", dpi=130)
