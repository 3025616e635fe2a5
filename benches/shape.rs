//! Alignment, principal components and the edge search, on synthetic shapes.

use std::f64::consts::TAU;

use criterion::{Criterion, criterion_group, criterion_main};
use iurs::Runtime;
use iurs::asm::{Contour, Neighbours, PoseBounds, edges};
use iurs::image::Image;
use iurs::rng::Rng;
use iurs::shape::generalized::{Convention, Frame, align};
use iurs::shape::model::{Parts, ShapeModel, learn};
use iurs::shape::pca::Keep;
use ndarray::Array3;

/// Noisy circles of radius 100 about (128, 128), which in 3-D wave up and down.
fn circles(count: usize, landmarks: usize, dim: usize) -> Array3<f64> {
    let mut rng = Rng::new(0);
    Array3::from_shape_fn((count, landmarks, dim), |(_, landmark, axis)| {
        let angle = TAU * landmark as f64 / landmarks as f64;
        128.0 + 100.0 * [angle.cos(), angle.sin(), (2.0 * angle).cos()][axis] + 3.0 * rng.normal()
    })
}

fn train<const D: usize>(criterion: &mut Criterion, count: usize, landmarks: usize) {
    let (shapes, runtime) = (circles(count, landmarks, D), Runtime::serial());
    let mut aligned = shapes.clone();
    criterion.bench_function(&format!("align/{count}x{landmarks}x{D}"), |bencher| {
        bencher.iter(|| {
            let out = aligned.view_mut();
            align::<D>(shapes.view(), None, Convention::Tangent, Frame::Unit, out, &runtime)
                .unwrap()
        })
    });
    criterion.bench_function(&format!("learn/{count}x{landmarks}x{D}"), |bencher| {
        bencher.iter(|| learn::<D>(shapes.view(), Keep::AtMost(10), &runtime).unwrap())
    });
}

fn training(criterion: &mut Criterion) {
    train::<2>(criterion, 30, 60);
    train::<2>(criterion, 10_000, 60);
    train::<3>(criterion, 100, 5000);
}

fn fit_edges(criterion: &mut Criterion) {
    let runtime = Runtime::serial();
    let learned = learn::<2>(circles(30, 60, 2).view(), Keep::AtMost(8), &runtime).unwrap();
    let parts = Parts {
        mean: learned.mean.as_slice().unwrap(),
        modes: learned.modes.as_slice().unwrap(),
        variances: learned.variances.as_slice().unwrap(),
        bending: 0,
        exponents: &[],
        bends: &[],
        links: &[],
        middles: &[],
        scale: true,
    };
    let model = ShapeModel::<2>::new(parts).unwrap();
    let ring = Array3::from_shape_fn((256, 256, 1), |(y, x, _)| {
        (-((x as f32 - 124.0).hypot(y as f32 - 131.0) - 92.0).powi(2) / 4.0).exp()
    });
    let contour = Contour { indices: (0..60).collect(), closed: true };
    let neighbours = Neighbours::new(&[contour], 60).unwrap();
    let bounds = PoseBounds::default();
    let options = edges::Options {
        width: 10,
        tolerance: 0.5,
        max_iter: 100,
        limit: 3.0,
        bounds,
        history: false,
    };
    criterion.bench_function("fit_edges", |bencher| {
        let image = Image::F32(ring.view());
        bencher.iter(|| {
            edges::fit(&model, image, model.mean, &neighbours, &options, &runtime).unwrap()
        })
    });
}

criterion_group!(benches, training, fit_edges);
criterion_main!(benches);
