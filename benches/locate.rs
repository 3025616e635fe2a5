//! The edge map, and training and locating with both learned searches.

use criterion::{Criterion, criterion_group, criterion_main};
use iurs::Runtime;
use iurs::asm::learned::{Kind, Locator, Options, Trainer};
use iurs::asm::{Contour, Point, to_array};
use iurs::image::{Image, edge_map};
use iurs::rng::Rng;
use ndarray::{Array2, Array3, Axis, stack};

const LANDMARKS: usize = 60;

/// A noisy picture of a bright flower of random form, and landmarks on its outline.
fn flower(rng: &mut Rng) -> (Array3<u8>, Vec<Point>) {
    let centre = Point::new(rng.between(280.0, 360.0), rng.between(220.0, 260.0));
    let [size, petals, lean] =
        [(120.0, 150.0), (0.15, 0.3), (0.05, 0.15)].map(|(a, b)| rng.between(a, b));
    let radius =
        |angle: f64| size * (1.0 + petals * (5.0 * angle).cos() + lean * (2.0 * angle).sin());
    let pixels = Array3::from_shape_fn((480, 640, 1), |(y, x, _)| {
        let (distance, angle) = (Point::new(x as f64, y as f64) - centre).to_polar();
        (if distance < radius(angle) { 170 } else { 60 }) + rng.below(30) as u8
    });
    let angles = (0..LANDMARKS).map(|k| std::f64::consts::TAU * k as f64 / LANDMARKS as f64);
    (pixels, angles.map(|angle| centre + Point::from_polar(radius(angle), angle)).collect())
}

fn train(kind: Kind, flowers: &[(Array3<u8>, Vec<Point>)]) -> iurs::Result<Locator> {
    let shapes: Vec<_> = flowers.iter().map(|(_, shape)| to_array(shape)).collect();
    let shapes =
        stack(Axis(0), &shapes.iter().map(|shape| shape.view()).collect::<Vec<_>>()).unwrap();
    let marked = Array2::from_elem((flowers.len(), LANDMARKS), true);
    let outline = [Contour { indices: (0..LANDMARKS).collect(), closed: true }];
    let mean = shapes.mean_axis(Axis(0)).unwrap();
    let mut trainer = Trainer::new(
        kind,
        iurs::image::BRIGHTNESS,
        shapes.view(),
        marked.view(),
        mean.view(),
        &outline,
    )?;
    for (pixels, _) in flowers {
        trainer.add(&Image::U8(pixels.view()), &Runtime::serial())?;
    }
    trainer.finish(0, &Runtime::serial())
}

fn benches(criterion: &mut Criterion) {
    let (mut rng, runtime, options) = (Rng::new(0), Runtime::serial(), Options::default());
    let flowers: Vec<_> = (0..30).map(|_| flower(&mut rng)).collect();
    let (pixels, truth) = flower(&mut rng);
    let image = Image::U8(pixels.view());
    let start: Vec<_> = truth.iter().map(|point| point + Point::new(20.0, -15.0)).collect();

    criterion
        .bench_function("edge_map", |b| b.iter(|| edge_map(&image, 1.0, 0.4, &runtime).unwrap()));
    for (name, kind) in [("profile", Kind::Profile), ("cascade", Kind::Cascade)] {
        let model = train(kind, &flowers).unwrap();
        let mut group = criterion.benchmark_group(name);
        for (name, start) in [("locate", Some(&start[..])), ("locate_anywhere", None)] {
            group.bench_function(name, |b| {
                b.iter(|| model.locate(&image, start, &options, &runtime).unwrap())
            });
        }
        group
            .sample_size(10)
            .bench_function("train", |b| b.iter(|| train(kind, &flowers).unwrap()));
    }
}

criterion_group!(locate, benches);
criterion_main!(locate);
