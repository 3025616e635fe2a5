"""A RANSAC model of your own in ten lines: a parabola among 70% outliers."""

import matplotlib.pyplot as plt
import numpy as np

import iurs

rng = np.random.default_rng(0)
x = rng.uniform(-10, 10, 600)
y = np.where(np.arange(600) < 180, 0.5 * x**2 - x + 3, rng.uniform(0, 70, 600))
points = np.c_[x, y + rng.normal(0, 0.5, 600)]


def fit(rows):
    return np.linalg.lstsq(np.vander(rows[:, 0], 3), rows[:, 1], rcond=None)[0]


def residuals(rows, coefficients):
    return abs(np.polyval(coefficients, rows[:, 0]) - rows[:, 1])


parabola = iurs.models.Custom(3, fit, residuals=residuals, refit=fit)
result = iurs.ransac(points, parabola, threshold=1.5, random_state=0)
print(result, "coefficients", result.parameters.round(2), "truth [0.5 -1 3]")

grid = np.linspace(-10, 10, 200)
iurs.plot.ransac(points, parabola, result).plot(grid, np.polyval(result.parameters, grid), "k")
plt.savefig("ransac_custom_model.png")
