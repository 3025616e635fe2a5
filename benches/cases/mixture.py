"""Gaussian mixtures beside scikit-learn, or beside NumPy where that has no such function."""

import warnings
from functools import partial

import numpy as np
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture as Peer

import iurs
from harness import Case

PEER = "scikit-learn"
ROWS = (100, 20_000, 200_000)


def clusters(n, d, k, missing=0.0):
    """Tilted clusters that overlap a little."""
    rng = np.random.default_rng([n, d, k])
    labels = rng.integers(k, size=n)
    X = rng.normal(size=(n, d)) * rng.uniform(0.7, 1.3, (k, d))[labels]
    X += 0.4 * np.roll(X, 1, axis=1) * rng.normal(size=(k, 1))[labels]
    X += rng.normal(0, 2 + 4 / d, (k, d))[labels]
    return np.where(rng.random(X.shape) < missing, np.nan, X)


def quietly(function, *arguments, **options):
    def call():
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments, **options)

    return call


def default_fit(n, d, k, kind="full", convert=np.asarray):
    X, options = convert(clusters(n, d, k)), {"covariance_type": kind, "random_state": 0}
    return tuple(quietly(it(k, **options).fit, X) for it in (iurs.GaussianMixture, Peer))


def same_steps(n, d, k, kind, missing=0.0):
    """Five steps from one start. With missing values, the peer gets the complete data."""
    X = clusters(n, d, k)
    precisions = {"full": [np.eye(d)] * k, "tied": np.eye(d), "diag": np.ones((k, d))}
    options = {
        "covariance_type": kind,
        "tol": 0,
        "max_iter": 5,
        "weights_init": np.full(k, 1 / k),
        "means_init": X[:k] / 2,
        "precisions_init": np.array(precisions.get(kind, np.ones(k))) / X.var(),
    }
    own = iurs.GaussianMixture(k, accelerate=False, reg_covar=1e-6, **options)
    return quietly(own.fit, clusters(n, d, k, missing)), quietly(Peer(k, **options).fit, X)


def histogram(n):
    grey = (clusters(n, 1, 3) * 9 + 128).clip(0, 255).astype(np.uint8)
    own, counts = iurs.GaussianMixture(3, random_state=0), np.bincount(grey[:, 0], minlength=256)
    fit = quietly(own.fit, np.arange(256)[:, None], sample_weight=counts)
    return fit, quietly(Peer(3, random_state=0).fit, grey)


def selection(n):
    X = clusters(n, 3, 4)

    def loop():
        return min(Peer(k, random_state=0).fit(X).bic(X) for k in range(1, 8))

    return quietly(iurs.GaussianMixture("auto", random_state=0).fit, X), quietly(loop)


def stream(batches):
    """The peer takes one warm step on each batch, and forgets the earlier ones."""
    parts = np.split(clusters(2000 * batches, 3, 4), batches)

    def own():
        model = iurs.GaussianMixture(4, random_state=0)
        return [model.partial_fit(part) for part in parts]

    def peer():
        model = Peer(4, warm_start=True, max_iter=1, random_state=0)
        return [model.fit(part) for part in parts]

    return own, quietly(peer)


def models(d=4, k=5):
    X = clusters(2000, d, k)
    return iurs.GaussianMixture(k, random_state=0).fit(X), Peer(k, random_state=0).fit(X)


def method(n, name, d=4):
    argument = n if name == "sample" else clusters(n, d, 5)
    peer_name = "bic" if name == "icl" else name
    own, peer = models(d)
    return partial(getattr(own, name), argument), partial(getattr(peer, peer_name), argument)


def conditional(model, known, rest, values):
    """For each component: its score ``(N,)``, and the mean ``(N, rest)`` and covariance left."""
    for weight, mean, covariance in zip(model.weights_, model.means_, model.covariances_):
        square, across = covariance[np.ix_(known, known)], covariance[np.ix_(known, rest)]
        gaps = values - mean[known]
        pulls = np.linalg.solve(square, gaps.T).T
        score = np.log(weight) - ((gaps * pulls).sum(1) + np.linalg.slogdet(square)[1]) / 2
        left = covariance[np.ix_(rest, rest)] - across.T @ np.linalg.solve(square, across)
        yield score, mean[rest] + pulls @ across, left


def impute(n):
    model, X = models()[0], clusters(n, 4, 5, missing=0.1)

    def by_pattern():
        out, codes = X.copy(), np.isnan(X) @ 2 ** np.arange(4)
        for code in np.unique(codes[codes > 0]):
            rows = np.flatnonzero(codes == code)
            known, rest = (
                np.flatnonzero(~np.isnan(X[rows[0]])),
                np.flatnonzero(np.isnan(X[rows[0]])),
            )
            scores, means, _ = zip(*conditional(model, known, rest, X[np.ix_(rows, known)]))
            shares = np.exp(scores - logsumexp(scores, axis=0))
            out[np.ix_(rows, rest)] = np.einsum("kn,kni->ni", shares, means)
        return out

    return partial(model.impute, X), by_pattern


def given(k, d=6):
    rng = np.random.default_rng(k)
    factors = np.eye(d) + rng.normal(0, 0.2, (k, d, d))
    return np.full(k, 1 / k), rng.normal(0, 3, (k, d)), factors @ factors.swapaxes(1, 2)


def peer_from(weights, means, covariances):
    from sklearn.mixture._gaussian_mixture import _compute_precision_cholesky

    peer = Peer(len(weights), random_state=0)
    peer.weights_, peer.means_, peer.covariances_ = weights, means, covariances
    peer.precisions_cholesky_ = _compute_precision_cholesky(covariances, "full")
    return peer


def derived(k, name):
    weights, means, covariances = parts = given(k)
    model = iurs.GaussianMixture.from_parameters(*parts)

    def conditioned():
        scores, centres, left = zip(*conditional(model, [0, 1], [2, 3, 4, 5], np.ones((1, 2))))
        return peer_from(
            np.exp(scores - logsumexp(scores))[:, 0], np.vstack(centres), np.array(left)
        )

    def level():
        peer = peer_from(*parts)
        return np.exp(np.quantile(peer.score_samples(peer.sample(50_000)[0]), 0.05))

    return {
        "from_parameters": (partial(model.from_parameters, *parts), partial(peer_from, *parts)),
        "marginal": (
            partial(model.marginal, [0, 1]),
            lambda: peer_from(weights, means[:, :2], covariances[:, :2, :2]),
        ),
        "condition": (partial(model.condition, [0, 1], [1, 1]), conditioned),
        "density_level": (model.density_level, level),
    }[name]


def cases():
    def case(title, sizes, build, peer=PEER, **options):
        return Case(f"GaussianMixture.{title}", sizes, partial(build, **options), peer)

    def bytes_of(X):
        return (X * 9 + 128).clip(0, 255).astype(np.uint8)

    yield case("fit d=2", ROWS, default_fit, d=2, k=4)
    yield case("fit uint8", ROWS, default_fit, d=3, k=4, convert=bytes_of)
    yield case(
        "fit float32 d=12", (500, 10_000, 100_000), default_fit, d=12, k=6, convert=np.float32
    )
    for kind in ("tied", "diag", "spherical"):
        yield case(f"fit {kind} d=12", (500, 10_000, 100_000), default_fit, d=12, k=6, kind=kind)
    yield case("fit d=48", (1000, 4000, 40_000), default_fit, d=48, k=6)
    for d, kind in [(5, "full"), (24, "full"), (24, "tied"), (24, "diag"), (24, "spherical")]:
        yield case(f"fit steps {kind} d={d}", (400, 4000, 40_000), same_steps, d=d, k=8, kind=kind)
    yield case(
        "fit steps missing", (400, 4000, 40_000), same_steps, d=5, k=8, kind="full", missing=0.1
    )
    yield case("fit weights", ROWS, histogram)
    yield case("fit auto", (300, 5000, 50_000), selection)
    yield case("partial_fit", (5, 50, 500), stream)
    for name in (
        "predict",
        "predict_proba",
        "score_samples",
        "score",
        "bic",
        "aic",
        "icl",
        "sample",
    ):
        yield case(name, (1, 20_000, 200_000), method, name=name)
    yield case("score_samples d=48", (1, 5000, 50_000), method, name="score_samples", d=48)
    yield case("impute", ROWS, impute, "NumPy")
    for name in ("from_parameters", "marginal", "condition", "density_level"):
        yield case(name, (2, 8, 80), derived, name=name)
