//! Training, from images that arrive one by one.

use ndarray::{ArrayView2, ArrayView3, s};

use super::cascade::Cascade;
use super::descriptor::PITCH;
use super::examples::{Example, Trial};
use super::finder::{self, Finder};
use super::judge::Judge;
use super::locator::{Locator, Method};
use super::prior::{Prior, rows_of};
use super::profile::Profiles;
use super::query::{MARGIN, STEPS};
use super::scope::surroundings;
use crate::asm::{Contour, Frame, Neighbours, Point, centroid, diagonal, to_points};
use crate::image::{Image, Mix, Pyramid};
use crate::rng::Rng;
use crate::shape::pca::{Keep, analyse};
use crate::{Result, Runtime, ensure, invalid};

const MAX_LANDMARKS: usize = 2000;
/// Of a larger set, this many images are kept, evenly spaced. All its shapes count.
const MAX_IMAGES: usize = 1000;
/// The least diagonal of a shape, in pixels.
const MIN_SIZE: f64 = 4.0;
/// How far trials are bent, as shares of the diagonal. The cascade has the most to learn.
const SLIGHT_BEND: f64 = 0.03;
const STRONG_BEND: f64 = 0.05;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Profile,
    Cascade,
}

pub struct Trainer {
    kind: Kind,
    mix: Mix,
    shapes: Vec<Vec<Point>>,
    marked: Vec<Vec<bool>>,
    /// Centred, with a diagonal of 1, and turned as the shapes are on average.
    mean: Vec<Point>,
    neighbours: Neighbours,
    /// The side of a pixel, as a share of the median diagonal.
    pixel: f64,
    examples: Vec<Example>,
    seen: usize,
}

impl Trainer {
    /// `shapes` is `(M, N, 2)` and `mean` their Procrustes mean. `marked` is false for landmarks that
    /// were filled in.
    pub fn new(
        kind: Kind,
        mix: Mix,
        shapes: ArrayView3<f64>,
        marked: ArrayView2<bool>,
        mean: ArrayView2<f64>,
        contours: &[Contour],
    ) -> Result<Self> {
        let (count, landmarks, dim) = shapes.dim();
        ensure!(
            count > 0 && (3..=MAX_LANDMARKS).contains(&landmarks) && dim == 2,
            "shapes has shape ({count}, {landmarks}, {dim}); give (M, N, 2) with 3 to \
             {MAX_LANDMARKS} landmarks"
        );
        ensure!(marked.dim() == (count, landmarks) && mean.dim() == (landmarks, 2), "sizes differ");
        let shapes: Vec<_> = shapes.outer_iter().map(to_points).collect();
        let mut sizes: Vec<_> = shapes.iter().map(|shape| diagonal(shape)).collect();
        for (index, size) in sizes.iter().enumerate() {
            ensure!(
                (MIN_SIZE..1e6).contains(size),
                "shapes[{index}] is {:.2?} pixels across; give pixel positions, of an object \
                 {MIN_SIZE} to a million pixels across",
                *size as f32
            );
        }
        sizes.sort_by(f64::total_cmp);

        let mean = standard_mean(&to_points(mean), &shapes);
        for (index, shape) in shapes.iter().enumerate() {
            ensure!(
                Frame::of(shape, &mean).scale() > 0.1 * diagonal(shape),
                "shapes[{index}] is nothing like the others; check the order of its landmarks"
            );
        }
        Ok(Self {
            kind,
            mix,
            marked: marked.outer_iter().map(|row| row.to_vec()).collect(),
            neighbours: Neighbours::new(contours, landmarks)?,
            pixel: sizes[count / 2].recip(),
            shapes,
            mean,
            examples: Vec::new(),
            seen: 0,
        })
    }

    /// Keeps what training needs of the next image.
    pub fn add(&mut self, image: &Image, runtime: &Runtime) -> Result<()> {
        let (index, count) = (self.seen, self.shapes.len());
        ensure!(
            index < count,
            "images has more entries than the {count} shapes; give one for each"
        );
        image.check_for(self.mix, &format!("images[{index}]"))?;
        self.seen += 1;
        if index * MAX_IMAGES / count < self.examples.len() {
            return Ok(());
        }
        let shape = self.shapes[index].clone();
        let frame = Frame::of(&shape, &self.mean);
        let cut = |margin: f64, steps: [f64; 2]| {
            let around = surroundings(&shape, margin * frame.scale());
            let pyramid = Pyramid::new(
                image,
                self.mix,
                around,
                steps.map(|step| step * frame.scale()),
                runtime,
            );
            pyramid.map_err(|error| error.within(&format!("images[{index}]")))
        };
        let coarse = finder::CELL / PITCH as f64;
        let shown = |near: &Pyramid| {
            4 * shape.iter().filter(|&&point| near.covers(point)).count() >= shape.len()
        };
        let near = cut(MARGIN, STEPS)?.filter(shown);
        let (near, wide) = near.zip(cut(1.3, [coarse / 4.0, coarse * 1.5])?).ok_or_else(|| {
            invalid!(
                "images[{index}], of {} x {} pixels, is blank at its shape or lies beside it; give \
                 each image's own landmarks, as (x, y) in pixels",
                image.height(),
                image.width()
            )
        })?;
        let marked = self.marked[index].clone();
        self.examples.push(Example { near, wide, shape, frame, marked });
        Ok(())
    }

    pub fn finish(self, seed: u64, runtime: &Runtime) -> Result<Locator> {
        let count = self.shapes.len();
        ensure!(
            self.seen == count,
            "there are {} images for {count} shapes; give one for each",
            self.seen
        );
        let Self { mix, shapes, mean, examples, pixel, .. } = self;
        let frames: Vec<_> = shapes.iter().map(|shape| Frame::of(shape, &mean)).collect();
        let back: Vec<_> = frames.iter().map(Frame::inverse).collect();
        // A single shape is given twice, and has no modes.
        let aligned = rows_of(count.max(2), mean.len(), |row, k| {
            back[row % count].apply(shapes[row % count][k])
        });
        let sample = analyse(aligned.view(), Keep::AtMost(64), runtime)?;
        let prior = Prior::learn(mean, &sample, runtime)?;

        let rng = &mut Rng::new(seed);
        let trials =
            Trial::draw(&examples, examples.len().clamp(48, 100), SLIGHT_BEND, rng, runtime)?;
        let mut judge = Judge::learn(&trials, &prior, pixel, runtime)?;
        let roundness = judge.roundness(&trials, &prior);
        let (method, effort) = match self.kind {
            Kind::Profile => {
                let trials =
                    Trial::draw(&examples, examples.len().max(64), SLIGHT_BEND, rng, runtime)?;
                let profiles = Profiles::learn(&trials, &prior, self.neighbours, pixel, runtime)?;
                runtime.report(1, 1, f64::NAN)?;
                (Method::Profile(profiles), 120)
            }
            Kind::Cascade => {
                let count = (32 * count).clamp(960, 2000);
                let trials = Trial::draw(&examples, count, STRONG_BEND, rng, runtime)?;
                let cascade = Cascade::learn(&trials, &prior, pixel, roundness, rng, runtime)?;
                (Method::Cascade(cascade), 400)
            }
        };
        judge.calibrate(&trials, &prior, |search| method.run(search), runtime)?;
        let finder = Finder::learn(&examples, &prior.mean, effort, rng, runtime)?;

        let size = frames.iter().map(Frame::scale).sum::<f64>() / count as f64;
        let centre = frames.iter().map(|frame| frame.origin).sum::<Point>() / count as f64;
        let least = 1e-3 * sample.total_variance + 1e-12;
        let modes = sample.variances.iter().filter(|&&variance| variance > least).count();
        Ok(Locator {
            modes: sample.modes.slice(s![..modes, ..]).to_owned(),
            variances: sample.variances.slice(s![..modes]).mapv(|variance| variance * size * size),
            size,
            centre: [centre.re, centre.im],
            sizes: range(frames.iter().map(Frame::scale)),
            angles: range(frames.iter().map(|frame| frame.factor.arg())),
            mix,
            roundness,
            prior,
            method,
            judge,
            finder,
        })
    }
}

/// The mean centred, turned as the shapes are on average, and scaled to a diagonal of 1.
fn standard_mean(mean: &[Point], shapes: &[Vec<Point>]) -> Vec<Point> {
    let centre = centroid(mean);
    let centred: Vec<_> = mean.iter().map(|point| point - centre).collect();
    let turns = shapes.iter().map(|shape| Point::cis(Frame::of(shape, &centred).factor.arg()));
    let turn = Point::cis(turns.sum::<Point>().arg());
    let turned: Vec<_> = centred.iter().map(|point| point * turn).collect();
    let size = diagonal(&turned);
    turned.iter().map(|point| point / size).collect()
}

fn range(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)])
}
