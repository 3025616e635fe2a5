"""``PolynomialPDM`` and ``PolarPDM``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import iurs
from iurs import PointDistributionModel as Linear
from reference.families import ARM, SHOULDER, SHOULDER_AND_ELBOW, arms, cloud, strips, turn


def error(model, training, held_out):
    return np.linalg.norm(model.fit(training).reconstruct(held_out) - held_out, axis=2).mean()


def test_one_polynomial_parameter_describes_a_bending_strip():
    sets = strips(60, 0, noise=5e-4), strips(40, 1, noise=5e-4)
    assert error(iurs.PolynomialPDM(1), *sets) < error(Linear(1), *sets) / 5
    assert iurs.PolynomialPDM(0.9995).fit(sets[0]).n_components_ == 1
    assert Linear(0.9995).fit(sets[0]).n_components_ > 1


def test_more_terms_than_shapes_do_no_harm():
    shapes = cloud(60, 20, 3)
    sets = shapes[:15], shapes[15:]
    assert error(iurs.PolynomialPDM(4, degree=3), *sets) < 1.2 * error(Linear(4), *sets)


@pytest.mark.parametrize("n_components", [0.999, 15])
def test_modes_beyond_the_limit_on_terms_stay_linear(n_components):
    shapes = cloud(60, 20, 2, noise=0.03)
    sets, bent = (shapes[:30], shapes[30:]), iurs.PolynomialPDM(n_components, degree=6)
    assert error(bent, *sets) < 1.1 * error(Linear(bent.n_components_), *sets)
    assert bent.n_components_ >= 15


@pytest.mark.parametrize("joints", [SHOULDER, "auto"])
def test_one_polar_mode_describes_a_hinged_arm(joints):
    sets, polar = (arms(60, 0, noise=1e-4), arms(40, 1, noise=1e-4)), iurs.PolarPDM(1, joints)
    assert error(polar, *sets) < error(Linear(1), *sets) / 5
    samples = polar.sample(200, random_state=0)
    arm, body = (np.hypot(*(samples[:, end] - samples[:, 3]).T) for end in (12, 7))
    assert_allclose(arm / body, 4 / 3, rtol=1e-3)


@pytest.mark.parametrize("joints", [SHOULDER_AND_ELBOW, "auto"])
def test_a_chain_of_two_joints_needs_two_modes(joints):
    sets, polar = (arms(60, 0, elbow=1), arms(40, 1, elbow=1)), iurs.PolarPDM(0.999, joints)
    assert error(polar, *sets) < error(Linear(2), *sets) / 5
    assert polar.n_components_ == 2
    found = [(pivot, members) for pivot, _, members in polar.joints_]
    assert found == [(3, (8, 9, 10)), (9, (11, 12, 13))]


def test_a_swing_may_pass_the_direction_of_the_reference_and_its_opposite():
    shapes = arms(80, 0, swing=2.6, noise=0)
    for reference in (7, 4):
        assert error(iurs.PolarPDM(1, [(3, reference, range(8, 14))]), shapes, shapes) < 1e-6


@pytest.mark.parametrize("swing", [2.3, 2.8])
def test_wide_swings_are_exact(swing):
    for seed in range(20):
        shapes = arms(60, seed, swing=swing, noise=0)
        assert error(iurs.PolarPDM(1, SHOULDER), shapes, shapes) < 1e-6


def test_a_swing_may_reach_over_half_a_turn_from_its_mean(tmp_path):
    angles = np.r_[np.linspace(0, 0.3, 40), np.linspace(0.5, 4.5, 9)]
    shapes = np.array([np.r_[ARM[:8], ARM[8:] @ turn(angle)] for angle in angles])
    iurs.PolarPDM(1, SHOULDER).fit(shapes).save(tmp_path / "arm.iurs")
    polar = iurs.load(tmp_path / "arm.iurs")
    assert_allclose(polar.inverse_transform(polar.transform(shapes)), shapes, atol=1e-9)


def test_no_joint_is_found_where_there_is_none():
    assert iurs.PolarPDM(3, "auto").fit(cloud(50, 20, 2)).joints_ == []


def test_joints_are_found_despite_gaps(rng):
    shapes = arms(60, 0)
    shapes[rng.random((60, 14)) < 0.05] = np.nan
    assert [joint[0] for joint in iurs.PolarPDM(1, "auto").fit(shapes).joints_] == [3]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (iurs.PolarPDM(1, [(3, 7, [14])]), "all from 0 to 13"),
        (iurs.PolarPDM(1, [(3, 3, [8])]), "another landmark"),
        (iurs.PolarPDM(1, [(3, 7, [8]), (9, 7, [8])]), "member twice"),
        (iurs.PolarPDM(1, [(3, 7, [9]), (9, 7, [3])]), "move their own pivots"),
        (iurs.PolarPDM(1, "all"), "joints is 'all'"),
        (iurs.PolynomialPDM(1, degree=0), "degree is 0"),
    ],
)
def test_bad_options_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(arms(20, 0))


def test_joints_need_a_plane():
    with pytest.raises(ValueError, match="joints need 2-D"):
        iurs.PolarPDM(1, SHOULDER).fit(cloud(9, 14, 3))
