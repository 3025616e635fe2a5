"""What scikit-learn asks of an estimator, without importing it."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Self

from .._errors import NotFittedError
from ._data import Data, read

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Estimator:
    """Its parameters are the arguments of ``__init__``, stored unchanged under their own names."""

    feature_names_in_: NDArray[np.object_]
    _metadata_request: Any

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        from inspect import signature

        return {name: it.default for name, it in signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name.

        >>> iurs.GaussianMixture(3).get_params()["n_components"]
        3
        """
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments, for the next fit.

        >>> iurs.GaussianMixture(3).set_params(covariance_type="diag")
        GaussianMixture(n_components=3, covariance_type='diag')
        """
        known = self._defaults()
        if unknown := params.keys() - known:
            raise ValueError(f"Invalid parameter {min(unknown)!r}; give some of {', '.join(known)}")
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def get_metadata_routing(self) -> Any:
        """What scikit-learn's metadata routing may pass on. This needs scikit-learn.

        >>> iurs.GaussianMixture().get_metadata_routing().fit.requests
        {'sample_weight': None}
        """
        from copy import deepcopy
        from importlib import import_module

        if hasattr(self, "_metadata_request"):
            return deepcopy(self._metadata_request)
        routing = import_module("sklearn.utils.metadata_routing")
        request = routing.MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.partial_fit, request.score):
            method.add_request(param="sample_weight", alias=None)
        return request

    def set_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether scikit-learn's metadata routing passes ``sample_weight`` to ``fit``.

        >>> iurs.GaussianMixture(2).set_fit_request(sample_weight=True)
        GaussianMixture(n_components=2)
        """
        return self._request("fit", sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether scikit-learn's metadata routing passes ``sample_weight`` to ``score``.

        >>> iurs.GaussianMixture(2).set_score_request(sample_weight=True)
        GaussianMixture(n_components=2)
        """
        return self._request("score", sample_weight)

    def _request(self, method: str, alias: bool | str | None) -> Self:
        self._metadata_request = self.get_metadata_routing()
        getattr(self._metadata_request, method).add_request(param="sample_weight", alias=alias)
        return self

    def __repr__(self) -> str:
        def show(value: Any) -> str:
            text = " ".join(repr(value).split())
            return text if len(text) <= 60 else f"{text[:57]}..."

        shown = {name: show(value) for name, value in self.get_params().items()}
        changed = (name for name, value in self._defaults().items() if shown[name] != show(value))
        return f"{type(self).__name__}({', '.join(f'{name}={shown[name]}' for name in changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "means_")

    def __sklearn_tags__(self) -> Any:
        utils = sys.modules["sklearn.utils"]  # Only scikit-learn calls this.
        return utils.Tags(
            estimator_type="density_estimator",
            target_tags=utils.TargetTags(required=False),
            input_tags=utils.InputTags(allow_nan=True),
        )

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
            raise error(f"This {type(self).__name__} instance is not fitted yet; call fit first")

    def _set_names(self, names: NDArray[np.object_] | None) -> None:
        if names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = names

    def _read(self, X: Any, sample_weight: Any, dim: int) -> Data:
        """Data that must have the ``dim`` columns of the fit, under the same names."""
        data, known = read(X, sample_weight), getattr(self, "feature_names_in_", None)
        if data.names is not None and known is not None and list(data.names) != list(known):
            raise ValueError(
                "The feature names should match those that were passed during fit. "
                f"X has the columns {list(data.names)}; give {list(known)}, in that order"
            )
        if data.dim != dim:
            raise ValueError(
                f"X has {data.dim} features, but {type(self).__name__} is expecting {dim} features "
                "as input"
            )
        return data
