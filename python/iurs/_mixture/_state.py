"""A mixture as plain data, for ``save`` and ``iurs.load``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .._arguments import choice, integer
from ._parameters import COVARIANCE_TYPES, checked_weights, covariance_shape, shaped
from ._selection import tabulate
from ._stream import Reservoir, Stream

if TYPE_CHECKING:
    from ._gaussian_mixture import GaussianMixture

Mixture = TypeVar("Mixture", bound="GaussianMixture")

_MATRICES = ("covariances", "precisions", "precisions_cholesky")


def state_of(mixture: GaussianMixture) -> dict[str, Any]:
    mixture._get_parameters()
    names = getattr(mixture, "feature_names_in_", None)
    arrays = ("weights", "means", *_MATRICES)
    return {
        "options": {name: _plain(value) for name, value in mixture.get_params().items()},
        **{name: np.asarray(getattr(mixture, f"{name}_"), float) for name in arrays},
        "feature_names": None if names is None else list(names),
        "fit": _fit_state(mixture) if hasattr(mixture, "_stream") else None,
    }


def _plain(option: Any) -> Any:
    """A generator is not kept: its stream belongs to the process that made it."""
    if isinstance(option, np.random.Generator | np.random.RandomState):
        return None
    if isinstance(option, set | frozenset):
        return sorted(option)
    return np.asarray(option).tolist()


def _fit_state(mixture: GaussianMixture) -> dict[str, Any]:
    stream, selection = mixture._stream._asdict(), mixture.selection_
    if reservoir := stream["reservoir"]:
        values, weights = reservoir.rows()
        stream["reservoir"] = {
            "values": values,
            "weights": weights[:, 0],
            "weight": reservoir.weight,
            "is_whole": reservoir.is_whole,
        }
    return {
        "converged": mixture.converged_,
        "lower_bound": mixture.lower_bound_,
        "lower_bounds": mixture.lower_bounds_,
        "collapsed": mixture.collapsed_.tolist(),
        "selection": selection
        and {"criterion": selection.criterion, "tried": list(zip(*selection[2:]))},
        "stream": stream,
    }


def restore(mixture: Mixture, state: dict[str, Any]) -> Mixture:
    """Gives a new mixture the fitted state, which may be damaged."""
    kind = choice(mixture.covariance_type, "covariance_type", COVARIANCE_TYPES)
    count, dim = np.shape(state["means"])
    if isinstance(mixture.fixed, list):
        mixture.fixed = tuple(mixture.fixed)
    checked_weights(state["weights"], "weights", count)
    mixture.weights_ = shaped(state["weights"], "weights", (count,))
    mixture.means_ = shaped(state["means"], "means", (count, dim))
    for name in _MATRICES:
        setattr(mixture, f"{name}_", shaped(state[name], name, covariance_shape(kind, count, dim)))
    mixture.n_components_, mixture.n_features_in_ = count, dim
    mixture.predict(mixture.means_[:1])  # The core checks the parameters.
    if state["feature_names"] is not None:
        mixture._set_names(np.array(list(map(str, state["feature_names"])), object).reshape(dim))
    if fit := state["fit"]:
        mixture.converged_ = bool(fit["converged"])
        mixture.lower_bound_ = float(fit["lower_bound"])
        mixture.lower_bounds_ = list(map(float, fit["lower_bounds"]))
        mixture.n_iter_ = len(mixture.lower_bounds_)
        mixture.collapsed_ = np.array(fit["collapsed"], bool).reshape(count)
        chosen = fit["selection"]
        mixture.selection_ = chosen and tabulate(str(chosen["criterion"]), count, chosen["tried"])
        mixture._stream = _restored_stream(fit["stream"], dim)
    return mixture


def _restored_stream(state: dict[str, Any], dim: int) -> Stream:
    least, added = state["floor"]
    floor = shaped(least, "floor", (dim,)).tolist(), float(added)
    reservoir = None
    if kept := state["reservoir"]:
        weights = shaped(kept["weights"], "the sample's weights", (len(kept["values"]),))
        values = np.asarray(kept["values"], float).reshape(len(weights), dim)
        reservoir = Reservoir(
            ((values, weights),), len(weights), float(kept["weight"]), bool(kept["is_whole"])
        )
    reviewed, expected, drift = (float(state[name]) for name in ("reviewed", "expected", "drift"))
    return Stream(floor, reviewed, expected, drift, integer(state["batches"], "batches"), reservoir)
