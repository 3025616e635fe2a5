"""Trained models, and an image that they have not seen."""

import numpy as np
import pytest

import iurs
from reference.locate import displaced


@pytest.fixture(scope="session")
def hands():
    """30 synthetic hands in grey; the first 20 are for training."""
    images, shapes = iurs.datasets.hands(30, random_state=4)
    return np.asarray(images)[..., 1].copy(), shapes


@pytest.fixture(scope="session", params=["profile", "cascade"])
def model(request, hands):
    images, shapes = hands
    return iurs.ActiveShapeModel(request.param, random_state=0).fit(images[:20], shapes[:20])


@pytest.fixture
def image(hands):
    return hands[0][20]


@pytest.fixture
def truth(hands):
    return hands[1][20]


@pytest.fixture
def start(model, truth):
    return displaced(iurs.procrustes(model.mean_, truth).aligned, 1.08, 0.1, (7, -9))
