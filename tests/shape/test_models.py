"""The linear shape model, and what all three models share."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import least_squares

import iurs
from iurs import PointDistributionModel as Linear
from reference import shape as twin
from reference.families import ELL, SHOULDER_AND_ELBOW, arms, cloud, posed

CONVENTIONS = {
    "cootes_tangent": {},
    "partial_tangent": {"projection": "orthogonal"},
    "full_residual": {"projection": "none"},
    "size_and_shape": {"scale": False},
}
KINDS = {
    "linear": lambda **options: Linear(2, **options),
    "polynomial": lambda **options: iurs.PolynomialPDM(2, **options),
    "polar": lambda **options: iurs.PolarPDM(2, SHOULDER_AND_ELBOW, **options),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


def test_the_shares_of_variance_match_the_reference_values(published):
    for known in published.values():
        for name, options in CONVENTIONS.items():
            shares = Linear(4, **options).fit(known["points"]).explained_variance_ratio_
            assert_allclose(100 * shares, known["pc_percent"][name][:4], atol=1e-4)


def test_five_modes_hold_the_published_shares_of_the_hands(real_hands):
    shares = 100 * Linear().fit(real_hands).explained_variance_ratio_
    assert shares.round(2).tolist() == [66.28, 17.56, 7.85, 2.33, 1.92]


@pytest.mark.parametrize("size", [(9, 700, 3), (1300, 9, 2), (40, 21, 2), (2, 4, 2)])
def test_all_modes_match_the_twin(simd_level, size):
    pdm = Linear(1.0).fit(cloud(*size))
    count = min(size[0] - 1, size[1] * size[2] - 4)
    variances, modes = twin.components(pdm.aligned_)
    assert_allclose(pdm.explained_variance_, variances[:count], rtol=1e-8)
    overlap = pdm.components_.reshape(count, -1) @ modes[:count].T
    assert_allclose(abs(overlap), np.eye(count), atol=1e-7)
    assert_allclose(pdm.inverse_transform(pdm.scores_), pdm.aligned_, atol=1e-9)


def test_shares_are_of_variances_and_not_of_singular_values(rng):
    mean = ELL - ELL.mean(axis=0)
    poses = [
        np.tile([1, 0], 6),
        np.tile([0, 1], 6),
        mean.ravel(),
        (mean[:, ::-1] * [-1, 1]).ravel(),
    ]
    u, v = np.linalg.qr(np.c_[np.transpose(poses), rng.normal(size=(12, 2))])[0].T[4:]
    shapes = [mean + (a * u + b * v).reshape(6, 2) for a in (0.03, -0.03) for b in (0.01, -0.01)]
    pdm = Linear(2, scale=False).fit(shapes)
    assert_allclose(pdm.explained_variance_, [1.2e-3, 4e-4 / 3])
    assert [Linear(share).fit(shapes).n_components_ for share in (0.85, 0.9, 0.91)] == [1, 1, 2]


@pytest.mark.parametrize("copies", [1, 5])
def test_shapes_that_do_not_vary_give_a_mean_without_modes(copies, rng):
    pdm = Linear().fit(posed(np.array([ELL] * copies), rng))
    assert (pdm.n_components_, pdm.mahalanobis(ELL), pdm.transform(ELL).shape) == (0, 0, (0,))
    assert_allclose(pdm.reconstruct(ELL), ELL, atol=1e-12)
    assert_allclose(pdm.complete(np.r_[ELL[:5], [[np.nan] * 2]]), ELL, atol=1e-9)
    assert_array_equal(pdm.sample()[0], pdm.mean_)
    assert pdm.evaluate().n_modes.size == 0


def test_asking_for_more_modes_than_there_are_warns():
    with pytest.warns(iurs.DataWarning, match="vary in only 4"):
        assert Linear(6).fit(cloud(20, 4, 2)).n_components_ == 4


@pytest.mark.parametrize(
    "options", [*CONVENTIONS.values(), {"weights": "stability", "frame": "unit"}]
)
def test_a_training_shape_in_a_new_pose_gets_its_stored_scores(kind, options, rng):
    shapes = arms(20, 0, elbow=0.5)
    model = kind(**options).fit(shapes)
    moved = posed(shapes, rng, scale=options.get("scale", True))
    assert_allclose(model.transform(moved), model.scores_, atol=1e-9)
    assert_allclose(model.scores_.var(axis=0, ddof=1), model.explained_variance_)
    assert np.sum(model.mahalanobis(shapes) ** 2) == pytest.approx(19 * 2)


def test_parameters_come_back_from_their_shapes_at_any_size(kind):
    model = kind().fit(arms(30, 0, elbow=0.5))
    b = np.sqrt(model.explained_variance_) * [[0, 0], [1, -2]]
    assert_allclose(model.transform(150 * model.inverse_transform(b)), b, atol=1e-9)


@given(st.sampled_from(list(KINDS)), st.integers(0, 999), st.sampled_from([1e-60, 1e-3, 1e60]))
def test_a_model_is_free_of_order_poses_and_units(name, seed, unit):
    rng, shapes = np.random.default_rng(seed), arms(15, seed, elbow=0.5, noise=0.02)
    first = KINDS[name](frame="unit").fit(shapes)
    second = KINDS[name](frame="unit").fit(unit * posed(shapes, rng)[rng.permutation(15)])
    assert_allclose(second.mean_, first.mean_, atol=1e-7)
    assert_allclose(second.components_, first.components_, atol=1e-6)
    in_units = KINDS[name]().fit(unit * shapes)
    assert_allclose(
        in_units.reconstruct(unit * shapes) / unit, first.reconstruct(shapes), atol=1e-5
    )


@pytest.mark.parametrize("limit", [0.5, 3])
@pytest.mark.parametrize("options", [{}, {"weights": np.arange(14)}, {"projection": "none"}])
def test_no_optimiser_finds_a_nearer_shape_than_reconstruct(kind, limit, options):
    model = kind(**options).fit(arms(30, 0, elbow=0.7))
    reach = limit * np.sqrt(model.explained_variance_)
    for shape in arms(2, 1, elbow=0.7, noise=0.1):

        def gaps(b, shape=shape):
            return (twin.aligned(model.inverse_transform(b), shape) - shape).ravel()

        best = least_squares(gaps, reach / 9, bounds=(-reach, reach), ftol=1e-14, xtol=1e-14)
        assert np.sum((model.reconstruct(shape, limit) - shape) ** 2) == pytest.approx(
            2 * best.cost
        )


def test_samples_have_the_models_variances_within_the_limit():
    pdm = Linear(3).fit(cloud(40, 10, 3))
    samples = pdm.sample(4000, random_state=0)
    b = pdm.transform(samples) / np.sqrt(pdm.explained_variance_)
    assert_allclose(b.std(axis=0), 1, atol=0.04)
    assert abs(b).max() == pytest.approx(3)
    assert_array_equal(pdm.sample(4000, random_state=0), samples)


def test_evaluate_leaves_each_shape_out():
    pdm = Linear(3).fit(cloud(12, 10, 2))
    quality, errors = pdm.evaluate(), []
    for index, shape in enumerate(pdm.aligned_):
        others = Linear(2).fit(np.delete(pdm.aligned_, index, axis=0))
        errors.append(np.linalg.norm(others.reconstruct(shape, None) - shape) / np.sqrt(10))
    assert quality.generalization[1] == pytest.approx(np.mean(errors), rel=0.01)
    gaps = pdm.sample(1000, random_state=0)[:, None] - pdm.aligned_
    nearest = np.linalg.norm(gaps, axis=(2, 3)).min(axis=1) / np.sqrt(10)
    assert quality.specificity[2] == pytest.approx(nearest.mean())


def test_every_kind_gets_better_with_more_modes(kind):
    quality = kind().fit(arms(110, 0, elbow=0.7)).evaluate(n_samples=50)
    assert 0.5 < quality.compactness[0] < quality.compactness[1] <= 1
    assert quality.generalization[1] < quality.generalization[0] / 2


def test_saved_and_pickled_models_give_the_same_bits(kind, tmp_path):
    shapes = arms(20, 0, elbow=0.5)
    model = kind(weights=[1.0] * 13 + [2]).fit(shapes)
    model.save(tmp_path / "model.iurs")
    shapes[:, 12] = np.nan
    for copy in (iurs.load(tmp_path / "model.iurs"), pickle.loads(pickle.dumps(model))):
        assert repr(copy) == repr(model)
        assert_array_equal(copy.transform(shapes), model.transform(shapes))
        assert_array_equal(copy.reconstruct(shapes), model.reconstruct(shapes))
        assert_array_equal(
            copy.fit(model.aligned_).mean_, kind(weights=model.weights).fit(model.aligned_).mean_
        )


@pytest.mark.parametrize("size", [(3000, 30, 2), (40, 2000, 3)])
def test_every_thread_count_gives_the_same_bits(size):
    shapes = cloud(*size)
    one, three = (Linear(n_jobs=jobs).fit(shapes) for jobs in (1, 3))
    assert_array_equal(one.components_, three.components_)
    assert_array_equal(one.transform(shapes), three.transform(shapes))
    assert_array_equal(one.reconstruct(shapes), three.reconstruct(shapes))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pdm: Linear(10**6).fit(pdm.aligned_), "n_components is 1000000"),
        (lambda pdm: Linear(2.0).fit(pdm.aligned_), "n_components is 2.0"),
        (lambda pdm: Linear(np.nan).fit(pdm.aligned_), "n_components is nan"),
        (lambda pdm: Linear().transform(ELL), "not fitted"),
        (lambda pdm: pdm.transform(ELL[:5]), "has 5 landmarks but the model has 6"),
        (lambda pdm: pdm.transform(np.eye(6, 3)), "of 3 coordinates"),
        (lambda pdm: pdm.transform(ELL + np.inf), "infinity"),
        (lambda pdm: pdm.reconstruct(ELL + np.inf), "infinity"),
        (lambda pdm: pdm.reconstruct(ELL * 0 + 0.1), "cannot be aligned"),
        (lambda pdm: pdm.reconstruct(ELL, -1), "limit is -1"),
        (lambda pdm: pdm.complete(ELL * np.nan), "partial has 0 landmarks"),
        (lambda pdm: pdm.inverse_transform([1, 2, 3]), "b has 3 parameters"),
        (lambda pdm: pdm.inverse_transform([np.nan]), "b holds NaN"),
        (lambda pdm: pdm.sample(10**12), "n is 1000000000000"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(Linear(2).fit(cloud(9, 6, 2)))


def test_an_empty_set_gives_empty_results(kind):
    model, none = kind().fit(arms(20, 0, elbow=0.5)), np.empty((0, 14, 2))
    assert model.transform(none).shape == (0, 2)
    assert model.reconstruct(none).shape == model.complete(none).shape == model.sample(0).shape


@pytest.mark.parametrize("method", ["transform", "reconstruct", "mahalanobis", "complete"])
@pytest.mark.parametrize("dim", [2, 3])
def test_a_mirrored_new_shape_is_named(method, dim):
    shapes = cloud(24, 12, dim)
    pdm, new = iurs.PointDistributionModel().fit(shapes[4:]), shapes[:4]
    new[[1, 3], :, 0] *= -1
    new[2:, 7] = np.nan
    with pytest.warns(iurs.DataWarning, match=r"^\w+\[1\], \w+\[3\]: a mirror") as caught:
        getattr(pdm, method)(new)
    assert len(caught) == 1


@pytest.mark.parametrize(
    "name", ["mean_", "components_", "explained_variance_", "aligned_", "weights_"]
)
def test_the_fitted_arrays_are_read_only(name):
    pdm = iurs.PointDistributionModel(weights="stability").fit(cloud(9, 6, 2))
    with pytest.raises(ValueError, match="read-only"):
        getattr(pdm, name)[0] = 0


def test_sampled_parameters_are_normal():
    pdm = iurs.PointDistributionModel(3).fit(cloud(30, 12, 2))
    samples = pdm.sample(20_001, limit=None, random_state=0)
    normal = pdm.transform(samples) / np.sqrt(pdm.explained_variance_)
    assert_allclose(normal.T @ normal / len(normal), np.eye(3), atol=0.03)
    assert_allclose(np.quantile(normal, [0.025, 0.5, 0.841]), [-1.96, 0, 1], atol=0.04)


@pytest.mark.parametrize("landmarks", [5, 9, 21])
def test_a_set_of_parameters_gives_the_shapes_of_its_rows(landmarks, simd_level):
    pdm = iurs.PointDistributionModel(3).fit(cloud(7, landmarks, 2))
    shapes = pdm.inverse_transform(pdm.scores_)
    assert_allclose(shapes, pdm.mean_ + np.tensordot(pdm.scores_, pdm.components_, 1))
    assert_allclose(shapes, [pdm.inverse_transform(b) for b in pdm.scores_], rtol=0)
