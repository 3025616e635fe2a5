"""Fit models to messy data and images: RANSAC, Gaussian mixtures and shape models."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import models as models
from ._core import __version__ as __version__
from ._edges import fit_edges, fit_mask
from ._errors import ConvergenceWarning, DataWarning, IursWarning, NotFittedError
from ._locate import ActiveShapeModel, Contour, PoseBounds, SearchStep, ShapeFit, edge_map
from ._mixture import GaussianMixture, MixtureSelection
from ._ransac import (
    NoModelError,
    RansacResult,
    Structures,
    ransac,
    ransac_batch,
    ransac_multi,
    ransac_trials,
)
from ._shape import (
    Alignment,
    GeneralizedAlignment,
    ModelQuality,
    PointDistributionModel,
    PolarPDM,
    PolynomialPDM,
    Pose,
    ShapeModel,
    generalized_procrustes,
    place_landmarks,
    procrustes,
)
from ._storage import load

__all__ = [
    "ActiveShapeModel",
    "Alignment",
    "Contour",
    "ConvergenceWarning",
    "DataWarning",
    "GaussianMixture",
    "GeneralizedAlignment",
    "IursWarning",
    "MixtureSelection",
    "ModelQuality",
    "NoModelError",
    "NotFittedError",
    "PointDistributionModel",
    "PolarPDM",
    "PolynomialPDM",
    "Pose",
    "PoseBounds",
    "RansacResult",
    "SearchStep",
    "ShapeFit",
    "ShapeModel",
    "Structures",
    "edge_map",
    "fit_edges",
    "fit_mask",
    "generalized_procrustes",
    "load",
    "place_landmarks",
    "procrustes",
    "ransac",
    "ransac_batch",
    "ransac_multi",
    "ransac_trials",
]

if TYPE_CHECKING:
    from . import datasets as datasets
    from . import io as io
    from . import plot as plot
else:

    def __getattr__(name: str) -> object:
        """Import these on first use, which keeps ``import iurs`` quick."""
        if name in ("datasets", "io", "plot"):
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
