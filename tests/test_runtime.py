"""Every method under threads, processes and Ctrl-C, and what importing the package loads."""

import multiprocessing
import subprocess
import sys
import threading
from _thread import interrupt_main
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import joblib
import numpy as np
import pytest

import iurs


@cache
def hands():
    return iurs.datasets.hands(6, random_state=0)


def robust_fit(n_jobs):
    points = iurs.datasets.line(0.3, 200_000, random_state=0)
    return iurs.ransac(points, iurs.models.Line(), 3, random_state=0, n_jobs=n_jobs).parameters


def mixture(n_jobs):
    rows = np.tile(iurs.datasets.mixture_2d(random_state=0), (60, 1))
    return iurs.GaussianMixture(2, random_state=0, n_jobs=n_jobs).fit(rows).covariances_


def shape_model(n_jobs):
    shapes = iurs.datasets.hand_shapes(3000, random_state=0)
    return iurs.PointDistributionModel(n_jobs=n_jobs).fit(shapes).components_


def locating(n_jobs):
    images, shapes = hands()
    model = iurs.ActiveShapeModel("profile", random_state=0, n_jobs=n_jobs).fit(images, shapes)
    return [fit.shape for fit in model.locate_many(images, shapes + 2)]


JOBS = [robust_fit, mixture, shape_model, locating]


def run_all(n_jobs):
    return np.concatenate([np.ravel(job(n_jobs)) for job in JOBS]).tobytes()


@pytest.fixture(scope="module")
def expected():
    return run_all(1)


@pytest.mark.parametrize("n_jobs", [2, 7, -1, None])
def test_every_thread_count_gives_the_same_bits(n_jobs, expected):
    assert run_all(n_jobs) == expected


def test_calls_from_several_python_threads_at_once(expected):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(run_all, [2] * 4)) == {expected}


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_calls_after_fork(expected):
    run_all(2)
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: sys.exit(run_all(2) != expected), daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_calls_and_errors_under_joblib():
    points, line = iurs.datasets.line(0.5, random_state=0), iurs.models.Line()
    call, parallel = joblib.delayed(iurs.ransac), joblib.Parallel(2)
    results = parallel(call(points, line, 3, random_state=0) for _ in range(2))
    here = iurs.ransac(points, line, 3, random_state=0)
    np.testing.assert_array_equal([result.parameters for result in results], [here.parameters] * 2)
    with pytest.raises(iurs.NoModelError):
        parallel([call(np.ones((9, 2)), line, 3)])


NOISE = np.random.default_rng(0).uniform(0, 500, (2, 2000, 2))
ENDLESS = {
    "ransac": lambda n_jobs: iurs.ransac(
        NOISE, iurs.models.Fundamental(), 0.01, max_trials=10**15, n_jobs=n_jobs
    ),
    "ransac_batch": lambda n_jobs: iurs.ransac_batch(
        [NOISE] * 4, iurs.models.Fundamental(), 0.01, max_trials=10**15, n_jobs=n_jobs
    ),
    "mixture": lambda n_jobs: iurs.GaussianMixture(
        9, tol=0, max_iter=10**8, accelerate=False, n_jobs=n_jobs
    ).fit(NOISE[0]),
}


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_ends_a_call_that_would_take_hours(name, n_jobs):
    """The timer's thread can only run if the call has released the GIL."""
    timer = threading.Timer(0.2, interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        ENDLESS[name](n_jobs)


def test_importing_loads_no_other_package_than_numpy():
    script = (
        "import sys, numpy; before = set(sys.modules); import iurs; "
        "print({name.partition('.')[0] for name in set(sys.modules) - before}"
        " - sys.stdlib_module_names - {'numpy'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "{'iurs'}"
