"""Fixtures that all tests share."""

import os
from pathlib import Path

import hypothesis
import matplotlib
import pytest

from iurs import _core

matplotlib.use("Agg")
hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data, which is under its owners' terms and so not in the repository."""
    folder = Path(os.environ.get("IURS_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent; set IURS_DATA to their folder")
    return folder


@pytest.fixture(params=_core.simd_levels())
def simd_level(request):
    """Runs a test at every SIMD level of this machine."""
    _core.choose_simd_level(request.param)
    yield request.param
    _core.choose_simd_level(_core.simd_levels()[0])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
