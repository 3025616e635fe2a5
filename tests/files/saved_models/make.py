"""Small models of every kind, which every later release must open.

Run this file once for each new format version. It adds files and never replaces one.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import iurs
from iurs._storage import FORMAT_VERSION

KINDS = (
    "mixture",
    "streamed-mixture",
    "linear",
    "polynomial",
    "polar",
    "profile-search",
    "cascade-search",
)


def scene(width, height):
    """A bright ellipse and four landmarks on it. No random numbers, whose streams may change."""
    y, x = np.mgrid[:64, :80]
    radius = np.hypot((x - 40) / width, (y - 32) / height)
    angles = np.arange(4) * np.pi / 2
    shape = np.c_[40 + width * np.cos(angles), 32 + height * np.sin(angles)]
    return 1 / (1 + np.exp(20 * (radius - 1))), shape


def arm(angle):
    """Four fixed landmarks, and two that swing about the last of them."""
    direction = np.array([np.cos(angle), np.sin(angle)])
    return np.r_[[[-4, -1], [-4, 1 + angle**3 / 9], [-2, 0], [0, 0]], [direction, 3 * direction]]


def trained(kind):
    if kind == "mixture":
        return iurs.GaussianMixture(2, random_state=0).fit(iurs.datasets.mixture_2d(random_state=0))
    if kind == "streamed-mixture":
        frame = pd.DataFrame(iurs.datasets.mixture_2d(random_state=0), columns=["x", "y"])
        model = iurs.GaussianMixture(range(1, 4), covariance_type="diag", random_state=0)
        return model.partial_fit(frame[:60]).partial_fit(frame[60:120])
    if kind.endswith("search"):
        images, shapes = zip(*(scene(w, h) for w in (20, 23, 26) for h in (12, 14, 16)))
        return iurs.ActiveShapeModel(kind.removesuffix("-search"), random_state=0).fit(
            images, shapes
        )
    model = {
        "linear": iurs.PointDistributionModel(2),
        "polynomial": iurs.PolynomialPDM(1),
        "polar": iurs.PolarPDM(1, [(3, 2, [4, 5])]),
    }[kind]
    return model.fit([arm(angle) for angle in np.linspace(-1, 1, 9)])


def answers(model):
    """What a model says about inputs that it has not seen."""
    if isinstance(model, iurs.GaussianMixture):
        return model.score_samples([[0, 0], [25, 8], [-9, 30]])
    if isinstance(model, iurs.ActiveShapeModel):
        image, shape = scene(22, 15)
        return model.locate(image, shape + 2).shape
    return model.reconstruct(arm(0.4) * 7 + 3)


if __name__ == "__main__":
    for kind in KINDS:
        path = Path(__file__).with_name(f"format{FORMAT_VERSION}-{kind}.iurs")
        if not path.exists():
            model = trained(kind)
            model.save(path)
            path.with_suffix(".json").write_text(json.dumps(answers(model).tolist()) + "\n")
