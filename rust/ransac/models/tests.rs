//! Every model's steps descend to a true minimum of its residuals.

use ndarray::Array2;

use super::*;
use crate::Runtime;
use crate::ransac::{Data, Kernels, least_squares, residuals};
use crate::rng::Rng;
use crate::simd::at_every_level;

/// Noisy rows of a model, from a function of three random coordinates.
fn rows(widths: [usize; 2], row: impl Fn([f64; 3]) -> Vec<f64>) -> [Array2<f64>; 2] {
    let mut rng = Rng::new(3);
    let mut noisy = || {
        let exact = row([(); 3].map(|()| rng.between(-2.0, 2.0)));
        exact.into_iter().map(|value| value + 0.01 * rng.normal()).collect::<Vec<_>>()
    };
    let all: Vec<_> = (0..24).map(|_| noisy()).collect();
    [0, 1].map(|side| {
        Array2::from_shape_fn((24, widths[side]), |(i, j)| all[i][side * widths[0] + j])
    })
}

/// A wrong Jacobian would stop the descent where finite differences still see a slope. The
/// parameters tried are those that the model leaves unconstrained.
fn assert_minimum(
    model: &dyn Kernels,
    free: std::ops::Range<usize>,
    row: impl Fn([f64; 3]) -> Vec<f64>,
) {
    let [first, second] = rows(model.layout().widths, row);
    let data = Data::new(first.view(), Some(second.view())).unwrap();
    let runtime = Runtime::serial();
    let cost =
        |parameters: &[f64]| residuals(data, model, parameters, &runtime).unwrap().pow2().sum();
    at_every_level(|| {
        let fit = least_squares(data, model, &runtime).unwrap().unwrap();
        assert!(cost(&fit) < 24.0 * 1e-3);
        for index in free.clone() {
            for step in [-1e-6, 1e-6] {
                let mut moved = fit.clone();
                moved[index] += step;
                assert!(cost(&moved) >= cost(&fit) - 1e-13, "parameter {index} is not at its best");
            }
        }
    });
}

#[test]
fn primitives_reach_their_minimum() {
    assert_minimum(&Linear::new(2).unwrap(), 0..3, |[x, y, _]| vec![x, y, x - 0.5 * y + 3.0]);
    assert_minimum(&Line::<3>, 0..3, |[t, ..]| vec![t, 2.0 * t, 1.0 - t]);
    assert_minimum(&Plane::default(), 0..4, |[x, y, _]| vec![x, y, x + y + 1.0]);
    assert_minimum(&Sphere::<2>::default(), 0..3, |[t, ..]| vec![t.cos(), t.sin()]);
    assert_minimum(&Ellipse, 0..4, |[t, ..]| vec![3.0 * t.cos() + t.sin(), t.sin()]);
    assert_minimum(&Cylinder::default(), 0..7, |[t, h, _]| {
        vec![t.cos(), t.sin(), h, t.cos(), t.sin(), 0.0]
    });
}

#[test]
fn maps_and_poses_reach_their_minimum() {
    let camera = Camera::new([[5.0, 0.1, 1.0], [0.0, 5.0, -1.0], [0.0, 0.0, 1.0]], "K").unwrap();
    let seen = |x: f64, y: f64, z: f64| [(5.0 * x + 0.1 * y) / z + 1.0, 5.0 * y / z - 1.0];
    let views =
        |[x, y, z]: [f64; 3]| [seen(x, y, z + 5.0), seen(x + 2.0, y + 1.0, z + 5.5)].concat();
    assert_minimum(&Transform::<2>(Motion::Affine), 0..6, |[x, y, _]| {
        vec![x, y, x + 0.3 * y, 1.0 - y]
    });
    assert_minimum(&Transform::<3>(Motion::Rigid), 9..12, |[x, y, z]| vec![x, y, z, y, z, x + 1.0]);
    assert_minimum(&Homography, 0..9, |[x, y, _]| {
        vec![x, y, 9.0 * x / (y + 9.0), 9.0 * y / (y + 9.0)]
    });
    assert_minimum(&Fundamental::default(), 0..0, views);
    assert_minimum(&Essential(camera, camera), 18..21, views);
    assert_minimum(&AbsolutePose(camera), 9..12, |[x, y, z]| {
        [&[x, y, z][..], &seen(y, -x, z + 6.0)].concat()
    });
}
