"""Fit models to messy data and images: RANSAC, Gaussian mixtures and shape models."""

from importlib import import_module
from types import ModuleType

from ._core import __version__ as __version__
from ._edges import *  # noqa: F403
from ._errors import ConvergenceWarning as ConvergenceWarning
from ._errors import DataWarning as DataWarning
from ._errors import IursWarning as IursWarning
from ._locate import *  # noqa: F403
from ._mixture import *  # noqa: F403
from ._ransac import *  # noqa: F403
from ._shape import *  # noqa: F403
from ._storage import *  # noqa: F403


def __getattr__(name: str) -> ModuleType:
    if name in ("datasets", "io", "models", "plot"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
