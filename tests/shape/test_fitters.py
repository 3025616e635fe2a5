"""``fit_edges`` and ``fit_mask``."""

import json
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

import iurs
from iurs import PointDistributionModel as Linear
from reference import shape as twin
from reference.families import ring, turn


def scene(seed):
    """A bright ellipse, its mask and its landmarks."""
    rng = np.random.default_rng(seed)
    axes, (y, x) = rng.uniform([34, 20], [46, 30]), np.mgrid[:160, :200]
    mask = ((x - 100) / axes[0]) ** 2 + ((y - 80) / axes[1]) ** 2 < 1
    image = gaussian_filter(0.6 * mask + 0.2, 1) + rng.normal(0, 0.02, mask.shape)
    return image, mask, ring(24) * axes + [100, 80]


IMAGE, MASK, TRUTH = scene(100)
ELLIPSES = np.array([scene(seed)[2] for seed in range(20)])
HANDS = iurs.datasets.hand_shapes(46, random_state=0)


@pytest.fixture(scope="module")
def pdm():
    return Linear().fit(ELLIPSES)


@pytest.fixture(params=["edges", "mask"])
def fit(request, pdm):
    """Either fitter on the ellipse, or on a blank picture."""

    def run(start, *, blank=False, **options):
        if request.param == "mask":
            return iurs.fit_mask(pdm, MASK & (not blank), start, **options)
        return iurs.fit_edges(pdm, iurs.edge_map(IMAGE * (not blank)), start, width=15, **options)

    return run


def error(fit, truth=TRUTH):
    return np.hypot(*(fit.shape - truth).T).mean()


@pytest.mark.parametrize("size", np.arange(7, 14) / 10)
def test_every_size_of_start_reaches_the_ellipse(fit, pdm, size):
    found = fit((TRUTH - [100, 80]) * size + [100, 80])
    assert (found.ok, found.converged) == (True, True)
    assert error(found) < 0.5
    assert_allclose(found.pose(pdm.inverse_transform(found.parameters)), found.shape)


def test_without_support_the_start_comes_back_unmoved(fit):
    for start, blank in [(TRUTH + ring(24)[::-1], True), (TRUTH + 1000, False)]:
        found = fit(start, blank=blank)
        assert_array_equal(found.shape, start)
        assert (found.ok, found.converged, found.confidence) == (False, False, 0)


def test_a_pose_a_box_and_an_earlier_fit_are_starts(fit):
    for start in (iurs.Pose(translation=(3, -2)), (60, 50, 140, 105), fit(TRUTH)):
        assert error(fit(start)) < 1


def test_bounds_and_the_limit_hold(fit, pdm):
    bounds = iurs.PoseBounds(x=(102, 110), scale=(1.1, 1.1), angle=(0.05, 0.2))
    found = fit(TRUTH, bounds=bounds, limit=0.1)
    assert 102 - 1e-9 < found.shape[:, 0].mean() < 102.5
    assert found.pose.scale == pytest.approx(1.1)
    assert 0.05 - 1e-12 <= found.pose.angle <= 0.2
    assert (abs(found.parameters) <= 0.1 * np.sqrt(pdm.explained_variance_) + 1e-12).all()


def test_the_history_has_every_step(fit):
    found = fit(TRUTH + 4, history=True)
    assert len(found.history) == found.n_iter > 1
    assert_allclose(found.history[0].shape, TRUTH + 4, atol=0.1)
    assert fit(TRUTH + 4).history == ()


def assert_matches_twin(pdm, edges, start, closed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", iurs.ConvergenceWarning)
        found = iurs.fit_edges(pdm, edges, start)
    shape, n_iter = twin.fit_edges(
        pdm, edges, start, closed, max_iter=found.n_iter + found.converged
    )
    assert n_iter == found.n_iter
    assert_allclose(found.shape, shape, atol=1e-8)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i8", "f4", ">f8"])
def test_the_edge_search_matches_its_twin_also_across_the_border(simd_level, pdm, dtype):
    edges = iurs.edge_map(IMAGE)[:, :135]
    edges = np.asfortranarray(edges / edges.max() * 200).astype(dtype)
    assert_matches_twin(pdm, edges, iurs.Pose(0.9, 0.05, (14, 4))(pdm.mean_), closed=True)


def test_the_edge_search_matches_its_twin_on_photographs(data):
    points = json.loads((data / "images/hands/landmarks.json").read_text())["points"]
    pdm = Linear().fit(list(points.values()))
    for name in list(points)[::5]:
        edges = iurs.edge_map(iurs.io.read_image(data / "images/hands" / name), threshold=0.2)
        assert_matches_twin(pdm, edges, iurs.procrustes(pdm.mean_, points[name]).aligned, False)


def test_ties_go_to_the_nearest_and_an_even_map_is_no_edge(pdm):
    edges = np.zeros((160, 200))
    edges[:, np.r_[130:133, 143:149]] = 1
    start = ring(24) * [40, 25] + [100, 80]
    with pytest.warns(iurs.ConvergenceWarning, match="still moves after 1 "):
        step = iurs.fit_edges(pdm, edges, start, max_iter=1, history=True).history[0]
    assert_allclose(step.proposals[[0, 12]], [[143, 80], start[12]])
    assert not iurs.fit_edges(pdm, np.ones((160, 200)), start).ok


def test_a_search_that_only_oscillates_is_stopped(pdm, rng):
    with pytest.warns(iurs.ConvergenceWarning, match="oscillates"):
        found = iurs.fit_edges(pdm, rng.random((160, 200)), TRUTH, width=3, tol=0.01)
    assert not found.converged
    assert found.n_iter < 500


FINGERS = [(12, 56, range(3, 11)), (23, 0, range(15, 22))]


@pytest.mark.parametrize("model", [Linear(6), iurs.PolynomialPDM(5), iurs.PolarPDM(6, FINGERS)])
def test_every_model_finds_hands(model, rng):
    model.fit(HANDS[:40])
    for hand in HANDS[40:]:
        truth = (hand - hand.mean(axis=0)) @ turn(rng.uniform(0, 6.3)) + 140
        mask = twin.interior(truth, (280, 280))
        found = iurs.fit_mask(model, mask)
        own, nearest = (
            twin.interior(s, mask.shape) ^ mask for s in (found.shape, model.reconstruct(truth))
        )
        assert found.ok
        assert own.sum() <= nearest.sum()
        assert error(found, truth) < 2.5
        by_edges = iurs.fit_edges(model, iurs.edge_map(mask), truth + 1.5, width=4, tol=1)
        assert error(by_edges, truth) < 2.5


def test_specks_holes_and_a_cut_do_not_mislead_the_mask_fit(rng):
    pdm, mask = Linear(0.99).fit(HANDS[:40]), twin.interior(HANDS[41], (256, 256))
    speckled, split = mask ^ (rng.random(mask.shape) < 0.03), mask.copy()
    split[130:134] = False
    for damaged in (speckled, split, mask[:, :180], mask[:170]):
        assert error(iurs.fit_mask(pdm, damaged), HANDS[41]) < 2
    assert_array_equal(*(iurs.fit_mask(pdm, mask, n_jobs=jobs).shape for jobs in (1, 3)))
    for other in (MASK, rng.random((200, 200)) < 0.5, np.zeros((9, 9)), np.eye(1), np.eye(50)):
        assert not iurs.fit_mask(pdm, other).ok


def test_a_rough_start_is_enough_for_a_mask_and_chooses_among_objects():
    pdm = Linear(0.99).fit(HANDS[:40])
    for hand, angle in zip(HANDS[40:], [0.4, -0.4] * 3):
        start = iurs.procrustes(pdm.mean_, hand).aligned
        start = (start - start.mean(axis=0)) @ turn(angle) + start.mean(axis=0) + 20
        assert error(iurs.fit_mask(pdm, twin.interior(hand, (256, 256)), start), hand) < 2
    both = np.hstack([twin.interior(size * HANDS[41], (256, 256)) for size in (0.6, 1)])
    assert error(iurs.fit_mask(pdm, both, 0.6 * HANDS[41] + 5), 0.6 * HANDS[41]) < 1


def test_a_contour_inside_another_is_a_hole(rng):
    def washer(inner):
        return np.r_[ring(20) * [50, 35], ring(20) * inner + [10, 0]] + 70

    pdm, truth = Linear(1).fit([washer(inner) for inner in rng.uniform(10, 25, 20)]), washer(22)
    mask = twin.interior(truth[:20], (140, 140)) ^ twin.interior(truth[20:], (140, 140))
    contours = [iurs.Contour(range(20), True), iurs.Contour(range(20, 40), True)]
    assert error(iurs.fit_mask(pdm, mask, contours=contours), truth) < 0.3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pdm: iurs.fit_edges(pdm, IMAGE, TRUTH, width=10**9), "width is 1000000000"),
        (lambda pdm: iurs.fit_edges(pdm, IMAGE, TRUTH, tol=np.nan), "tol is NaN"),
        (lambda pdm: iurs.fit_edges(pdm, IMAGE * np.nan, TRUTH), "edges holds NaN"),
        (lambda pdm: iurs.fit_edges(pdm, np.ones((9, 9, 3)), TRUTH), "edges has shape"),
        (lambda pdm: iurs.fit_edges(pdm, IMAGE[:0], TRUTH), "edges has shape"),
        (lambda pdm: iurs.fit_edges(pdm, IMAGE, TRUTH * np.nan), "start holds NaN"),
        (lambda pdm: iurs.fit_edges(Linear(), IMAGE, TRUTH), "not fitted"),
        (lambda pdm: iurs.fit_mask(Linear().fit([np.eye(3)]), MASK), "3-D"),
        (lambda pdm: iurs.fit_mask(pdm, IMAGE * np.nan), "mask holds NaN"),
        (lambda pdm: iurs.fit_mask(pdm, MASK[0]), "mask has shape"),
        (lambda pdm: iurs.fit_mask(pdm, MASK, contours=[iurs.Contour([0, 1])]), "enclose nothing"),
        (lambda pdm: iurs.fit_mask(pdm, MASK, contours=[iurs.Contour([0, 1, 99])]), "landmark 99"),
    ],
)
def test_bad_input_is_named(pdm, call, message):
    with pytest.raises(ValueError, match=message):
        call(pdm)
