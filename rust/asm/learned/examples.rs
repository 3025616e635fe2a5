//! The training set: what is kept of each image, and the bent and displaced trials drawn from it.

use std::f64::consts::PI;

use ndarray::Array1;

use super::prior::Prior;
use super::scene::{Clutter, View, Warp};
use super::search::Search;
use crate::asm::{Frame, Point};
use crate::image::Pyramid;
use crate::rng::Rng;
use crate::{Result, Runtime};

/// How far off a rough start is: in place, in the logarithm of the scale, and in angle.
const ROUGH_START: [f64; 3] = [0.1, 0.18, 0.26];
/// The strongest clutter, relative to the contrast of the example.
const CLUTTER: f64 = 0.7;

/// One annotated image.
pub struct Example {
    /// The object, finely.
    pub near: Pyramid,
    /// Its surroundings, coarsely.
    pub wide: Pyramid,
    pub shape: Vec<Point>,
    pub frame: Frame,
    /// False where a landmark was filled in from the others.
    pub marked: Vec<bool>,
}

/// A randomly bent copy of an example.
pub struct Trial<'a> {
    pub example: &'a Example,
    warp: Warp,
    pub clutter: Clutter<'a>,
    /// The landmarks in the bent image.
    pub truth: Vec<Point>,
    /// Seeds whatever else is drawn for this trial.
    pub rng: Rng,
}

impl<'a> Trial<'a> {
    /// `count` trials, spread evenly over the examples, bent by up to `bend` of the diagonal.
    pub fn draw(
        examples: &'a [Example],
        count: usize,
        bend: f64,
        rng: &mut Rng,
        runtime: &Runtime,
    ) -> Result<Vec<Self>> {
        let seed = rng.bits();
        let cost = 100.0 * examples[0].shape.len() as f64;
        runtime.map(evenly(examples, count).enumerate(), cost, |(index, example)| {
            let mut rng = Rng::stream(seed, index as u64);
            let warp = Warp::random(example.frame, bend * rng.between(0.2, 1.0), &mut rng);
            let truth = example.shape.iter().map(|&point| warp.appearance(point)).collect();
            let other = &examples[rng.below(examples.len())];
            let clutter = Clutter {
                pyramid: &other.near,
                to_own: displaced(other.frame, [0.25, 0.2, PI], &mut rng)
                    .after(&example.frame.inverse()),
                strength: rng.between(-CLUTTER, CLUTTER) as f32,
            };
            Ok(Self { example, warp, clutter, truth, rng })
        })
    }

    /// A search that stands on the truth.
    pub fn solved(&self, prior: &'a Prior) -> Search<'_> {
        let view = View { warp: Some(&self.warp), ..View::plain(&self.example.near) };
        let frame = Frame::of(&self.truth, &prior.mean);
        Search::new(view, prior, frame, frame.inverse().place(&self.truth))
    }

    /// A search from a start that is off by about `roughness` times as much as a rough one.
    ///
    /// Most start from the mean, and some from nearly the right shape, as in a video.
    pub fn search(&self, prior: &'a Prior, roughness: f64) -> Search<'_> {
        let (mut rng, mut search) = (self.rng.clone(), self.solved(prior));
        let size = roughness * rng.between(0.2, 1.3);
        search.frame = displaced(search.frame, ROUGH_START.map(|limit| limit * size), &mut rng);
        let likeness = if rng.uniform() < 0.15 { rng.between(0.5, 1.0) } else { 0.0 };
        let blend = |(own, mean): (&Point, &Point)| mean + (own - mean) * likeness;
        search.shape = prior.plausible(&search.shape).iter().zip(&prior.mean).map(blend).collect();
        search
    }

    /// The truth in the frame of a search.
    pub fn goal(&self, search: &Search) -> Vec<Point> {
        search.frame.inverse().place(&self.truth)
    }

    /// The distance of each of a search's landmarks from the truth, as a share of the diagonal.
    pub fn errors(&self, search: &Search) -> Array1<f64> {
        self.goal(search)
            .iter()
            .zip(&search.shape)
            .map(|(p, q)| (p - q).norm_sqr().sqrt())
            .collect()
    }
}

/// `count` picks, spread evenly over the examples and in their order.
pub fn evenly(examples: &[Example], count: usize) -> impl ExactSizeIterator<Item = &Example> {
    (0..count).map(move |index| &examples[index * examples.len() / count])
}

/// `frame`, moved at random within limits on the shift, the logarithm of the scale, and the angle.
pub fn displaced(frame: Frame, [shift, scale, angle]: [f64; 3], rng: &mut Rng) -> Frame {
    let mut draw = |limit: f64| rng.between(-limit, limit);
    let factor = Point::new(draw(scale), draw(angle)).exp();
    frame.after(&Frame { factor, origin: Point::new(draw(shift), draw(shift)) })
}
