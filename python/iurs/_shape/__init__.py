"""Procrustes alignment and statistical models of shape."""

from ._alignment import Alignment, GeneralizedAlignment, generalized_procrustes, procrustes
from ._evaluation import ModelQuality
from ._model import PointDistributionModel, ShapeModel
from ._outlines import place_landmarks
from ._polar import PolarPDM
from ._polynomial import PolynomialPDM
from ._pose import Pose

__all__ = [
    "Alignment",
    "GeneralizedAlignment",
    "ModelQuality",
    "PointDistributionModel",
    "PolarPDM",
    "PolynomialPDM",
    "Pose",
    "ShapeModel",
    "generalized_procrustes",
    "place_landmarks",
    "procrustes",
]
