//! Whole searches, at an inlier share where sampling dominates and at one where refinement does.

use criterion::{Criterion, criterion_group, criterion_main};
use iurs::Runtime;
use iurs::ransac::models::{AbsolutePose, Camera, Essential, Fundamental, Homography, Plane};
use iurs::ransac::{Data, Kernels, Options, ransac};
use iurs::rng::Rng;
use ndarray::Array2;

const ROWS: usize = 1500;

fn pixel([x, y, z]: [f64; 3]) -> [f64; 2] {
    [800.0 * x / z, 800.0 * y / z]
}

/// Rows made from random points in a box before the camera. Outliers get two unrelated points.
fn search(
    criterion: &mut Criterion,
    name: &str,
    model: &dyn Kernels,
    row: fn([f64; 3], [f64; 3]) -> Vec<f64>,
) {
    for share in [0.3, 0.8] {
        let mut rng = Rng::new(0);
        let mut draw = |index| {
            let [point, other] =
                [(); 2].map(|()| [0.0, 0.0, 6.0].map(|centre| centre + rng.between(-2.0, 2.0)));
            let mut values =
                row(point, if index < (share * ROWS as f64) as usize { point } else { other });
            *values.last_mut().expect("a row has values") += 0.5 * rng.normal();
            values
        };
        let (rows, widths): (Vec<_>, _) =
            ((0..ROWS).map(&mut draw).collect(), model.layout().widths);
        let [first, second] = [0, 1].map(|side| {
            Array2::from_shape_fn((ROWS, widths[side]), |(i, j)| rows[i][side * widths[0] + j])
        });
        let data = Data::new(first.view(), Some(second.view())).expect("as many rows each");
        criterion.bench_function(&format!("ransac/{name}/{share}"), |bencher| {
            bencher.iter(|| {
                ransac(data, model, Options::new(2.0, rng.bits()), None, &Runtime::serial())
            });
        });
    }
}

fn searches(criterion: &mut Criterion) {
    let camera =
        Camera::new([[800.0, 0.0, 0.0], [0.0, 800.0, 0.0], [0.0, 0.0, 1.0]], "K").expect("valid");
    let views = |p, [x, y, z]: [f64; 3]| [pixel(p), pixel([x + 1.0, y, z + 0.3])].concat();
    search(criterion, "plane", &Plane::default(), |p, q| {
        vec![100.0 * p[0], 100.0 * p[1], 50.0 * q[0]]
    });
    search(criterion, "homography", &Homography, |p, q| {
        [pixel([p[0], p[1], 6.0]), pixel([q[0], q[1], 6.0 + q[0]])].concat()
    });
    search(criterion, "fundamental", &Fundamental::default(), views);
    search(criterion, "essential", &Essential(camera, camera), views);
    search(criterion, "pose", &AbsolutePose(camera), |p, q| [&p[..], &pixel(q)].concat());
}

criterion_group!(benches, searches);
criterion_main!(benches);
