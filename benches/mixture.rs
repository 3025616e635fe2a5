//! One EM pass through each kernel, and whole fits with the defaults.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use iurs::Runtime;
use iurs::mixture::{Covariance, Options, Rows, Source, Wanted, fit};
use iurs::rng::Rng;
use ndarray::Array2;

/// Overlapping clusters, with a share of the values missing.
fn clusters(rows: usize, dim: usize, count: usize, missing: f64) -> Array2<f64> {
    let mut rng = Rng::new(0);
    let spread = 2.5 * (count as f64).powf(1.0 / dim as f64) / (dim as f64).sqrt();
    let centres = Array2::from_shape_simple_fn((count, dim), || spread * rng.normal());
    Array2::from_shape_fn((rows, dim), |(row, column)| match rng.uniform() < missing {
        true => f64::NAN,
        false => centres[(row % count, column)] + rng.normal(),
    })
}

fn passes(criterion: &mut Criterion) {
    use Covariance::*;
    let (mut group, runtime) = (criterion.benchmark_group("pass"), Runtime::serial());
    for (covariance, dim, count, missing) in [
        (Full, 1, 3, 0.0),
        (Full, 3, 8, 0.0),
        (Full, 3, 8, 0.1),
        (Full, 16, 16, 0.0),
        (Full, 64, 16, 0.0),
        (Tied, 64, 16, 0.0),
        (Diagonal, 64, 64, 0.0),
    ] {
        let values = clusters(10_000, dim, count, missing);
        let view = values.view();
        let rows = Rows::new(&view, None).unwrap();
        let mut options = Options { covariance, starts: Some(1), ..Options::new(count) };
        options.stopping.max_iterations = 2;
        let mixture = fit(&rows, dim, &options, &runtime).unwrap().mixture;
        group.throughput(Throughput::Elements(rows.count() as u64));
        group.bench_function(format!("{covariance:?} d={dim} K={count} missing={missing}"), |it| {
            it.iter(|| rows.statistics(black_box(&mixture), Wanted::Moments, &runtime).unwrap());
        });
    }
}

fn fits(criterion: &mut Criterion) {
    let (mut group, runtime) = (criterion.benchmark_group("fit"), Runtime::serial());
    group.sample_size(20);
    for (size, dim, count) in [(100, 2, 3), (1000, 1, 3), (300_000, 3, 8), (20_000, 16, 8)] {
        let values = clusters(size, dim, count, 0.0);
        let view = values.view();
        let (rows, options) = (Rows::new(&view, None).unwrap(), Options::new(count));
        group.bench_function(format!("N={size} d={dim} K={count}"), |it| {
            it.iter(|| fit(black_box(&rows), dim, &options, &runtime).unwrap());
        });
    }
}

criterion_group!(benches, passes, fits);
criterion_main!(benches);
