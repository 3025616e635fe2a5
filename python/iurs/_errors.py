"""The warnings and errors that several areas share."""

import sys
import warnings
from types import FrameType


class IursWarning(UserWarning):
    """The base of every warning of iurs.

    >>> warnings.simplefilter("default", iurs.IursWarning)
    """

    __module__ = "iurs"


class ConvergenceWarning(IursWarning):
    """A search ended at its limit, short of convergence or of the confidence asked for.

    >>> warnings.simplefilter("error", iurs.ConvergenceWarning)
    """

    __module__ = "iurs"


class DataWarning(IursWarning):
    """The data have a flaw that the result allows for, such as a mirrored specimen.

    >>> warnings.simplefilter("ignore", iurs.DataWarning)
    """

    __module__ = "iurs"


class NotFittedError(ValueError, AttributeError):
    """A model was used before ``fit``. With scikit-learn loaded, a mixture raises that one's error.

    >>> try:
    ...     iurs.PointDistributionModel().sample(1)
    ... except iurs.NotFittedError:
    ...     print("fit it first")
    fit it first
    """

    __module__ = "iurs"


def warn(message: str, category: type[IursWarning]) -> None:
    """Warn at the line of the user's code that called into iurs."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "iurs":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
