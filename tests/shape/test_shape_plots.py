"""The figures of shapes and shape models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import iurs
from iurs import plot
from reference.families import ELL, cloud, ring


@pytest.mark.parametrize("dim", [2, 3])
def test_every_figure_is_drawn_in_its_dimension(dim):
    pdm = iurs.PointDistributionModel(3).fit(cloud(12, 9, dim))
    spatial = [plot.landmarks(pdm.mean_, numbers=True), plot.aligned_shapes(pdm), plot.mode(pdm, 1)]
    spatial.append(plot.scores(pdm, modes=range(dim)))
    for ax in [*spatial, plot.modes(pdm), plot.variance(pdm)]:
        ax.figure.canvas.draw()
        assert ax.lines
        assert (ax.name == "3d") == (dim == 3 and ax in spatial)


def test_the_spline_meets_the_middle_of_each_side_and_the_ends_of_an_open_contour():
    curve = plot.landmarks(ELL, [iurs.Contour(range(6))]).lines[0].get_xydata()[:-1]
    for point in [ELL[0], ELL[-1], *(ELL[1:] + ELL[:-1]) / 2]:
        assert np.hypot(*(curve - point).T).min() < 1e-12


def test_scores_are_split_by_group_and_labels_stay_text():
    pdm = iurs.PointDistributionModel(2).fit(cloud(6, 9, 2))
    ax = plot.scores(pdm, ["$a^$", "_b"] * 3)
    ax.figure.canvas.draw()
    assert_allclose(ax.lines[1].get_xydata(), pdm.scores_[1::2])
    assert len(ax.get_legend().get_texts()) == 2
    with pytest.raises(ValueError, match="groups has 2 labels for 6"):
        plot.scores(pdm, "ab")
    with pytest.raises(ValueError, match="the model has 2 modes"):
        plot.mode(pdm, 2)


def test_landmarks_are_joined_only_along_an_outline():
    knot = ring(41)[:, :1] * np.c_[np.ones(41), ring(41)[:, 1] + 0.05]
    for shape, joined in ((ring(40), True), (knot, False), (ELL, False)):
        assert (plot.landmarks(shape).lines[0].get_linestyle() == "-") == joined


def test_few_landmarks_are_numbered_and_legends_hide_nothing():
    pdm = iurs.PointDistributionModel(2).fit(cloud(20, 9, 2))
    for ax in (plot.aligned_shapes(pdm, first_number=1), plot.mode(pdm, first_number=1)):
        assert [int(text.get_text()) for text in ax.texts] == list(range(1, 10))
    for ax in (plot.aligned_shapes(pdm), plot.mode(pdm), plot.scores(pdm, map(str, range(20)))):
        ax.figure.canvas.draw()
        assert ax.get_legend().get_window_extent().y0 >= 0
        assert ax.get_legend().get_window_extent().y1 < ax.bbox.y0


def test_a_continuous_group_gets_a_colour_scale():
    ages = np.linspace(1, 9, 20)
    ax = plot.scores(iurs.PointDistributionModel(2).fit(cloud(20, 9, 2)), ages)
    assert ax.get_legend() is None
    assert_allclose(ax.collections[0].get_array(), ages)
