"""``partial_fit`` and Dask arrays reach what ``fit`` reaches."""

import itertools
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import iurs
from reference.mixture import COVARIANCE_TYPES, clusters, fitted, in_order, start_for


def streamed(X, batches, k, **options):
    model = iurs.GaussianMixture(k, random_state=0, **options)
    for batch in np.array_split(X, batches):
        model.partial_fit(batch)
    return model


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_stream_in_any_order_ends_near_the_whole_fit(kind, is_sorted):
    X = clusters(100_000, 2, 4, seed=1, spread=4, missing=0 if is_sorted else 0.05)
    X = X[np.argsort(X[:, 0])] if is_sorted else X
    model = streamed(X, 50, 4, covariance_type=kind)
    assert model.score(X) > fitted(X, 4, covariance_type=kind).score(X) - (
        0.01 if is_sorted else 0.001
    )


def test_one_component_has_the_moments_of_the_whole_stream():
    X = clusters(90_000, 3, 1) + 1e6
    model = streamed(X, 30, 1, reg_covar=0.5)
    assert_allclose(model.means_[0], X.mean(axis=0), rtol=0, atol=1e-7)
    assert_allclose(model.covariances_[0], np.cov(X.T, bias=True) + 0.5 * np.eye(3), atol=1e-7)


@pytest.mark.filterwarnings("ignore::iurs.DataWarning")
def test_tiny_batches_recover_from_their_first_fit():
    X = np.random.default_rng(0).permutation(iurs.datasets.mixture_1d(random_state=0))
    assert streamed(X, 250, 3).score(X) > fitted(X, 3).score(X) - 0.01


def test_a_late_cluster_is_found_and_the_memory_is_bounded():
    rng, model = np.random.default_rng(0), iurs.GaussianMixture("auto", random_state=0)
    for centre in [0] * 90 + [50]:
        model.partial_fit(rng.normal(centre, 1, (3000, 1)))
    assert_allclose(in_order(model)[1].ravel(), [0, 50], atol=0.2)
    assert len(pickle.dumps(model)) < 2**20


def test_components_keep_their_places_along_a_stream():
    model = iurs.GaussianMixture(3)
    places = {
        tuple(
            np.argsort(model.partial_fit(iurs.datasets.mixture_1d(random_state=seed)).means_[:, 0])
        )
        for seed in range(20)
    }
    assert len(places) == 1


def test_a_stream_goes_on_from_a_fit_with_weights_and_fixed_parts():
    model = fitted(np.random.default_rng(0).normal(0, 1, (1000, 1)), 1)
    before = model.means_.item()
    model.partial_fit([[0.1], [7]], sample_weight=[10, 0]).partial_fit(np.empty((0, 1)))
    assert_allclose(model.means_, (1000 * before + 1) / 1010)

    model = iurs.GaussianMixture.from_parameters(
        [0.3] * 2 + [0.4], [10, 20, 30], [9] * 3, fixed="means"
    )
    for seed in range(5):
        model.partial_fit(iurs.datasets.mixture_1d(random_state=seed))
    assert_array_equal(model.means_.ravel(), [10, 20, 30])
    assert_allclose(model.weights_, [0.2, 0.5, 0.3], atol=0.03)


@pytest.mark.filterwarnings("ignore::iurs.DataWarning")
def test_a_column_that_starts_constant_gets_its_own_unit():
    X = clusters(600, 2, 2, spread=6)
    X[:400, 1] = 0
    small, plain = streamed(X * 1e-6, 12, 2), streamed(X, 12, 2)
    assert_allclose(in_order(small)[2] * 1e12, in_order(plain)[2], atol=1e-3)


def test_a_small_batch_does_not_undo_given_parameters():
    model = iurs.GaussianMixture.from_parameters([0.5, 0.5], [0, 60], [1, 1])
    model.partial_fit(np.full((10, 1), 1.1))
    assert_allclose(model.means_.ravel(), [0.1, 60])


def test_a_bad_batch_loses_nothing():
    model = streamed(clusters(900, 2, 2), 3, 2)
    before = pickle.dumps(model)
    for batch in ([[0, np.inf]], [[1, 2, 3]]):
        with pytest.raises(ValueError, match="X "):
            model.partial_fit(batch)
    assert pickle.dumps(model) == before


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as it,
    ):
        yield it


@pytest.fixture(scope="module")
def sorted_rows():
    X = clusters(60_000, 2, 3, spread=4, missing=0.02)
    return X[np.argsort(X[:, 0])]


CHUNKS = ((0, 25_000, 1, 0, 30_000, 4_999), (1, 1))


def test_a_cluster_fits_sorted_rows_in_uneven_and_empty_chunks(client, sorted_rows):
    X, weights = sorted_rows.astype(np.float32), np.arange(60_000) % 3
    lazy = da.from_array(X, CHUNKS).persist()
    model = fitted(lazy, 3, weights)
    assert_allclose(model.lower_bound_, fitted(X, 3, weights).lower_bound_, rtol=0, atol=1e-7)
    assert_allclose(model.bic(lazy, da.from_array(weights, 7000)), model.bic(X, weights))
    for name in ("predict", "predict_proba", "score_samples", "impute"):
        answers, expected = getattr(model, name)(lazy), getattr(model, name)(X)
        assert (type(answers), answers.shape, answers.dtype) == (
            da.Array,
            expected.shape,
            expected.dtype,
        )
        assert_allclose(answers.compute(), expected, rtol=1e-12)


def test_only_a_bounded_sample_reaches_the_client(client, monkeypatch):
    from iurs._mixture._dask import Blocks

    sizes, sample = [], Blocks.sample

    def watched(*arguments):
        values, weights = sample(*arguments)
        sizes.append(len(values))
        return values, weights

    monkeypatch.setattr(Blocks, "sample", watched)
    monkeypatch.setattr(da.Array, "__array__", None)
    lazy = da.random.default_rng(0).normal(3, 2, (1_000_000, 1), chunks=250_000)
    assert_allclose(fitted(lazy, 1).covariances_, 4, rtol=0.01)
    assert 0 < sum(sizes) < 70_000


def test_a_worker_stopped_midway_changes_no_bit(client, sorted_rows, monkeypatch):
    from iurs._mixture._dask import Blocks

    lazy = da.from_array(sorted_rows, CHUNKS).map_blocks(np.negative).persist()
    options = {**start_for(-sorted_rows, 3, "full"), "tol": 1e-4}
    undisturbed = iurs.GaussianMixture(**options).fit(lazy)
    passes, statistics = itertools.count(), Blocks.statistics

    def with_a_loss(*arguments):
        if next(passes) == 3:
            worker = next(iter(client.cluster.workers.values()))
            client.sync(worker.close)
        return statistics(*arguments)

    monkeypatch.setattr(Blocks, "statistics", with_a_loss)
    disturbed = iurs.GaussianMixture(**options).fit(lazy)
    assert len(client.nthreads()) == 1
    assert_array_equal(disturbed.covariances_, undisturbed.covariances_)


def test_chunks_of_unknown_size_and_errors_in_a_block():
    X = clusters(3000, 2, 2)
    lazy = da.from_array(X, (500, 2))
    with dask.config.set(scheduler="threads"):
        kept = lazy[lazy[:, 0] > -100]
        assert_array_equal(fitted(kept, 2).means_, fitted(X, 2).means_)
        assert_array_equal(fitted(X, 2).predict(kept).compute(), fitted(X, 2).predict(X))
        with pytest.raises(ValueError, match="inf in column"):
            fitted(lazy * np.inf, 2)
        with pytest.raises(ValueError, match="one weight a row"):
            fitted(lazy, 2, np.ones(5))
