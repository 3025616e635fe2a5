"""Input of every kind, threads, scikit-learn's tools, files and figures."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import iurs
from iurs._mixture import _data
from reference.mixture import COVARIANCE_TYPES, clusters, fitted

WHOLE = (clusters(700, 3, 2) * 5 + 60).round().clip(0, 120)


def packed(X):
    records = np.zeros(len(X), [("flag", "u1"), ("values", "f8", X.shape[1])])
    records["values"] = X
    return records["values"]


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


LAYOUTS = {
    "list": np.ndarray.tolist,
    "frame": lambda X: pd.DataFrame(X).astype("Int64"),
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "packed": packed,
    "read-only": read_only,
    "opencv": lambda X: X[:, None],
    **{
        code: lambda X, code=code: X.astype(code)
        for code in ("f2", "f4", ">f8", "g", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "O")
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("in_parts", [False, True])
def test_every_layout_and_dtype_gives_the_same_bits(layout, in_parts, monkeypatch):
    if in_parts:
        monkeypatch.setattr(_data, "_CONVERTED_WHOLE", 0)
    X, weights = LAYOUTS[layout](WHOLE), np.arange(700) % 3 > 0
    model = fitted(X, 2, weights)
    assert_array_equal(model.covariances_, fitted(WHOLE, 2, 1.0 * weights).covariances_)
    assert_array_equal(model.predict_proba(X), model.predict_proba(WHOLE))


def test_masked_entries_are_missing():
    X = clusters(300, 2, 2, missing=0.1)
    masked = np.ma.array(np.nan_to_num(X, nan=99), mask=np.isnan(X))
    assert_array_equal(fitted(masked, 2).means_, fitted(X, 2).means_)


@pytest.mark.parametrize(("n", "d", "missing"), [(500, 2, 0), (120_000, 3, 0.02), (9000, 24, 0)])
def test_every_number_of_threads_gives_the_same_bits(n, d, missing):
    X = clusters(n, d, 4, missing=missing)

    def results(n_jobs):
        model = fitted(X, 4, n_jobs=n_jobs)
        return np.r_[model.covariances_.ravel(), model.score_samples(X), model.score(X)]

    with ThreadPoolExecutor(3) as pool:
        one, *others = pool.map(results, [1, 2, 5])
    for other in others:
        assert_array_equal(other, one)


def run(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("dtype", ["f4", "u1", ">i2"])
def test_ten_million_mapped_rows_need_little_memory_and_no_scikit_learn(dtype, tmp_path):
    block = (clusters(10_000, 2, 2, spread=9) * 3 + 128).astype(dtype)
    np.save(tmp_path / "X.npy", np.tile(block, (1000, 1)).astype(dtype))
    script = """if True:
        import re, sys, numpy as np, iurs
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        X = np.load(sys.argv[1], mmap_mode="r")
        X.max()
        before = peak()
        assert iurs.GaussianMixture(2, n_jobs=1).fit(X).converged_
        assert not {"sklearn", "scipy", "dask"} & set(sys.modules)
        print(peak() - before)
    """
    assert int(run(script, tmp_path / "X.npy")) < 16 * 1024


@pytest.mark.skipif(sys.platform == "win32", reason="needs a timer signal")
def test_ctrl_c_ends_an_endless_fit_and_keeps_the_last_one():
    script = """if True:
        import signal, numpy as np, iurs
        X = np.random.default_rng(0).normal(size=(50_000, 3))
        model = iurs.GaussianMixture().fit(X)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            model.set_params(n_components=9, tol=0, max_iter=10**9).fit(X)
        except KeyboardInterrupt:
            print(model.n_components_)
    """
    assert run(script).strip() == "1"


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.empty((0, 2)), {}, "no rows"),
        ([[1.0, 2.0]], {}, "1 sample"),
        ([1.0, 2.0, 3.0], {}, r"reshape\(-1, 1\)"),
        (np.ones((3, 2, 2)), {}, "X has shape"),
        ([["a"], ["b"]], {}, "X has dtype"),
        ([[1.0], [np.inf]], {}, "inf in column 0"),
        ([[1.0], [1e200]], {}, "1e200 in column 0"),
        ([[0.0], [1e-200]], {}, "rescale"),
        ([[1.0, np.nan], [2.0, np.nan]], {}, "only NaN in column 1"),
        (np.ones((2, 5000)), {}, "covariance_type='diag'"),
        (WHOLE, {"n_components": 10**6}, "n_components is 1000000"),
        (WHOLE, {"n_components": range(1, 10**12)}, "n_components"),
        (WHOLE, {"n_components": 0}, "n_components is 0"),
        (WHOLE, {"n_components": 2.0}, "n_components is 2.0"),
        (WHOLE, {"n_components": []}, "empty"),
        (WHOLE, {"n_components": "auto", "means_init": [[0, 0, 0]]}, "fix the number"),
        (WHOLE, {"covariance_type": "diagonal"}, "covariance_type"),
        (WHOLE, {"tol": -1}, "tol is -1"),
        (WHOLE, {"tol": np.nan}, "tol is NaN"),
        (WHOLE, {"reg_covar": -1}, "reg_covar is -1"),
        (WHOLE, {"max_iter": -1}, "max_iter"),
        (WHOLE, {"n_init": 0}, "n_init"),
        (WHOLE, {"n_jobs": 0}, "n_jobs"),
        (WHOLE, {"init_params": "best"}, "init_params"),
        (WHOLE, {"criterion": "mse"}, "criterion"),
        (WHOLE, {"fixed": ["mean"]}, "fixed is 'mean'"),
        (WHOLE, {"means_init": [[0, 0]]}, r"means_init has shape \(1, 2\)"),
        (WHOLE, {"weights_init": [0.5]}, "weights_init adds up to 0.5"),
        (WHOLE, {"precisions_init": [-np.eye(3)]}, "precisions_init is not positive"),
        (WHOLE[:6], {"sample_weight": [1] * 5}, "5 values for 6 rows"),
        (WHOLE[:3], {"sample_weight": [1, -1, 1]}, "sample_weight holds -1"),
        (WHOLE[:3], {"sample_weight": [1, np.nan, 1]}, "sample_weight holds NaN"),
        (WHOLE[:3], {"sample_weight": [0, 0, 0]}, "zero for all"),
    ],
)
def test_bad_input_is_named(X, options, message):
    options = dict(options)
    with pytest.raises((ValueError, TypeError), match=message):
        fitted(X, options.pop("n_components", 1), **options)


def test_no_rows_get_no_answers():
    model = fitted(WHOLE, 2)
    assert model.predict_proba(np.empty((0, 3))).shape == (0, 2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_scikit_learns_checks_pass(kind):
    results = check_estimator(iurs.GaussianMixture(covariance_type=kind), on_fail=None)
    assert len(results) > 40
    assert [(it["check_name"], it["exception"]) for it in results if it["status"] == "failed"] == []


def test_a_pipeline_is_searched_and_pickled():
    X = clusters(600, 2, 3, spread=6)
    pipeline = make_pipeline(StandardScaler(), iurs.GaussianMixture(random_state=0))
    search = GridSearchCV(pipeline, {"gaussianmixture__n_components": [1, 2, 3]}, cv=3).fit(X)
    assert search.best_estimator_[-1].n_components_ == 3
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_weights_are_routed_through_a_search():
    weights, model = np.arange(700) % 3, iurs.GaussianMixture(random_state=0)
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(model, {"n_components": [2]}, cv=2).fit(WHOLE, sample_weight=weights)
    assert_array_equal(search.best_estimator_.means_, fitted(WHOLE, 2, weights).means_)


def test_verbose_shows_every_iteration(capsys):
    model = fitted(WHOLE, 3, n_init=1, verbose=2)
    assert len(capsys.readouterr().err.splitlines()) == model.n_iter_


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_a_saved_mixture_is_whole_and_streams_on(kind, tmp_path):
    frame = pd.DataFrame(clusters(900, 2, 2), columns=["a", "b"])
    model = iurs.GaussianMixture(range(1, 4), covariance_type=kind, random_state=1)
    model.partial_fit(frame[:500]).save(tmp_path / "model.iurs")
    loaded = iurs.load(tmp_path / "model.iurs")
    for _ in range(2):
        for name in (name for name in vars(model) if name.endswith("_")):
            np.testing.assert_equal(getattr(loaded, name), getattr(model, name))
        loaded.partial_fit(frame[500:]), model.partial_fit(frame[500:])


def test_given_parameters_and_generators_are_saved(tmp_path):
    model = iurs.GaussianMixture.from_parameters(
        [1], [2], [3], random_state=np.random.default_rng()
    )
    model.save(tmp_path / "model.iurs")
    assert iurs.load(tmp_path / "model.iurs").score([[1]]) == model.score([[1]])
    with pytest.raises(ValueError, match="not fitted"):
        iurs.GaussianMixture().save(tmp_path / "model.iurs")


@pytest.mark.parametrize("key", ["weights", "means", "covariances", "precisions_cholesky"])
@pytest.mark.parametrize("damage", [lambda it: it[1:], lambda it: it * np.nan])
def test_a_damaged_state_is_refused(key, damage):
    state = fitted(WHOLE, 2)._state()
    with pytest.raises(ValueError, match="give"):
        iurs.GaussianMixture._from_state({**state, key: damage(state[key])})


def test_the_histogram_has_the_components_and_their_sum():
    X = iurs.datasets.mixture_1d(random_state=0)
    *components, total = iurs.plot.mixture_histogram(fitted(X, 3), X).lines[-4:]
    x, y = total.get_data()
    assert_allclose(sum(line.get_ydata() for line in components), y)
    assert_allclose(np.diff(x) @ y[1:], 1, atol=0.02)


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_the_drawn_region_lies_on_the_level(kind):
    frame = pd.DataFrame(clusters(500, 3, 2, missing=0.05), columns=["$a$", "b", "c"])
    model = fitted(frame, 2, covariance_type=kind)
    ax = iurs.plot.mixture_regions(model, frame, mass=0.9, columns=("c", 0))
    outline, marginal = ax.lines[-1].get_xydata(), model.marginal([2, 0])
    heights = marginal.score_samples(outline[~np.isnan(outline[:, 0])])
    assert_allclose(heights, marginal.density_level(0.9, log=True), atol=0.01)
    assert ax.get_ylabel() == r"\$a\$"


def test_the_choice_of_count_is_drawn():
    model = fitted(WHOLE, range(1, 4))
    scores, *_, chosen = iurs.plot.mixture_selection(model).lines
    assert_array_equal(scores.get_ydata(), model.selection_.scores)
    assert chosen.get_xdata() == [2]
    with pytest.raises(ValueError, match="chose no count"):
        iurs.plot.mixture_selection(fitted(WHOLE, 2))
