import numpy as np
import pytest
from PIL import Image

import iurs


def test_landmarks_are_coloured_by_confidence(model, image, truth):
    fit = model.locate(image, truth)
    ax = iurs.plot.fit(fit, np.dstack([image] * 3) * 300.0, truth=truth)
    assert np.array_equal(ax.collections[0].get_offsets(), fit.shape)
    assert np.array_equal(ax.collections[0].get_array(), fit.landmark_confidence)
    assert ax.images[0].get_array().max() == 1 and not ax.texts


def test_a_failed_fit_says_so(model, image, truth):
    ax = iurs.plot.fit(model.locate(image * 0, truth))
    assert ax.texts[0].get_text() == "not ok" and ax.yaxis_inverted()


def test_a_step_shows_its_proposals(model, image, start):
    fit = model.locate(image, start, history=True)
    ax = iurs.plot.search_step(fit, image, -1)
    assert np.array_equal(ax.lines[-1].get_xydata(), fit.history[-1].proposals)
    with pytest.raises(ValueError, match="history=True"):
        iurs.plot.search_step(model.locate(image, start))


def test_the_animation_has_a_frame_for_each_round(model, image, start, tmp_path):
    fit = model.locate(image, start, history=True)
    iurs.plot.fit_animation(fit, image).save(tmp_path / "search.gif", writer="pillow", dpi=30)
    with Image.open(tmp_path / "search.gif") as film:
        assert film.n_frames == fit.n_iter + 1
