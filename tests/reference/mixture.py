"""A row-by-row NumPy twin of the EM step, and synthetic data for the mixture tests."""

import numpy as np
from scipy.special import logsumexp

import iurs

COVARIANCE_TYPES = ["full", "tied", "diag", "spherical"]


def clusters(n, d, k, seed=0, spread=3.0, missing=0.0):
    """Correlated clusters, with a share of the values missing."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(k, size=n)
    shapes = np.eye(d) + rng.normal(0, 0.4 / d**0.5, (k, d, d))
    X = np.einsum("ni,nij->nj", rng.normal(size=(n, d)), shapes[labels])
    X += rng.normal(0, spread, (k, d))[labels]
    return np.where(rng.random(X.shape) < missing, np.nan, X)


def start_for(X, k, covariance_type, seed=0):
    """The arguments of a poor but whole start."""
    rng = np.random.default_rng(seed)
    d, precision = X.shape[1], 1 / np.nanvar(X, axis=0)
    precisions = {
        "full": np.stack([np.diag(precision)] * k),
        "tied": np.diag(precision),
        "diag": np.stack([precision] * k),
        "spherical": np.full(k, precision.mean()),
    }
    return {
        "n_components": k,
        "covariance_type": covariance_type,
        "weights_init": rng.dirichlet(np.full(k, 10)),
        "means_init": np.nanmean(X, axis=0) + rng.normal(size=(k, d)) / (d * precision) ** 0.5,
        "precisions_init": precisions[covariance_type],
    }


def fitted(X, k, sample_weight=None, **options):
    options = {"random_state": 0, **options}
    return iurs.GaussianMixture(k, **options).fit(X, sample_weight=sample_weight)


def in_order(model):
    """The weights, means and full covariances, by rising first mean."""
    order = np.argsort(model.means_[:, 0])
    return model.weights_[order], model.means_[order], full_covariances(model)[order]


def full_covariances(model):
    k, d = model.means_.shape
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(model.covariances_, (k, d, d))
    return model.covariances_.reshape(k, -1, 1) * np.eye(d)


def expectation(model, X):
    """Log densities (N,), responsibilities (N, K), filled rows (N, K, d) and their covariances."""
    (n, d), k = X.shape, len(model.means_)
    scores, filled, doubts = np.empty((n, k)), np.empty((n, k, d)), np.zeros((n, k, d, d))
    for j, (mean, covariance) in enumerate(zip(model.means_, full_covariances(model))):
        for i, row in enumerate(X):
            seen = ~np.isnan(row)
            gap, known = (row - mean)[seen], covariance[seen][:, seen]
            inverse = np.linalg.inv(known)
            scores[i, j] = -(gap @ inverse @ gap + np.linalg.slogdet(2 * np.pi * known)[1]) / 2
            filled[i, j] = mean + covariance[:, seen] @ inverse @ gap
            doubts[i, j] = covariance - covariance[:, seen] @ inverse @ covariance[seen]
    scores += np.log(model.weights_)
    densities = logsumexp(scores, axis=1)
    return densities, np.exp(scores - densities[:, None]), filled, doubts


def step(model, X, weights):
    """The weights, means and covariances after one EM step."""
    _, responsibilities, filled, doubts = expectation(model, X)
    shares = responsibilities * weights[:, None]
    masses = shares.sum(axis=0)
    means = np.einsum("nk,nki->ki", shares, filled) / masses[:, None]
    gaps = filled - means
    scatters = np.einsum("nk,nkij->kij", shares, gaps[..., None] * gaps[..., None, :] + doubts)
    full = scatters / masses[:, None, None]
    covariances = {
        "full": full,
        "tied": scatters.sum(axis=0) / masses.sum(),
        "diag": full.diagonal(0, 1, 2),
        "spherical": full.diagonal(0, 1, 2).mean(axis=1),
    }
    return masses / masses.sum(), means, covariances[model.covariance_type]
